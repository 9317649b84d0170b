package kafkasink

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
)

// PlanTopic adds the limits of the run's topic, and how to produce to it, to a new plan.
func PlanTopic(ctx context.Context, cluster *kafka.Cluster, run *schema.Run, plan *schema.Plan, logger *slog.Logger) error {
	var limits kafka.TopicLimits
	var limitsErr error
	var fetching sync.WaitGroup
	fetching.Go(func() { limits, limitsErr = fetchLimits(ctx, cluster, run) })
	producing, err := chooseProducing(ctx, cluster, run, logger)
	fetching.Wait()
	if err := cmp.Or(limitsErr, kafka.ClassifyError(err)); err != nil {
		return err
	}
	plan.MaxRecordBytes = limits.MaxMessageBytes
	plan.RequiresKey = limits.RequiresKey
	plan.Producing = producing
	return nil
}

// fetchLimits returns the limits on a record and on a record batch for the run's topic.
func fetchLimits(ctx context.Context, cluster *kafka.Cluster, run *schema.Run) (kafka.TopicLimits, error) {
	topic := run.Snapshot.Sink.Topic
	limits, err := cluster.FetchTopicLimits(ctx, topic)
	if kafka.IsUnknownTopic(err) {
		return limits, config.Invalid(config.FormatSinkKey(run.GetSinkName())+".topic", "topic %s does not exist; create it, or correct the name", topic)
	}
	// Consumers perform best with batches of about 1 MB.
	usefulLimit := max(1<<20, 2*run.Snapshot.MaxEventBytes)
	limits.MaxMessageBytes = min(limits.MaxMessageBytes, usefulLimit)
	return limits, kafka.ClassifyError(err)
}

// chooseProducing resolves each setting that is auto against the topic's live records.
func chooseProducing(ctx context.Context, cluster *kafka.Cluster, run *schema.Run, logger *slog.Logger) (schema.Producing, error) {
	sink := run.Snapshot.Sink
	chosen := schema.Producing{
		Partitioner:       sink.Partitioner,
		PartitionerOrigin: schema.FromSetting,
		Compression:       cluster.Compression(),
		CompressionOrigin: schema.FromSetting,
	}
	if chosen.Partitioner != config.AutoPartitioner && chosen.Compression != config.AutoCompression {
		described, err := cluster.DescribeTopic(ctx, sink.Topic)
		chosen.PartitionCount = described.Partitions
		return chosen, err
	}
	sample, err := cluster.SampleLiveRecords(ctx, sink.Topic)
	if sample.PartitionCount == 0 || ctx.Err() != nil {
		return chosen, cmp.Or(context.Cause(ctx), err)
	}
	chosen.PartitionCount = sample.PartitionCount
	origin := schema.FromLiveRecords
	if err != nil {
		logger.Warn("cannot sample live records, so auto selects murmur2 and snappy", "run_id", run.ID, "error", err)
		origin = schema.FallbackUnreadable
	} else if len(sample.Records) == 0 {
		origin = schema.FallbackNoRecords
	}
	if chosen.Compression == config.AutoCompression {
		chosen.Compression = sample.MatchCompression()
		chosen.CompressionOrigin = origin
	}
	if chosen.Partitioner == config.AutoPartitioner {
		match, found := sample.MatchPartitioner()
		chosen.Partitioner = match.Partitioner
		chosen.PartitionerOrigin = origin
		chosen.SampledKeyCount = match.KeyCount
		if found {
			chosen.MatchedKeyCount = sample.CountMatches(match.Partitioner, match.PartitionCount)
		} else if origin == schema.FromLiveRecords {
			chosen.PartitionerOrigin = schema.FallbackNoMatch
		}
	}
	return chosen, nil
}
