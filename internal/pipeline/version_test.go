package pipeline

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/watchdog"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/ratelimit"
	"github.com/eventreplay/replay/reader"
)

// writeKeySource has one object, with one undated event for each write key. All have the same message id.
type writeKeySource struct {
	reader.Source
	writeKeys []string
	isLegacy  bool // of the last request
}

func (*writeKeySource) Name(reader.Object) string { return "events" }

func (s *writeKeySource) Read(_ context.Context, request reader.Request) error {
	s.isLegacy = request.IsLegacy
	for ordinal, writeKey := range s.writeKeys {
		item := record.Item{Ordinal: int64(ordinal), Raw: fmt.Appendf(nil, `{"type":"page","userId":"u","messageId":"m","writeKey":%q}`, writeKey)}
		item.Parse(item.Raw)
		if err := request.Visit(&item); err != nil {
			return err
		}
	}
	return nil
}

// writeKeyRefusingSink refuses the events whose write key is "refused".
type writeKeyRefusingSink struct{ producer.Sink }

func (writeKeyRefusingSink) Commit(_ context.Context, batch *producer.Batch) (result producer.Result, _ error) {
	for index, event := range batch.Events {
		if string(event.WriteKey) == "refused" {
			result.Refused = append(result.Refused, producer.Refusal{Index: index, Decision: record.TooLarge})
		}
	}
	return result, nil
}

func runDeduplicatedJob(t *testing.T, version record.RulesVersion, source *writeKeySource) (progress schema.Progress) {
	t.Helper()
	rules, err := filter.CompileVersion(version, new(config.Spec), config.Sink{}, time.Now(), 1000)
	if err != nil {
		t.Fatal(err)
	}
	job := &Job{
		Source: source, Objects: []reader.Object{{}}, Rules: rules, Dedupe: true, Limit: NoLimit, MaxRejects: NoLimit,
		Memory: DefaultMemory, Scratch: &scratch.Directory{Path: t.TempDir()}, Sink: writeKeyRefusingSink{}, Limiter: new(ratelimit.RateLimiter),
		Metrics: metrics.New(prometheus.NewRegistry(), ""), Watchdog: watchdog.New(nil),
	}
	if err := job.Run(t.Context(), &progress); err != nil {
		t.Fatal(err)
	}
	return progress
}

func TestJob_DeduplicatesWithinWriteKeyFromRulesV1(t *testing.T) {
	for version, expected := range map[record.RulesVersion]schema.EventCounters{
		record.RulesV0: {Read: 3, Delivered: 1, Duplicate: 2},
		record.RulesV1: {Read: 3, Delivered: 2, Duplicate: 1},
	} {
		source := &writeKeySource{writeKeys: []string{"web", "ios", "web"}}
		progress := runDeduplicatedJob(t, version, source)
		if progress.Events != expected {
			t.Errorf("version %d: got %+v, expected %+v", version, progress.Events, expected)
		}
		if source.isLegacy != (version == record.RulesV0) {
			t.Errorf("version %d: got Request.IsLegacy %v", version, source.isLegacy)
		}
	}
}

func TestJob_CountsOnlyDeliveredEventsAsUndated(t *testing.T) {
	progress := runDeduplicatedJob(t, record.LatestRules, &writeKeySource{writeKeys: []string{"web", "web", "refused", "ios"}})
	if progress.UndatedCount != 2 {
		t.Errorf("got %d undated events among %+v, expected 2", progress.UndatedCount, progress.Events)
	}
}
