package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
)

const eventsPerRecord = 7

// batchSource reads its lines as Kafka records, each a batch of the lines with one ordinal.
type batchSource struct {
	*memorySource
	err error
}

func newBatchSource(random *rand.Rand) *batchSource {
	source := newRandomSource(random)
	for _, lines := range source.objects {
		for i := range lines {
			lines[i].at.Ordinal = int64(i / eventsPerRecord)
			lines[i].at.Element = int32(i%eventsPerRecord + 1)
		}
	}
	return &batchSource{memorySource: source}
}

func (s *batchSource) Read(_ context.Context, request reader.Request) error {
	if s.err != nil {
		return s.err
	}
	for lines := range slices.Chunk(s.objects[request.Object.Partition], eventsPerRecord) {
		item := record.Item{FromKafka: true, Ordinal: lines[0].at.Ordinal}
		if item.Ordinal < request.From {
			continue
		}
		var elements [][]byte
		for _, l := range lines {
			elements = append(elements, l.json())
		}
		item.Raw = fmt.Appendf(nil, `{"batch":[%s]}`, bytes.Join(elements, []byte(",")))
		item.Parse(item.Raw)
		if err := request.Visit(&item); err != nil {
			return err
		}
	}
	return nil
}

func TestJob_DeliversEventsOfOneRecordOnceAfterAnyCrash(t *testing.T) {
	for seed := range uint64(4) {
		order := []config.Order{config.OrderArchive, config.OrderReceived}[seed%2]
		dedupe := seed&2 > 0
		random := rand.New(rand.NewPCG(seed, 18))
		source := newBatchSource(random)
		sink := newSink(func() (isStored bool, err error) {
			if random.IntN(4) > 0 {
				return true, nil
			}
			return random.IntN(2) > 0, errCrash
		})
		for err := errCrash; err != nil; {
			err = runAttempt(t, source.memorySource, sink, func(j *Job) {
				j.Source = source
				j.Order = order
				j.Dedupe = dedupe
			})
			if err != nil && !errors.Is(err, errCrash) {
				t.Fatal(err)
			}
		}
		sink.expectEqual(t, model(slices.Concat(source.objects...), order, dedupe))
	}
}

func TestJob_RetryStartsWithinRecord(t *testing.T) {
	source := newBatchSource(rand.New(rand.NewPCG(1, 18)))
	index := slices.IndexFunc(source.objects, func(lines []line) bool { return len(lines) > 3*eventsPerRecord })
	cursor := record.Position{Object: index, Ordinal: 2, Element: 4}
	sink := newSink(alwaysCommit)
	sink.progress, _ = json.Marshal(schema.Progress{Cursor: cursor})
	source.err = &reader.ObjectError{Err: errors.New("the object is missing")}
	if err := runAttempt(t, source.memorySource, sink, func(j *Job) { j.Source = source }); err != nil {
		t.Fatal(err)
	}

	source.err = nil
	retrySink := newSink(alwaysCommit)
	err := runAttempt(t, source.memorySource, retrySink, func(j *Job) {
		j.Source = source
		j.Objects = []reader.Object{sink.failures[index].Unread}
	})
	expectedCount := int64(len(source.objects[index]) - 2*eventsPerRecord - 3)
	if err != nil || retrySink.counters.Read != expectedCount {
		t.Errorf("the retry read %d events, %v; expected %d", retrySink.counters.Read, err, expectedCount)
	}
}
