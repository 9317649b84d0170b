// Package record defines the values that pass between the stages of a run.
package record

import (
	"iter"
	"strconv"
	"time"
)

// Position locates an event in a run: the index of its object in the run's
// list, and its ordinal there (in a Kafka log, its offset).
type Position struct {
	Object  int   `json:"object"`
	Ordinal int64 `json:"ordinal"`
	// Element numbers the events of a Kafka record that holds an array of them, from 1. It is 0 for any other event.
	Element int32 `json:"element,omitempty"`
}

// Before reports whether p comes before q in archive order.
func (p Position) Before(q Position) bool {
	if p.Object != q.Object {
		return p.Object < q.Object
	}
	return p.Ordinal < q.Ordinal || (p.Ordinal == q.Ordinal && p.Element < q.Element)
}

// Next returns the cursor after the event at p.
func (p Position) Next() Position {
	if p.Element > 0 {
		p.Element++
	} else {
		p.Ordinal++
	}
	return p
}

// Append appends the position in the format of the replay-position header.
func (p Position) Append(dst []byte) []byte {
	dst = strconv.AppendInt(dst, int64(p.Object), 10)
	dst = append(dst, ':')
	dst = strconv.AppendInt(dst, p.Ordinal, 10)
	if p.Element == 0 {
		return dst
	}
	dst = append(dst, '.')
	return strconv.AppendInt(dst, int64(p.Element), 10)
}

// Record is an evaluated event. Stages exchange it as an [EncodedRecord], whose size is
// known and which a sort can spill unchanged. A decoded Record refers to the encoded bytes.
type Record struct {
	Decision Decision
	Position Position
	Line     int64
	Time     time.Time // zero unless the event was in scope

	// LacksUser is set if the run has suppression lists, and the event has no id to look up in them.
	LacksUser bool
	// NeedsRawPayload is that of a rejected [Item].
	NeedsRawPayload bool
	// HasRunTime is set if the event has no time, so that Time is that of the run's submission.
	HasRunTime bool

	WriteKey, Name, MessageID, Type, UserID, AnonymousID []byte

	Key     []byte // nil for none
	Headers []byte // a Kafka record's own; see AppendHeader
	Detail  []byte // the error message of a reject
	// MissingField names the field for lack of which the event is rejected, or is nil.
	MissingField []byte
	// FailureKey is set in a failed-only run; see [AppendFailureKey].
	FailureKey []byte
	Value      []byte
}

// AppendFailureKey appends the write key and message id by which an event matched a failure report. A transform may change the event's own.
func AppendFailureKey(dst, writeKey, messageID []byte) []byte {
	return append(appendField(dst, writeKey), messageID...)
}

// SplitFailureKey is the inverse of [AppendFailureKey] for r.FailureKey.
func (r *Record) SplitFailureKey() (writeKey, messageID []byte) { return readField(r.FailureKey) }

// SourceHeaders yields the names and values in r.Headers.
func (r *Record) SourceHeaders() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		rest := r.Headers
		for len(rest) > 0 {
			var name, value []byte
			name, rest = readField(rest)
			value, rest = readField(rest)
			if !yield(name, value) {
				return
			}
		}
	}
}

// AppendHeader appends one Kafka header to headers, in the encoding of [Record.Headers].
func AppendHeader(headers []byte, name string, value []byte) []byte {
	headers = appendField(headers, []byte(name))
	return appendField(headers, value)
}
