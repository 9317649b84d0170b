package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/watchdog"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/ratelimit"
	"github.com/eventreplay/replay/reader"
)

// line is an event as the model knows it.
type line struct {
	at                      record.Position
	time                    time.Time
	id, user, name, padding string
	isMalformed             bool
}

func (l *line) json() []byte {
	if l.isMalformed {
		return []byte("[]")
	}
	return fmt.Appendf(nil, `{"type":%q,"writeKey":"web","userId":%q,"messageId":%q,"receivedAt":%q,"padding":%q}`,
		l.name, l.user, l.id, l.time.Format(time.RFC3339Nano), l.padding)
}

// memorySource is a source whose objects may fail after some of their lines.
type memorySource struct {
	objects   [][]line
	failAfter map[int32]int64
}

// newRandomSource has few distinct times and ids, so that ties and duplicates are frequent.
func newRandomSource(random *rand.Rand) *memorySource {
	s := &memorySource{objects: make([][]line, 6), failAfter: map[int32]int64{}}
	for object := range s.objects {
		for ordinal := range random.Int64N(600) * min(1, random.Int64N(6)) {
			s.objects[object] = append(s.objects[object], line{
				at:   record.Position{Object: object, Ordinal: ordinal},
				time: time.Unix(random.Int64N(40)-5, random.Int64N(3)).UTC(),
				id:   strings.Repeat(fmt.Sprint(random.IntN(900)), min(1, random.IntN(8))), // some have none
				user: []string{"a", "b", "c", "deleted"}[random.IntN(4)], name: []string{"page", "page", "page", "identify"}[random.IntN(4)],
				padding: strings.Repeat("x", random.IntN(2000)), isMalformed: random.IntN(30) == 0,
			})
		}
	}
	return s
}

func (s *memorySource) Name(object reader.Object) string { return object.Key }

func (s *memorySource) Read(_ context.Context, request reader.Request) error {
	var item record.Item
	for _, l := range s.objects[request.Object.Partition][request.From:] {
		if request.To > 0 && l.at.Ordinal >= request.To {
			return nil
		}
		if after, fails := s.failAfter[request.Object.Partition]; fails && l.at.Ordinal >= after {
			return &reader.ObjectError{Err: errors.New("the object is truncated")}
		}
		item.Raw, item.Ordinal = l.json(), l.at.Ordinal
		item.Parse(item.Raw)
		if err := request.Visit(&item); err != nil {
			return err
		}
	}
	return nil
}

// outcome is what a run has committed.
type outcome struct {
	events, rejects []record.Position
	counters        schema.EventCounters
}

// model applies the documented stages to everything in memory.
func model(lines []line, order config.Order, dedupe bool) (expected outcome) {
	for _, l := range lines {
		if l.isMalformed {
			expected.rejects = append(expected.rejects, l.at)
		}
	}
	if order == config.OrderReceived {
		slices.SortStableFunc(lines, func(a, b line) int { return a.time.Compare(b.time) })
	}
	seen := map[string]bool{}
	for _, l := range lines {
		expected.counters.Read++
		switch {
		case l.isMalformed:
			expected.counters.Rejected++
			continue
		case l.name == "identify":
			expected.counters.Filtered++
			continue
		case dedupe && l.id != "" && seen[l.id]:
			expected.counters.Duplicate++
		case l.user == "deleted":
			expected.counters.Suppressed++
		default:
			expected.counters.Delivered++
			expected.events = append(expected.events, l.at)
		}
		seen[l.id] = true
	}
	return expected
}

// crashingSink stores commits as a real sink does, and dies before or after some of them.
type crashingSink struct {
	outcome
	progress []byte
	failures map[int]*schema.ObjectFailure
	// decideOutcome picks what becomes of a commit: whether it is stored, and what the run is told.
	decideOutcome func() (stored bool, err error)
}

var errCrash = errors.New("crash")

func (*crashingSink) Close(context.Context) error { return nil }

func (s *crashingSink) Commit(_ context.Context, batch *producer.Batch) (producer.Result, error) {
	return producer.Result{}, s.commit(batch)
}

func (s *crashingSink) commit(c *producer.Batch) error {
	stored, err := s.decideOutcome()
	if !stored {
		return err
	}
	for _, r := range c.Events {
		s.events = append(s.events, r.Position)
	}
	for _, r := range c.Rejects {
		s.rejects = append(s.rejects, r.Position)
	}
	for _, failure := range c.Failures {
		s.failures[failure.Index] = failure
	}
	var encodeErr error
	s.progress, encodeErr = json.Marshal(c.Progress)
	s.counters = c.Progress.Events
	return cmp.Or(encodeErr, err)
}

