package kafkasink

import (
	"context"
	"fmt"
	"iter"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/event"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
)

// maxRejectBytes is how much of a rejected event the rejects topic stores.
const maxRejectBytes = 900_000

func (d *Destination) encodeRejects(rejects []producer.Reject) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for i := range rejects {
			if !yield(d.encodeReject(&rejects[i])) {
				return
			}
		}
	}
}

func (d *Destination) encodeReject(reject *producer.Reject) *kgo.Record {
	runID := []byte(d.Run.ID)
	value := reject.Value
	detail := reject.Detail
	if len(value) > maxRejectBytes {
		value = value[:maxRejectBytes]
		detail = fmt.Appendf(nil, "%s; only its first %d bytes are kept", detail, maxRejectBytes)
	}
	return &kgo.Record{Topic: d.RejectsTopic, Key: runID, Value: value, Headers: []kgo.RecordHeader{
		{Key: event.HeaderRunID, Value: runID},
		{Key: event.HeaderPosition, Value: reject.Position.Append(nil)},
		{Key: event.HeaderObject, Value: []byte(reject.Object)},
		{Key: event.HeaderLine, Value: strconv.AppendInt(nil, reject.Line, 10)},
		{Key: event.HeaderReason, Value: []byte(reject.Decision.Reason())},
		{Key: event.HeaderDetail, Value: detail},
	}}
}

func decodeReject(record *kgo.Record) producer.RejectEntry {
	getHeader := func(name string) string { return string(kafka.FindHeader(record, name)) }
	line, _ := strconv.ParseInt(getHeader(event.HeaderLine), 10, 64) // zero is unknown
	return producer.RejectEntry{
		Object:   getHeader(event.HeaderObject),
		Line:     line,
		Position: getHeader(event.HeaderPosition),
		Reason:   getHeader(event.HeaderReason),
		Detail:   getHeader(event.HeaderDetail),
		Bytes:    string(record.Value),
		Base64:   producer.CloneIfBinary(record.Value),
	}
}

// ReadRejects implements [producer.Destination]. It ends with an error if retention has deleted some rejects.
func (d *Destination) ReadRejects(ctx context.Context, plan *schema.Plan, count int64) iter.Seq2[producer.RejectEntry, error] {
	if _, err := d.Cluster.DescribeTopicFor(ctx, kafka.OpRead, d.RejectsTopic); err != nil {
		return producer.YieldError(err)
	}
	// Past the last stable offset, the read waits for open transactions to end.
	ranges, err := d.Cluster.ListRanges(ctx, d.RejectsTopic, kafka.LogEnd)
	if err != nil {
		return producer.YieldError(err)
	}
	ranges = map[int32]kafka.OffsetRange{0: ranges[0].StartingAt(plan.RejectsOffset)}
	return func(yield func(producer.RejectEntry, error) bool) {
		remaining := count
		for record, err := range d.Cluster.ReadRecords(ctx, d.RejectsTopic, ranges) {
			if err != nil {
				yield(producer.RejectEntry{}, err)
				return
			}
			if string(record.Key) != d.Run.ID {
				continue
			}
			remaining--
			if !yield(decodeReject(record), nil) || remaining == 0 {
				return
			}
		}
		yield(producer.RejectEntry{}, fmt.Errorf("%d of the run's %d rejects have expired from topic %s", remaining, count, d.RejectsTopic))
	}
}
