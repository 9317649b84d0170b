package kafkasink

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/event"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/routing"
)

// Upper bounds on the bytes that Kafka's record format adds.
const (
	batchOverhead    = 100
	headerOverhead   = 4
	maxPositionBytes = 30
)

// replayHeaderCount is the number of headers that every replayed record has.
const replayHeaderCount = 4

// RecordBuilder converts the events of one run to Kafka records.
type RecordBuilder struct {
	sink           config.Sink
	maxRecordBytes int
	partitioner    config.Partitioner
	// Unless isPartitionCountFrozen is set, the client partitions the records, and partitionCount affects only their layout in memory.
	partitionCount         int
	isPartitionCountFrozen bool
	runID                  []byte
	routingHeaders         []kgo.RecordHeader
	overheadBytes          int
	arena                  arena
}

// NewRecordBuilder returns a builder for a run that has a snapshot.
func NewRecordBuilder(run *schema.Run, plan *schema.Plan) *RecordBuilder {
	b := &RecordBuilder{
		sink:                   run.Snapshot.Sink,
		maxRecordBytes:         plan.MaxRecordBytes,
		partitioner:            cmp.Or(plan.Producing.Partitioner, run.Snapshot.Sink.Partitioner),
		partitionCount:         plan.Producing.PartitionCount,
		isPartitionCountFrozen: plan.Producing.PartitionCount > 0,
		runID:                  []byte(run.ID),
	}
	for _, header := range routing.ListHeaders(&run.Spec.SourceConfig.Scopes) {
		b.routingHeaders = append(b.routingHeaders, kgo.RecordHeader{Key: header.Name, Value: header.Value})
	}

	b.overheadBytes = batchOverhead + maxPositionBytes
	for _, header := range b.appendHeaders(nil, &record.Record{}, nil, []byte{}, []byte{}) {
		b.overheadBytes += len(header.Key) + len(header.Value) + headerOverhead
	}
	return b
}

// ValidateRecordSize implements producer.RecordValidator.
func (b *RecordBuilder) ValidateRecordSize(r *record.Record) string {
	return b.checkSize(r, b.maxRecordBytes)
}

func (b *RecordBuilder) checkSize(r *record.Record, maxRecordBytes int) string {
	size := b.overheadBytes + len(r.Key) + len(r.Value) + len(r.WriteKey) + len(r.Name) + 2*len(r.Headers)
	if size <= maxRecordBytes {
		return ""
	}
	return fmt.Sprintf("%d bytes, and %d with key and headers; max.message.bytes of topic %s is %d", len(r.Value), size, b.sink.Topic, maxRecordBytes)
}

// FindRefusedEvents returns the events that a topic with these limits would refuse. The filter has applied the plan's
// size limit, and keeps it even if the topic's is lowered, because a sorted run must make the same decisions in every scan.
func (b *RecordBuilder) FindRefusedEvents(events []record.Record, limits kafka.TopicLimits) (refused []producer.Refusal) {
	if limits.MaxMessageBytes == b.maxRecordBytes && !limits.RequiresKey {
		return nil
	}
	for i := range events {
		e := &events[i]
		if limits.RequiresKey && e.Key == nil {
			refused = append(refused, producer.Refusal{Index: i, Decision: record.MissingField, Detail: b.describeMissingKey()})
		} else if detail := b.checkSize(e, limits.MaxMessageBytes); detail != "" {
			refused = append(refused, producer.Refusal{Index: i, Decision: record.TooLarge, Detail: detail})
		}
	}
	return refused
}

func (b *RecordBuilder) describeMissingKey() string {
	return fmt.Sprintf("the record has no key, which compacted topic %s requires; the key is that of the source's Kafka record, or else the first of %v", b.sink.Topic, b.sink.Key)
}

// BuildRecords yields a record for each event, in order, for a client with [kafka.PartitionByRecord]. The records
// are valid until the next call.
func (b *RecordBuilder) BuildRecords(events []record.Record) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		a := &b.arena
		headersPerRecord := replayHeaderCount + len(b.routingHeaders)
		a.allocate(events, kafka.NewPartitioner(b.partitioner), max(1, b.partitionCount), headersPerRecord)
		// With the event's own timestamp, retention could delete the record before it is consumed.
		now := time.Now()
		byHash := kafka.PartitionByHash(b.partitioner)
		for i, partition := range a.partitions {
			e := &events[i]
			cursor := &a.cursors[partition]
			built := &a.records[cursor.recordIndex]
			headers := a.headers[cursor.recordIndex*headersPerRecord:][:0:headersPerRecord]
			cursor.recordIndex++
			*built = kgo.Record{Topic: b.sink.Topic, Partition: byHash, Timestamp: now, Key: a.copyField(cursor, e.Key), Value: a.copyField(cursor, e.Value)}
			if b.isPartitionCountFrozen && e.Key != nil { // the client spreads records without a key over the available partitions
				built.Partition = partition
			}
			position := a.formatPosition(cursor, e.Position)
			built.Headers = b.appendHeaders(headers, e, position, a.copyField(cursor, e.WriteKey), a.copyField(cursor, e.Name))
			if !yield(built) {
				return
			}
		}
	}
}

// appendHeaders appends the source record's headers, and then the replay's. A nil writeKey or name has no header.
func (b *RecordBuilder) appendHeaders(headers []kgo.RecordHeader, r *record.Record, position, writeKey, name []byte) []kgo.RecordHeader {
	for key, value := range r.SourceHeaders() {
		headers = append(headers, kgo.RecordHeader{Key: string(key), Value: value})
	}
	headers = append(headers,
		kgo.RecordHeader{Key: event.HeaderRunID, Value: b.runID},
		kgo.RecordHeader{Key: event.HeaderPosition, Value: position})
	if writeKey != nil {
		headers = append(headers, kgo.RecordHeader{Key: event.HeaderWriteKey, Value: writeKey})
	}
	if name != nil {
		headers = append(headers, kgo.RecordHeader{Key: event.HeaderEventName, Value: name})
	}
	return append(headers, b.routingHeaders...)
}
