package archive

import (
	"bytes"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive/metadata"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader/envelope"
	"github.com/eventreplay/replay/reader/kafkalog"
)

// Events is the log of a topic whose events have the built-in shape. Every log of events has the same prefixes.
var Events = NewEventLog(Format{})

// NewEventLog returns the log of a topic whose records have format.
func NewEventLog(format Format) *Log {
	return &Log{Name: "events", StreamColumn: "write_key", HasMetadata: true, Format: format, EncodeLine: format.encodeLine}
}

// Stored values of a quarantined record's "detail" field.
const (
	notAnObjectDetail = "an event is a JSON object"
	envelopeDetail    = "the record is an envelope, which a run decodes"
	// MissingFieldDetail is followed by the field's name.
	MissingFieldDetail = "it has no "
)

// replayedPlaceholder is the line of a record that a replay produced. Such a record is only counted.
var replayedPlaceholder = []byte("{}")

// ErasedPlaceholder replaces an erased line, or an erased event in an envelope, so that no position shifts. The archiver writes no such line.
const ErasedPlaceholder = "null"

// IsJSONObject reports whether item is a JSON object in UTF-8, whose fields a run's scopes can read.
func IsJSONObject(item *record.Item) bool {
	return item.Decision == record.Accepted && !item.HasInvalidUTF8() && eventjson.IsObject(item.JSON())
}

// HasFields reports whether a run's scopes can read the fields of item, as a JSON object or as a raw record.
func HasFields(item *record.Item) bool {
	return IsJSONObject(item) || (item.IsRaw && item.Decision == record.Accepted)
}

// ResolveEventTime returns the time by which a run selects item, whose mapping is applied. If ok is false, item has no
// fields or no valid time, and the result is item.RecordTime.
func ResolveEventTime(item *record.Item) (eventTime time.Time, ok bool) {
	if !HasFields(item) {
		return item.RecordTime, false
	}
	eventTime, err := item.EventTime()
	if err != nil {
		return item.RecordTime, false
	}
	return eventTime, true
}

func (f *Format) encodeLine(item *kafkalog.RecordItem, kafkaRecord *kgo.Record) Line {
	item.IsRaw = f.IsRaw
	item.Load(kafkaRecord)
	item.ApplyMapping(f.Mapping)
	eventTime, hasValidTime := ResolveEventTime(&item.Item)
	if !hasValidTime && item.RecordTime.Unix() <= 0 { // the record has no timestamp either, so no time range would select it
		item.RecordTime = time.Now().Truncate(time.Millisecond)
		eventTime, hasValidTime = ResolveEventTime(&item.Item)
	}
	line := Line{Time: eventTime, Metadata: metadata.Record{Offset: kafkaRecord.Offset, Timestamp: item.RecordTime.UnixMilli()}}
	if item.Decision == record.EarlierReplay {
		line.Text = replayedPlaceholder
		line.Replayed = true
		return line
	}
	line.Headers = kafkaRecord.Headers
	if decision, detail := validateEvent(&item.Item, hasValidTime); decision != record.Accepted {
		line.Text = EncodeQuarantinedLine(kafkaRecord, decision, detail, kafkaRecord.Value).Text
		line.Quarantined = true
		if item.NeedsRawPayload {
			line.Advice = detail
		}
		line.IsTombstone = decision == record.Tombstone
		line.Metadata.SetKey(kafkaRecord.Key, nil)
		line.Metadata.HasNullValue = kafkaRecord.Value == nil
		return line
	}
	if f.Mapping == nil {
		line.Metadata.SetKey(kafkaRecord.Key, &item.Event)
	} else { // a reader may have another mapping, so the key must not refer to a mapped field
		line.Metadata.SetKey(kafkaRecord.Key, nil)
	}
	if f.IsRaw {
		line.Text = kafkaRecord.Value
		line.Metadata.HasNullValue = kafkaRecord.Value == nil
		line.setScopes(&item.Item)
		return line
	}
	original := item.JSON()
	patch := &line.Metadata.Patch
	if len(original) < len(item.Raw) {
		start := bytes.IndexByte(item.Raw, '{')
		patch.Leading = item.Raw[:start]
		patch.Trailing = item.Raw[start+len(original):]
	}
	// Other readers of the object have no record timestamp, so an event without any time gets one.
	if f.Mapping == nil && eventTime.Equal(item.RecordTime) && lacksTime(&item.Event) {
		item.SetDefaultReceivedAt(eventTime)
		patch.SetEdit(original, item.JSON())
	}
	line.Text = item.JSON()
	line.setScopes(&item.Item)
	return line
}

func lacksTime(event *eventjson.Event) bool {
	_, err := event.Time()
	return errors.Is(err, eventjson.ErrNoTime)
}

// validateEvent returns the reason to quarantine item, or [record.Accepted].
func validateEvent(item *record.Item, hasValidTime bool) (decision record.Decision, detail string) {
	if item.Decision != record.Accepted {
		return item.Decision, item.Detail
	}
	if item.HasInvalidUTF8() { // other readers of an object may fail on one such line
		return record.InvalidJSON, eventjson.DescribeInvalidUTF8(item.Raw)
	}
	if !item.IsRaw && !eventjson.IsObject(item.JSON()) {
		return record.NotAnObject, notAnObjectDetail
	}
	if envelope.IsUnambiguous(item) { // the index cannot describe the events inside
		return record.MissingField, envelopeDetail
	}
	if field := item.FindMissingField(); field != "" {
		return record.MissingField, MissingFieldDetail + field
	}
	if !hasValidTime {
		return record.InvalidTime, eventjson.ErrInvalidTime.Error()
	}
	return record.Accepted, ""
}
