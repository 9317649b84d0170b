package writer

import (
	"context"
	"encoding/hex"
	"errors"
	"runtime"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/kafka"
)

const (
	// maxFetchBytes is small because a fetch is decompressed whole, outside Config.Memory.
	maxFetchBytes = 2 << 20
	// maxFetchWorkers limits the goroutines that add fetched records to batches.
	maxFetchWorkers = 8
)

var errTopicRecreated = errors.New("the topic id changed: the topic was recreated, or a broker upgrade assigned the id")

// runConsumer feeds the current writers from one client, until the set of writers changes or a fetch fails.
func (a *Archiver) runConsumer(ctx context.Context) error {
	ctx, writers := a.snapshotWriters(ctx)
	if len(writers) == 0 {
		<-ctx.Done()
		return nil
	}
	err := a.consumePartitions(ctx, writers)
	if ctx.Err() != nil {
		return nil
	}
	return kafka.WrapError(err, "Read", "topic", a.config.Topic)
}

func (a *Archiver) consumePartitions(ctx context.Context, writers []*partitionWriter) error {
	topic, err := a.cluster.DescribeTopic(ctx, a.config.Topic)
	if err != nil {
		return err
	}
	logStarts, err := a.cluster.ListOffsets(ctx, a.config.Topic, kafka.LogStart)
	if err != nil {
		return err
	}
	writersByPartition := map[int32]*partitionWriter{}
	startOffsets := map[int32]kgo.Offset{}
	for _, writer := range writers {
		if writer.topicID != topic.ID {
			writer.withLock(writer.flushAndWait)
			writer.cancel(errTopicRecreated)
			continue
		}
		number := writer.partition.Number
		startOffset := writer.resolveStartOffset(logStarts[number])
		writersByPartition[number] = writer
		startOffsets[number] = kgo.NewOffset().At(startOffset)
	}
	client, err := a.cluster.NewClient(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{a.config.Topic: startOffsets}),
		kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxBytes(maxFetchBytes),
		kgo.FetchMaxPartitionBytes(archive.PartitionFetchBytes),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	var workers errgroup.Group
	workers.SetLimit(min(runtime.GOMAXPROCS(0)+1, maxFetchWorkers))
	defer func() { _ = workers.Wait() }() // no worker returns an error
	for {
		fetches := client.PollFetches(ctx)
		if err := dispatchFetches(fetches, topic.ID, writersByPartition, &workers); err != nil {
			return err
		}
		a.config.Memory.enforceLimit()
		if err := fetches.Err(); err != nil {
			return err
		}
	}
}

// dispatchFetches passes each partition's records to its writer, on one of workers.
func dispatchFetches(fetches kgo.Fetches, topicID string, writers map[int32]*partitionWriter, workers *errgroup.Group) error {
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			hasTopicID := topic.TopicID != [16]byte{}
			if hasTopicID && hex.EncodeToString(topic.TopicID[:]) != topicID {
				return errTopicRecreated
			}
			for _, fetched := range topic.Partitions {
				if len(fetched.Records) == 0 {
					continue
				}
				writer := writers[fetched.Partition]
				writer.mu.Lock() // locking before the worker starts keeps a partition's fetches in order
				workers.Go(func() error {
					defer writer.unlock()
					writer.addRecords(fetched.Records)
					return nil
				})
			}
		}
	}
	return nil
}
