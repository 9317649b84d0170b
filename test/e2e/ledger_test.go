package e2e

import (
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/harness"
)

// failedSampleCount is the number of events that isInFailedSample selects.
const failedSampleCount = archiveEventCount * 3 / 100

func (d *archiverDeployment) reportFailedSample() {
	d.ProduceRecords(d.failuresTopic(), d.traffic.Reports("braze", isInFailedSample))
}

func expectFailureCounts(t *testing.T, d *harness.Deployment, redelivered, dismissed, pending int) {
	t.Helper()
	expected := harness.FailureCounts{IntegrationID: "braze", Failed: redelivered + dismissed + pending, Redelivered: redelivered, Dismissed: dismissed, Pending: pending}
	if got := d.GetFailureCounts("braze"); got != expected {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}

func expectDeliveredCount(t *testing.T, program *harness.Program, expected int64) {
	t.Helper()
	if got := program.ExpectExitCode(0).ParseRun().Events.Delivered; got != expected {
		t.Errorf("got %d delivered, expected %d\n%s", got, expected, program)
	}
}

func TestLedger_RunSendsOnlyPendingFailures(t *testing.T) {
	d := deployArchiver(t)
	d.Settings.Set("sinks.replayed.delivery", "at_least_once")
	replica := d.archiveTraffic()
	d.reportFailedSample()
	waitForGauge := func(expected float64) {
		d.WaitUntil("the gauge of pending failures", func() bool { return replica.Metric("replay_pending_failures", "integration_id=braze") == expected })
	}
	waitForGauge(failedSampleCount)
	expectDeliveredCount(t, d.replayArchive("--failed-at", "braze", "--limit", "20"), 20)
	const remainingCount = failedSampleCount - 20
	expectDeliveredCount(t, d.replayArchive("--failed-at", "braze", "--dry-run"), remainingCount)
	expectDeliveredCount(t, runReplay(d.Deployment, "archive", "--failed-at", "braze", "--output", filepath.Join(t.TempDir(), "export")), remainingCount)
	expectFailureCounts(t, d.Deployment, 20, 0, remainingCount)

	d.WaitUntilArchived("ledger", d.Namespace+".ledger")
	waitForGauge(remainingCount)
	replica.Stop(d.Timeout) // later settlements are in the topic only
	expectDeliveredCount(t, d.replayArchive("--failed-at", "braze"), remainingCount)
	expectDeliveredCount(t, d.replayArchive("--failed-at", "braze"), 0)
	d.expectReplayed(isInFailedSample)
	d.RunCtl("archive", "verify").ExpectExitCode(0)

	d.RunCtl("report-failure", "--integration-id", "braze", "--message-id", "m-100", "--write-key", d.traffic.WriteKey(100)).ExpectExitCode(0)
	expectFailureCounts(t, d.Deployment, failedSampleCount-1, 0, 1)
	expectStdout(t, d.RunCtl("failures", "--pending").ExpectExitCode(0), "m-100 "+d.traffic.WriteKey(100)+" braze")
	expectDeliveredCount(t, d.replayArchive("--failed-at", "braze"), 1)
	expectDeliveredCount(t, d.replayArchive("--failed-at", "braze", "--force"), failedSampleCount)
	expectFailureCounts(t, d.Deployment, failedSampleCount, 0, 0)
}

func TestLedger_UndeliverableFailureIsPendingUntilDismissed(t *testing.T) {
	d := newDeployment(t)
	_, _, received := addSegmentSink(t, d)
	d.Settings.Set("integrations", []harness.Document{{"name": "Braze", "id": "braze"}})
	dir := writeTempDir(t, map[string]string{"events.ndjson": formatPages(3)})
	d.StartLeader().Stop(d.Timeout)
	d.ProduceRecords(d.Namespace+".failures", newRecords(
		`{"integration_id":"braze","message_id":"m1"}`, `{"integration_id":"braze","message_id":"ghost"}`, `{"integration_id":"braze"}`, "not JSON"))
	spec := harness.Document{"sink": "api", "transform": []harness.Document{{"set": harness.Document{"messageId": `event.messageId + "-2"`}}}}
	runFailed := func() *harness.Program { return runReplay(d, dir, "-f", d.WriteYAML(spec), "--failed-at", "braze") }
	runFailed().ExpectExitCode(4)
	runFailed().ExpectExitCode(4)
	if calls := received.list(); len(calls) != 1 {
		t.Errorf("the HTTP sink got %d calls, expected 1", len(calls))
	}
	expectFailureCounts(t, d, 1, 0, 2)
	expectStdout(t, d.RunCtl("failures").ExpectExitCode(0), "(unknown) 1 0 0 1 (1 unreadable)", "braze 3 1 0 2 (1 unreadable)")

	d.RunCtl("failures", "--from", "soon").ExpectExitCode(2).ExpectOutput("--from")
	d.RunCtl("failures", "dismiss", "--yes").ExpectExitCode(2).ExpectOutput("--integration-id")
	d.RunCtl("failures", "dismiss", "--integration-id", "braze").ExpectExitCode(2).ExpectOutput("--yes")
	expectStdout(t, d.RunCtl("failures", "dismiss", "--integration-id", "braze", "--dry-run").ExpectExitCode(0), "would dismiss 1 events and 1 unreadable")
	expectFailureCounts(t, d, 1, 0, 2)
	d.RunCtl("failures", "dismiss", "--integration-id", "braze", "--yes").ExpectExitCode(0)
	d.RunCtl("failures", "dismiss", "--unreadable", "--yes").ExpectExitCode(0)
	expectFailureCounts(t, d, 1, 2, 0)
	expectDeliveredCount(t, runFailed(), 0)
}

func TestLedger_OverlappingRunsTakeTurns(t *testing.T) {
	d := deployArchiver(t)
	d.archiveTraffic()
	d.reportFailedSample()
	flags := []string{"archive", "--failed-at", "braze", "--sink", "replayed", "--yes", "--json", "--rate", "1"}
	waitForStatus := func(runID, description string, condition func(harness.Run) bool) {
		d.WaitForState(runID, "running")
		d.WaitUntil(runID+" to "+description, func() bool { return condition(d.GetStatus(runID)) })
	}
	hasDelivered := func(run harness.Run) bool { return run.Events.Delivered > 0 }
	d.RunCtl(append([]string{"create", "replay", "--replay-id", "service"}, flags...)...).ExpectExitCode(0)
	waitForStatus("service", "deliver", hasDelivered)
	foreground := d.Start("replayctl", append([]string{"run", "--replay-id", "foreground"}, flags...)...)
	waitForStatus("foreground", "wait", func(run harness.Run) bool { return strings.HasPrefix(run.WaitingOn, "ledger: run service") })

	d.RunCtl("pause", "service").ExpectExitCode(0)
	waitForStatus("foreground", "deliver", hasDelivered)
	d.RunCtl("resume", "service").ExpectExitCode(0)
	waitForStatus("service", "wait", func(run harness.Run) bool { return strings.HasPrefix(run.WaitingOn, "ledger: run foreground") })

	foreground.Signal(syscall.SIGINT)
	foreground.ExpectExitCode(130)
	d.RunCtl("throttle", "service", "unlimited").ExpectExitCode(0)
	service := d.WaitForSuccess("service").Events
	continued := d.RunCtl("run", "--replay-id", "foreground", "--json").ExpectExitCode(0).ParseRun().Events
	if service.Duplicate != continued.Delivered || service.Delivered+continued.Delivered != failedSampleCount {
		t.Errorf("got %+v and %+v, expected each run to count the other's events as duplicates", service, continued)
	}
	d.expectReplayed(isInFailedSample)
}

func TestVerifyGroup_WaitsWithoutSlotAndCountsNewFailures(t *testing.T) {
	d := deployArchiver(t)
	group := d.Namespace + "-workers"
	leader := d.archiveTraffic()
	d.reportFailedSample()
	timedOut := d.replayArchive("--failed-at", "braze", "--limit", "1", "--verify-group", group, "--verify-timeout", "100ms").ExpectExitCode(4)
	expectStdout(t, timedOut, `"consumed":false`, `"timed_out":true`)
	runReplay(d.Deployment, "archive", "--output", t.TempDir(), "--verify-group", group).ExpectExitCode(2).ExpectOutput("verify.group")

	create := func(runID string, flags ...string) *harness.Program {
		return d.RunCtl(append([]string{"create", "replay", "archive", "--sink", "replayed", "--yes", "--replay-id", runID}, flags...)...)
	}
	create("first", "--failed-at", "braze", "--verify-group", group).ExpectExitCode(0)
	d.WaitUntil("the run to wait for the group", func() bool { return strings.HasPrefix(d.GetStatus("first").WaitingOn, "verify: group "+group) })
	d.RunCtl("pause", "first").ExpectOutput("waits for verify.group")
	create("empty", "--failed-at", "braze", "--verify-group", group, "--wait").ExpectExitCode(0)
	leader.Stop(d.Timeout)
	d.StartLeader()

	var isDown atomic.Bool
	isDown.Store(true)
	d.StartWorker(group, d.replayTopic, func(record *kgo.Record) []byte {
		if isDown.Load() && strings.Contains(string(record.Value), `"m-101"`) {
			return []byte(`{"integration_id":"braze","message_id":"m-101","write_key":"` + d.traffic.WriteKey(101) + `"}`)
		}
		return []byte(`{"integration_id":"amplitude","message_id":"m-102"}`)
	})
	expectStdout(t, d.RunCtl("wait", "first").ExpectExitCode(4), "failed again 1 events, such as m-101")
	expectFailureCounts(t, d.Deployment, failedSampleCount-1, 0, 1)

	isDown.Store(false)
	expectStdout(t, create("second", "--failed-at", "braze", "--verify-group", group, "--wait").ExpectExitCode(0), "1 delivered", "verified group "+group)
	expectStdout(t, create("shared", "--order", "none", "--integration-id", "braze", "--verify-group", group, "--wait").ExpectExitCode(0), "verified group "+group)
}
