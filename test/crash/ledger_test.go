//go:build integration

package crash

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/harness"
)

const (
	integrationID = "amplitude"
	// outageEvents fail in each outage. At redeliveryRate, sending them again outlasts a fault's injection.
	outageEvents   = 300
	redeliveryRate = "150"
	// repeatedFailureRatio of the redeliveries fail again, until the scenario's last run.
	repeatedFailureRatio = 0.1
)

// modelDestination counts the deliveries of each event, and fails a seeded fraction of the attempts.
type modelDestination struct {
	mu             sync.Mutex
	random         *rand.Rand
	liveRatio      float64 // of failures
	replayedRatio  float64
	liveCount      int
	deliveryCounts map[string]int
	repeatedCount  int
}

func (m *modelDestination) deliver(record *kgo.Record) (report []byte) {
	var event struct{ MessageID, WriteKey, ReceivedAt string }
	_ = json.Unmarshal(record.Value, &event) // an empty id fails the final comparison
	isReplayed := slices.ContainsFunc(record.Headers, func(header kgo.RecordHeader) bool { return header.Key == "replay-run-id" })
	m.mu.Lock()
	defer m.mu.Unlock()
	failureRatio := m.replayedRatio
	if !isReplayed {
		failureRatio = m.liveRatio
		m.liveCount++
	}
	if m.random.Float64() >= failureRatio {
		m.deliveryCounts[event.MessageID]++
		return nil
	}
	if isReplayed {
		m.repeatedCount++
	}
	report, _ = json.Marshal(harness.Document{"integration_id": integrationID, "message_id": event.MessageID, "write_key": event.WriteKey, "received_at": event.ReceivedAt})
	return report
}

func (m *modelDestination) withLock(use func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	use()
}

// ledgerScenario is a sequence of outages, each followed by failed-only runs that meet a fault.
type ledgerScenario struct {
	*scenario
	traffic     *harness.Traffic
	destination *modelDestination
	sentCount   int
	runCount    int
}

func (s *ledgerScenario) getWorkerGroup() string { return s.Namespace + "-workers" }

// sendTraffic returns once the destination's worker has attempted eventCount more live events.
func (s *ledgerScenario) sendTraffic(eventCount int, failureRatio float64) {
	destination := s.destination
	destination.withLock(func() { destination.liveRatio = failureRatio })
	s.sentCount += s.ProduceRecords(s.Topic, s.traffic.Records(s.sentCount, s.sentCount+eventCount))
	s.WaitUntil("the worker to attempt the live events", func() (isDone bool) {
		destination.withLock(func() { isDone = destination.liveCount == s.sentCount })
		return isDone
	})
}

func (s *ledgerScenario) startOutage() {
	s.sendTraffic(outageEvents/3, 0.05)
	s.sendTraffic(outageEvents, 1)
	s.WaitUntil("the reports", func() bool { return s.GetFailureCounts(integrationID).Pending >= outageEvents })
}

func (s *ledgerScenario) newRunArguments(flags ...string) (runID string, args []string) {
	s.runCount++
	runID = fmt.Sprint("run-", s.runCount)
	order := []string{"received", "archive"}[s.random.IntN(2)]
	args = []string{"archive", "--failed-at", integrationID, "--replay-id", runID, "--order", order, "--rate", redeliveryRate, "--yes"}
	return runID, append(args, flags...)
}

func (s *ledgerScenario) submitFailedOnly(flags ...string) (runID string) {
	runID, args := s.newRunArguments(flags...)
	s.RunCtl(append([]string{"create", "replay"}, args...)...).ExpectExitCode(0)
	return runID
}

func (s *ledgerScenario) startForeground() (runID string, program *harness.Program) {
	runID, args := s.newRunArguments()
	return runID, s.Start("replayctl", append([]string{"run"}, args...)...)
}

// waitForDelivery returns a random time after the run's first commit of events.
func (s *ledgerScenario) waitForDelivery(runID string) {
	s.WaitUntil(runID+" to deliver", func() bool {
		return slices.ContainsFunc(s.List(), func(run harness.Run) bool { return run.ID == runID && run.Events.Delivered > 0 })
	})
	s.sleepUpTo(200 * time.Millisecond)
}

// controlRun tolerates a run that has already succeeded.
func (s *ledgerScenario) controlRun(action, runID string) {
	program := s.RunCtl(action, runID)
	if program.ExitCode() != 0 && s.GetStatus(runID).State != "succeeded" {
		s.t.Fatalf("expected exit code 0\n%s", program)
	}
}

func (s *ledgerScenario) overlapRuns() {
	_, foreground := s.startForeground()
	runIDs := []string{s.submitFailedOnly("--limit", fmt.Sprint(1+s.random.IntN(outageEvents))), s.submitFailedOnly()}
	foreground.ExpectExitCode(0)
	for _, runID := range runIDs {
		s.WaitForSuccess(runID)
	}
}

func (s *ledgerScenario) cancelRun() {
	runID := s.submitFailedOnly()
	s.waitForDelivery(runID)
	s.controlRun("cancel", runID)
}

