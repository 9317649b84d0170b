//go:build integration

package cluster

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
)

// minTransactionTimeout is the timeout that a sender declares unless its recent commits were slow.
const minTransactionTimeout = 1500 * time.Millisecond

// The shared cluster's brokers abort no expired transaction, so only a replica can unblock the consumer.
func TestDeadSender_ReplicaUnblocksLiveConsumer(t *testing.T) {
	trialCount := harness.SelectBySoak(1, 7) // for each run and signal
	var afterStop, afterKill []time.Duration
	for _, runID := range runIDs {
		t.Run(runID, func(t *testing.T) {
			s := startSenderScenario(t, runID, 2*trialCount)
			for range trialCount {
				afterStop = append(afterStop, s.runTrial(syscall.SIGSTOP))
				afterKill = append(afterKill, s.runTrial(syscall.SIGKILL))
			}
			s.live.Stop()
			s.finishAndVerify()
		})
	}
	logFigures(t, "longest delay of a live record after SIGSTOP", afterStop)
	logFigures(t, "longest delay of a live record after SIGKILL", afterKill)
}

// senderScenario is one of [runIDs], with two replicas and a live consumer of the run's topic.
type senderScenario struct {
	*deployment
	runID      string
	idSuffix   string // of the sender's transactional id
	replicas   []*harness.Replica
	foreground *harness.Program
	live       *harness.LiveConsumer
}

func startSenderScenario(t *testing.T, runID string, trialCount int) *senderScenario {
	d := newDeployment(t, getSharedCluster(t), defaultRate, time.Duration(trialCount+1)*maxFaultDuration)
	d.addSink(runID, 2)
	// A successor would also abort the transaction, so the session outlasts the transaction's timeout.
	d.Settings.Set("kafka.sessionTimeout", "4s").Set("slices", 1)
	s := &senderScenario{deployment: d, runID: runID, idSuffix: "run." + runID}
	s.replicas = []*harness.Replica{d.StartReplica(), d.StartReplica()}
	d.WaitForLeader(s.replicas...)
	switch runID {
	case foregroundRun:
		s.foreground = d.startForegroundRun()
		d.WaitForState(runID, "running")
	case sharedRun:
		s.idSuffix = "slice.0." + runID
		d.Submit(runID, d.newSpec(runID).Set("order", "none"))
	default:
		d.Submit(runID, d.newSpec(runID))
	}
	s.live = d.StartLiveConsumer(d.getSinkTopic(runID), 10*time.Millisecond)
	d.waitForDeliveries(runID)
	return s
}

func (s *senderScenario) findSender() (sender *harness.Program) {
	switch s.runID {
	case foregroundRun:
		return s.foreground
	case serviceRun:
		return s.WaitForLeader(s.replicas...).Program
	}
	s.WaitUntil("a replica to execute the slice", func() bool {
		for _, replica := range s.replicas {
			if replica.Metric("replay_slices", "state=running") == 1 {
				sender = replica.Program
			}
		}
		return sender != nil
	})
	return sender
}

// runTrial sends signal to the sender while its transaction blocks the topic, and returns the longest delay of a live record.
// It returns once the run delivers again: from the same process after SIGSTOP, and from another after SIGKILL.
func (s *senderScenario) runTrial(signal syscall.Signal) time.Duration {
	s.waitForTimeoutReset(s.idSuffix)
	s.live.WaitUntilCaughtUp()
	sender := s.findSender()
	survivors := slices.DeleteFunc(slices.Clone(s.replicas), func(replica *harness.Replica) bool { return replica.Program == sender })
	countAborts := func() float64 { return sumMetric(survivors, "replay_expired_transactions_total") }
	initialAbortCount := countAborts()
	_, maxDelay := s.live.MeasureDelays(func() {
		s.freezeWhileBlockingTopic(sender)
		sender.Signal(signal)
		s.WaitUntil("a replica to abort the transaction", func() bool { return countAborts() > initialAbortCount })
		s.live.WaitUntilCaughtUp()
	})
	s.t.Logf("%v: a live record waited for %v", signal, maxDelay.Round(time.Millisecond))

	switch {
	case signal == syscall.SIGSTOP:
		sender.Signal(syscall.SIGCONT)
	case s.runID == foregroundRun:
		s.foreground = s.startForegroundRun()
	default:
		s.replicas = append(survivors, s.StartReplica())
	}
	s.waitForDeliveries(s.runID)
	if signal == syscall.SIGSTOP && sender.Exited() {
		s.t.Fatalf("the sender exited, expected it to continue:\n%s", sender)
	}
	return maxDelay
}

// freezeWhileBlockingTopic repeats the freeze if the open transaction has no record in the topic yet.
func (s *senderScenario) freezeWhileBlockingTopic(sender *harness.Program) {
	topic := s.getSinkTopic(s.runID)
	s.WaitUntil("a transaction that blocks topic "+topic, func() bool {
		s.FreezeInTransaction(sender, s.idSuffix)
		producers, err := s.Admin.DescribeProducers(s.t.Context(), kadm.TopicsSet{topic: nil})
		harness.RequireNoError(s.t, err)
		hasOpenTransaction := func(producer kadm.DescribedProducer) bool { return producer.CurrentTxnStartOffset >= 0 }
		if slices.ContainsFunc(producers.SortedProducers(), hasOpenTransaction) && s.InTransaction(s.idSuffix) {
			return true
		}
		sender.Signal(syscall.SIGCONT)
		return false
	})
}

// finishAndVerify compares the run's counters, and the topic without the live records, with the oracle's.
func (s *senderScenario) finishAndVerify() {
	replay := oracle.Replay{RunID: s.runID}
	if s.runID == sharedRun {
		replay.Order = oracle.None
	}
	s.RunCtl("throttle", s.runID, "unlimited").ExpectExitCode(0)
	run := s.WaitForSuccess(s.runID)
	expectation := s.Expect(s.sourceDir, replay)
	if run.Events != expectation.Counters {
		s.t.Errorf("the counters are %+v, expected %+v", run.Events, expectation.Counters)
	}
	records := slices.Collect(s.Records(s.getSinkTopic(s.runID)))
	replayed := slices.DeleteFunc(records, func(record oracle.Record) bool { return len(record.Headers) == 0 })
	harness.RequireNoError(s.t, expectation.Check(slices.Values(replayed)))
}

// waitForTimeoutReset returns once the transactional id <namespace>.<idSuffix> has the lowest timeout, which a fault raises.
func (d *deployment) waitForTimeoutReset(idSuffix string) {
	d.t.Helper()
	id := d.qualifyName(idSuffix)
	d.WaitUntil("the lowest timeout for transactional id "+id, func() bool {
		described, _ := d.Admin.DescribeTransactions(d.t.Context(), id) // an error leaves the result empty
		return int64(described[id].TimeoutMillis) == minTransactionTimeout.Milliseconds()
	})
}