func newSink(decideOutcome func() (bool, error)) *crashingSink {
	return &crashingSink{progress: []byte("{}"), failures: map[int]*schema.ObjectFailure{}, decideOutcome: decideOutcome}
}

// runAttempt runs a new job from what the sink has stored, in so little memory that a sort spills.
func runAttempt(t *testing.T, source *memorySource, sink *crashingSink, adjust func(*Job)) error {
	t.Helper()
	var spec config.Spec
	spec.SourceConfig.Scopes.ExcludeEvents = []string{"identify"}
	rules, err := filter.Compile(&spec, config.Sink{}, time.Now(), 1<<20)
	var progress schema.Progress
	if err = errors.Join(err, json.Unmarshal(sink.progress, &progress)); err != nil {
		t.Fatal(err)
	}
	rules.SuppressedIDs = filter.NewIDSet()
	rules.SuppressedIDs.Add([]byte("deleted"))
	job := &Job{Source: source, Rules: rules, Failures: maps.Clone(sink.failures), Order: config.OrderArchive, Limit: -1, MaxRejects: -1,
		Memory: 384 << 10, Scratch: &scratch.Directory{Path: t.TempDir()}, Sink: sink, Limiter: new(ratelimit.RateLimiter),
		Metrics: metrics.New(prometheus.NewRegistry(), ""), Watchdog: watchdog.New(nil)}
	for i, lines := range source.objects {
		job.Objects = append(job.Objects, reader.Object{Key: fmt.Sprint("object-", i), Partition: int32(i), Size: int64(len(lines))})
	}
	adjust(job)
	err = job.Run(t.Context(), &progress)
	if left, _ := os.ReadDir(job.Scratch.Path); len(left) > 0 {
		t.Errorf("the scratch directory holds %v", left)
	}
	return err
}

func (got outcome) expectEqual(t *testing.T, expected outcome) {
	t.Helper()
	if got.counters != expected.counters || !slices.Equal(got.events, expected.events) || !slices.Equal(got.rejects, expected.rejects) {
		t.Errorf("got %+v\nexpected %+v", got, expected)
	}
}

func TestJob_DeliversSameEventsAfterAnyCrash(t *testing.T) {
	for seed := range uint64(32) {
		order, dedupe, limited := []config.Order{config.OrderArchive, config.OrderReceived}[seed%2], seed&2 > 0, seed%16 >= 12
		t.Run(fmt.Sprintf("seed %d, %s, dedupe %t, limited %t", seed, order, dedupe, limited), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			source, truncated := newRandomSource(random), random.IntN(6)
			source.failAfter[int32(truncated)] = int64(len(source.objects[truncated]) / 2)
			readable := slices.Clone(source.objects)
			readable[truncated] = readable[truncated][:source.failAfter[int32(truncated)]]
			expected, limit := model(slices.Concat(readable...), order, dedupe), int64(-1)
			if limited {
				limit = expected.counters.Delivered / 2
			}
			sink := newSink(func() (bool, error) {
				decideOutcome := random.IntN(12)
				return decideOutcome > 1, map[int]error{0: retry.ErrRetryable, 1: errCrash, 2: errCrash, 3: errCrash}[decideOutcome]
			})
			for err := errCrash; err != nil; {
				err = runAttempt(t, source, sink, func(j *Job) { j.Order, j.Dedupe, j.Limit = order, dedupe, limit })
				if err != nil && !errors.Is(err, errCrash) {
					t.Fatal(err)
				}
				if len(sink.failures) > 0 { // an object that is fixed later stays failed for this run
					clear(source.failAfter)
				}
			}
			if !limited {
				sink.expectEqual(t, expected)
			} else if !slices.Equal(sink.events, expected.events[:limit]) || sink.counters.Delivered != limit {
				t.Errorf("got %+v\nexpected %v", sink.outcome, expected.events[:limit])
			}
		})
	}
}

func alwaysCommit() (bool, error) { return true, nil }