func (s *ledgerScenario) overtakePausedRun() {
	pausedID := s.submitFailedOnly()
	s.waitForDelivery(pausedID)
	s.controlRun("pause", pausedID)
	s.WaitForSuccess(s.submitFailedOnly("--limit", "50"))
	s.controlRun("resume", pausedID)
	s.WaitForSuccess(pausedID)
}

func (s *ledgerScenario) killLeaderDuringRuns() {
	leader := s.waitForLeader()
	runID := s.submitFailedOnly()
	s.waitForDelivery(runID)
	_, foreground := s.startForeground()
	s.sleepUpTo(200 * time.Millisecond)
	s.replaceReplica(leader)
	s.WaitForSuccess(runID)
	foreground.ExpectExitCode(0)
}

func (s *ledgerScenario) killForegroundRun() {
	runID, foreground := s.startForeground()
	s.waitForDelivery(runID)
	foreground.Kill()
	waitingID := s.submitFailedOnly()
	s.RunCtl("run", "--replay-id", runID).ExpectExitCode(0)
	s.WaitForSuccess(waitingID)
}

// freezeForegroundRun takes a heartbeat timeout, after which a service run fences the frozen process.
func (s *ledgerScenario) freezeForegroundRun() {
	runID, foreground := s.startForeground()
	s.waitForDelivery(runID)
	foreground.Signal(syscall.SIGSTOP)
	s.WaitForSuccess(s.submitFailedOnly())
	foreground.Signal(syscall.SIGCONT)
	foreground.ExitCode() // 1, unless it had finished
	s.RunCtl("run", "--replay-id", runID).ExpectExitCode(0)
}

// stopService leaves a service run without a replica, which a foreground run fences after a timeout.
func (s *ledgerScenario) stopService() {
	leader := s.waitForLeader()
	runID := s.submitFailedOnly()
	s.waitForDelivery(runID)
	leader.Kill()
	_, foreground := s.startForeground()
	foreground.ExpectExitCode(0)
	s.replaceReplica(leader)
	s.WaitForSuccess(runID)
}

func (s *ledgerScenario) listFaults() []fault {
	faults := []fault{
		{"overlapping runs", s.overlapRuns},
		{"a cancelled run", s.cancelRun},
		{"a run that overtakes a paused one", s.overtakePausedRun},
		{"SIGKILL of the leader", s.killLeaderDuringRuns},
		{"SIGKILL of a foreground run", s.killForegroundRun},
	}
	slowFaults := []fault{{"SIGSTOP of a foreground run", s.freezeForegroundRun}, {"no replica", s.stopService}}
	faults = harness.SelectBySoak(faults, slices.Repeat(append(faults, slowFaults...), 4))
	s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

// waitUntilConsumed returns once the worker has attempted, and reported, every record of the topic.
func (s *ledgerScenario) waitUntilConsumed() {
	s.sendTraffic(outageEvents/3, 0)
	ends := map[int32]int64{}
	for record := range s.KafkaRecords(s.Topic) {
		ends[record.Partition] = record.Offset + 1
	}
	for partition, end := range ends {
		s.WaitUntil("the worker to commit", func() bool {
			offsets, _ := s.Admin.FetchOffsets(s.t.Context(), s.getWorkerGroup()) // an error counts as no offset
			committed, _ := offsets.Lookup(s.Topic, partition)
			return committed.At >= end
		})
	}
}

func TestLedger_DestinationEndsWithEveryEventOnce(t *testing.T) {
	seed := uint64(harness.EnvInt(t, "TEST_SEED", 1))
	t.Logf("TEST_SEED=%d", seed)
	destination := &modelDestination{random: rand.New(rand.NewPCG(seed, 1)), replayedRatio: repeatedFailureRatio, deliveryCounts: map[string]int{}}
	s := &ledgerScenario{scenario: &scenario{Deployment: harness.New(t), t: t, random: rand.New(rand.NewPCG(seed, 0))}, destination: destination}
	faults := s.listFaults()
	s.traffic = harness.NewTraffic(2*outageEvents*(len(faults)+1), 3, time.Hour)
	s.EnableArchive()
	s.Settings.Set("kafka.sessionTimeout", sessionTimeout.String()).Set("archive.flushInterval", "2s").Set("maxConcurrentRuns", 2)
	s.addReplica()
	s.waitForLeader()
	s.StartWorker(s.getWorkerGroup(), s.Topic, destination.deliver)
	for i, fault := range faults {
		t.Logf("outage %d of %d: %s", i+1, len(faults), fault.name)
		s.startOutage()
		fault.apply()
	}

	destination.withLock(func() { destination.replayedRatio = 0 })
	s.waitUntilConsumed()
	s.WaitForSuccess(s.submitFailedOnly("--rate", "unlimited", "--verify-group", s.getWorkerGroup()))
	if got := s.GetFailureCounts(integrationID); got.Pending != 0 || got.Redelivered < outageEvents*len(faults) {
		t.Errorf("got %+v, expected every outage to be redelivered and nothing pending", got)
	}
	destination.withLock(func() {
		for n := range s.sentCount {
			if count := destination.deliveryCounts[fmt.Sprint("m-", n)]; count != 1 {
				t.Fatalf("the destination got event %d %d times, expected once", n, count)
			}
		}
		if destination.repeatedCount == 0 {
			t.Error("no redelivery failed, expected some")
		}
	})
}
