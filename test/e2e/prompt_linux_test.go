package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/eventreplay/replay/test/harness"
)

// startOnTerminal starts replayctl with a new pseudo-terminal as its stdin, and returns the terminal's master side.
func startOnTerminal(t *testing.T, d *harness.Deployment, args ...string) (*harness.Program, *os.File) {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	harness.RequireNoError(t, err)
	t.Cleanup(func() { _ = master.Close() })
	harness.RequireNoError(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	harness.RequireNoError(t, err)
	d.Stdin, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	harness.RequireNoError(t, err)
	defer func() {
		_ = d.Stdin.Close()
		d.Stdin = nil
	}()
	return d.Start("replayctl", args...), master
}

// answerPrompt runs replayctl on a terminal, checks that its prompt contains every fragment, and types answer.
func answerPrompt(t *testing.T, d *harness.Deployment, args []string, answer string, fragments ...string) *harness.Program {
	t.Helper()
	program, terminal := startOnTerminal(t, d, args...)
	d.WaitUntil("the prompt", func() bool { return strings.Contains(program.Stderr(), "[y/N]") || program.Exited() })
	prompt := strings.Join(strings.Fields(program.Stderr()), " ")
	for _, fragment := range append(fragments, "Send these events to "+d.Topic+"? [y/N]") {
		if !strings.Contains(prompt, fragment) {
			t.Errorf("the prompt does not contain %q\n%s", fragment, program)
		}
	}
	_, err := terminal.WriteString(answer + "\n")
	harness.RequireNoError(t, err)
	return program
}

func TestPrompt_ConfirmsForegroundRunFromSpecFile(t *testing.T) {
	d := newDeployment(t)
	args := []string{"run", "-f", d.WriteYAML(harness.DirSpec(writeTwoPages(t)))}
	first := append(args, "--replay-id", "first")
	fragments := []string{"routing all integrations", "rate 10000000 events per second", "suppression lists none", d.Namespace + " (new", "overlaps no earlier run"}
	answerPrompt(t, d, first, "", fragments...).ExpectExitCode(1).ExpectOutput("Nothing was sent")
	expectNothingSent(t, d)
	answerPrompt(t, d, first, "y", fragments...).ExpectExitCode(0)

	list := harness.WriteFile(t, t.TempDir(), "deleted.txt", "gone\n")
	d.Settings.Set("suppress", []string{list}).Set("ingest.maxRate", 40)
	narrower := append(args, "--integration", "amplitude", "--write-key", "web", "--limit", "1", "--rate", "50", "--replay-id", "narrower")
	answerPrompt(t, d, narrower, "yes", "routing amplitude", "limit 1", "rate 40 events per second", "suppression lists "+list,
		"namespace "+d.Namespace+" overlaps run first", "succeeded, 2 delivered to all integrations").ExpectExitCode(0)
	expectStdout(t, d.RunCtl("status", "narrower").ExpectExitCode(0), "scopes write keys web; all event names", "routing amplitude", "limit 1")

	duplicate, _ := startOnTerminal(t, d, args...)
	duplicate.ExpectExitCode(2).ExpectOutput("run first", "--force")
	confirmed, _ := startOnTerminal(t, d, append(args, "--yes", "--force")...)
	confirmed.ExpectExitCode(0)
	expectRecordCount(t, d, 5)
}

func TestPrompt_ShowsSettingsOfService(t *testing.T) {
	d := newDeployment(t)
	list := harness.WriteFile(t, t.TempDir(), "deleted.txt", "gone\n")
	d.Settings.Set("suppress", []string{list}).Set("ingest.rate", 777)
	d.StartLeader()
	d.WaitUntil("the leader's first commit", func() bool { return d.CountRecords(d.Namespace+".state") > 1 })
	d.Settings.Set("suppress", []string{}).Set("ingest.rate", 1)

	args := []string{"create", "replay", "--wait", "-f", d.WriteYAML(harness.S3Spec(d.Upload(writeTwoPages(t))))}
	answerPrompt(t, d, args, "n", "rate 777 events per second", "suppression lists "+list).ExpectExitCode(1)
	if runs := d.List(); len(runs) != 0 {
		t.Errorf("got the runs %+v, expected none", runs)
	}
	answerPrompt(t, d, args, "y").ExpectExitCode(0)
	expectRecordCount(t, d, 2)
}

func TestPrompt_ShowsEstimateFromCatalog(t *testing.T) {
	d := newDeployment(t)
	d.KeepsCatalog = true
	dir := writeHourlyObjects(t)
	args := []string{"run", dir, "--rate", "1"}
	if cold := answerPrompt(t, d, args, "n").ExpectExitCode(1); strings.Contains(cold.Stderr(), "\nestimate") {
		t.Errorf("expected no estimate from an empty catalog\n%s", cold)
	}
	d.RunCtl("run", dir+"/events/{1,2,3}.json", "--dry-run").ExpectExitCode(0)
	answerPrompt(t, d, append(args, windowFlags...), "n", "estimate about 2 events, which take 2", "1 of 4 objects are not counted").ExpectExitCode(1)

	d.StartLeader()
	answerPrompt(t, d, []string{"create", "replay", dir, "--user-id", "u3"}, "n", "estimate up to about 2 events").ExpectExitCode(1)
}
