//go:build integration

package cluster

import (
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
	"github.com/eventreplay/replay/test/stack"
)

const (
	partitionCount = 3
	defaultRate    = 100
)

// deployment is an installation on the cluster. Each run has a sink with the run's id as its name, and reads sourceDir.
type deployment struct {
	*harness.Deployment
	t         *testing.T
	kafka     *stack.KafkaCluster
	sourceDir string
	// rate limits each run, in events per second, so that it lasts until the test raises the limit.
	rate int
}

// newDeployment generates a source that takes runDuration to replay at rate. The harness's own
// clients bootstrap from broker 1, so that broker must be running when a test reads a topic.
func newDeployment(t *testing.T, kafka *stack.KafkaCluster, rate int, runDuration time.Duration) *deployment {
	t.Helper()
	harness.RequireNoError(t, kafka.WaitUntilInSync(t.Context()))
	d := &deployment{
		Deployment: harness.NewOn(t, harness.Servers{Broker: kafka.GetBroker(1).Addr(), Store: minio}),
		t:          t,
		kafka:      kafka,
		rate:       rate,
		sourceDir:  harness.GenerateArchive(t, sample.Options{Events: rate * int(runDuration.Seconds()), Files: 12}),
	}
	d.Timeout = 2 * time.Minute // a soak has more faults, not longer ones
	d.Partitions = partitionCount
	d.Topic = d.createTopic("ingest", 2)
	d.Settings.Set("kafka.brokers", kafka.Addrs()).
		Set("ingest.topic", d.Topic).
		Set("sources.dirs", []string{d.sourceDir}).
		Set("maxConcurrentRuns", 2)
	return d
}

// qualifyName returns the name of a topic, group or transactional id in the deployment's namespace.
func (d *deployment) qualifyName(suffix string) string { return d.Namespace + "." + suffix }

func (d *deployment) getSinkTopic(runID string) string { return d.qualifyName("sink." + runID) }

// createTopic creates a topic with a replica on each broker, and returns its name.
func (d *deployment) createTopic(suffix string, minInSyncReplicas int) string {
	d.t.Helper()
	topic := d.qualifyName(suffix)
	configs := map[string]*string{"min.insync.replicas": new(strconv.Itoa(minInSyncReplicas))}
	_, err := d.Admin.CreateTopic(d.t.Context(), partitionCount, stack.ClusterSize, configs, topic)
	harness.RequireNoError(d.t, err)
	d.waitUntilTopicIsServed(suffix)
	return topic
}

// waitUntilTopicIsServed returns once the leader of each partition of <namespace>.<suffix> lists its offsets.
// A new leader answers OFFSET_NOT_AVAILABLE until its high watermark has caught up.
func (d *deployment) waitUntilTopicIsServed(suffix string) {
	d.t.Helper()
	topic := d.qualifyName(suffix)
	d.WaitUntil("topic "+topic+" to be served", func() bool {
		offsets, err := d.Admin.ListEndOffsets(d.t.Context(), topic)
		return err == nil && offsets.Error() == nil && len(offsets[topic]) > 0
	})
}

// addSink creates a run's topic, and adds its sink to the settings.
func (d *deployment) addSink(runID string, minInSyncReplicas int) {
	d.t.Helper()
	topic := d.createTopic("sink."+runID, minInSyncReplicas)
	d.Settings.Set("sinks."+runID, harness.Document{"topic": topic, "rate": "unlimited"})
}

func (d *deployment) setMinInSyncReplicas(runID string, count int) {
	d.t.Helper()
	change := kadm.AlterConfig{Name: "min.insync.replicas", Value: new(strconv.Itoa(count))}
	responses, err := d.Admin.AlterTopicConfigs(d.t.Context(), []kadm.AlterConfig{change}, d.getSinkTopic(runID))
	harness.RequireNoError(d.t, err)
	harness.RequireNoError(d.t, responses[0].Err)
}

func (d *deployment) newSpec(runID string) harness.Document {
	return harness.DirSpec(d.sourceDir).Set("sink", runID).Set("rate", d.rate)
}

// startForegroundRun starts or continues the run with the id foregroundRun.
func (d *deployment) startForegroundRun() *harness.Program {
	program := d.Start("replayctl", "run", "-f", d.WriteYAML(d.newSpec(foregroundRun)), "--replay-id", foregroundRun)
	d.t.Cleanup(func() {
		if d.t.Failed() && program.Exited() { // the harness logs only a program that it had to kill
			d.t.Log(program)
		}
	})
	return program
}

// getRunningStatus ends the test unless the run is running.
func (d *deployment) getRunningStatus(runID string) harness.Run {
	d.t.Helper()
	run := d.GetStatus(runID)
	if run.State != "running" {
		d.t.Fatalf("run %s is %s, expected running: %+v", runID, run.State, run)
	}
	return run
}

// waitForDeliveries returns once the run has delivered more events than it had at the call.
func (d *deployment) waitForDeliveries(runID string) {
	d.t.Helper()
	initialCount := d.getRunningStatus(runID).Events.Delivered
	d.WaitUntil("run "+runID+" to deliver events", func() bool {
		return d.getRunningStatus(runID).Events.Delivered > initialCount
	})
}

// finishAndVerify removes the run's rate limit, and compares its topic and counters with the oracle's.
func (d *deployment) finishAndVerify(runID string, order oracle.Order) {
	d.t.Helper()
	d.RunCtl("throttle", runID, "unlimited").ExpectExitCode(0)
	run := d.WaitForSuccess(runID)
	onSinkTopic := *d.Deployment // Verify reads the field Topic
	onSinkTopic.Topic = d.getSinkTopic(runID)
	onSinkTopic.Verify(run, d.sourceDir, oracle.Replay{Order: order})
	d.t.Logf("run %s delivered %d events", runID, run.Events.Delivered)
}
