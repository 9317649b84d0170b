package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/eventreplay/replay/test/harness"
)

func TestUI_OpensBrowserWithItsOwnTokenAndStopsOnSignal(t *testing.T) {
	d := newDeployment(t)
	script := harness.WriteFile(t, t.TempDir(), "browser", "#!/bin/sh\necho \"$1\" >\"$0.url\"\n")
	harness.RequireNoError(t, os.Chmod(script, 0o700))
	d.Env["BROWSER"] = script
	console := d.StartConsole("ui")
	console.WaitForText("/", "replayd has never started")
	d.StartLeader()
	console.WaitForText("/", "Nothing has run")

	var launchURL string
	d.WaitUntil("the browser to start", func() bool {
		written, _ := os.ReadFile(script + ".url") // it does not exist at first
		launchURL = strings.TrimSpace(string(written))
		return launchURL != ""
	})
	if !strings.HasPrefix(launchURL, "http://127.0.0.1:") || !strings.Contains(launchURL, "?token=") || launchURL == console.URL {
		t.Errorf("the browser got %s, expected a loopback URL with another token than %s", launchURL, console.URL)
	}
	d.RunCtl("ui", "--listen", strings.TrimPrefix(console.Origin, "http://")).ExpectExitCode(2).ExpectOutput("--listen")
	if code := console.Stop(d.Timeout); code != 0 {
		t.Errorf("exit code %d after SIGTERM, expected 0", code)
	}

	if status, _ := d.StartConsole("ui", "--read-only").Get("/new"); status != http.StatusForbidden {
		t.Errorf("a read-only console serves /new with status %d, expected 403", status)
	}
}
