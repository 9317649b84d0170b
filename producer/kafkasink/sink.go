package kafkasink

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/producer"
)

// sink commits events, rejects and the checkpoint in one transaction.
type sink struct {
	*RecordBuilder
	destination *Destination
	store       producer.CheckpointStore
	checkpoints *checkpointSink
	compression config.Compression
	// currentLimits is stricter than the plan's limits if the topic's settings changed since planning.
	currentLimits kafka.TopicLimits
	// plainClient produces the events under at_least_once.
	plainClient    *kgo.Client
	stopLagMonitor func()
}

func (s *sink) batchLimit() int { return max(minBatchBytes, s.currentLimits.MaxMessageBytes) }

// refreshTopic applies the changes to the topic since planning that would otherwise fail every commit.
func (s *sink) refreshTopic(ctx context.Context) error {
	cluster := s.destination.Cluster
	limits, err := fetchLimits(ctx, cluster, s.destination.Run)
	if err != nil {
		return err
	}
	s.currentLimits.MaxMessageBytes = min(s.currentLimits.MaxMessageBytes, limits.MaxMessageBytes)
	s.currentLimits.RequiresKey = s.currentLimits.RequiresKey || limits.RequiresKey
	described, err := cluster.DescribeTopic(ctx, s.sink.Topic)
	if err != nil {
		return kafka.ClassifyError(err)
	}
	// Only a topic that was deleted and created again has fewer partitions.
	if !s.isPartitionCountFrozen || described.Partitions < s.partitionCount {
		s.partitionCount = described.Partitions
	}
	return nil
}

func (s *sink) Commit(ctx context.Context, batch *producer.Batch) (producer.Result, error) {
	if refused := s.FindRefusedEvents(batch.Events, s.currentLimits); len(refused) > 0 {
		return producer.Result{Refused: refused}, nil
	}
	err := s.commitRecords(ctx, batch)
	if errors.Is(err, retry.ErrRetryable) { // the client reports only a timeout
		if cause := s.destination.Cluster.DescribeUnwritablePartition(ctx, s.sink.Topic); cause != "" {
			err = fmt.Errorf("%s: %w", cause, err)
		}
	}
	return producer.Result{}, err
}

func (s *sink) commitRecords(ctx context.Context, batch *producer.Batch) error {
	events := s.BuildRecords(batch.Events)
	if s.sink.Delivery != config.AtLeastOnce || len(batch.Events) == 0 {
		return s.checkpoints.saveCheckpoint(ctx, batch, events)
	}
	if err := s.produceWithoutTransaction(ctx, events); err != nil {
		return err
	}
	return s.checkpoints.saveCheckpoint(ctx, batch)
}

// produceWithoutTransaction is not fenced. The checkpoint after it is, so a deposed leader sends at most one batch.
func (s *sink) produceWithoutTransaction(ctx context.Context, records iter.Seq[*kgo.Record]) error {
	if err := s.store.Err(); err != nil {
		return err
	}
	cluster := s.destination.Cluster
	if s.plainClient == nil {
		limit := int32(s.batchLimit())
		client, err := cluster.NewProducer(func(string) int32 { return limit }, limit, kgo.WithCompressor(kafka.NewCompressor(s.compression)))
		if err != nil {
			return err
		}
		s.plainClient = client
	}
	ctx, endGracePeriod := producer.WithGracePeriod(ctx)
	defer endGracePeriod()
	ctx, cancel := context.WithTimeout(ctx, cluster.SessionTimeout())
	defer cancel()
	err := cluster.ProduceAll(ctx, s.plainClient, records)
	if err != nil {
		s.closePlainClient()
	}
	return kafka.ClassifyError(err)
}

func (s *sink) closePlainClient() {
	if s.plainClient != nil {
		s.plainClient.Close()
		s.plainClient = nil
	}
}

func (s *sink) Close(context.Context) error {
	s.stopLagMonitor()
	s.closePlainClient()
	return nil
}
