//go:build integration

package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
	"github.com/eventreplay/replay/test/stack"
)

// Every broker is a seed, and each is frozen in turn. It stays frozen until both runs of the trial have made progress.
func TestFrozenBroker_RunContinuesAndNewRunSucceeds(t *testing.T) {
	const (
		newRunSink       = "new"
		newRunEventCount = 100
	)
	trialCount := harness.SelectBySoak(1, 20)
	d := newDeployment(t, getSharedCluster(t), defaultRate, time.Duration(trialCount+1)*maxFaultDuration)
	d.addSink(serviceRun, 2)
	d.addSink(newRunSink, 2)
	replicas := []*harness.Replica{d.StartReplica(), d.StartReplica()}
	d.WaitForLeader(replicas...)
	d.startRun(serviceRun)
	newRunDir := harness.GenerateArchive(t, sample.Options{Events: newRunEventCount, Files: 1})
	newRunSpec := d.WriteYAML(harness.DirSpec(newRunDir).Set("sink", newRunSink).Set("force", true))

	var recoveryDurations, newRunDurations []time.Duration
	var deliveredCount int64
	for trial := range trialCount {
		broker := d.kafka.Brokers[trial%stack.ClusterSize]
		endOutage := d.startOutage(freezeOutage, broker)
		failedOverAt := time.Now()
		newRun := d.Start("replayctl", "run", "-f", newRunSpec, "--replay-id", fmt.Sprintf("new-%d", trial), "--json")
		// One commit could have been in flight, or have missed the frozen broker's partitions.
		d.waitForCommit(replicas)
		d.waitForCommit(replicas)
		recoveryDuration := time.Since(failedOverAt)
		deliveredCount += newRun.ExpectExitCode(0).ParseRun().Events.Delivered
		t.Logf("broker %d: the run continued %v after the failover, and a new run took %v", broker.NodeID(), recoveryDuration, newRun.Usage().Wall)
		recoveryDurations = append(recoveryDurations, recoveryDuration)
		newRunDurations = append(newRunDurations, newRun.Usage().Wall)
		endOutage()
		d.waitForTimeoutReset("run." + serviceRun)
	}
	logFigures(t, "from Kafka's failover to the run's second commit", recoveryDurations)
	logFigures(t, "duration of a new replayctl run", newRunDurations)

	d.finishAndVerify(serviceRun, oracle.Archive)
	recordCount := d.CountRecords(d.getSinkTopic(newRunSink))
	expectedCount := int64(trialCount * newRunEventCount)
	if recordCount != expectedCount || deliveredCount != expectedCount {
		t.Errorf("the new runs delivered %d events and their topic contains %d, expected %d", deliveredCount, recordCount, expectedCount)
	}
}

// waitForCommit returns once one of replicas has delivered more events. It sends no request to Kafka.
func (d *deployment) waitForCommit(replicas []*harness.Replica) {
	d.t.Helper()
	sumDelivered := func() float64 { return sumMetric(replicas, "replay_events_total", "outcome=delivered") }
	initialCount := sumDelivered()
	d.WaitUntil("a replica to deliver events", func() bool { return sumDelivered() > initialCount })
}

func sumMetric(replicas []*harness.Replica, name string, labels ...string) (sum float64) {
	for _, replica := range replicas {
		sum += replica.Metric(name, labels...)
	}
	return sum
}
