package ledger

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/schema"
)

const (
	// maxSettlementBytes limits the ids in one record. JSON expands a byte at most sixfold, which keeps the record below 1 MB.
	maxSettlementBytes = 128 << 10
	// separatorBytes and offsetBytes estimate the encoded size of an id's punctuation, and of an offset.
	separatorBytes = 3
	offsetBytes    = 20
)

// Encoder packs settled events into as few records of the ledger topic as their size allows. It is not safe for concurrent use.
type Encoder struct {
	topic     string
	current   Settlement
	sizeBytes int
	records   []*kgo.Record
}

// NewEncoder returns an encoder of settlements with header, whose Version it sets.
func NewEncoder(topic string, header Header) *Encoder {
	header.Version = FormatVersion
	e := &Encoder{topic: topic, current: Settlement{Header: header}}
	e.current.MessageIDs = map[string][]string{}
	e.current.Unreadable = map[string][]int64{}
	return e
}

// AddEvent settles an event.
func (e *Encoder) AddEvent(writeKey, messageID string) {
	writeKey = writeKey[:min(len(writeKey), failurelog.MaxIDBytes+1)] // no report has a key of that length
	ids := e.current.MessageIDs[writeKey]
	if ids == nil {
		e.sizeBytes += len(writeKey) + 2*separatorBytes
	}
	e.current.MessageIDs[writeKey] = append(ids, messageID)
	e.addBytes(len(messageID) + separatorBytes)
}

// AddUnreadable settles the malformed report at position.
func (e *Encoder) AddUnreadable(position failurelog.Position) {
	e.current.Unreadable[position.Partition] = append(e.current.Unreadable[position.Partition], position.Offset)
	e.addBytes(offsetBytes)
}

func (e *Encoder) addBytes(count int) {
	e.sizeBytes += count
	if e.sizeBytes >= maxSettlementBytes {
		e.finishRecord()
	}
}

func (e *Encoder) finishRecord() {
	e.records = append(e.records, &kgo.Record{Topic: e.topic, Value: schema.Encode(&e.current)})
	clear(e.current.MessageIDs)
	clear(e.current.Unreadable)
	e.sizeBytes = 0
}

// Finish returns the records, which are for partition 0.
func (e *Encoder) Finish() []*kgo.Record {
	if e.sizeBytes > 0 {
		e.finishRecord()
	}
	return e.records
}
