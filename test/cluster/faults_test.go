//go:build integration

package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
	"github.com/eventreplay/replay/test/stack"
)

// The ids of the runs that are in progress during every fault.
const (
	serviceRun    = "service"
	sharedRun     = "shared"
	foregroundRun = "foreground"
)

var runIDs = []string{serviceRun, sharedRun, foregroundRun}

const (
	sliceCount = 2
	// maxFaultDuration sizes the source and the live traffic. It is several times what a fault and its recovery take.
	maxFaultDuration = time.Minute
	// maxExtraOutage is the longest that an outage continues after the cluster has fenced the broker.
	maxExtraOutage = time.Second
	// progressPollInterval is long, because each poll starts replayctl.
	progressPollInterval = 400 * time.Millisecond
)

// The soak divides its faults among clusters that run in parallel, because a fault is mostly a wait for a timeout.
const (
	soakClusterCount = 2
	soakRate         = 5
)

// soakProperties shorten the failover of a broker and of the active controller.
var soakProperties = map[string]string{
	"broker.heartbeat.interval.ms":          "300",
	"broker.session.timeout.ms":             "1500",
	"controller.quorum.fetch.timeout.ms":    "1000",
	"controller.quorum.election.timeout.ms": "500",
	"request.timeout.ms":                    "3000",
	"replica.fetch.backoff.ms":              "200",
}

func TestBrokerFaults_RunsAndArchiverDeliverEachEventOnce(t *testing.T) {
	seed := harness.EnvInt(t, "TEST_SEED", 1)
	t.Logf("TEST_SEED=%d", seed)
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	if isSoak := harness.SelectBySoak(false, true); !isSoak {
		injectFaults(t, getSharedCluster(t), defaultRate, planFaults(random, len(outageMix)))
		return
	}
	faults := planFaults(random, harness.EnvInt(t, "TEST_FAULTS", 300))
	for index := range soakClusterCount {
		share := faults[index*len(faults)/soakClusterCount : (index+1)*len(faults)/soakClusterCount]
		t.Run(fmt.Sprintf("cluster-%d", index+1), func(t *testing.T) {
			t.Parallel()
			kafka, err := stack.StartKafkaCluster(t.Context(), soakProperties)
			harness.RequireNoError(t, err)
			t.Cleanup(kafka.Close)
			injectFaults(t, kafka, soakRate, share)
		})
	}
}

// injectFaults starts the workloads at rate, injects each fault, and verifies what the workloads delivered.
func injectFaults(t *testing.T, kafka *stack.KafkaCluster, rate int, faults []fault) {
	maxDuration := time.Duration(len(faults)+1) * maxFaultDuration
	d := newDeployment(t, kafka, rate, maxDuration)
	for _, runID := range runIDs {
		d.addSink(runID, 2)
	}
	archiveURL := "s3://" + d.Upload(t.TempDir()) + "/archive"
	d.addSink(archiveReplayRun, 2)
	d.Settings.Set("slices", sliceCount).
		Set("archive.url", archiveURL).
		Set("archive.flushInterval", "1s")
	replicas := []*harness.Replica{d.StartReplica(), d.StartReplica()}
	d.WaitForLeader(replicas...)
	live := d.startLiveTraffic(maxDuration)
	d.Submit(serviceRun, d.newSpec(serviceRun))
	d.Submit(sharedRun, d.newSpec(sharedRun).Set("order", "none"))
	foreground := d.startForegroundRun()
	d.WaitForState(foregroundRun, "running")
	d.waitForAllWorkloads(foreground)

	for index, fault := range faults {
		start := time.Now()
		broker := kafka.GetBroker(fault.target.findNodeID(d))
		t.Logf("fault %d of %d: %s broker %d, the %s", index+1, len(faults), fault.outage.name, broker.NodeID(), fault.target)
		endOutage := d.startOutage(fault.outage, broker)
		fencedAfter := time.Since(start)
		time.Sleep(fault.extraOutage)
		endOutage()
		restoredAfter := time.Since(start)
		d.waitUntilTopicIsServed("state") // replayctl reads it
		slowest := d.waitForAllWorkloads(foreground)
		t.Logf("fenced after %.1f s, restored after %.1f s, last progress (%s) after %.1f s", fencedAfter.Seconds(), restoredAfter.Seconds(), slowest, time.Since(start).Seconds())
	}

	producedCount := live.stop()
	d.finishAndVerify(serviceRun, oracle.Archive)
	d.finishAndVerify(sharedRun, oracle.None)
	d.finishAndVerify(foregroundRun, oracle.Archive)
	foreground.ExpectExitCode(0)
	d.verifyArchive(archiveURL, live.traffic, producedCount)
	for _, replica := range replicas {
		if replica.Exited() {
			t.Errorf("replayd exited with code %d, expected it to outlast the faults", replica.Wait())
		}
	}
}

// fault is an outage of the broker that has the target's role when the fault starts.
type fault struct {
	outage      outageKind
	target      target
	extraOutage time.Duration
}

// outageMix favours freezes, because a restart costs several CPU seconds.
var outageMix = []outageKind{stopOutage, killOutage, freezeOutage, freezeOutage}

// planFaults returns count faults. Each len(outageMix) in sequence include every kind of outage and every role.
func planFaults(random *rand.Rand, count int) (faults []fault) {
	for len(faults) < count {
		roleIndexes := random.Perm(len(targetsByRole))
		for index, outageIndex := range random.Perm(len(outageMix)) {
			targets := targetsByRole[roleIndexes[index%len(roleIndexes)]]
			faults = append(faults, fault{
				outage:      outageMix[outageIndex],
				target:      targets[random.IntN(len(targets))],
				extraOutage: time.Duration(random.Int64N(int64(maxExtraOutage))),
			})
		}
	}
	return faults[:count]
}

// waitForAllWorkloads returns once each run and the archiver have made progress since the call, and names the last.
// It ends the test if a run has ended, or the process of the foreground run has exited.
func (d *deployment) waitForAllWorkloads(foreground *harness.Program) (slowest string) {
	d.t.Helper()
	readProgress := func() map[string]int64 {
		if foreground.Exited() {
			d.t.Fatalf("replayctl run exited with code %d, expected it to be running", foreground.Wait())
		}
		progress := map[string]int64{"archiver": d.sumArchivedOffsets()}
		for _, run := range d.List() {
			if run.State != "running" {
				d.t.Fatalf("run %s is %s, expected running: %+v", run.ID, run.State, run)
			}
			progress[run.ID] = run.Events.Delivered
		}
		return progress
	}
	initial := readProgress()
	current := initial
	for _, workload := range slices.Concat(runIDs, []string{"archiver"}) {
		d.WaitUntil("workload "+workload+" to make progress", func() bool {
			if current[workload] <= initial[workload] {
				time.Sleep(progressPollInterval)
				current = readProgress()
				slowest = workload
			}
			return current[workload] > initial[workload]
		})
	}
	return slowest
}
