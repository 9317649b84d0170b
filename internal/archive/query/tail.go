package query

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/kafkalog"
)

// listTails returns an object for each partition that has records after chainEnds, and a gap for
// each part of the topic that may match the query and is neither archived nor readable.
func (s *Source) listTails(ctx context.Context, chainEnds map[index.PartitionID]int64) (reader.Listing, error) {
	var listing reader.Listing
	topic := s.liveTopic
	if topic == nil {
		return listing, nil
	}
	if topic.IsOptional {
		if err := topic.probe(ctx); err != nil {
			listing.Gaps = []string{fmt.Sprintf("the records of topic %s that are not archived yet cannot be read: %v", topic.Name, err)}
			return listing, ctx.Err()
		}
	}
	tails, err := topic.ListTails(ctx, index.New(s.archive, archive.Events), chainEnds)
	if err != nil {
		return listing, err
	}
	for _, tail := range tails {
		if retained := tail.RetainedRange(); retained.From < retained.To {
			listing.Objects = append(listing.Objects, reader.Object{
				Key:       fmt.Sprintf("%s/%d", topic.Name, tail.Partition.Number),
				Version:   tail.TopicID,
				Partition: tail.Partition.Number,
				Start:     retained.From,
				Archived:  &schema.ArchivedObject{Kind: schema.ArchivedTail, EndOffset: retained.To},
			})
		}
		if !tail.IsTruncated() {
			continue
		}
		gap, err := topic.describeTruncation(ctx, tail)
		if err != nil {
			return listing, err
		}
		if s.query.matchesGap(&gap) {
			listing.Gaps = append(listing.Gaps, gap.Describe(tail.Partition.Number))
		}
	}
	return listing, nil
}

// describeTruncation returns the gap that the archiver has yet to record for a truncated tail.
func (t *LiveTopic) describeTruncation(ctx context.Context, tail Tail) (index.Gap, error) {
	gap := index.Gap{From: tail.From, To: tail.LogStart, Times: index.Unbounded, Cause: index.GapTruncated}
	if tail.From > 0 {
		return gap, nil
	}
	gap.Cause = index.GapBeforeArchive
	gap.Times[1] = time.Now().UnixMilli()
	ranges := map[int32]kafka.OffsetRange{tail.Partition.Number: tail.RetainedRange()}
	for first, err := range t.Cluster.ReadRecords(ctx, t.Name, ranges, kgo.FetchMaxPartitionBytes(pendingFetchBytes)) {
		if err != nil {
			return gap, err
		}
		if timestamp := first.Timestamp.UnixMilli(); timestamp > 0 {
			gap.Times[1] = min(gap.Times[1], timestamp)
			break
		}
	}
	return gap, nil
}

func isTail(object *reader.Object) bool {
	return object.Archived != nil && object.Archived.Kind == schema.ArchivedTail
}

// readTail reads a tail from the topic that its key names, which ingest.topic may no longer be.
func (s *Source) readTail(ctx context.Context, request reader.Request) error {
	object := &request.Object
	topicName, _, _ := strings.Cut(object.Key, "/")
	if s.liveTopic == nil {
		return fmt.Errorf("the run reads records of topic %s that were not archived when it started; set ingest.topic", topicName)
	}
	object.Size = object.Archived.EndOffset - object.Start
	source := kafkalog.Source{Cluster: s.liveTopic.Cluster, Topic: topicName}
	return source.Read(ctx, request)
}
