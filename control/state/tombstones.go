package state

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/retry"
)

// defaultTombstoneRetention is the delete.retention.ms with which the compacted topics are created.
const defaultTombstoneRetention = time.Hour

// LoadTombstoneRetention reads the state topic's delete.retention.ms. Without it, the view assumes the default.
func (v *View) LoadTombstoneRetention(ctx context.Context, cluster *kafka.Cluster, namespace config.Namespace) error {
	configs, err := cluster.DescribeConfigs(ctx, namespace.Name(StateTopic))
	if err != nil {
		return err
	}
	if milliseconds, err := strconv.ParseInt(configs["delete.retention.ms"], 10, 64); err == nil {
		milliseconds = min(max(milliseconds, 1), defaultTombstoneRetention.Milliseconds())
		v.tombstoneRetention.Store(milliseconds * int64(time.Millisecond))
	}
	return nil
}

// tombstoneChecker detects that compaction may have removed a tombstone before the view read it. That
// requires a skipped offset, and a reader that is further behind than the topic's delete.retention.ms.
type tombstoneChecker struct {
	view    *View
	cluster *kafka.Cluster
	topic   string
	// The times have no monotonic reading, because that clock stops while a machine is suspended.
	openedAt time.Time
	// syncedAt holds, by partition, a time such that the view has every deletion that precedes it.
	syncedAt map[int32]time.Time
}

func newTombstoneChecker(view *View, cluster *kafka.Cluster, topic string) *tombstoneChecker {
	return &tombstoneChecker{view: view, cluster: cluster, topic: topic, openedAt: time.Now().Round(0), syncedAt: map[int32]time.Time{}}
}

// retainedKeys are the keys that have a record in one partition.
type retainedKeys struct {
	keys map[Key]bool
	// endOffset is the offset up to which the partition was read.
	endOffset int64
}

// checkFetches returns the retained keys of each partition in which fetches may skip a tombstone.
// Call it before the view applies fetches.
func (c *tombstoneChecker) checkFetches(ctx context.Context, fetches kgo.Fetches) (map[int32]retainedKeys, error) {
	now := time.Now().Round(0)
	retention := cmp.Or(time.Duration(c.view.tombstoneRetention.Load()), defaultTombstoneRetention)
	safeSince := now.Add(-retention / 2) // the other half allows for clock skew
	var stalePartitions []int32
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if c.trackRecords(fetched.Partition, fetched.Records, safeSince) {
			stalePartitions = append(stalePartitions, fetched.Partition)
		}
	})
	if stalePartitions == nil {
		return nil, nil
	}
	retained := map[int32]retainedKeys{}
	policy := retry.Policy{IsRetryable: func(err error) bool { return !kafka.IsPermanent(err) }}
	for _, partition := range stalePartitions {
		keys, err := retry.DoValue(ctx, policy, func() (retainedKeys, error) { return c.readRetainedKeys(ctx, partition) })
		if err != nil {
			return nil, err
		}
		retained[partition] = keys
		c.syncedAt[partition] = now
	}
	return retained, nil
}

// trackRecords advances syncedAt, and reports whether records skip an offset that may be older than safeSince.
// An aborted transaction also skips offsets, which only causes an unnecessary read.
func (c *tombstoneChecker) trackRecords(partition int32, records []*kgo.Record, safeSince time.Time) (isStale bool) {
	nextOffset := c.view.nextOffset(partition)
	syncedAt := cmp.Or(c.syncedAt[partition], c.openedAt)
	for _, record := range records {
		skipsOffset := nextOffset > 0 && record.Offset > nextOffset
		if skipsOffset && syncedAt.Before(safeSince) {
			isStale = true
		}
		nextOffset = record.Offset + 1
		if record.Timestamp.After(syncedAt) {
			syncedAt = record.Timestamp
		}
	}
	c.syncedAt[partition] = syncedAt
	return isStale
}

func (c *tombstoneChecker) readRetainedKeys(ctx context.Context, partition int32) (retainedKeys, error) {
	ranges, err := c.cluster.ListRanges(ctx, c.topic, kafka.LastStableOffset)
	if err != nil {
		return retainedKeys{}, err
	}
	retained := retainedKeys{keys: map[Key]bool{}, endOffset: ranges[partition].To}
	for record, err := range c.cluster.ReadRecords(ctx, c.topic, map[int32]kafka.OffsetRange{partition: ranges[partition]}) {
		if err != nil {
			return retainedKeys{}, err
		}
		retained.keys[parseKey(record.Key)] = true
	}
	return retained, nil
}

// deleteMissingKeys deletes the values that the view read from partition, if it no longer has their keys. It needs the lock.
func (v *View) deleteMissingKeys(partition int32, retained retainedKeys) {
	endOffset := min(retained.endOffset, v.nextOffsets[partition])
	for groupName, group := range v.groups {
		for name, stored := range group {
			key := Key{groupName, name}
			wasRead := stored.partition == partition && stored.offset < endOffset
			if wasRead && !retained.keys[key] {
				v.put(key, storedValue{partition: partition, offset: stored.offset})
			}
		}
	}
}
