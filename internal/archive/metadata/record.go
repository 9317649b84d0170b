// Package metadata defines the stored format of everything about a Kafka record that its archived
// line omits: its offset, timestamp, key and headers, and any difference between line and value.
//
// A metadata file has a [Section] for each of some objects of one flush, and a section has a row
// for each line of its object. docs/archive.md specifies the bytes.
package metadata

import (
	"bytes"
	"hash/crc32"

	"github.com/eventreplay/replay/internal/eventjson"
)

// FormatVersion is the version of a metadata file.
const FormatVersion = 1

// Record is the metadata of one Kafka record, apart from its headers.
type Record struct {
	Offset int64
	// Timestamp is in Unix milliseconds.
	Timestamp int64
	KeySource KeySource
	// Key is set only if KeySource is [KeyLiteral].
	Key []byte
	// HasNullValue distinguishes a tombstone from an empty value.
	HasNullValue bool
	Patch        Patch
	// IsErased marks the placeholder of an erased record, which has only Offset and Timestamp.
	IsErased bool
}

// KeySource says where a record's key is stored. Most keys equal a field of the event, and take no space.
type KeySource uint8

// The stored values of KeySource.
const (
	KeyNull KeySource = iota
	KeyLiteral
	KeyUserID
	KeyAnonymousID
	KeyMessageID
	KeyWriteKey
	keySourceCount
)

// SetKey sets KeySource and Key. event is the record's line, or nil if that is not an event.
func (r *Record) SetKey(key []byte, event *eventjson.Event) {
	r.Key = nil
	if key == nil {
		r.KeySource = KeyNull
		return
	}
	if event != nil && len(key) > 0 {
		for r.KeySource = KeyUserID; r.KeySource < keySourceCount; r.KeySource++ {
			if bytes.Equal(key, r.GetKey(event)) {
				return
			}
		}
	}
	r.KeySource = KeyLiteral
	r.Key = key
}

// GetKey returns the record's key. event is the record's line.
func (r *Record) GetKey(event *eventjson.Event) []byte {
	switch r.KeySource {
	case KeyUserID:
		return event.UserID()
	case KeyAnonymousID:
		return event.AnonymousID()
	case KeyMessageID:
		return event.MessageID()
	case KeyWriteKey:
		return event.WriteKey()
	default:
		return r.Key
	}
}

var castagnoliTable = crc32.MakeTable(crc32.Castagnoli)

func computeChecksum(data []byte) uint32 { return crc32.Checksum(data, castagnoliTable) }

// foldChecksum adds the checksum of a line to that of the lines before it. The result depends on their order.
func foldChecksum(previous, lineChecksum uint32) uint32 {
	const multiplier = 16777619 // odd, so that no bit of previous is lost
	return previous*multiplier + lineChecksum
}
