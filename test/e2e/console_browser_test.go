//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/eventreplay/replay/test/harness"
)

const markupEventName = `<img/src=x/onerror=alert(1)><script>alert(2)</script>`

func TestConsole_ReplaysDemoOutage(t *testing.T) {
	d := newDeployment(t)
	console := d.StartConsole("demo", "--ui", "--no-browser")
	b := startBrowser(t)
	b.openURL(console.URL)
	b.waitForText("#integration-amplitude", "HTTP 503", "Replay pending events")
	b.waitForText("#archive", "events.ingest")
	b.checkPage("failures")
	pendingCount := b.readText(".pending-count")

	// The outage is in the third quarter of the hour.
	var box struct{ X, Y, Width, Height float64 }
	harness.RequireNoError(t, json.Unmarshal([]byte(b.evaluate(`JSON.stringify(document.querySelector("#failures svg").getBoundingClientRect())`)), &box))
	y := box.Y + box.Height/2
	b.loadPage(chromedp.DragAndDropXY(box.X+0.3*box.Width, y, box.X+0.9*box.Width, y))
	b.waitForText(".pending-count", pendingCount)
	selectedEnd := b.evaluate(`document.querySelector("#range").elements.to.value`)
	b.followElement("#integration-amplitude .primary")
	if end := b.evaluate(`document.querySelector("#to").value`); end == "" || end != selectedEnd {
		t.Errorf("the form's range ends at %q, expected the selection's end, %q", end, selectedEnd)
	}

	b.typeText("#rate", "fast")
	b.followElement("#dry-run")
	b.waitForText("#rate-note", "is not a rate")
	b.checkPage("form")
	b.typeText("#rate", "2000")
	b.typeText("#replay-id", "amplitude-outage")
	b.loadPage(chromedp.KeyEvent(kb.Enter))
	b.waitForText("#confirm", "Send "+pendingCount+" events to events.ingest")
	b.waitForText("main", "Events by write key", "Sample records", "at 2,000 events/s", "replayctl create replay archive --from", "--failed-at amplitude")
	b.checkPage("dry-run")
	b.loadPage(chromedp.DoubleClick(chromedp.CSS("#confirm")))
	b.waitForText("#run-state", "succeeded")
	b.waitForText("#delivered", pendingCount)
	b.checkPage("run-succeeded")

	b.followElement(`#run-tabs [href$="tail"]`)
	b.waitForText("#tail", "to amplitude")
	messageID := b.evaluate(`JSON.parse(document.querySelector("#tail pre").textContent).messageId`)
	b.followElement(`header [href="/trace"]`)
	b.typeText("#trace-id", messageID)
	b.loadPage(chromedp.KeyEvent(kb.Enter))
	b.waitForText("#traced", "HTTP 503", "to amplitude by run amplitude-outage")
	b.checkPage("trace")

	b.followElement(`nav [href="/"]`)
	b.waitForText(".pager", "1–1 of 1")
	b.followElement(`header [href="/failures"]`)
	b.waitForText("#integration-amplitude .totals", "Pending\n0\n")
	console.Kill()
	b.waitForValue("the notice of a stopped console", `String(document.querySelector("#offline").hidden)`, "false")
}

// writeMarkupSource returns a directory whose events, one reject and one corrupt object have markup in their names.
func writeMarkupSource(t *testing.T, eventCount int) string {
	var lines strings.Builder
	for n := range eventCount {
		fmt.Fprintf(&lines, `{"type":"track","event":%q,"userId":"u%d","messageId":"m%d","writeKey":"web","timestamp":"2026-07-03T10:00:00Z"}`+"\n", markupEventName, n%7, n)
	}
	fmt.Fprintf(&lines, `{"event":%q}`+"\n", markupEventName)
	dir := t.TempDir()
	harness.WriteFile(t, dir, "events/a.ndjson", lines.String())
	harness.WriteFile(t, dir, "events/<img src=x>.ndjson.gz", "\x1f\x8b\x08\x00")
	return dir
}

// sendCommand submits the dialog of a command by keyboard. inputs are typed into its fields, in order.
func (b *browser) sendCommand(command string, inputs ...string) {
	b.t.Helper()
	b.perform(chromedp.Focus(chromedp.CSS("#open-"+command)), chromedp.KeyEvent(kb.Enter))
	b.waitForText("dialog[open]", "Reason")
	b.loadPage(chromedp.KeyEvent(strings.Join(inputs, kb.Tab) + kb.Enter))
}

