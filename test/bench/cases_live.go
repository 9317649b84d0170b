package main

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/eventreplay/replay/test/harness"
)

// liveRecordInterval gives 500 live records a second.
const liveRecordInterval = 2 * time.Millisecond

// liveFigures describe a replay's effect on a live consumer. Added delays are relative to the p99 with no replay.
type liveFigures struct {
	addedP99           time.Duration
	maxAddedAfterKill  time.Duration
	failoverDuration   time.Duration
	transactionalCount int
}

// replayWithLiveTraffic replays at the default rate, and then kills the leader while the run's transaction is open.
func (b *bench) replayWithLiveTraffic(delivery string) liveFigures {
	c := b.loadServiceCorpus(referenceCorpus)
	b.Settings["ingest"] = harness.Document{"delivery": delivery}
	b.NewIngestTopic(ingestPartitions)
	replicas := b.startService(2, nil)
	live := b.StartLiveConsumer(b.Topic, liveRecordInterval)
	defer live.Stop()
	runID := rand.Text()
	time.Sleep(2 * time.Second)

	idleP99, _ := live.MeasureDelays(func() { time.Sleep(3 * time.Second) })
	replayP99, _ := live.MeasureDelays(func() {
		b.Submit(runID, harness.DirSpec(c.dir))
		time.Sleep(15 * time.Second)
	})
	leader := b.WaitForLeader(replicas...)
	standby := findStandby(replicas, leader)
	idSuffix := b.findTransactionalIDSuffix(runID)
	var failoverDuration time.Duration
	_, maxAfterKill := live.MeasureDelays(func() {
		b.FreezeInTransaction(leader.Program, idSuffix)
		leader.Kill()
		killedAt := time.Now()
		b.WaitUntil("the standby to deliver", func() bool { return getDeliveredCount(standby) > 0 })
		failoverDuration = time.Since(killedAt)
		time.Sleep(2 * time.Second)
	})
	b.runCtl("cancel", runID)
	stopReplicas(standby)
	live.Stop()

	b.Logf("%s: p99 of %d ms with no replay, and %d ms during one", delivery, idleP99.Milliseconds(), replayP99.Milliseconds())
	return liveFigures{
		addedP99:           replayP99 - idleP99,
		maxAddedAfterKill:  maxAfterKill - idleP99,
		failoverDuration:   failoverDuration,
		transactionalCount: live.CountTransactionalRecords(),
	}
}

// findTransactionalIDSuffix returns the transactional id of a running service run, without the namespace.
// That is run.<run id>, except in a baseline that has no transactional id for each run.
func (b *bench) findTransactionalIDSuffix(runID string) string {
	suffix := "run." + runID
	transactionalID := b.Namespace + "." + suffix
	listed, err := b.Admin.ListTransactions(context.Background(), nil, nil)
	harness.RequireNoError(b, err)
	if _, exists := listed[transactionalID]; exists {
		return suffix
	}
	if !b.isBaseline {
		b.Fatalf("run %s: the broker does not list the transactional id %s", runID, transactionalID)
	}
	return "leader"
}

func measureLiveDelay(b *bench) {
	figures := b.replayWithLiveTraffic("exactly_once")
	b.recordAtMost("exactly_once: ms added to the live p99", 1000*figures.addedP99.Seconds(), 50)
	b.recordAtMost("exactly_once: most seconds added after a SIGKILL of the leader", figures.maxAddedAfterKill.Seconds(), 3)
	b.recordAtMost("seconds from that SIGKILL to the standby's first commit", figures.failoverDuration.Seconds(), 15)

	figures = b.replayWithLiveTraffic("at_least_once")
	b.recordAtMost("at_least_once: ms added to the live p99", 1000*figures.addedP99.Seconds(), 250)
	b.recordAtMost("at_least_once: most seconds added after a SIGKILL of the leader", figures.maxAddedAfterKill.Seconds(), 0.25)
	b.recordAtMost("at_least_once: records produced in a transaction", float64(figures.transactionalCount), 0)
}
