package ledger

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader"
)

// gapFormat describes missing settlements, given their offsets.
const gapFormat = "the redelivery ledger, %s; the failures that they settled are pending again"

// ReadResult describes a completed read of settlements.
type ReadResult struct {
	// EndOffsets is the end of the ledger.
	EndOffsets failurelog.EndOffsets
	Gaps       []string
}

// ReadSettlements calls visit, never concurrently and in no particular order, with the settlements that can cover a failure at
// integrationID at or after failedFrom. Either may be empty. The read includes every transaction that committed before the call.
func (l *Ledger) ReadSettlements(ctx context.Context, integrationID string, failedFrom time.Time, visit func(*Settlement)) (*ReadResult, error) {
	var visitMutex sync.Mutex
	visitIfSelected := func(settlement *Settlement) {
		if integrationID == "" || settlement.IntegrationID == "" || settlement.IntegrationID == integrationID {
			visitMutex.Lock()
			defer visitMutex.Unlock()
			visit(settlement)
		}
	}
	result := &ReadResult{EndOffsets: failurelog.EndOffsets{}}
	var logIndex *index.Index
	var chainEnds map[index.PartitionID]int64
	if l.archive != nil {
		logIndex = index.New(l.archive, Log)
		selection, err := query.Select(ctx, logIndex, newObjectQuery(integrationID, failedFrom))
		if err != nil {
			return nil, err
		}
		if err := l.readObjects(ctx, selection.Objects, visitIfSelected); err != nil {
			return nil, err
		}
		for _, gap := range selection.Gaps {
			result.Gaps = append(result.Gaps, fmt.Sprintf(gapFormat, gap))
		}
		chainEnds = selection.ChainEnds
	}
	for partition, end := range chainEnds {
		result.EndOffsets[partition.String()] = end
	}
	liveTopic, err := l.findTopic(ctx, l.config.LedgerTopic)
	if err != nil || liveTopic == nil {
		return result, err
	}
	tails, err := liveTopic.ListTails(ctx, logIndex, chainEnds)
	if err != nil {
		return nil, err
	}
	return result, readTails(ctx, liveTopic, tails, result, visitIfSelected)
}

func newObjectQuery(integrationID string, failedFrom time.Time) query.Query {
	var streams []string
	if integrationID != "" {
		streams = []string{integrationID, unreadableStream}
	}
	var bounds config.Range
	if !failedFrom.IsZero() {
		bounds.From.Time = failedFrom.Add(-maxClockSkew)
	}
	return query.New(config.Scopes{WriteKeys: streams}, bounds) // this log's streams are integration ids
}

// readObjects calls visit concurrently.
func (l *Ledger) readObjects(ctx context.Context, objects []query.SelectedObject, visit func(*Settlement)) error {
	return archive.ForEachParallel(ctx, objects, func(ctx context.Context, _ int, object query.SelectedObject) error {
		return failurelog.ReadObject(ctx, l.archive, &object.Object, func(item *record.Item) error {
			settlement, err := decodeSettlement(item.JSON())
			if err != nil {
				return err
			}
			settlement.Position.Partition = object.Partition.String()
			settlement.Position.Offset, _ = strconv.ParseInt(string(item.Get(offsetMember)), 10, 64) // the archiver always writes it
			visit(settlement)
			return nil
		})
	})
}

// readTails adds the ends and gaps of tails to result. It reads to the log end, and so waits for open transactions:
// the last stable offset would hide the settlements that were committed after another run began one.
func readTails(ctx context.Context, topic *query.LiveTopic, tails []query.Tail, result *ReadResult, visit func(*Settlement)) error {
	logEnds, err := topic.Cluster.ListOffsets(ctx, topic.Name, kafka.LogEnd)
	if err != nil {
		return err
	}
	ranges := map[int32]kafka.OffsetRange{}
	partitionKeys := map[int32]string{}
	for _, tail := range tails {
		number := tail.Partition.Number
		tail.To = logEnds[number]
		ranges[number] = tail.RetainedRange()
		partitionKeys[number] = tail.Partition.String()
		result.EndOffsets[partitionKeys[number]] = max(tail.From, tail.To)
		if tail.From > 0 && tail.IsTruncated() {
			gap := reader.DescribeGap(fmt.Sprint("partition ", number), tail.From, tail.LogStart)
			result.Gaps = append(result.Gaps, fmt.Sprintf(gapFormat, gap))
		}
	}
	var buffer eventjson.Event
	for kafkaRecord, err := range topic.Cluster.ReadRecords(ctx, topic.Name, ranges) {
		if err != nil {
			return err
		}
		if !parseVersioned(&buffer, kafkaRecord.Value) {
			continue
		}
		settlement, err := decodeSettlement(kafkaRecord.Value)
		if err != nil {
			return fmt.Errorf("read offset %d of topic %s: %w", kafkaRecord.Offset, topic.Name, err)
		}
		settlement.Position = failurelog.Position{Partition: partitionKeys[kafkaRecord.Partition], Offset: kafkaRecord.Offset}
		visit(settlement)
	}
	return nil
}