func TestConsole_ControlsRunsAndShowsMarkupAsText(t *testing.T) {
	d := newDeployment(t)
	dir := writeMarkupSource(t, 20_000)
	d.Settings.Set("sources.dirs", []string{dir})
	d.StartLeader()
	console := d.StartConsole("ui", "--no-browser")
	b := startBrowser(t)
	b.openURL(console.URL)
	b.waitForText("main", "Nothing has run")

	b.typeText("#search", "typed before an update")
	d.Submit("backfill", harness.DirSpec(dir).Set("rate", 50).Set("order", "none"))
	b.waitForText("#runs", "backfill", "running")
	if focused := b.evaluate("document.activeElement.value ?? ''"); focused != "typed before an update" {
		t.Errorf("after an update, the focused element has %q, expected the typed text", focused)
	}
	b.followElement("#runs a")
	b.sendCommand("pause", markupEventName)
	b.waitForText("#run-state", "paused")
	b.clickElement("#open-throttle")
	b.checkPage("dialog")
	b.perform(chromedp.KeyEvent(kb.Escape))
	b.sendCommand("throttle", "120", "the consumer has caught up")
	b.waitForText("#progress", "limit 120")
	b.sendCommand("resume")
	b.waitForText("#run-state", "running")
	b.waitForText("#slices", "unfinished")
	b.checkPage("run-running")
	b.followElement(`#run-tabs [href$="tail"]`)
	b.waitForText("#tail", markupEventName)
	b.checkPage("tail")
	b.followElement(`#run-tabs [href$="history"]`)
	b.waitForText("#history", "throttle 120", markupEventName)
	b.checkPage("history")
	b.followElement(`#run-tabs [href$="spec"]`)
	b.waitForText("#spec", "rate: 50")
	b.checkPage("spec")
	b.sendCommand("cancel")
	b.waitForText("#run-state", "cancelled")

	b.followElement("#copy-run")
	b.checkPage("form-spec")
	specText := b.evaluate(`document.querySelector("#spec").value`)
	b.evaluate(fmt.Sprintf(`document.querySelector("#spec").value = %q`, strings.Replace(specText, "rate: 50", "rate: unlimited", 1)))
	b.typeText("#replay-id", "backfill-again")
	b.clickElement("#force")
	b.followElement("#dry-run")
	b.waitForText("#confirm", "Send 20,000 events")
	b.waitForText("#names", markupEventName)
	b.waitForText("#preview", "run backfill of")
	b.checkPage("dry-run-spec")
	b.followElement("#confirm")
	b.waitForText("#run-state", "partial")
	b.waitForText("#results", "<img src=x>.ndjson.gz")
	b.checkPage("run-partial")
	b.followElement(`#run-tabs [href$="rejects"]`)
	b.waitForText("#rejects", "bad_time", markupEventName)
	b.checkPage("rejects")
	b.sendCommand("retry")
	b.waitForText("h1", "backfill-again-retry")

	b.followElement(`nav [href="/"]`)
	b.waitForText(".pager", "1–3 of 3")
	b.checkPage("runs")
	b.followElement(`#filters [href$="cancelled"]`)
	b.waitForText(".pager", "1–1 of 1")
	b.typeText("#search", "again")
	b.loadPage(chromedp.KeyEvent(kb.Enter))
	b.waitForText("main", "No run matches")

	b.openURL(d.StartConsole("ui", "--read-only").Origin + "/runs/backfill-again")
	b.waitForText("#results", "hidden")
	if actionCount := b.evaluate(`String(document.querySelectorAll("button, form").length)`); actionCount != "0" {
		t.Errorf("a read-only console shows %s buttons and forms, expected none", actionCount)
	}
	b.checkPage("read-only")
}

func (s *securedBroker) testConsoleOfViewer(t *testing.T) {
	d, switchUser := s.deployWithRoles(t)
	d.Settings.Set("sources.dirs", []string{d.ScratchDir})
	harness.WriteFile(t, d.ScratchDir, "events/pages.ndjson", strings.Repeat(formatPage(1), 1000))
	d.StartLeader()
	d.Submit("slow", harness.DirSpec(d.ScratchDir).Set("rate", 1))

	b := startBrowser(t)
	b.openURL(switchUser("viewer").StartConsole("ui", "--no-browser").URL)
	b.waitForText("#error", "ACL is missing", "Read on topic "+d.Namespace+".state")
	b.checkPage("missing-acl")
	grantACLs(t, d, "viewer", readDocumentedACLs(t, d, "viewer", nil)...)
	b.waitForText("#runs", "slow", "running")
	b.followElement("#runs a")
	b.followElement(`#run-tabs [href$="tail"]`)
	b.waitForText("main", "Read on topic "+d.Topic)
	b.sendCommand("pause")
	b.waitForText("#error", "ACL is missing", "Write on topic "+d.Namespace+".control")
}
