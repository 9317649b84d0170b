package state

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
)

// OpenView reads the state topic to its last stable offsets, and follows it until Close. It joins no group.
func OpenView(ctx context.Context, cluster *kafka.Cluster, namespace config.Namespace) (*View, error) {
	topic := namespace.Name(StateTopic)
	described, err := cluster.DescribeTopicFor(ctx, kafka.OpRead, topic)
	if err != nil {
		return nil, err
	}
	client, err := cluster.NewClient(kgo.ConsumeTopics(topic), kgo.KeepControlRecords(), kgo.FetchMaxPartitionBytes(4<<20),
		kafka.WithShortMetadataAge(),
		kgo.FetchMaxWait(100*time.Millisecond)) // every command waits for the first fetch
	if err != nil {
		return nil, err
	}
	view := NewView()
	stopped := make(chan struct{})
	followCtx, stopFollowing := context.WithCancel(context.Background())
	view.stop = func() {
		stopFollowing()
		client.Close()
		<-stopped
	}
	go func() {
		defer close(stopped)
		view.follow(followCtx, client, cluster, topic, described.ID)
	}()
	if err := view.CatchUp(ctx, cluster, namespace); err != nil {
		view.Close()
		return nil, err
	}
	return view, nil
}

// OpenViewIfExists is [OpenView] that returns an empty view if there is no state topic.
func OpenViewIfExists(ctx context.Context, cluster *kafka.Cluster, namespace config.Namespace) (*View, error) {
	if err := cluster.Ping(ctx); err != nil {
		return nil, err
	}
	view, err := OpenView(ctx, cluster, namespace)
	if kafka.IsUnknownTopic(err) {
		return NewView(), nil
	}
	return view, err
}

// follow applies the fetched records until ctx ends or the view fails.
func (v *View) follow(ctx context.Context, client *kgo.Client, cluster *kafka.Cluster, topic, topicID string) {
	checker := newTombstoneChecker(v, cluster, topic)
	for v.Err() == nil {
		fetches := client.PollFetches(context.Background())
		retained, err := checker.checkFetches(ctx, fetches)
		if err != nil {
			v.fail(err)
			return
		}
		v.update(func() {
			fetches.EachRecord(v.applyRecord)
			for partition, keys := range retained {
				v.deleteMissingKeys(partition, keys)
			}
		})
		err = fetches.Err()
		switch {
		case fetches.IsClientClosed() || kafka.IsAuthorizationError(err):
			v.fail(kafka.WrapError(err, "Read", "topic", topic))
		case kafka.IsUnknownTopic(err) && isDeleted(cluster, topic, topicID):
			v.fail(config.Invalid("topic "+topic, "was deleted"))
		}
	}
}

func isDeleted(cluster *kafka.Cluster, topic, topicID string) bool {
	current, err := cluster.DescribeTopic(context.Background(), topic)
	return kafka.IsUnknownTopic(err) || (err == nil && !schema.MayBeSameTopic(current.ID, topicID))
}

// CatchUp waits until the view holds every record that was stable when it was called.
func (v *View) CatchUp(ctx context.Context, cluster *kafka.Cluster, namespace config.Namespace) error {
	topic := namespace.Name(StateTopic)
	endOffsets, err := cluster.ListOffsets(ctx, topic, kafka.LastStableOffset)
	if err != nil {
		return err
	}
	for partition, end := range endOffsets {
		for next := v.nextOffset(partition); next < end; {
			pollCtx, cancel := context.WithTimeout(ctx, kafka.PollTimeout)
			err := v.waitForOffset(pollCtx, partition, end)
			cancel()
			next = v.nextOffset(partition)
			if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
				next, err = cluster.FindNextOffset(ctx, topic, partition, kafka.OffsetRange{From: next, To: end})
			}
			if err != nil {
				return err
			}
		}
	}
	return v.Err()
}
