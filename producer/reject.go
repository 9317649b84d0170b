package producer

import (
	"bytes"
	"iter"
	"unicode/utf8"

	"github.com/eventreplay/replay/internal/record"
)

// Reject is a rejected event and the name of its source object.
type Reject struct {
	record.Record
	Object string
}

// RejectEntry is a reject as replayctl and the _rejects files show it.
type RejectEntry struct {
	Object   string `json:"object"`
	Line     int64  `json:"line"`
	Position string `json:"position"`
	Reason   string `json:"reason"`
	Detail   string `json:"detail"`
	// Bytes is the event as it was read. In JSON, bytes that are not UTF-8 become U+FFFD.
	Bytes string `json:"bytes"`
	// Base64 repeats Bytes, if that is not UTF-8.
	Base64 []byte `json:"base64,omitempty"`
}

// CloneIfBinary returns a copy of value if it is not UTF-8, which a JSON string cannot hold, and otherwise nil.
func CloneIfBinary(value []byte) []byte {
	if utf8.Valid(value) {
		return nil
	}
	return bytes.Clone(value)
}

// ToEntry converts the reject for display.
func (r *Reject) ToEntry() RejectEntry {
	return RejectEntry{
		Object:   r.Object,
		Line:     r.Line,
		Position: string(r.Position.Append(nil)),
		Reason:   r.Decision.Reason(),
		Detail:   string(r.Detail),
		Bytes:    string(r.Value),
		Base64:   CloneIfBinary(r.Value),
	}
}

// YieldError returns the result of [Destination.ReadRejects] for a sink whose rejects cannot be read.
func YieldError(err error) iter.Seq2[RejectEntry, error] {
	return func(yield func(RejectEntry, error) bool) { yield(RejectEntry{}, err) }
}
