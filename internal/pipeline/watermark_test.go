package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
)

// setTimes gives each object of job the exact bounds of its lines, and makes job sort by time.
func setTimes(job *Job, source *memorySource) {
	job.Order = config.OrderReceived
	for i, lines := range source.objects {
		bounds := new(schema.TimeBounds)
		for _, l := range lines {
			bounds.Include(l.time)
		}
		job.Objects[i].Times = bounds
	}
}

// newWindowedSource returns objects in random time order, whose windows overlap and have few distinct times.
func newWindowedSource(random *rand.Rand) *memorySource {
	s := &memorySource{objects: make([][]line, 4+random.IntN(20)), failAfter: map[int32]int64{}}
	maxWindow := 1 + random.Int64N(30)
	for object := range s.objects {
		start := random.Int64N(40) - 5
		window := 1 + random.Int64N(maxWindow)
		for ordinal := range random.Int64N(150) * min(1, random.Int64N(8)) {
			s.objects[object] = append(s.objects[object], line{
				at:          record.Position{Object: object, Ordinal: ordinal},
				time:        time.Unix(start+random.Int64N(window), random.Int64N(2)).UTC(),
				id:          fmt.Sprint(random.IntN(600)),
				user:        []string{"a", "b", "c", "deleted"}[random.IntN(4)],
				name:        []string{"page", "page", "page", "identify"}[random.IntN(4)],
				padding:     strings.Repeat("x", random.IntN(1500)),
				isMalformed: random.IntN(30) == 0,
			})
		}
		if random.IntN(10) == 0 {
			s.failAfter[int32(object)] = int64(len(s.objects[object]) / 2)
		}
	}
	return s
}

func comparePositions(a, b record.Position) int {
	return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Ordinal, b.Ordinal))
}

func decodeProgress(t *testing.T, sink *crashingSink) (progress schema.Progress) {
	t.Helper()
	if err := json.Unmarshal(sink.progress, &progress); err != nil {
		t.Fatal(err)
	}
	return progress
}

// selectFailedEvents makes job a failed-only run over the even ids below 700, and counts those that it does not find.
func selectFailedEvents(job *Job) {
	failed := new(filter.FailedEventSet)
	for id := 0; id < 700; id += 2 {
		failed.Add(nil, fmt.Append(nil, id))
	}
	job.Rules.FailedEvents = failed
	job.Dedupe = true
	job.BeforeFinish = func(progress *schema.Progress) error {
		progress.NotFound.Count = failed.CountUnseen()
		return nil
	}
}

func listExpectedEvents(source *memorySource, isFailedOnly bool, limit int64) []record.Position {
	var lines []line
	for object, objectLines := range source.objects {
		if count, fails := source.failAfter[int32(object)]; fails {
			objectLines = objectLines[:count]
		}
		lines = append(lines, objectLines...)
	}
	if isFailedOnly {
		lines = slices.DeleteFunc(lines, func(l line) bool { return l.id[len(l.id)-1]%2 == 1 })
	}
	events := model(lines, config.OrderReceived, isFailedOnly).events
	if limit != NoLimit {
		events = events[:min(int(limit), len(events))]
	}
	return events
}

func TestSortedJob_WatermarkEqualsFullSort(t *testing.T) {
	seedCount := uint64(60)
	if os.Getenv("TEST_SOAK") != "" {
		seedCount = 3000
	}
	for seed := range seedCount {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { checkWatermarkEqualsFullSort(t, rand.New(rand.NewPCG(seed, 1))) })
		})
	}
}

