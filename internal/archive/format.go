package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"unicode/utf8"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

// Format is how the archiver or a run reads the records of a topic. The zero value is JSON of the built-in shape.
type Format struct {
	IsRaw bool
	// Mapping is nil for the built-in shape.
	Mapping *eventjson.Mapping
	Digests FormatDigests
}

// FormatDigests identifies the parts of a [Format] that determine what the index says about an object. A reader
// may trust those values only if its own digest is equal. It is a stored format, and empty for the built-in shape.
type FormatDigests struct {
	// Times covers event times.
	Times string `json:"times,omitempty"`
	// Scopes covers write keys and event names.
	Scopes string `json:"scopes,omitempty"`
}

// UnindexedDigests equals the digests of no format, so that no reader trusts the index about an object that has them.
var UnindexedDigests = FormatDigests{Times: "none", Scopes: "none"}

// NewFormat returns the format with that payload and mapping, which may be nil.
func NewFormat(isRaw bool, mapping *eventjson.Mapping) Format {
	if isRaw && mapping == nil {
		mapping = new(eventjson.Mapping) // a mapped item has no required field
	}
	format := Format{IsRaw: isRaw, Mapping: mapping}
	format.Digests.Times = format.computeDigest(eventjson.FieldTime)
	format.Digests.Scopes = format.computeDigest(eventjson.FieldWriteKey, eventjson.FieldName)
	return format
}

// CompileFormat is [NewFormat] for a payload and a mapping that have been validated.
func CompileFormat(settings config.RecordFormat) Format {
	mapping, _ := settings.Mapping.Compile(config.MappingKey)
	return NewFormat(settings.Payload.IsRaw(), mapping)
}

// computeDigest hashes the payload and the paths of fields. Its results are stored, so they must never change.
func (f *Format) computeDigest(fields ...eventjson.Field) string {
	var description []byte
	if f.IsRaw {
		description = append(description, config.RawPayload...)
	}
	for _, field := range fields {
		for _, path := range f.Mapping.Paths() {
			if path.Field == field {
				description = fmt.Appendf(description, " %s=%d:%s", field, len(path.Text), path.Text)
			}
		}
	}
	if description == nil {
		return ""
	}
	sum := sha256.Sum256(description)
	return hex.EncodeToString(sum[:8])
}

// NeedsRecord reports whether f reads a record's key, headers or exact value, which only objects with metadata have.
func (f *Format) NeedsRecord() bool {
	return f.IsRaw || (f.Mapping != nil && len(f.Mapping.RecordPathIndexes()) > 0)
}

// DescribeItem applies the mapping to item, and returns a line with only its Item, Time, Stream and EventName.
// The last two are empty if item has none that the index can store.
func (f *Format) DescribeItem(item *record.Item) Line {
	item.ApplyMapping(f.Mapping)
	eventTime, _ := ResolveEventTime(item)
	line := Line{Time: eventTime}
	line.setScopes(item)
	return line
}

// unknownName is not nil, so that the index counts it.
var unknownName = []byte{}

// setScopes sets Item, Stream and EventName from item, whose mapping is applied.
func (l *Line) setScopes(item *record.Item) {
	l.EventName = unknownName
	if !HasFields(item) {
		return
	}
	l.Item = item
	l.Stream = item.WriteKey()
	if name := item.Name(); len(name) > 0 {
		l.EventName = name
	}
	if item.Mapping() == nil {
		return
	}
	// A record's key and headers can have any bytes, and the index is JSON.
	if !utf8.Valid(l.Stream) {
		l.Stream = nil
	}
	if !utf8.Valid(l.EventName) {
		l.EventName = unknownName
	}
}
