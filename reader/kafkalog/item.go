package kafkalog

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/event"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/record"
)

// RecordItem is a reusable view of a Kafka record as an item.
type RecordItem struct {
	record.Item
	// IsLegacy selects the decisions of [record.RulesV0].
	IsLegacy      bool
	compactBuffer []byte
}

// Load makes the item a view of kafkaRecord. A record that a replay produced gets the decision [record.EarlierReplay].
// Unless IsRaw is set, the value is parsed, and a null one gets the decision [record.Tombstone].
func (r *RecordItem) Load(kafkaRecord *kgo.Record) {
	item := &r.Item
	item.FromKafka = true
	item.Key = kafkaRecord.Key
	item.RecordTime = kafkaRecord.Timestamp
	item.Raw = kafkaRecord.Value
	item.Ordinal = kafkaRecord.Offset
	item.Line = kafkaRecord.Offset
	item.Decision = record.Accepted
	item.Detail = ""
	item.NeedsRawPayload = false
	item.Headers = item.Headers[:0]
	for _, header := range kafkaRecord.Headers {
		item.Headers = record.AppendHeader(item.Headers, header.Key, header.Value)
	}
	if kafka.FindHeader(kafkaRecord, event.HeaderRunID) != nil {
		item.Decision = record.EarlierReplay
		return
	}
	if item.IsRaw {
		item.Scan(nil)
		return
	}
	if kafkaRecord.Value == nil && !r.IsLegacy {
		item.Scan(nil)
		item.Decision = record.Tombstone
		return
	}
	if !item.Parse(kafkaRecord.Value) {
		item.Decision = record.InvalidJSON
		item.Detail = eventjson.DescribeInvalid(kafkaRecord.Value, len(item.JSON()))
		if advice := describeRegistryValue(kafkaRecord.Value); advice != "" {
			item.Detail = advice
			item.NeedsRawPayload = true
		}
		return
	}
	if bytes.IndexByte(item.JSON(), '\n') >= 0 {
		r.compactBuffer = item.Compact(r.compactBuffer)
		item.Raw = r.compactBuffer
	}
}
