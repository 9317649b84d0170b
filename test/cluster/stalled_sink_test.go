//go:build integration

package cluster

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
	"github.com/eventreplay/replay/test/stack"
)

const maxCancelDuration = 2 * time.Second

// A topic with min.insync.replicas=3 accepts neither records nor transaction markers while one broker is stopped.
// The first run stalls when the broker stops. Later runs stall, also in mid-run, when their topic's setting is raised.
func TestStalledSink_BlocksOnlyItsOwnRun(t *testing.T) {
	const (
		healthy                = "healthy"
		cancelled              = "cancelled"
		resumed                = "resumed"
		cancelledAfterFailover = "cancelled-after-failover"
		startedAfterFailover   = "started-after-failover"
	)
	d := newDeployment(t, getSharedCluster(t), defaultRate, 3*time.Minute)
	d.Settings.Set("kafka.sessionTimeout", "5s")
	d.addSink(cancelled, 3)
	for _, runID := range []string{healthy, resumed, cancelledAfterFailover, startedAfterFailover} {
		d.addSink(runID, 2)
	}
	replicas := []*harness.Replica{d.StartReplica(), d.StartReplica()}
	d.WaitForLeader(replicas...)
	d.startRun(healthy)
	d.startRun(cancelled)

	t.Log("one of two runs stalls")
	endOutage := d.startOutage(stopOutage, d.kafka.GetBroker(3))
	d.waitUntilMarkersAreBlocked(cancelled)
	d.waitForDeliveries(healthy)
	d.finishAndVerify(healthy, oracle.Archive)
	d.startRun(resumed)
	d.waitForSinkErrorInStatus(cancelled)
	cancelledRuns := []harness.Run{d.cancelStalledRun(cancelled)}

	t.Log("both runs stall")
	d.startRun(cancelledAfterFailover)
	d.setMinInSyncReplicas(resumed, 3)
	d.setMinInSyncReplicas(cancelledAfterFailover, 3)
	d.waitUntilMarkersAreBlocked(resumed, cancelledAfterFailover)
	d.pauseAndResumeStalledRun(resumed)

	t.Log("the leader is killed")
	leader := d.WaitForLeader(replicas...)
	leader.Kill()
	d.WaitForLeader(slices.DeleteFunc(replicas, func(r *harness.Replica) bool { return r == leader })...)
	cancelledRuns = append(cancelledRuns, d.cancelStalledRun(cancelledAfterFailover))
	d.waitForSinkErrorInStatus(resumed)
	d.pauseAndResumeStalledRun(resumed)
	d.startRun(startedAfterFailover)

	endOutage()
	t.Log("the broker has returned")
	d.waitUntilTopicIsServed("state")
	d.finishAndVerify(resumed, oracle.Archive)
	d.finishAndVerify(startedAfterFailover, oracle.Archive)
	for _, acknowledged := range cancelledRuns {
		d.verifyCancelledRun(acknowledged)
	}
}

// startRun submits a run, and returns once it delivers events.
func (d *deployment) startRun(runID string) {
	d.t.Helper()
	d.Submit(runID, d.newSpec(runID))
	d.waitForDeliveries(runID)
}

// findBlockedTransaction returns the id of a transaction that has ended, and lacks its marker only in the run's topic.
// It returns "" if there is none. It assumes nothing about how the product names its transactional ids.
func (d *deployment) findBlockedTransaction(runID string) (transactionalID string) {
	// An error counts as no transaction, because the client may still know a stopped broker.
	listed, _ := d.Admin.ListTransactions(d.t.Context(), nil, []string{"PrepareAbort", "PrepareCommit"})
	if len(listed) == 0 {
		return ""
	}
	described, _ := d.Admin.DescribeTransactions(d.t.Context(), listed.TransactionalIDs()...)
	for id, transaction := range described {
		if isWaitingForMarker(transaction, d.getSinkTopic(runID)) {
			return id
		}
	}
	return ""
}

// isWaitingForMarker relies on the coordinator removing each partition from a transaction once it has the marker.
func isWaitingForMarker(transaction kadm.DescribedTransaction, topic string) bool {
	hasEnded := transaction.State == "PrepareAbort" || transaction.State == "PrepareCommit"
	return hasEnded && slices.Equal(transaction.Topics.Topics(), []string{topic})
}

