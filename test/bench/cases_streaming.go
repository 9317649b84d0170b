package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

// Targets for order received where the objects' times are known.
const (
	maxFirstCommitSeconds   = 1
	maxTimeOverOrderArchive = 1.1
)

const streamingPollInterval = 10 * time.Millisecond

func measureStreaming(b *bench) {
	c := b.loadServiceCorpus(referenceCorpus)
	catalogDir := b.TempDir()
	withWarmCatalog := func(s subject) subject { return b.addEnvVariable(catalogURLVariable, catalogDir, s) }
	withWarmCatalog(b.newDryRunSubject("the dry run that fills the catalog", c)).runTrial()

	summaries := b.compare(
		withWarmCatalog(b.newReplaySubject("warm: order archive", c.dir, c.Events)),
		withWarmCatalog(b.newReplaySubject("warm: order received", c.dir, c.Events, "--order", "received")),
		b.newReplaySubject("cold: order received", c.dir, c.Events, "--order", "received"),
		b.newDuckDBKcatSubject(c, c.Events, "", "ORDER BY time::TIMESTAMP"))
	warm, cold, peer := summaries[1], summaries[2], summaries[3]
	b.recordAtMost("warm: time over order archive", warm.relativeWall, maxTimeOverOrderArchive)
	b.recordSpeedUp("warm: "+speedUpFigure, warm, peer, 2)
	b.recordAtMost("warm: peak MB", warm.peakMB, defaultMemoryLimitMB)
	b.recordSpeedUp("cold: "+speedUpFigure, cold, peer, 1.7)

	b.recordStreamingStart("cold", b.observeRun(c.dir))
	b.KeepsCatalog = true
	b.Settings.Set("catalog.url", catalogDir)
	b.recordStreamingTargets("warm", b.observeRun(c.dir))
	b.measureTakeover(c)
	b.measureArchiveStreaming()
}

// measureArchiveStreaming replays 48 hours of three write keys, whose objects overlap within each hour.
func (b *bench) measureArchiveStreaming() {
	traffic := harness.NewTraffic(b.scaleCount(referenceCorpus.Events), 3, 48*time.Hour)
	b.NewIngestTopic(ingestPartitions)
	b.ProduceRecords(b.Topic, traffic.Records(0, traffic.EventCount))
	b.archiveToDirectory(b.TempDir(), traffic.EventCount)

	newSubject := func(order string) subject {
		name := "source archive: order " + order
		runReplay := func() stack.Usage { return b.runForeground("archive", "--sink", "replayed", "--order", order) }
		return b.newSinkSubject(name, runReplay, func(topic string) { b.expectCount(name, int(b.CountRecords(topic)), traffic.EventCount) })
	}
	received := b.compare(newSubject("archive"), newSubject("received"))[1]
	b.recordAtMost("source archive: time over order archive", received.relativeWall, maxTimeOverOrderArchive)
	b.recordAtMost("source archive: peak MB", received.peakMB, defaultMemoryLimitMB)
	b.recordStreamingTargets("source archive", b.observeRun("archive"))
}

// runObservation is what polling shows of one run.
type runObservation struct {
	timeToFirstCommit time.Duration // from the start of the process
	peakScratchBytes  int64
}

func (b *bench) recordStreamingStart(name string, observed runObservation) {
	b.recordUsage(name+": until the first committed record (one run)", stack.Usage{Wall: observed.timeToFirstCommit})
	b.recordSize(name+": scratch files at their peak", observed.peakScratchBytes)
}

func (b *bench) recordStreamingTargets(name string, observed runObservation) {
	b.recordAtMost(name+": seconds to the first committed record", observed.timeToFirstCommit.Seconds(), maxFirstCommitSeconds)
	b.recordAtMost(name+": scratch bytes", float64(observed.peakScratchBytes), 0)
}

// observeRun replays source in the default order. The polling slows the run, so it is not one of the timed runs.
func (b *bench) observeRun(source string) (observed runObservation) {
	topic := b.NewTopic(ingestPartitions)
	b.Settings.Set("sinks.replayed", harness.Document{"topic": topic, "rate": "unlimited"})
	start := time.Now()
	program := b.Start("replayctl", "run", source, "--sink", "replayed", "--yes")
	b.pollUntil(func() bool {
		hasExited := program.Exited()
		if observed.timeToFirstCommit == 0 && (hasExited || b.hasCommittedRecord(topic)) {
			observed.timeToFirstCommit = time.Since(start)
		}
		observed.peakScratchBytes = max(observed.peakScratchBytes, sumSortFileSizes(program.PID()))
		return hasExited
	})
	program.ExpectExitCode(0)
	_, err := b.Admin.DeleteTopic(context.Background(), topic)
	harness.RequireNoError(b, err)
	return observed
}

// pollUntil is WaitUntil at a fixed interval, for a wait that is measured.
func (b *bench) pollUntil(condition func() bool) {
	ctx, cancel := context.WithTimeout(context.Background(), b.Timeout)
	defer cancel()
	harness.RequireNoError(b, retry.Poll(ctx, streamingPollInterval, func() (bool, error) { return condition(), nil }))
}

// hasCommittedRecord reports whether a last stable offset of topic is above zero.
func (b *bench) hasCommittedRecord(topic string) bool {
	listed, err := b.Admin.ListCommittedOffsets(context.Background(), topic)
	if err != nil {
		return false
	}
	for _, stable := range listed[topic] {
		if stable.Err == nil && stable.Offset > 0 {
			return true
		}
	}
	return false
}

// sumSortFileSizes returns the size of a process's spill files, which are unlinked. It is 0 on a system without /proc.
func sumSortFileSizes(pid int) (totalBytes int64) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is valid
	for _, descriptor := range descriptors {
		// A descriptor may be closed at any time.
		target, _ := os.Readlink(descriptor)
		if !strings.Contains(target, "/replay-sort-") {
			continue
		}
		if info, err := os.Stat(descriptor); err == nil {
			totalBytes += info.Size()
		}
	}
	return totalBytes
}

// measureTakeover kills the leader when two thirds of c are delivered, so that a rescan of finished objects would show.
func (b *bench) measureTakeover(c corpus) {
	b.NewIngestTopic(ingestPartitions)
	replicas := b.startService(2, nil)
	leader := b.WaitForLeader(replicas...)
	standby := findStandby(replicas, leader)
	b.Submit("takeover", c.newSpec().Set("order", "received").Set("rate", max(1, c.Events/10)))
	b.WaitForProgress(int64(c.Events) * 2 / 3)
	leader.Kill()
	b.pollUntil(func() bool { return standby.Metric("replay_leader") == 1 })
	takeoverTime := time.Now()
	b.pollUntil(func() bool { return getDeliveredCount(standby) > 0 })
	b.recordAtMost("warm: seconds from a takeover to the first committed record", time.Since(takeoverTime).Seconds(), maxFirstCommitSeconds)
	b.WaitForSuccess("takeover")
	b.expectCount("the run with a takeover", int(b.CountRecords(b.Topic)), c.Events)
	stopReplicas(standby)
}