func checkWatermarkEqualsFullSort(t *testing.T, random *rand.Rand) {
	source := newWindowedSource(random)
	isFailedOnly := random.IntN(4) == 0
	limit := int64(NoLimit)
	if random.IntN(3) == 0 {
		limit = random.Int64N(300)
	}
	configureFullSort := func(j *Job) {
		j.Order = config.OrderReceived
		j.Limit = limit
		if isFailedOnly {
			selectFailedEvents(j)
		}
	}
	expected := newSink(alwaysCommit)
	if err := runAttempt(t, source, expected, configureFullSort); err != nil {
		t.Fatal(err)
	}

	boundsSeed := random.Uint64()
	configureWatermark := func(j *Job) {
		configureFullSort(j)
		setTimes(j, source)
		boundsRandom := rand.New(rand.NewPCG(boundsSeed, 0))
		for i := range j.Objects {
			switch object := &j.Objects[i]; boundsRandom.IntN(8) {
			case 0:
				object.Times = nil
			case 1:
				object.Times.First = object.Times.First.Add(-3 * time.Second)
				object.Times.Last = object.Times.Last.Add(3 * time.Second)
			}
		}
		j.Memory = []int{64 << 10, 384 << 10, 2 << 20, DefaultMemory}[random.IntN(4)]
		j.Limiter.SetLimits(schema.Limits{Rate: []float64{0, 300, 3000}[random.IntN(3)]})
	}
	actual := newSink(func() (bool, error) {
		outcome := random.IntN(12)
		return outcome > 1, map[int]error{0: retry.ErrRetryable, 1: errCrash, 2: errCrash}[outcome]
	})
	for err := errCrash; err != nil; {
		err = runAttempt(t, source, actual, configureWatermark)
		if err != nil && !errors.Is(err, errCrash) {
			t.Fatal(err)
		}
	}

	slices.SortFunc(actual.rejects, comparePositions)
	actual.expectEqual(t, expected.outcome)
	if events := listExpectedEvents(source, isFailedOnly, limit); !slices.Equal(actual.events, events) {
		t.Errorf("got the events %v, expected those of the model: %v", actual.events, events)
	}
	if string(actual.progress) != string(expected.progress) {
		t.Errorf("got the checkpoint %s\nexpected %s", actual.progress, expected.progress)
	}
	if actualFailures, expectedFailures := schema.Encode(actual.failures), schema.Encode(expected.failures); !slices.Equal(actualFailures, expectedFailures) {
		t.Errorf("got the failures %s\nexpected %s", actualFailures, expectedFailures)
	}
}

const (
	hourCount     = 60
	eventsPerHour = 100
)

// newHourlySource returns 6 MB in one object for each hour, newest first. Each object is in reverse time order.
func newHourlySource() *memorySource {
	source := &memorySource{objects: make([][]line, hourCount)}
	for object := range source.objects {
		for ordinal := range int64(eventsPerHour) {
			source.objects[object] = append(source.objects[object], line{
				at:      record.Position{Object: object, Ordinal: ordinal},
				time:    time.Unix(int64(hourCount-object)*3600-ordinal, 0).UTC(),
				id:      fmt.Sprint(2 * ordinal),
				user:    "a",
				name:    "page",
				padding: strings.Repeat("x", 1000),
			})
		}
	}
	return source
}

// recordingSource records which objects are opened.
type recordingSource struct {
	*memorySource
	mu     sync.Mutex
	opened []int
}

func (s *recordingSource) Read(ctx context.Context, request reader.Request) error {
	s.mu.Lock()
	s.opened = append(s.opened, int(request.Object.Partition))
	s.mu.Unlock()
	return s.memorySource.Read(ctx, request)
}

// streamWithoutScratch configures a job with 1 MiB of memory, for which any spill fails.
func streamWithoutScratch(job *Job, source *recordingSource) {
	setTimes(job, source.memorySource)
	job.Source = source
	job.Memory = 1 << 20
	job.Scratch.Path = filepath.Join(job.Scratch.Path, "missing")
}

