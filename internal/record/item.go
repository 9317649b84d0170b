package record

import (
	"errors"
	"time"

	"github.com/eventreplay/replay/internal/eventjson"
)

// Item is one unit of a source's input: an event, or a span of malformed text.
// The source reuses it, so it is valid only during the call that receives it.
type Item struct {
	// Event is a view of the item's JSON, if Decision is Accepted.
	eventjson.Event
	// Decision and Detail are set if the source has already filtered or rejected the item.
	Decision Decision
	Detail   string
	// NeedsRawPayload marks a rejected Kafka record whose Detail advises payload raw.
	NeedsRawPayload bool
	// Raw is the item before any transform; for a value over the size limit, only a prefix.
	Raw []byte
	// IsRaw marks a Kafka record whose value is not parsed. Raw is that value, which may be nil, and Event is empty.
	IsRaw bool

	Ordinal int64
	Line    int64
	// ConsumedSize is the amount read so far, in the unit of the object's Size.
	ConsumedSize int64

	// FromKafka marks a Kafka record, which keeps its own Key and Headers.
	FromKafka    bool
	Key, Headers []byte
	// RecordTime is the timestamp of the Kafka record, or zero.
	RecordTime time.Time

	// EnvelopeTime and EnvelopeSentAt are the time and the sentAt of the item's envelope, or zero.
	EnvelopeTime, EnvelopeSentAt time.Time
	// SelectionTime, unless it is zero, replaces the event's time for a time range. It is the time of the Kafka record
	// whose envelope holds the event.
	SelectionTime time.Time
}

// ApplyMapping makes the accessors return the fields that mapping locates, until the item's next Scan; see
// [eventjson.Event.SetMapping]. Call it after setting Key and Headers. The item need not have JSON, and mapping may be nil.
func (i *Item) ApplyMapping(mapping *eventjson.Mapping) {
	if mapping != nil || i.Mapping() != nil {
		i.applyMapping(mapping)
	}
}

func (i *Item) applyMapping(mapping *eventjson.Mapping) {
	i.SetMapping(mapping)
	if mapping == nil {
		return
	}
	for _, index := range mapping.RecordPathIndexes() {
		value := i.Key
		if header := mapping.Paths()[index].Header; header != "" {
			value = i.FindHeader(header)
		}
		i.SetPathValue(index, value)
	}
}

// Value returns the bytes that a sink receives for the item.
func (i *Item) Value() []byte {
	if i.IsRaw {
		return i.Raw
	}
	return i.JSON()
}

// FindHeader returns the value of the last header with that name, or nil.
func (i *Item) FindHeader(name string) (found []byte) {
	source := Record{Headers: i.Headers}
	for headerName, value := range source.SourceHeaders() {
		if string(headerName) == name {
			found = value
		}
	}
	return found
}

// EventTime returns the time by which the item is selected and ordered. Its errors are those of [eventjson.Event.Time].
//
// For a Kafka record, that is receivedAt or else RecordTime. For any other item, it is the first of receivedAt,
// timestamp, EnvelopeTime, sentAt, EnvelopeSentAt and originalTimestamp. The last four are skipped unless they are valid.
//
// If the item's mapping has a time, it is the first of that time, RecordTime and EnvelopeTime. Under a mapping without
// a time, an invalid receivedAt or timestamp is no error, because the user did not name that member.
func (i *Item) EventTime() (time.Time, error) {
	mapping := i.Mapping()
	if mapping == nil {
		return i.findBuiltInTime()
	}
	if mapping.HasField(eventjson.FieldTime) {
		eventTime, err := i.Time()
		if errors.Is(err, eventjson.ErrNoTime) {
			return i.findOuterTime()
		}
		return eventTime, err
	}
	eventTime, err := i.findBuiltInTime()
	if err != nil {
		return i.findOuterTime()
	}
	return eventTime, nil
}

// hasRecordTime is false for Kafka's missing timestamp, which is -1.
func (i *Item) hasRecordTime() bool { return i.RecordTime.Unix() > 0 }

// findOuterTime returns the time of the Kafka record or envelope that holds the event.
func (i *Item) findOuterTime() (time.Time, error) {
	switch {
	case i.hasRecordTime():
		return i.RecordTime.UTC(), nil
	case !i.EnvelopeTime.IsZero():
		return i.EnvelopeTime, nil
	}
	return time.Time{}, eventjson.ErrNoTime
}

func (i *Item) findBuiltInTime() (time.Time, error) {
	if i.hasRecordTime() && !i.HasReceivedAt() {
		return i.RecordTime.UTC(), nil
	}
	eventTime, err := i.Time()
	if errors.Is(err, eventjson.ErrNoTime) {
		return i.findFallbackTime()
	}
	return eventTime, err
}

func (i *Item) findFallbackTime() (time.Time, error) {
	for _, candidate := range [...]time.Time{i.EnvelopeTime, i.FindTime("sentAt"), i.EnvelopeSentAt, i.FindTime("originalTimestamp")} {
		if !candidate.IsZero() {
			return candidate, nil
		}
	}
	return time.Time{}, eventjson.ErrNoTime
}
