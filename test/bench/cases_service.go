package main

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

func measureScaleOut(b *bench) {
	c := b.loadCorpus(sample.Options{Events: 600_000, Files: 192, Seed: 1})
	bucket := b.Upload(c.dir)
	spec := harness.S3Spec(bucket).Set("rate", "unlimited").Set("order", "none")
	limitBandwidth := func() {
		proxy := harness.NewProxy(b, b.minio.Endpoint())
		proxy.SetBandwidth(2 << 20)
		b.Env["AWS_ENDPOINT_URL"] = proxy.Endpoint()
	}
	summaries := b.compare(
		b.newServiceSubject("4 replicas at 2 MiB/s each", spec, c.Events, 4, limitBandwidth),
		b.newServiceSubject("1 replica", spec, c.Events, 1, limitBandwidth))
	b.recordAtLeast("times as fast as one replica", summaries[1].relativeWall, 3.5)
}

func measureOrderNone(b *bench) {
	c := b.loadServiceCorpus(referenceCorpus)
	summaries := b.compare(
		b.newServiceSubject("order archive", c.newSpec(), c.Events, 1, nil),
		b.newServiceSubject("order none", c.newSpec().Set("order", "none"), c.Events, 1, nil))
	b.recordAtMost("time over order archive", summaries[1].relativeWall, 1)
}

func measureLatency(b *bench) {
	const eventCount = 100
	dir := harness.GenerateArchive(b, sample.Options{Events: eventCount, Files: 1, Seed: 1})
	b.Settings.Set("sources.dirs", []string{dir})
	replica := b.startService(1, nil)[0]
	b.measureIdleReplica(replica)

	specPath := b.WriteYAML(harness.DirSpec(dir))
	limit := eventCount
	formatNextLimit := func() string { // see measureManyRuns
		limit++
		return strconv.Itoa(limit)
	}
	var runID string
	roundCount := 0
	createRun := func() stack.Usage {
		runID = rand.Text()
		roundCount++
		program := b.RunCtl("create", "replay", "-f", specPath, "--replay-id", runID, "--limit", formatNextLimit(), "--wait", "--json").ExpectExitCode(0)
		b.expectCount("delivered events", int(program.ParseRun().Events.Delivered), eventCount)
		return program.Usage()
	}
	summaries := b.compare(
		subject{name: "create --wait, 100 events", runTrial: createRun},
		subject{name: "status", runTrial: func() stack.Usage { return b.runCtl("status", runID) }},
		subject{name: "run, 100 events", runTrial: func() stack.Usage { return b.runForeground(dir, "--limit", formatNextLimit()) }})
	b.expectCount("records of all rounds", int(b.CountRecords(b.Topic)), 2*eventCount*roundCount)
	b.recordAtMost("ms from submitting to succeeded", 1000*summaries[0].wallSeconds, 500)
	b.recordAtMost("ms for status", 1000*summaries[1].wallSeconds, 200)
}

func (b *bench) measureIdleReplica(replica *harness.Replica) {
	const idleDuration = 20 * time.Second
	cpuSecondsBefore := replica.Metric("process_cpu_seconds_total")
	time.Sleep(idleDuration)
	residentBytes := replica.Metric("process_resident_memory_bytes")
	if residentBytes == 0 {
		b.Fatalf("replayd does not export process_resident_memory_bytes")
	}
	cpuSeconds := replica.Metric("process_cpu_seconds_total") - cpuSecondsBefore
	b.recordAtMost("idle replayd, percent of a core", 100*cpuSeconds/idleDuration.Seconds(), 1)
	b.recordAtMost("idle replayd, resident MB", residentBytes/1e6, 60)
}

func measureHandover(b *bench) {
	const rate = 2000
	c := b.loadServiceCorpus(referenceCorpus)
	replicas := b.startService(2, nil)
	b.Submit("handover", c.newSpec().Set("rate", rate))
	var gapSeconds []float64
	for range b.runCount {
		b.WaitForProgress(rate)
		leader := b.WaitForLeader(replicas...)
		standby := findStandby(replicas, leader)
		deliveredBefore := getDeliveredCount(standby)
		start := time.Now()
		leader.Signal(syscall.SIGTERM)
		b.WaitUntil("the standby to deliver", func() bool { return getDeliveredCount(standby) > deliveredBefore })
		gapSeconds = append(gapSeconds, time.Since(start).Seconds())
		leader.ExpectExitCode(0)
		replicas = []*harness.Replica{standby, b.StartReplica()}
		b.waitForStableGroup("leader", 2)
	}
	b.recordAtMost("seconds from SIGTERM to the successor's first commit", computeMedian(gapSeconds), 2)
}

func measureManyRuns(b *bench) {
	finishedCount := b.scaleCount(10_000)
	dir := harness.GenerateArchive(b, sample.Options{Events: 1, Files: 1, Seed: 1})
	b.Settings.Set("sources.dirs", []string{dir}).Set("maxConcurrentRuns", 16)
	// With auto, each run would search the records of all earlier ones for a live record.
	b.Settings.Set("ingest.partitioner", "murmur2").Set("kafka.compression", "snappy")
	leader := b.startService(1, nil)[0]
	for i := range finishedCount {
		// Each run has its own limit, which it does not reach, so that it is not a duplicate. A baseline may not know force.
		b.Publish(harness.CreateCommand(b, fmt.Sprint("run-", i), harness.DirSpec(dir).Set("limit", 2+i)))
	}
	b.WaitUntil("the runs to succeed", func() bool {
		return int(leader.Metric("replay_runs_finished_total", "state=succeeded")) == finishedCount
	})

	var listSeconds, failoverSeconds []float64
	for range b.runCount {
		listUsage := b.runCtl("list")
		listSeconds = append(listSeconds, listUsage.Wall.Seconds())
		standby := b.StartReplica()
		b.waitForStableGroup("leader", 2)
		start := time.Now() // precedes the assignment, so the figure is an upper bound
		leader.Signal(syscall.SIGTERM)
		leader = b.WaitForLeader(standby)
		failoverSeconds = append(failoverSeconds, time.Since(start).Seconds())
	}
	b.expectCount("listed runs", len(b.List()), finishedCount)
	b.expectCount("records", int(b.CountRecords(b.Topic)), finishedCount)
	b.recordAtMost(fmt.Sprintf("seconds to list %d runs, at worst", finishedCount), slices.Max(listSeconds), 2)
	b.recordAtMost("seconds from SIGTERM until the standby leads, at worst", slices.Max(failoverSeconds), 2)
}