func TestSortedJob_DeliversBeforeScanEnds(t *testing.T) {
	for name, adjust := range map[string]func(*Job){
		"bounded":              func(*Job) {},
		"one unbounded object": func(j *Job) { j.Objects[0].Times = nil },
		"failed-only":          selectFailedEvents,
		"failed-only in archive order": func(j *Job) {
			selectFailedEvents(j)
			j.Order = config.OrderArchive
		},
	} {
		t.Run(name, func(t *testing.T) {
			source := &recordingSource{memorySource: newHourlySource()}
			sink := newSink(nil)
			sink.decideOutcome = func() (bool, error) {
				if len(sink.events) == 0 && decodeProgress(t, sink).Objects.Done > hourCount/2 {
					return false, errors.New("half of the objects were scanned before the first event was sent")
				}
				return alwaysCommit()
			}
			var expected outcome
			err := runAttempt(t, source.memorySource, sink, func(j *Job) {
				streamWithoutScratch(j, source)
				adjust(j)
				expected = model(slices.Concat(source.objects...), j.Order, j.Dedupe)
			})
			if err != nil {
				t.Fatal(err)
			}
			sink.expectEqual(t, expected)
		})
	}
}

func TestSortedJob_ResumeSkipsFinishedObjects(t *testing.T) {
	source := &recordingSource{memorySource: newHourlySource()}
	sink := newSink(nil)
	sink.decideOutcome = func() (bool, error) {
		if len(sink.events) > hourCount*eventsPerHour/2 {
			return false, errCrash
		}
		return alwaysCommit()
	}
	configureJob := func(j *Job) { streamWithoutScratch(j, source) }
	if err := runAttempt(t, source.memorySource, sink, configureJob); !errors.Is(err, errCrash) {
		t.Fatalf("got %v, expected a crash during delivery", err)
	}
	expectedCount := hourCount - len(sink.events)/eventsPerHour
	source.opened = nil
	sink.decideOutcome = alwaysCommit
	if err := runAttempt(t, source.memorySource, sink, configureJob); err != nil {
		t.Fatal(err)
	}
	if len(source.opened) > expectedCount+1 { // the key of the last event does not show that its object has no other
		t.Errorf("the resume opened the objects %v, expected only the %d unfinished ones", source.opened, expectedCount)
	}
	sink.expectEqual(t, model(slices.Concat(source.objects...), config.OrderReceived, false))
}

func TestSortedJob_FailsObjectAtEventOutsideBounds(t *testing.T) {
	for _, shift := range []time.Duration{-10 * time.Hour, 10 * time.Hour} {
		source := newHourlySource()
		sink := newSink(alwaysCommit)
		err := runAttempt(t, source, sink, func(j *Job) {
			setTimes(j, source)
			outlier := &source.objects[20][40]
			outlier.time = outlier.time.Add(shift)
		})
		failure := sink.failures[20]
		if err != nil || failure == nil {
			t.Fatalf("got %v and the failures %v, expected object 20 to fail", err, sink.failures)
		}
		if failure.Unread.Start != 40 || failure.Unread.Times != nil || !strings.Contains(failure.Error, "retry the run") {
			t.Errorf("got %+v, expected a retry from ordinal 40 without bounds", failure)
		}
		source.objects[20] = source.objects[20][:40]
		sink.expectEqual(t, model(slices.Concat(source.objects...), config.OrderReceived, false))
	}
}

func TestSortedJob_InitialRejectsStartAtFirstPlannedObject(t *testing.T) {
	for malformedObject, expectsError := range map[int]bool{0: true, 5: false} {
		source := newHourlySource()
		source.objects[malformedObject] = nil
		for ordinal := range int64(maxInitialRejects + 10) {
			source.objects[malformedObject] = append(source.objects[malformedObject], line{at: record.Position{Ordinal: ordinal}, isMalformed: true})
		}
		err := runAttempt(t, source, newSink(alwaysCommit), func(j *Job) {
			setTimes(j, source)
			j.Objects[malformedObject].Times = nil
		})
		if (err != nil) != expectsError {
			t.Errorf("with object %d malformed: got %v, expected an error: %v", malformedObject, err, expectsError)
		}
	}
}
