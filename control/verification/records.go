package verification

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/event"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
	"github.com/eventreplay/replay/reader/kafkalog"
)

const (
	// The search for a run's last records reads firstWindow offsets of each partition, and then windowGrowth times as many before them.
	firstWindow  = 1000
	windowGrowth = 4

	maxExampleBytes = 200
)

func (v *Verifier) isOwnRecord(record *kgo.Record) bool {
	return string(kafka.FindHeader(record, event.HeaderRunID)) == v.Run.ID
}

// listRangesSince returns the retained offsets of topic from starts on.
func (v *Verifier) listRangesSince(ctx context.Context, topic string, starts map[int32]int64) (map[int32]kafka.OffsetRange, error) {
	ranges, err := v.Cluster.ListRanges(ctx, topic, kafka.LogEnd)
	for partition, retained := range ranges {
		ranges[partition] = retained.StartingAt(starts[partition])
	}
	return ranges, err
}

// findRecordEnds searches backwards from the end of the topic. The end offsets alone would not do: they include
// transaction markers and live records, also on partitions that the run did not write to.
func (v *Verifier) findRecordEnds(ctx context.Context) (map[int32]int64, error) {
	unsearched, err := v.listRangesSince(ctx, v.getTopic(), v.start.SinkOffsets)
	if err != nil {
		return nil, err
	}
	ends := map[int32]int64{}
	for size := int64(firstWindow); len(unsearched) > 0; size *= windowGrowth {
		windows := map[int32]kafka.OffsetRange{}
		for partition, remaining := range unsearched {
			windows[partition] = remaining.StartingAt(remaining.To - size)
		}
		for record, err := range v.Cluster.ReadRecords(ctx, v.getTopic(), windows) {
			if err != nil {
				return nil, err
			}
			if v.isOwnRecord(record) {
				ends[record.Partition] = record.Offset + 1
			}
		}
		for partition, window := range windows {
			remaining := kafka.OffsetRange{From: unsearched[partition].From, To: window.From}
			unsearched[partition] = remaining
			if ends[partition] > 0 || remaining.To <= remaining.From {
				delete(unsearched, partition)
			}
		}
	}
	return ends, nil
}

// findFailedEvents returns the message ids of the run's records that a report since the run's plan names.
func (v *Verifier) findFailedEvents(ctx context.Context) (failed schema.Examples, err error) {
	reported, err := v.readReportedEvents(ctx)
	if err != nil || reported.Len() == 0 {
		return failed, err
	}
	ranges := map[int32]kafka.OffsetRange{}
	for partition, end := range v.recordEnds {
		ranges[partition] = kafka.OffsetRange{From: v.start.SinkOffsets[partition], To: end}
	}
	var item kafkalog.RecordItem
	item.IsRaw = v.Run.Snapshot.Payload.IsRaw()
	for record, err := range v.Cluster.ReadRecords(ctx, v.getTopic(), ranges) {
		if err != nil {
			return failed, err
		}
		if !v.isOwnRecord(record) {
			continue
		}
		// With this header, the item would be an earlier replay, whose value is not parsed.
		record.Headers = slices.DeleteFunc(record.Headers, func(header kgo.RecordHeader) bool { return header.Key == event.HeaderRunID })
		item.Load(record)
		item.ApplyMapping(v.Mapping)
		_, wasUnseen := reported.MarkSeen(kafka.FindHeader(record, event.HeaderWriteKey), item.MessageID())
		if wasUnseen {
			failed.Add(text.Truncate(string(item.MessageID()), maxExampleBytes))
		}
	}
	return failed, nil
}

// readReportedEvents reads the reports of the integration ids that the run routes to, or all if it does not route by id alone.
func (v *Verifier) readReportedEvents(ctx context.Context) (*filter.FailedEventSet, error) {
	scopes := &v.Run.Spec.SourceConfig.Scopes
	var integrationIDs []string
	if scopes.Failed != nil && scopes.Failed.IntegrationID != "" {
		integrationIDs = []string{scopes.Failed.IntegrationID}
	} else if len(scopes.Integrations) == 0 {
		integrationIDs = scopes.IntegrationIDs
	}
	ranges, err := v.listRangesSince(ctx, v.FailuresTopic, v.start.FailureOffsets)
	if err != nil {
		return nil, err
	}
	reported := &filter.FailedEventSet{HasOptionalWriteKeys: true}
	return reported, failurelog.ReadTopic(ctx, v.Cluster, v.FailuresTopic, ranges, func(failure *failurelog.Failure) {
		if len(integrationIDs) == 0 || slices.Contains(integrationIDs, failure.IntegrationID) {
			reported.Add([]byte(failure.WriteKey), []byte(failure.MessageID))
		}
	})
}
