package query

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader/kafkalog"
)

// pendingFetchBytes is small because only the first record of a pending range is needed.
const pendingFetchBytes = archive.PartitionFetchBytes / 8

// LiveTopic is the Kafka topic that a log is archived from.
type LiveTopic struct {
	Cluster *kafka.Cluster
	Name    string
	// IsOptional makes a [Source] list a gap, instead of failing, if the topic cannot be reached.
	IsOptional bool
}

// Tail is the part of one partition that follows its chain.
type Tail struct {
	// TopicID is the id in Kafka; see [index.ChainTopic] for that of Partition.
	TopicID   string
	Partition index.PartitionID
	// From is the chain's end, and To is the partition's last stable offset.
	From, To int64
	// LogStart is the partition's first retained offset.
	LogStart int64
}

// IsTruncated reports whether Kafka has deleted the first offsets of the tail.
func (t Tail) IsTruncated() bool { return t.From < t.LogStart }

// RetainedRange returns the offsets of the tail that Kafka retains.
func (t Tail) RetainedRange() kafka.OffsetRange {
	return kafka.OffsetRange{From: max(t.From, t.LogStart), To: t.To}
}

// ListTails returns the tail of each partition, in partition order. logIndex may be nil if chainEnds is empty.
func (t *LiveTopic) ListTails(ctx context.Context, logIndex *index.Index, chainEnds map[index.PartitionID]int64) ([]Tail, error) {
	topic, err := t.Cluster.DescribeTopic(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	ranges, err := t.Cluster.ListRanges(ctx, t.Name, kafka.LastStableOffset)
	if err != nil {
		return nil, err
	}
	chainTopic := index.ChainTopic{ID: topic.ID}
	hasZeroID := func(partition index.PartitionID) bool { return partition.TopicID == schema.ZeroTopicID }
	if slices.ContainsFunc(slices.Collect(maps.Keys(chainEnds)), hasZeroID) {
		listEndOffsets := func() (map[int32]int64, error) { return t.Cluster.ListOffsets(ctx, t.Name, kafka.LogEnd) }
		chainTopic, err = logIndex.FindChainTopic(ctx, topic.ID, listEndOffsets)
		if err != nil {
			return nil, err
		}
	}
	var tails []Tail
	for _, number := range slices.Sorted(maps.Keys(ranges)) {
		partition := index.PartitionID{TopicID: chainTopic.ID, Number: number}
		retained := ranges[number]
		tails = append(tails, Tail{TopicID: topic.ID, Partition: partition, From: chainEnds[partition], To: retained.To, LogStart: retained.From})
	}
	return tails, nil
}

// PendingRange is a partition's range of offsets that are not archived yet.
type PendingRange struct {
	Partition      int32     `json:"partition"`
	From           int64     `json:"from"`
	To             int64     `json:"to"` // inclusive
	FirstEventTime time.Time `json:"since"`
}

func (p PendingRange) String() string {
	return fmt.Sprintf("partition %d: offsets %d to %d are not archived yet, from %s on",
		p.Partition, p.From, p.To, p.FirstEventTime.Format(time.RFC3339))
}

// FindPendingRanges returns the tails that contain a record that no replay produced. It returns none if t is nil.
func (t *LiveTopic) FindPendingRanges(ctx context.Context, logIndex *index.Index, chainEnds map[index.PartitionID]int64) ([]PendingRange, error) {
	if t == nil {
		return nil, nil
	}
	tails, err := t.ListTails(ctx, logIndex, chainEnds)
	if err != nil {
		return nil, err
	}
	ranges := make([]PendingRange, len(tails))
	err = archive.ForEachParallel(ctx, tails, func(ctx context.Context, i int, tail Tail) (err error) {
		ranges[i], err = t.findPendingRange(ctx, logIndex.Log, tail)
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(ranges, func(pending PendingRange) bool { return pending.FirstEventTime.IsZero() }), nil
}

// findPendingRange reads tail up to the first record that no replay produced. If there is none, it returns the zero value.
func (t *LiveTopic) findPendingRange(ctx context.Context, log *archive.Log, tail Tail) (PendingRange, error) {
	pending := PendingRange{Partition: tail.Partition.Number, From: tail.From, To: tail.To - 1}
	if tail.From > 0 && tail.IsTruncated() { // the archiver has not recorded this gap yet
		pending.FirstEventTime = index.ToTime(0)
		return pending, nil
	}
	retained := tail.RetainedRange()
	pending.From = retained.From
	ranges := map[int32]kafka.OffsetRange{pending.Partition: retained}
	var item kafkalog.RecordItem
	for record, err := range t.Cluster.ReadRecords(ctx, t.Name, ranges, kgo.FetchMaxPartitionBytes(pendingFetchBytes)) {
		if err != nil {
			return PendingRange{}, err
		}
		line := log.EncodeLine(&item, record)
		if !line.Replayed {
			pending.FirstEventTime = index.ToTime(min(line.Time.UnixMilli(), record.Timestamp.UnixMilli()))
			return pending, nil
		}
	}
	return PendingRange{}, nil
}