// waitUntilMarkersAreBlocked returns once each run's transaction has waited for its marker for longer than
// [stack.ClusterRequestTimeout], until which Kafka can also delay the markers of other transactional ids.
func (d *deployment) waitUntilMarkersAreBlocked(runIDs ...string) {
	d.t.Helper()
	const minBlockedDuration = stack.ClusterRequestTimeout + time.Second
	isUnblocked := func(runID string) bool { return d.findBlockedTransaction(runID) == "" }
	lastUnblocked := time.Now()
	d.WaitUntil("the transactions of "+strings.Join(runIDs, " and ")+" to wait for their markers", func() bool {
		if slices.ContainsFunc(runIDs, isUnblocked) {
			lastUnblocked = time.Now()
		}
		return time.Since(lastUnblocked) > minBlockedDuration
	})
	for _, runID := range runIDs {
		d.requireConcurrentTransactions(runID)
	}
}

// requireConcurrentTransactions ends the test unless the id of the run's blocked transaction answers CONCURRENT_TRANSACTIONS.
func (d *deployment) requireConcurrentTransactions(runID string) {
	d.t.Helper()
	transactionalID := d.requireBlockedTransaction(runID)
	client, err := kgo.NewClient(kgo.SeedBrokers(d.Broker))
	harness.RequireNoError(d.t, err)
	defer client.Close()
	// A refused request does not fence the run's writer.
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID = &transactionalID
	request.TransactionTimeoutMillis = 1000
	response, err := request.RequestWith(d.t.Context(), client)
	harness.RequireNoError(d.t, err)
	if err := kerr.ErrorForCode(response.ErrorCode); !errors.Is(err, kerr.ConcurrentTransactions) {
		d.t.Fatalf("InitProducerId for %s returned %v, expected CONCURRENT_TRANSACTIONS", transactionalID, err)
	}
	d.t.Logf("transactional id %s answers CONCURRENT_TRANSACTIONS", transactionalID)
}

// requireBlockedTransaction is findBlockedTransaction, and ends the test if there is none.
func (d *deployment) requireBlockedTransaction(runID string) (transactionalID string) {
	d.t.Helper()
	transactionalID = d.findBlockedTransaction(runID)
	if transactionalID == "" {
		d.t.Fatalf("no transaction of run %s waits for its marker, expected the run to be stalled", runID)
	}
	return transactionalID
}

// waitForSinkErrorInStatus returns once waiting_on names the sink and an error.
func (d *deployment) waitForSinkErrorInStatus(runID string) {
	d.t.Helper()
	var waitingOn string
	d.WaitUntil("the status of run "+runID+" to show an error of the sink", func() bool {
		waitingOn = d.getRunningStatus(runID).WaitingOn
		return strings.HasPrefix(waitingOn, "sink: ")
	})
	d.t.Logf("run %s waits on %q", runID, waitingOn)
}

// controlStalledRun runs a replayctl command that must leave the run in expectedState.
// duration is from the start of replayctl to its exit.
func (d *deployment) controlStalledRun(command, runID, expectedState string) (run harness.Run, duration time.Duration) {
	d.t.Helper()
	program := d.RunCtl(command, runID, "--json").ExpectExitCode(0)
	duration = program.Usage().Wall
	d.t.Logf("%s of run %s was acknowledged in %v", command, runID, duration.Round(time.Millisecond))
	run = program.ParseRun()
	if run.State != expectedState {
		d.t.Fatalf("run %s is %s after %s, expected %s", runID, run.State, command, expectedState)
	}
	d.requireBlockedTransaction(runID)
	return run, duration
}

func (d *deployment) cancelStalledRun(runID string) harness.Run {
	d.t.Helper()
	run, duration := d.controlStalledRun("cancel", runID, "cancelled")
	if duration > maxCancelDuration {
		d.t.Errorf("cancel of run %s took %v, expected at most %v", runID, duration, maxCancelDuration)
	}
	return run
}

func (d *deployment) pauseAndResumeStalledRun(runID string) {
	d.t.Helper()
	d.controlStalledRun("pause", runID, "paused")
	d.controlStalledRun("resume", runID, "running")
}

// verifyCancelledRun checks that the counters that cancel printed are final, and equal the run's topic.
func (d *deployment) verifyCancelledRun(acknowledged harness.Run) {
	d.t.Helper()
	recordCount := d.CountRecords(d.getSinkTopic(acknowledged.ID))
	run := d.GetStatus(acknowledged.ID)
	if run.State != "cancelled" || run.Events != acknowledged.Events {
		d.t.Errorf("run %s is %s with %+v, expected cancelled with %+v", run.ID, run.State, run.Events, acknowledged.Events)
	}
	if recordCount != run.Events.Delivered {
		d.t.Errorf("the topic of run %s contains %d records, expected the %d delivered", run.ID, recordCount, run.Events.Delivered)
	}
}
