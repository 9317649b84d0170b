// Package dryrun is the sink of a dry run: it commits checkpoints and delivers nothing.
package dryrun

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/kafkasink"
)

const probeTimeout = time.Second

// Sampler receives the first Count records that the run would produce.
type Sampler struct {
	Count   int
	Receive func(*kgo.Record)
}

// Destination simulates the sink of one run.
type Destination struct {
	Run *schema.Run
	// Simulated holds the capabilities of the sink that a real run would use.
	Simulated producer.Capabilities
	Sampler   Sampler
	Cluster   *kafka.Cluster
	Logger    *slog.Logger
}

var _ producer.Destination = (*Destination)(nil)

// Capabilities implements [producer.Destination].
func (d *Destination) Capabilities() producer.Capabilities {
	return producer.Capabilities{
		NeedsOrder:   d.Sampler.Count > 0,
		NeedsFields:  d.Simulated.NeedsFields && d.Simulated.NewAdapter != nil,
		DefaultOrder: d.Simulated.DefaultOrder,
		NewAdapter:   d.Simulated.NewAdapter,
	}
}

// LoadPlan implements [producer.Destination].
func (*Destination) LoadPlan(ctx context.Context, store producer.CheckpointStore) (*producer.Plan, error) {
	return store.LoadPlan(ctx)
}

// PreparePlan implements [producer.Destination]. A foreground dry run works without Kafka, and
// applies the topic's limits only if a broker is reachable.
func (d *Destination) PreparePlan(ctx context.Context, plan *producer.Plan) error {
	plan.MaxRecordBytes = math.MaxInt32
	if d.Run.Snapshot.Sink.Topic == "" {
		return nil
	}
	if d.Run.Owner == schema.Foreground && !d.probeTopic(ctx) {
		return nil
	}
	return kafkasink.PlanTopic(ctx, d.Cluster, d.Run, &plan.Plan, d.Logger)
}

func (d *Destination) probeTopic(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := d.Cluster.Ping(ctx)
	if err == nil {
		_, err = d.Cluster.FetchTopicLimits(ctx, d.Run.Snapshot.Sink.Topic)
	}
	if err != nil {
		d.Logger.Warn("the dry run cannot check events against the topic's size limit", "error", err)
	}
	return err == nil
}

// SavePlan implements [producer.Destination].
func (*Destination) SavePlan(ctx context.Context, store producer.CheckpointStore, plan *producer.Plan) error {
	return store.SavePlan(ctx, plan)
}

// Open implements [producer.Destination].
func (d *Destination) Open(_ context.Context, attempt producer.Attempt) (producer.Sink, producer.Checkpoint, error) {
	builder := kafkasink.NewRecordBuilder(d.Run, &attempt.Plan.Plan)
	limits := kafka.TopicLimits{MaxMessageBytes: attempt.Plan.MaxRecordBytes, RequiresKey: attempt.Plan.RequiresKey}
	return &sink{RecordBuilder: builder, limits: limits, store: attempt.Store, sampler: d.Sampler}, attempt.Store.LoadCheckpoint(), nil
}

// ReadRejects implements [producer.Destination].
func (d *Destination) ReadRejects(context.Context, *schema.Plan, int64) iter.Seq2[producer.RejectEntry, error] {
	return producer.YieldError(fmt.Errorf("run %s is a dry run, which counts its rejects and stores none; `replayctl run --output DIR` writes them to files", d.Run.ID))
}

type sink struct {
	*kafkasink.RecordBuilder
	limits kafka.TopicLimits
	store  producer.CheckpointStore
	// sampler.Count is the number of records that remain to be sampled.
	sampler Sampler
}

func (s *sink) Commit(ctx context.Context, batch *producer.Batch) (producer.Result, error) {
	if refused := s.FindRefusedEvents(batch.Events, s.limits); len(refused) > 0 {
		return producer.Result{Refused: refused}, nil
	}
	sampled := batch.Events[:min(len(batch.Events), s.sampler.Count)]
	s.sampler.Count -= len(sampled)
	for record := range s.BuildRecords(sampled) {
		s.sampler.Receive(record)
	}
	return producer.Result{}, s.store.SaveCheckpoint(ctx, batch.Progress, batch.Failures)
}

func (*sink) Close(context.Context) error { return nil }
