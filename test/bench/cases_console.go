package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

const (
	consoleArchiveDays = 30
	originalRunID      = "original"
	pageLoadCount      = 10
	// browserRefreshSeconds is refreshIntervalMs in the console's script.
	browserRefreshSeconds = 0.4
)

// consolePage is a page, and a text that it has once its content is complete.
type consolePage struct{ name, path, readyText string }

func measureConsole(b *bench) {
	a := b.loadLargeArchiveWithDays(backlogLayout, consoleArchiveDays)
	finishedCount := b.scaleCount(10_000)
	activeDir := harness.GenerateArchive(b, sample.Options{Events: 50_000, Files: 4, Seed: 1})
	harness.WriteFile(b, activeDir, "events/0-rejects.ndjson", strings.Repeat("{}\n", 100))
	b.Settings.Set("sources.dirs", []string{activeDir})
	leader := b.StartLeader()
	b.Submit(originalRunID, harness.DirSpec(activeDir).Set("limit", 1))
	b.RunCtl("wait", originalRunID)
	stopReplicas(leader)
	b.copyRun(finishedCount)
	b.StartLeader()
	b.Submit("active", harness.DirSpec(activeDir).Set("rate", 100))
	b.Settings.Set("archive.url", filepath.Join(a.dir, "archive")) // only the console reads it, and an upload of 35,000 objects takes minutes

	start := time.Now()
	console := b.StartConsole("ui", "--no-browser")
	console.WaitForText("/", "/runs/active")
	b.recordUsage("from the start until the runs are shown", stack.Usage{Wall: time.Since(start)})

	end := a.getTime(a.eventCount - 1)
	formatFailuresPath := func(length time.Duration) string {
		return "/failures?from=" + end.Add(-length).Format(time.RFC3339) + "&to=" + end.Format(time.RFC3339)
	}
	dryRunPath := console.Post("/new", url.Values{"source": {"archive"}, "from": {end.Add(-time.Hour).Format(time.RFC3339)}})
	for _, page := range []consolePage{
		{"a dry run of an hour", dryRunPath, `id="confirm"`},
		{"runs", "/", "/runs/active"},
		{"a search of the runs", "/?q=run-", "/runs/run-"},
		{"a run", "/runs/active", "Throughput"},
		{"its rejects", "/runs/active/rejects", `id="rejects"`},
		{"its records", "/runs/active/tail", "<details>"},
		{"the form", "/new?copy=active", "Start the dry run"},
		{"failures of a day", formatFailuresPath(24 * time.Hour), "Replay pending events"},
		{"failures of 30 days", formatFailuresPath(consoleArchiveDays * 24 * time.Hour), "Replay pending events"},
		{"a trace", "/trace?id=" + a.getMessageID(a.eventCount/2), "<dt>stored</dt>"},
	} {
		b.measurePage(console, page)
	}

	var changeSeconds []float64
	for range b.runCount {
		for _, change := range [][2]string{{"pause", "paused"}, {"resume", "running"}} {
			b.runCtl(change[0], "active")
			start := time.Now()
			console.WaitForText("/?q=active", "state "+change[1])
			changeSeconds = append(changeSeconds, time.Since(start).Seconds()+browserRefreshSeconds)
		}
	}
	b.recordAtMost("seconds until a change shows, at worst, with the browser's interval", slices.Max(changeSeconds), 1)
	console.Stop(b.Timeout)
	b.recordAtMost("the console's peak memory, MB", getPeakMB(console.Usage()), 200)
}

// copyRun stores copyCount copies of the state records of originalRunID, which is much faster than executing as many runs.
func (b *bench) copyRun(copyCount int) {
	topic := b.Namespace + ".state"
	latestByKey := map[string]*kgo.Record{}
	for record := range b.KafkaRecords(topic) {
		if key := string(record.Key); strings.HasPrefix(key, "run/"+originalRunID+":") {
			latestByKey[key] = record
		}
	}
	var copies []*kgo.Record
	for i := range copyCount {
		replaceID := func(data []byte) []byte {
			return bytes.ReplaceAll(data, []byte(originalRunID), fmt.Append(nil, "run-", i))
		}
		for _, record := range latestByKey {
			if record.Value != nil {
				copies = append(copies, &kgo.Record{Topic: topic, Partition: record.Partition, Headers: record.Headers, Key: replaceID(record.Key), Value: replaceID(record.Value)})
			}
		}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Broker), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	harness.RequireNoError(b, err)
	defer client.Close()
	harness.RequireNoError(b, client.ProduceSync(context.Background(), copies...).FirstErr())
}

// measurePage times each response. A page whose query is slow responds first with its loading state.
func (b *bench) measurePage(console *harness.Console, page consolePage) {
	var seconds []float64
	loadPage := func() (isComplete bool) {
		start := time.Now()
		status, body := console.Get(page.path)
		seconds = append(seconds, time.Since(start).Seconds())
		if status != http.StatusOK || strings.Contains(body, `<p class="notice error"`) {
			b.Fatalf("%s has status %d or an error:\n%s", page.path, status, body)
		}
		return strings.Contains(body, page.readyText) && !strings.Contains(body, "empty loading")
	}
	start := time.Now()
	b.WaitUntil(page.name+" to be complete", loadPage)
	if len(seconds) > 1 {
		b.recordUsage(page.name+": until its content is first complete", stack.Usage{Wall: time.Since(start)})
	}
	for range pageLoadCount {
		loadPage()
	}
	b.recordAtMost(page.name+": seconds to respond, at worst", slices.Max(seconds), 0.5)
}
