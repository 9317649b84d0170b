// Package kafkasink delivers events to a Kafka topic, in the same transaction as their checkpoint.
package kafkasink

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/ratelimit"
	"github.com/eventreplay/replay/producer/routing"
)

// minBatchBytes is the smallest batch limit that the client accepts.
const minBatchBytes = 512

// sinkOffsetsTimeout limits how long a partition without a leader delays planning.
const sinkOffsetsTimeout = 2 * time.Second

// Destination is the topic sink of one run.
type Destination struct {
	Run          *schema.Run
	Cluster      *kafka.Cluster
	RejectsTopic string
	// Protect is the current setting, which can differ from that in the run's snapshot.
	Protect  config.Protect
	LagGauge *prometheus.GaugeVec
	Logger   *slog.Logger
}

var _ producer.Destination = (*Destination)(nil)

// Capabilities implements [producer.Destination].
func (d *Destination) Capabilities() producer.Capabilities {
	return producer.Capabilities{
		Delivers:          true,
		NeedsKafka:        true,
		NeedsConfirmation: true,
		NeedsOrder:        true,
		Shareable:         true,
		DefaultOrder:      config.OrderReceived,
		NewAdapter:        routing.GetAdapterFactory(d.Run.Snapshot.BodyRouting),
	}
}

// LoadPlan implements [producer.Destination].
func (*Destination) LoadPlan(ctx context.Context, store producer.CheckpointStore) (*producer.Plan, error) {
	return store.LoadPlan(ctx)
}

// PreparePlan implements [producer.Destination].
func (d *Destination) PreparePlan(ctx context.Context, plan *producer.Plan) error {
	var endOffsets map[int32]int64
	var listErr error
	var listing sync.WaitGroup
	listing.Go(func() { endOffsets, listErr = d.Cluster.ListOffsets(ctx, d.RejectsTopic, kafka.LogEnd) })
	listing.Go(func() { plan.SinkOffsets = d.listSinkOffsets(ctx) })
	err := PlanTopic(ctx, d.Cluster, d.Run, &plan.Plan, d.Logger)
	listing.Wait()
	plan.RejectsOffset = endOffsets[0]
	return cmp.Or(err, kafka.ClassifyError(listErr))
}

// listSinkOffsets returns nil after an error, because only `replayctl tail` uses the offsets, and it can do without them.
func (d *Destination) listSinkOffsets(ctx context.Context) map[int32]int64 {
	ctx, cancel := context.WithTimeout(ctx, sinkOffsetsTimeout)
	defer cancel()
	offsets, err := d.Cluster.ListOffsets(ctx, d.Run.Snapshot.Sink.Topic, kafka.LogEnd)
	if err != nil {
		return nil
	}
	return offsets
}

// SavePlan implements [producer.Destination].
func (*Destination) SavePlan(ctx context.Context, store producer.CheckpointStore, plan *producer.Plan) error {
	return store.SavePlan(ctx, plan)
}

// Open implements [producer.Destination].
func (d *Destination) Open(ctx context.Context, attempt producer.Attempt) (producer.Sink, producer.Checkpoint, error) {
	plan := &attempt.Plan.Plan
	s := &sink{
		RecordBuilder: NewRecordBuilder(d.Run, plan),
		destination:   d,
		store:         attempt.Store,
		checkpoints:   d.newCheckpointSink(attempt),
		compression:   d.Cluster.Compression(),
		currentLimits: kafka.TopicLimits{MaxMessageBytes: plan.MaxRecordBytes, RequiresKey: plan.RequiresKey},
	}
	if s.compression == config.AutoCompression {
		s.compression = cmp.Or(plan.Producing.Compression, config.Snappy)
	}
	if !attempt.Plan.IsNew {
		if err := s.refreshTopic(ctx); err != nil {
			return nil, producer.Checkpoint{}, err
		}
	}
	attempt.Store.SetBatchLimit(d.Run.Snapshot.Sink.Topic, s.batchLimit())
	attempt.Store.SetCompression(s.compression)
	s.stopLagMonitor = d.startLagMonitor(ctx, attempt.Limiter)
	return s, attempt.Store.LoadCheckpoint(), nil
}

func (d *Destination) startLagMonitor(ctx context.Context, limiter *ratelimit.RateLimiter) (stop func()) {
	if d.Protect.Group == "" {
		return func() {}
	}
	monitor := &ratelimit.LagMonitor{Cluster: d.Cluster, Topic: d.Run.Snapshot.Sink.Topic, Protect: d.Protect, LagGauge: d.LagGauge}
	limiter.SetLagMonitor(monitor)
	ctx, cancel := context.WithCancel(ctx)
	var monitoring sync.WaitGroup
	monitoring.Go(func() { monitor.Run(ctx) })
	return func() {
		cancel()
		monitoring.Wait()
	}
}
