package kafkasink

import (
	"context"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/producer"
)

// CheckpointDestination stores the plan, checkpoints and rejects of a run in Kafka, and produces no event.
// It serves a sink that delivers the events elsewhere.
type CheckpointDestination struct{ *Destination }

// PreparePlan implements [producer.Destination].
func (d CheckpointDestination) PreparePlan(ctx context.Context, plan *producer.Plan) error {
	endOffsets, err := d.Cluster.ListOffsets(ctx, d.RejectsTopic, kafka.LogEnd)
	plan.RejectsOffset = endOffsets[0]
	return kafka.ClassifyError(err)
}

// Open implements [producer.Destination].
func (d CheckpointDestination) Open(_ context.Context, attempt producer.Attempt) (producer.Sink, producer.Checkpoint, error) {
	return d.newCheckpointSink(attempt), attempt.Store.LoadCheckpoint(), nil
}

// checkpointSink commits everything of a batch but its events.
type checkpointSink struct {
	destination *Destination
	store       producer.CheckpointStore
	settler     producer.Settler // nil unless the run settles failures
}

func (d *Destination) newCheckpointSink(attempt producer.Attempt) *checkpointSink {
	return &checkpointSink{destination: d, store: attempt.Store, settler: attempt.Settler}
}

func (s *checkpointSink) Commit(ctx context.Context, batch *producer.Batch) (producer.Result, error) {
	return producer.Result{}, s.saveCheckpoint(ctx, batch)
}

// saveCheckpoint commits records, and the rejects, settlements and progress of batch, in one transaction.
func (s *checkpointSink) saveCheckpoint(ctx context.Context, batch *producer.Batch, records ...iter.Seq[*kgo.Record]) error {
	records = append(records, s.destination.encodeRejects(batch.Rejects))
	if s.settler != nil {
		records = append(records, s.settler.EncodeSettlements(batch.Events))
	}
	return s.store.SaveCheckpoint(ctx, batch.Progress, batch.Failures, records...)
}

func (*checkpointSink) Close(context.Context) error { return nil }
