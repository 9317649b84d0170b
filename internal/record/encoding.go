package record

import (
	"encoding/binary"
	"slices"
	"time"
)

// EncodedRecord is a serialized [Record], in a format that is private to the process. Value is
// separate from Header, so that a stage that only counts or routes records never reads it.
type EncodedRecord struct{ Header, Value []byte }

// The byte offsets of a header's fixed-size fields. The length-prefixed fields follow them.
const (
	decisionOffset    = 0
	headerSizeOffset  = 1
	valueSizeOffset   = 5
	objectOffset      = 9
	ordinalOffset     = 13
	lineOffset        = 21
	secondsOffset     = 29
	nanosecondsOffset = 37
	flagsOffset       = 41
	elementOffset     = 42
	fixedHeaderSize   = 46
)

// The bits of a header's flags byte.
const (
	flagLacksUser byte = 1 << iota
	flagHasRunTime
	flagNeedsRawPayload
)

func (r *Record) encodeFlags() (flags byte) {
	if r.NeedsRawPayload {
		flags |= flagNeedsRawPayload
	}
	if r.LacksUser {
		flags |= flagLacksUser
	}
	if r.HasRunTime {
		flags |= flagHasRunTime
	}
	return flags
}

func (r *Record) decodeFlags(flags byte) {
	r.NeedsRawPayload = flags&flagNeedsRawPayload != 0
	r.LacksUser = flags&flagLacksUser != 0
	r.HasRunTime = flags&flagHasRunTime != 0
}

// Encode overwrites buffer with the record's header. The result shares r.Value.
func (r *Record) Encode(buffer []byte) EncodedRecord {
	order := binary.LittleEndian
	header := slices.Grow(buffer[:0], fixedHeaderSize)[:fixedHeaderSize]
	header[decisionOffset] = byte(r.Decision)
	order.PutUint32(header[valueSizeOffset:], uint32(encodeSize(r.Value)))
	order.PutUint32(header[objectOffset:], uint32(r.Position.Object))
	order.PutUint64(header[ordinalOffset:], uint64(r.Position.Ordinal))
	order.PutUint32(header[elementOffset:], uint32(r.Position.Element))
	order.PutUint64(header[lineOffset:], uint64(r.Line))
	order.PutUint64(header[secondsOffset:], uint64(r.Time.Unix()))
	order.PutUint32(header[nanosecondsOffset:], uint32(r.Time.Nanosecond()))
	header[flagsOffset] = r.encodeFlags()
	for _, field := range r.variableSizeFields() {
		header = appendField(header, *field)
	}
	order.PutUint32(header[headerSizeOffset:], uint32(len(header)))
	return EncodedRecord{Header: header, Value: r.Value}
}

// Decode is the inverse of Encode.
func (r *Record) Decode(encoded EncodedRecord) {
	order := binary.LittleEndian
	header := encoded.Header
	r.Decision = encoded.Decision()
	r.Value = encoded.Value
	r.Position.Object = int(order.Uint32(header[objectOffset:]))
	r.Position.Ordinal = int64(order.Uint64(header[ordinalOffset:]))
	r.Position.Element = int32(order.Uint32(header[elementOffset:]))
	r.Line = int64(order.Uint64(header[lineOffset:]))
	seconds := int64(order.Uint64(header[secondsOffset:]))
	nanoseconds := int64(order.Uint32(header[nanosecondsOffset:]))
	r.Time = time.Unix(seconds, nanoseconds).UTC()
	r.decodeFlags(header[flagsOffset])
	rest := header[fixedHeaderSize:]
	for _, field := range r.variableSizeFields() {
		*field, rest = readField(rest)
	}
}

// variableSizeFields returns the header's length-prefixed fields, in encoding order.
func (r *Record) variableSizeFields() [11]*[]byte {
	return [...]*[]byte{&r.WriteKey, &r.Name, &r.MessageID, &r.Type, &r.UserID, &r.AnonymousID, &r.Key, &r.Headers, &r.Detail, &r.MissingField, &r.FailureKey}
}

// SplitFirst splits the first record from e, which holds concatenated headers and concatenated values.
func (e EncodedRecord) SplitFirst() (first, rest EncodedRecord) {
	headerSize := binary.LittleEndian.Uint32(e.Header[headerSizeOffset:])
	first.Header = e.Header[:headerSize:headerSize]
	rest = EncodedRecord{e.Header[headerSize:], e.Value}
	if size := binary.LittleEndian.Uint32(e.Header[valueSizeOffset:]); size > 0 { // see encodeSize
		first.Value, rest.Value = e.Value[:size-1:size-1], e.Value[size-1:]
	}
	return first, rest
}

// JoinEncoded returns the record with header and value. An empty value is nil only if header says so.
func JoinEncoded(header, value []byte) EncodedRecord {
	switch binary.LittleEndian.Uint32(header[valueSizeOffset:]) { // see encodeSize
	case 0:
		value = nil
	case 1:
		value = []byte{}
	}
	return EncodedRecord{Header: header, Value: value}
}

// DropValue returns the record with a nil value. It modifies e.Header in place.
func (e EncodedRecord) DropValue() EncodedRecord {
	binary.LittleEndian.PutUint32(e.Header[valueSizeOffset:], 0)
	return EncodedRecord{Header: e.Header}
}

// Size returns the total length of Header and Value.
func (e EncodedRecord) Size() int { return len(e.Header) + len(e.Value) }

// Decision returns the record's decision.
func (e EncodedRecord) Decision() Decision { return Decision(e.Header[decisionOffset]) }

// SetDecision overwrites the decision in e.Header.
func (e EncodedRecord) SetDecision(decision Decision) { e.Header[decisionOffset] = byte(decision) }

// encodeSize returns 0 for nil and otherwise len(field)+1, because Kafka distinguishes nil from empty.
func encodeSize(field []byte) uint64 {
	if field == nil {
		return 0
	}
	return uint64(len(field)) + 1
}

func appendField(dst, field []byte) []byte {
	if field == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, encodeSize(field)), field...)
}

// readField is the inverse of appendField.
func readField(data []byte) (field, rest []byte) {
	if data[0] == 0 {
		return nil, data[1:]
	}
	size, start := binary.Uvarint(data)
	end := start + int(size) - 1
	return data[start:end:end], data[end:]
}
