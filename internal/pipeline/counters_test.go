package pipeline_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/pipeline"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/store/storetest"
	"github.com/eventreplay/replay/internal/storeurl"
	"github.com/eventreplay/replay/internal/watchdog"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/ratelimit"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/objects"
)

// generateObject returns events of every outcome, in some layout, often corrupted.
func generateObject(random *rand.Rand) []byte {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	values := make([]string, random.IntN(30))
	for i := range values {
		call := fmt.Sprintf(`{"type":%q,"writeKey":%q,"userId":%q,"messageId":"m%d","timestamp":%q,"n":%s}`,
			pick("page", "page", "page", ""), pick("web", "web", "web", "ios"), pick("u", "u", "u", "deleted"), random.IntN(40),
			pick("2026-07-03T10:00:00Z", "2026-07-03T09:00:00Z", "soon"), pick("1", "1", "1", "0", `"`+strings.Repeat("x", 300)+`"`, "{}"))
		values[i] = pick(call, call, call, call, `{"batch":[`+call+`,7,`+call+`]}`, fmt.Sprintf("%q", call), call[:random.IntN(len(call))], "null")
	}
	data := []byte(pick(strings.Join(values, "\n"), strings.Join(values, ""), "["+strings.Join(values, ",\r\n")+"]", "PAR1"))
	corrupt := func() {
		for range random.IntN(3) {
			if at := random.IntN(2*len(data) + 1); at < len(data) && at%2 == 0 {
				data[at] = byte(random.Uint32())
			} else if at < len(data) {
				data = data[:at]
			}
		}
	}
	corrupt()
	if random.IntN(2) == 0 {
		var zipped bytes.Buffer
		zip, _ := gzip.NewWriterLevel(&zipped, gzip.HuffmanOnly)
		_, _ = zip.Write(data)
		_ = zip.Close()
		data = zipped.Bytes()
		corrupt()
	}
	return data
}

// checkingSink is a sink that compares each commit's counters with what it has been given.
type checkingSink struct {
	positions                     map[record.Position]bool
	delivered, rejected, failures int64
}

func (*checkingSink) Close(context.Context) error { return nil }

func (a *checkingSink) Commit(_ context.Context, batch *producer.Batch) (producer.Result, error) {
	return producer.Result{}, a.commit(batch)
}

func (a *checkingSink) commit(c *producer.Batch) error {
	for _, rec := range c.Events {
		a.positions[rec.Position], a.delivered = true, a.delivered+1
	}
	for _, reject := range c.Rejects {
		a.positions[reject.Position], a.rejected = true, a.rejected+1
	}
	a.failures += int64(len(c.Failures))
	var explained int64
	for _, count := range c.Progress.Reasons {
		explained += count
	}
	if e := c.Progress.Events; e.Read != e.Delivered+e.Filtered+e.Suppressed+e.Duplicate+e.Rejected || explained != e.Filtered+e.Rejected ||
		e.Delivered != a.delivered || e.Rejected != a.rejected || int64(len(a.positions)) != a.delivered+a.rejected ||
		int64(c.Progress.Objects.Failed) != a.failures {
		return fmt.Errorf("the counters is %+v, and the sink has %d events and %d rejects at %d positions, and %d failures",
			*c.Progress, a.delivered, a.rejected, len(a.positions), a.failures)
	}
	return nil
}

// countItems reads the objects apart from the pipeline.
func countItems(t *testing.T, job *pipeline.Job) (items int64, objects schema.ObjectCounters) {
	t.Helper()
	for _, object := range job.Objects {
		if object.Skip {
			objects.Skipped++
			continue
		}
		err := job.Source.Read(t.Context(), reader.Request{Object: object, ReserveMemory: func(int) error { return nil },
			Visit: func(*record.Item) error { items++; return nil }})
		if errors.As(err, new(*reader.ObjectError)) {
			objects.Failed++
		} else {
			requireNoError(t, err)
			objects.Done++
		}
	}
	return items, objects
}

func TestJob_CountersBalanceOnAnyInput(t *testing.T) {
	t.Parallel()
	spec := &config.Spec{SourceConfig: config.SourceConfig{Scopes: config.Scopes{WriteKeys: []string{"web"}, Where: "event.n + event.n != 0"}}}
	rules, err := filter.Compile(spec, config.Sink{}, time.Now(), 400)
	requireNoError(t, err)
	rules.SuppressedIDs = filter.NewIDSet()
	rules.SuppressedIDs.Add([]byte("deleted"))

	seedCount := uint64(150)
	if os.Getenv("TEST_SOAK") == "1" {
		seedCount = 5000
	}
	var total schema.Progress
	for seed := range seedCount {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		for i := range 1 + random.IntN(8) {
			name := fmt.Sprint(i, []string{".json", ".gz", "", ".crc"}[random.IntN(4)])
			requireNoError(t, os.WriteFile(filepath.Join(dir, name), generateObject(random), 0o600))
		}
		source := &objects.Source{Store: storetest.Open(t, storeurl.Location{Kind: storeurl.Dir, Bucket: dir}), MaxEventBytes: 400}
		job := &pipeline.Job{Source: source, Rules: rules, Order: []config.Order{config.OrderArchive, config.OrderReceived}[seed%2],
			Dedupe: seed%3 == 0, Limit: -1, MaxRejects: -1, Memory: pipeline.DefaultMemory, Scratch: &scratch.Directory{Path: t.TempDir()},
			Sink: &checkingSink{positions: map[record.Position]bool{}}, Limiter: new(ratelimit.RateLimiter),
			Metrics: metrics.New(prometheus.NewRegistry(), "test"), Watchdog: watchdog.New(nil)}
		listing, err := source.List(t.Context())
		job.Objects = listing.Objects
		requireNoError(t, err)

		var progress schema.Progress
		err = job.Run(t.Context(), &progress)
		if items, objects := countItems(t, job); err != nil || progress.Events.Read != items || progress.Objects != objects {
			t.Fatalf("seed %d: got %+v, %v; expected %d events read and %+v", seed, progress, err, items, objects)
		}
		total.Merge(&progress)
	}
	if e, o := total.Events, total.Objects; min(e.Delivered, e.Filtered, e.Suppressed, e.Duplicate, e.Rejected) == 0 || min(o.Done, o.Skipped, o.Failed) == 0 {
		t.Errorf("the inputs miss an outcome: %+v, %+v", e, o)
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
