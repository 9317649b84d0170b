package e2e

import (
	"encoding/json"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/harness"
)

// expectHistory compares the run's entries with expected, each as "command user: reason". The user of this process is "self".
func expectHistory(t *testing.T, d *harness.Deployment, runID string, expected ...string) {
	t.Helper()
	var entries []struct {
		Command, Reason string
		Sender          struct{ User, Host string }
	}
	printed := d.RunCtl("history", runID, "--json").ExpectExitCode(0).Stdout()
	harness.RequireNoError(t, json.Unmarshal([]byte(printed), &entries))
	host, err := os.Hostname()
	harness.RequireNoError(t, err)
	var actual []string
	for _, entry := range entries {
		user := entry.Sender.User
		if user != "" && entry.Sender.Host == host {
			user = "self"
		}
		actual = append(actual, entry.Command+" "+user+": "+entry.Reason)
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("the history of run %s is %q, expected %q", runID, actual, expected)
	}
}

func TestHistory_ListsCommandsOfServiceRunAfterExpiry(t *testing.T) {
	d := newDeployment(t)
	d.Settings.Set("runRetention", "1s")
	d.StartLeader()
	spec := d.WriteYAML(harness.S3Spec(d.Upload(generateArchive(t))).Set("rate", 1))
	const reason = "INC-42\x1b[2J\nforged line"
	created := d.RunCtl("create", "replay", "-f", spec, "--replay-id", "audited", "--reason", reason).ExpectExitCode(0)
	expectStdout(t, created, "submitted by ", `reason INC-42\x1b[2J\nforged line`)
	d.RunCtl("throttle", "audited", "2", "--reason", strings.Repeat("x", 501)).ExpectExitCode(2).ExpectOutput("--reason", "500")
	d.RunCtl("throttle", "audited", "2", "--reason", "too slow").ExpectExitCode(0)
	d.Publish(`{"type":"pause","run_id":"audited"}`)
	raw := kgo.StringRecord(`{"type":"resume","run_id":"audited"}`)
	raw.Headers = []kgo.RecordHeader{{Key: "replay-user", Value: []byte("cron")}, {Key: "replay-reason", Value: []byte("night")}}
	d.ProduceRecords(d.Namespace+".control", slices.Values([]*kgo.Record{raw}))
	d.RunCtl("cancel", "audited").ExpectExitCode(0)

	d.WaitUntil("the run to expire", func() bool {
		return strings.Contains(d.RunCtl("status", "audited", "--json").Stdout(), `"expired":true`)
	})
	expectHistory(t, d, "audited", "create self: "+reason, "throttle self: too slow", "pause : ", "resume cron: night", "cancel self: ")
	expectStdout(t, d.RunCtl("history", "audited"), `INC-42\x1b[2J\nforged line`, "throttle 2", "pause unknown")
}

func TestHistory_ListsEachCommandOfForegroundRunOnce(t *testing.T) {
	for name, hasService := range map[string]bool{"with a service": true, "without a service": false} {
		t.Run(name, func(t *testing.T) {
			d := newDeployment(t)
			if hasService {
				d.StartLeader()
			}
			interrupt := func(p *harness.Program) {
				p.Signal(syscall.SIGINT)
				p.ExpectExitCode(130)
			}
			first := d.Start("replayctl", "run", generateArchive(t), "--replay-id", "local", "--rate", "1", "--yes", "--reason", "first")
			d.WaitForState("local", "running")
			d.RunCtl("throttle", "local", "2", "--reason", "faster").ExpectExitCode(0)
			interrupt(first)
			second := d.Start("replayctl", "run", "--replay-id", "local", "--reason", "second")
			d.WaitUntil("the run to continue", func() bool { return d.GetStatus("local").State == "running" })
			interrupt(second)
			d.RunCtl("cancel", "local", "--reason", "obsolete").ExpectExitCode(0)
			expectHistory(t, d, "local", "run self: first", "throttle self: faster", "continue self: second", "cancel self: obsolete")
		})
	}
}

func TestExport_IsRecordedWithoutService(t *testing.T) {
	d := newDeployment(t)
	output := t.TempDir()
	args := []string{"run", generateArchive(t), "--output", output, "--replay-id", "export", "--rate", "1"}
	interrupted := d.Start("replayctl", append(slices.Clone(args), "--reason", "for legal")...)
	d.WaitForState("export", "running")
	d.RunCtl("pause", "export").ExpectExitCode(1).ExpectOutput("is an export to " + output)
	interrupted.Signal(syscall.SIGINT)
	interrupted.ExpectExitCode(130)
	if run := d.GetStatus("export"); run.State != "failed" || !strings.Contains(run.Error, "interrupted") {
		t.Errorf("the interrupted export is %+v, expected failed", run)
	}
	d.Start("replayctl", args...)
	d.WaitUntil("the export to continue", func() bool { return d.GetStatus("export").State == "running" })
	expectHistory(t, d, "export", "run self: for legal", "continue self: ")

	d.ProduceRecords(d.Topic, newRecords(formatPage(1), formatPage(2)))
	runReplay(d, "kafka://"+d.Topic, "--from", "0", "--dry-run").ExpectExitCode(0)
	finished := runReplay(d, "kafka://"+d.Topic, "--from", "0", "--output", t.TempDir()).ExpectExitCode(0).ParseRun()
	listed := d.List()
	if len(listed) != 2 || listed[1].ID != finished.ID || listed[1].State != "succeeded" || listed[1].Events != finished.Events {
		t.Errorf("the listed runs are %+v, expected the first export and then %+v", listed, finished)
	}
	expectStdout(t, d.RunCtl("list"), "export to "+output)
}

func TestExport_SucceedsIfNoBrokerResponds(t *testing.T) {
	d := newDeployment(t)
	silentBroker, err := net.Listen("tcp", "127.0.0.1:0")
	harness.RequireNoError(t, err)
	defer silentBroker.Close()
	d.Settings.Set("kafka.brokers", []string{silentBroker.Addr().String()})
	exported := runReplay(d, writeTwoPages(t), "--output", t.TempDir()).ExpectExitCode(0)
	if exported.ParseRun().Events.Delivered != 2 || strings.Contains(exported.Stderr(), "Kafka") {
		t.Errorf("expected two events and no warning\n%s", exported)
	}
}

func TestExport_ToHTTPSinkIsRecordedWithItsRetry(t *testing.T) {
	d := newDeployment(t)
	addSegmentSink(t, d)
	// The rate makes each run last long enough for a busy broker to respond.
	dir := writeTempDir(t, map[string]string{"a.json": formatPages(4), "b.json.gz": "\x1f\x8b\x08truncated"})
	runReplay(d, dir, "--sink", "api", "--replay-id", "local", "--rate", "2", "--reason", "migration").ExpectExitCode(4)
	harness.WriteFile(t, dir, "b.json.gz", formatPages(4))
	d.RunCtl("retry", "local", "--reason", "restored").ExpectExitCode(0)

	expectHistory(t, d, "local", "run self: migration", "retry self: restored")
	expectStdout(t, d.RunCtl("list"), "local partial", "local-retry succeeded", "export to http://127.0.0.1:")
	d.RunCtl("tail", "local").ExpectExitCode(1).ExpectOutput("is an export to http://127.0.0.1:")
	expectSecretHidden(t, d, "")
}
