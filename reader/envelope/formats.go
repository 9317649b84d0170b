package envelope

import (
	"bytes"
	"slices"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

// layout is how an envelope's member holds its events. The zero value is one value, in the format's encoding.
type layout uint8

const (
	// batchLayout is an array of events.
	batchLayout layout = iota + 1
	// logEventsLayout is an array of objects, each with an event in its member "message".
	logEventsLayout
)

// evidence is what distinguishes a format's envelopes from events.
type evidence uint8

const (
	// unambiguousMembers is a combination of members that only the format's writer produces.
	// Only such a format applies to mapped events, and rejects content that it cannot decode.
	unambiguousMembers evidence = iota
	// typicalMembers is a combination that no built-in shape has. The content must be null, an object or a batch's array.
	typicalMembers
	// eventContent is a member with a common name, whose content must be an event of a built-in shape.
	eventContent
)

// format describes one built-in envelope.
type format struct {
	// member holds the content.
	member   string
	layout   layout
	encoding encoding
	evidence evidence
	// matches checks the envelope's members, given the raw value of member.
	matches func(envelope *record.Item, content []byte) bool
	// inherit, if set, adds the fields that the envelope supplies.
	inherit func(*inheritedFields, *record.Item)
}

// formats lists the built-in envelopes. The first that matches applies.
var formats = []format{
	// The tracking API of Segment and its equivalents.
	{member: "batch", layout: batchLayout, evidence: typicalMembers, matches: isBatch, inherit: (*inheritedFields).addBatchFields},
	// A subscription of CloudWatch Logs.
	{member: "logEvents", layout: logEventsLayout, matches: isCloudWatchMessage},
	// Firehose's failed records.
	{member: "rawData", encoding: base64Encoding, matches: requireMembers("attemptsMade", "arrivalTimestamp")},
	// Jitsu's failover log.
	{member: "httpPayload", matches: requireMembers("ingestType", "messageCreated"), inherit: (*inheritedFields).addJitsuFields},
	// kcat -J.
	{member: "payload", matches: requireMembers("topic", "partition", "offset", "ts", "key")},
	// Kafka Connect's JSON converter with schemas.enable.
	{member: "payload", matches: isConnectValue},
	// The sink connectors of Aiven and Lenses, and rpk.
	{member: "value", encoding: jsonOrBase64Encoding, evidence: typicalMembers, matches: isConnectorRecord},
	{member: "value", encoding: jsonOrBase64Encoding, evidence: eventContent, matches: lacksEventMembers},
	// RudderStack's archiver.
	{member: "payload", evidence: eventContent, matches: lacksEventMembers, inherit: (*inheritedFields).addRudderStackFields},
	// RudderStack's job dumps.
	{member: "event_payload", evidence: typicalMembers, matches: lacksEventMembers},
	// Fluent Bit.
	{member: "log", evidence: eventContent, matches: lacksEventMembers},
	// Vector.
	{member: "message", evidence: eventContent, matches: lacksEventMembers},
}

// ListContentMembers returns the names of which a built-in envelope has at least one as a member.
func ListContentMembers() (names []string) {
	for _, format := range formats {
		names = append(names, format.member)
	}
	return names
}

// stringFormat is a value that is a string, as Kafka Connect's JSON format writes for the string converter.
var stringFormat = format{evidence: typicalMembers}

// findFormat returns the built-in envelope that item is, and its raw content, or nil.
// It overwrites the levels from depth on.
func (d *Decoder) findFormat(item *record.Item, depth int) (*format, []byte) {
	if value := item.JSON(); value[0] == '"' && d.hasExpectedContent(&stringFormat, value, depth) {
		return &stringFormat, value
	}
	if !d.options.IsMapped && isCompleteEvent(item) {
		return nil, nil
	}
	for i := range formats {
		format := &formats[i]
		if d.options.IsMapped && format.evidence != unambiguousMembers {
			continue
		}
		content := item.Get(format.member)
		if content != nil && format.matches(item, content) && d.hasExpectedContent(format, content, depth) {
			return format, content
		}
	}
	return nil, nil
}

// IsUnambiguous reports whether item, a JSON object, is one of the built-in envelopes that also apply to mapped events.
func IsUnambiguous(item *record.Item) bool {
	if (item.Mapping() == nil && isCompleteEvent(item)) || !hasUnambiguousMember(item) {
		return false
	}
	return slices.ContainsFunc(formats, func(format format) bool {
		content := item.Get(format.member)
		return format.evidence == unambiguousMembers && content != nil && format.matches(item, content)
	})
}

// MayHoldEvents reports whether item is a string or an unambiguous envelope, whose own fields say nothing about its events.
func MayHoldEvents(item *record.Item) bool {
	return item.Decision == record.Accepted && (bytes.HasPrefix(item.JSON(), []byte(`"`)) || IsUnambiguous(item))
}

// IsContentMember reports whether a built-in envelope holds its content in a member with that name.
func IsContentMember(name []byte) bool {
	return slices.ContainsFunc(formats, func(format format) bool { return format.member == string(name) })
}

// hasExpectedContent reports whether content, a raw JSON value, satisfies format.evidence.
func (d *Decoder) hasExpectedContent(format *format, content []byte, depth int) bool {
	if format.evidence == unambiguousMembers || format.layout == batchLayout {
		return true
	}
	if content[0] != '"' && format.evidence == typicalMembers {
		return eventjson.IsObject(content) || eventjson.IsNull(content)
	}
	if depth == MaxDepth { // no level is left to examine the content in
		return content[0] == '"' || eventjson.IsObject(content)
	}
	level := &d.levels[depth]
	text, err := level.load(content, format.encoding)
	if err != nil || !eventjson.IsObject(text) {
		return false
	}
	if format.evidence == typicalMembers || hasBuiltInShape(&level.item) {
		return true
	}
	innerFormat, _ := d.findFormat(&level.item, depth+1)
	return innerFormat != nil
}

// isCompleteEvent is true for a custom event, and for a call with a type and a user. Neither is ever an envelope.
func isCompleteEvent(item *record.Item) bool {
	if item.IsCustom() {
		return true
	}
	return item.Type() != nil && (item.UserID() != nil || item.AnonymousID() != nil)
}

func hasBuiltInShape(item *record.Item) bool {
	return isCompleteEvent(item) || item.IsAnalyticsCall()
}

// unambiguousMembersByLength holds, by length, the content members of the formats that apply to mapped events.
var unambiguousMembersByLength = func() (names [16][]string) {
	for _, format := range formats {
		if format.evidence == unambiguousMembers {
			names[len(format.member)] = append(names[len(format.member)], format.member)
		}
	}
	return names
}()

// hasUnambiguousMember lets most mapped events bypass findFormat, with one pass over their members.
func hasUnambiguousMember(item *record.Item) bool {
	for name := range item.Members() {
		if len(name) >= len(unambiguousMembersByLength) {
			continue
		}
		for _, candidate := range unambiguousMembersByLength[len(name)] {
			if candidate == string(name) {
				return true
			}
		}
	}
	return false
}

// isBatch is false for a call such as track, even if it lacks a user; otherwise an empty "batch" member would drop the call uncounted.
func isBatch(envelope *record.Item, content []byte) bool {
	if len(content) == 0 || content[0] != '[' {
		return false
	}
	callType := envelope.Type()
	return callType == nil || string(callType) == "batch"
}

func isCloudWatchMessage(envelope *record.Item, content []byte) bool {
	messageType := string(envelope.Get("messageType"))
	return content[0] == '[' && (messageType == `"DATA_MESSAGE"` || messageType == `"CONTROL_MESSAGE"`)
}

// isConnectValue requires what Connect itself does, exactly the members schema and payload, and a schema in its notation.
func isConnectValue(envelope *record.Item, _ []byte) bool {
	hasSchema := string(envelope.Get("schema")) == "null" || envelope.Get("schema", "type") != nil
	return hasSchema && hasOnlyMembers(envelope, "schema", "payload")
}

func isConnectorRecord(envelope *record.Item, _ []byte) bool {
	return hasOnlyMembers(envelope, "key", "value", "topic", "partition", "offset", "timestamp", "headers", "metadata", "keyIsArray", "valueIsArray")
}

func lacksEventMembers(envelope *record.Item, _ []byte) bool {
	return envelope.Type() == nil && eventjson.IsAbsent(envelope.Get("event"))
}

func requireMembers(names ...string) func(*record.Item, []byte) bool {
	return func(envelope *record.Item, _ []byte) bool {
		for _, name := range names {
			if envelope.Get(name) == nil {
				return false
			}
		}
		return true
	}
}

func hasOnlyMembers(envelope *record.Item, names ...string) bool {
	for name := range envelope.Members() {
		if !slices.Contains(names, string(name)) {
			return false
		}
	}
	return true
}