func TestSortedJob_FailsWithoutScratchSpaceAndResumes(t *testing.T) {
	source, sink := newRandomSource(rand.New(rand.NewPCG(1, 1))), newSink(alwaysCommit)
	err := runAttempt(t, source, sink, func(j *Job) { j.Order, j.Scratch.Path = config.OrderReceived, filepath.Join(j.Scratch.Path, "missing") })
	if err == nil || !strings.Contains(err.Error(), "--order archive") || len(sink.events) > 0 {
		t.Fatalf("got %v, with %d events sent", err, len(sink.events))
	}
	if err := runAttempt(t, source, sink, func(j *Job) { j.Order = config.OrderReceived }); err != nil {
		t.Fatal(err)
	}
	sink.expectEqual(t, model(slices.Concat(source.objects...), config.OrderReceived, false))
}

func TestSortedJob_StaysWithinMemoryWithSlowSink(t *testing.T) {
	const memory = 16 << 20
	source, padding := &memorySource{objects: make([][]line, 1)}, strings.Repeat("x", 900_000)
	for ordinal := range int64(60) {
		source.objects[0] = append(source.objects[0], line{at: record.Position{Ordinal: ordinal}, time: time.Unix(-ordinal, 0).UTC(), user: "a", name: "page", padding: padding})
	}
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	synctest.Test(t, func(t *testing.T) {
		sink, before := newSink(nil), live()
		sink.decideOutcome = func() (bool, error) {
			if len(sink.events) == 0 {
				return alwaysCommit()
			}
			synctest.Wait() // until the merge is as far ahead as it may go
			if usedBytes := live() - before; usedBytes > 2*memory {
				t.Errorf("the run holds %d MiB, on a budget of %d", usedBytes>>20, memory>>20)
			}
			return false, errCrash
		}
		if err := runAttempt(t, source, sink, func(j *Job) { j.Order, j.Memory = config.OrderReceived, memory }); !errors.Is(err, errCrash) {
			t.Errorf("got %v, expected the sink's error", err)
		}
	})
}

// countingSource counts the events that were read.
type countingSource struct {
	*memorySource
	read atomic.Int64
}

func (s *countingSource) Read(ctx context.Context, request reader.Request) error {
	visit := request.Visit
	request.Visit = func(item *record.Item) error {
		s.read.Add(1)
		return visit(item)
	}
	return s.memorySource.Read(ctx, request)
}

func TestSortedJob_StopsReadingWhileCommitIsBlocked(t *testing.T) {
	const events = 400
	large := line{time: time.Unix(0, 0).UTC(), user: "a", name: "page", padding: strings.Repeat("x", 500_000)}
	source := &countingSource{memorySource: &memorySource{objects: [][]line{slices.Repeat([]line{large}, events)}}}
	synctest.Test(t, func(t *testing.T) {
		sink := newSink(nil)
		sink.decideOutcome = func() (bool, error) {
			synctest.Wait()
			if source.read.Load() > events/2 {
				t.Errorf("%d of %d events were read before the first commit", source.read.Load(), events)
			}
			return false, errCrash
		}
		err := runAttempt(t, source.memorySource, sink, func(j *Job) { j.Source, j.Order, j.Memory = source, config.OrderReceived, 4<<20 })
		if !errors.Is(err, errCrash) {
			t.Errorf("got %v, expected the sink's error", err)
		}
	})
}

func TestSortedJob_RefusesResumeOverTruncatedObject(t *testing.T) {
	source, sink := newRandomSource(rand.New(rand.NewPCG(1, 1))), newSink(nil)
	sink.decideOutcome = func() (bool, error) {
		if len(sink.events) > 0 {
			return false, errCrash
		}
		return alwaysCommit()
	}
	sorted := func(j *Job) { j.Order = config.OrderReceived }
	if err := runAttempt(t, source, sink, sorted); !errors.Is(err, errCrash) {
		t.Fatalf("got %v, expected a crash while sending", err)
	}
	source.failAfter[2], sink.decideOutcome = 1, alwaysCommit
	if err := runAttempt(t, source, sink, sorted); !errors.As(err, new(*SourceError)) || !strings.Contains(err.Error(), "object-2") {
		t.Fatalf("got %v, expected the object named", err)
	}
	clear(source.failAfter)
	if err := runAttempt(t, source, sink, sorted); err != nil {
		t.Fatal(err)
	}
	sink.expectEqual(t, model(slices.Concat(source.objects...), config.OrderReceived, false))
}

func (*memorySource) List(context.Context) (reader.Listing, error) { return reader.Listing{}, nil }
func (*memorySource) Close() error                                 { return nil }
