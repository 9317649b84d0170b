package filesink

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/routing"
)

const streamBufferBytes = 256 << 10

// StreamDestination writes a foreground run's events and rejects as uncompressed JSON lines. It stores nothing, so the run cannot be continued.
type StreamDestination struct {
	Run             *schema.Run
	Events, Rejects io.Writer
}

var _ producer.Destination = (*StreamDestination)(nil)

// Capabilities implements [producer.Destination].
func (d *StreamDestination) Capabilities() producer.Capabilities {
	return producer.Capabilities{
		Delivers:     true,
		NeedsOrder:   true,
		DefaultOrder: config.OrderArchive,
		NewAdapter:   routing.GetAdapterFactory(d.Run.Snapshot.BodyRouting),
	}
}

// LoadPlan implements [producer.Destination].
func (*StreamDestination) LoadPlan(ctx context.Context, store producer.CheckpointStore) (*producer.Plan, error) {
	return store.LoadPlan(ctx)
}

// PreparePlan implements [producer.Destination].
func (*StreamDestination) PreparePlan(context.Context, *producer.Plan) error { return nil }

// SavePlan implements [producer.Destination].
func (*StreamDestination) SavePlan(ctx context.Context, store producer.CheckpointStore, plan *producer.Plan) error {
	return store.SavePlan(ctx, plan)
}

// Open implements [producer.Destination].
func (d *StreamDestination) Open(_ context.Context, attempt producer.Attempt) (producer.Sink, producer.Checkpoint, error) {
	s := &streamSink{output: bufio.NewWriterSize(d.Events, streamBufferBytes), rejects: json.NewEncoder(d.Rejects), store: attempt.Store}
	s.writeEvents = func(events []record.Record) error { return writeLines(s.output, events) }
	if d.Run.Snapshot.Payload.IsRaw() {
		s.writeEvents = rawNDJSONEncoder{lines: json.NewEncoder(s.output)}.Write
	}
	return s, attempt.Store.LoadCheckpoint(), nil
}

// ReadRejects implements [producer.Destination].
func (*StreamDestination) ReadRejects(context.Context, *schema.Plan, int64) iter.Seq2[producer.RejectEntry, error] {
	return producer.YieldError(errors.New("a run with --output - prints its rejects to the standard error, and stores none"))
}

type streamSink struct {
	output      *bufio.Writer
	writeEvents func([]record.Record) error
	rejects     *json.Encoder
	store       producer.CheckpointStore
}

func (s *streamSink) Commit(ctx context.Context, batch *producer.Batch) (producer.Result, error) {
	if err := errors.Join(s.writeEvents(batch.Events), s.output.Flush()); err != nil {
		return producer.Result{}, err
	}
	for i := range batch.Rejects {
		if err := s.rejects.Encode(batch.Rejects[i].ToEntry()); err != nil {
			return producer.Result{}, err
		}
	}
	return producer.Result{}, s.store.SaveCheckpoint(ctx, batch.Progress, batch.Failures)
}

func (*streamSink) Close(context.Context) error { return nil }
