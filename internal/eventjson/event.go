// Package eventjson reads and edits the JSON of one event without decoding it. It imports only
// the standard library, because consumers link it through package event.
package eventjson

import (
	"bytes"
	"errors"
	"iter"
	"slices"
	"time"
)

const metadataMemberName = "_metarouter"

// Event is a view of one JSON value: an Analytics.js call, a custom event with
// a _metarouter object, or something that is neither. It is reused from one
// event to the next, and the slices that it returns are valid until the next Scan
// or edit. Of two members with one name, the last takes precedence.
type Event struct {
	json []byte
	memberCollector
	fields knownFields
	mapped mappedFields

	hasInvalidUTF8 bool
	// hasNestedMembers is set while the collector's children describe json.
	hasNestedMembers bool

	nested       memberCollector // scratch for walking inner objects
	editBuffers  [2][]byte       // an edit reads from one and writes to the other
	nameBuffer   []byte
	memberBuffer []byte
}

// knownFields locates the values of the members that a replay reads.
type knownFields struct {
	writeKey, callType, name, messageID, userID, anonymousID, previousID, receivedAt, timestamp valueRange

	metadata, metadataUserID, metadataAnonymousID valueRange
}

// valueRange locates a member's value in Event.json. The zero value means that the member is absent.
type valueRange struct {
	start, end int32
	isPlain    bool // the value is a string without escapes
}

func (e *Event) getRaw(f valueRange) []byte { return e.json[f.start:f.end] }

func (e *Event) getText(f valueRange) []byte {
	if f.isPlain && f.end-f.start > 2 {
		return e.json[f.start+1 : f.end-1]
	}
	return DecodeText(e.getRaw(f))
}

func (e *Event) getMemberName(m *member) []byte {
	if m.isPlainName {
		return e.json[m.nameStart+1 : m.nameEnd-1]
	}
	return DecodeText(e.json[m.nameStart:m.nameEnd])
}

// Scan validates the JSON value at the start of b and makes e a view of it. It
// returns the value's length, or false and the offset of the first invalid
// byte, which is len(b) if the value is incomplete.
func (e *Event) Scan(b []byte) (n int, ok bool) {
	e.members = e.members[:0]
	e.hasInvalidUTF8 = false
	e.hasNestedMembers = true
	e.mapped.mapping = nil
	if len(b) > 0 && b[0] == '{' {
		n, ok = scanObject(b, &e.memberCollector, &e.hasInvalidUTF8)
	} else {
		n, ok = skipValue(b, 0, 0, &e.hasInvalidUTF8)
	}
	if !ok {
		e.members = e.members[:0]
	}
	e.json = b[:n]
	e.indexFields()
	return n, ok
}

// Parse is Scan for text that must hold one value and nothing else.
func (e *Event) Parse(b []byte) bool {
	b = b[skipSpace(b, 0):]
	n, ok := e.Scan(b)
	return ok && skipSpace(b, n) == len(b)
}

// reindexFields locates the fields after an edit.
func (e *Event) reindexFields() {
	e.hasNestedMembers = false
	e.indexFields()
	if e.mapped.mapping != nil {
		e.reindexMappedFields()
	}
}

func (e *Event) indexFields() {
	f := &e.fields
	*f = knownFields{}
	for i := range e.members {
		m := &e.members[i]
		value := m.valueRange()
		switch string(e.getMemberName(m)) {
		case "writeKey":
			f.writeKey = value
		case "type":
			f.callType = value
		case "event":
			f.name = value
		case "messageId":
			f.messageID = value
		case "userId":
			f.userID = value
		case "anonymousId":
			f.anonymousID = value
		case "previousId":
			f.previousID = value
		case "receivedAt":
			f.receivedAt = value
		case "timestamp":
			f.timestamp = value
		case metadataMemberName:
			f.metadata = value
		}
	}
	if e.IsCustom() {
		e.indexMetadataFields()
	}
}

func (e *Event) indexMetadataFields() {
	f := &e.fields
	f.writeKey = valueRange{}
	f.name = valueRange{}
	f.messageID = valueRange{}
	f.timestamp = valueRange{}
	for _, m := range e.scanMembers(int(f.metadata.start)) {
		value := m.valueRange()
		switch string(e.getMemberName(&m)) {
		case "writeKey":
			f.writeKey = value
		case "eventName":
			f.name = value
		case "eventID":
			f.messageID = value
		case "timestamp":
			f.timestamp = value
		case "userID":
			f.metadataUserID = value
		case "anonymousID":
			f.metadataAnonymousID = value
		}
	}
}

// scanMembers returns the members of the valid object at e.json[offset]. They are valid until the next call.
func (e *Event) scanMembers(offset int) []member {
	e.nested.members = e.nested.members[:0]
	skipObject(e.json, offset, 1, &e.nested, &e.hasInvalidUTF8)
	return e.nested.members
}

// Members yields the decoded name and the raw value of each top-level member, in order.
func (e *Event) Members() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for i := range e.members {
			m := &e.members[i]
			if !yield(e.getMemberName(m), e.json[m.valueStart:m.valueEnd]) {
				return
			}
		}
	}
}

// HasInvalidUTF8 reports whether a string in the scanned text, or in a default that was set since, is not UTF-8.
// Scan accepts such text, so that the event's end and its other members can still be found.
func (e *Event) HasInvalidUTF8() bool { return e.hasInvalidUTF8 }

// JSON returns the event's bytes.
func (e *Event) JSON() []byte { return e.json }

// IsObject reports whether a raw JSON value is an object.
func IsObject(raw []byte) bool { return len(raw) > 0 && raw[0] == '{' }

// IsCustom reports whether the event has a _metarouter object.
func (e *Event) IsCustom() bool { return IsObject(e.getRaw(e.fields.metadata)) }

// WriteKey returns the write key. Like the other fields, it is nil if absent, and follows [Event.SetMapping].
func (e *Event) WriteKey() []byte {
	if e.mapped.mapping == nil {
		return e.getText(e.fields.writeKey)
	}
	if writeKey := e.getFieldText(FieldWriteKey, e.fields.writeKey); writeKey != nil {
		return writeKey
	}
	return e.mapped.defaultWriteKey
}

// getFieldText returns the text of field if the mapping has it, and otherwise the text at builtIn.
func (e *Event) getFieldText(field Field, builtIn valueRange) []byte {
	if e.isMapped(field) {
		return e.getMappedText(field)
	}
	return e.getText(builtIn)
}

// Type returns the call type, such as track.
func (e *Event) Type() []byte { return e.getText(e.fields.callType) }

// IsAnalyticsCall reports whether the event has the type of an Analytics.js call. Custom shapes also use a member "type".
func (e *Event) IsAnalyticsCall() bool {
	for _, callType := range [...]string{"track", "identify", "page", "screen", "group", "alias", "record", "extract"} {
		if bytes.EqualFold(e.Type(), []byte(callType)) {
			return true
		}
	}
	return false
}

// MessageID returns messageId, or a custom event's eventID.
func (e *Event) MessageID() []byte { return e.getFieldText(FieldMessageID, e.fields.messageID) }

// UserID returns _metarouter.userID, or else userId.
func (e *Event) UserID() []byte {
	if e.isMapped(FieldUserID) {
		return e.getMappedText(FieldUserID)
	}
	return e.getFirstText(e.fields.metadataUserID, e.fields.userID)
}

// AnonymousID returns _metarouter.anonymousID, or else anonymousId.
func (e *Event) AnonymousID() []byte {
	if e.isMapped(FieldAnonymousID) {
		return e.getMappedText(FieldAnonymousID)
	}
	return e.getFirstText(e.fields.metadataAnonymousID, e.fields.anonymousID)
}

// IdentityList holds every user and anonymous id that an event may carry. An absent id is nil.
type IdentityList [2*MaxPathsPerField + 1][]byte

// IsEmpty reports whether every id is absent.
func (l *IdentityList) IsEmpty() bool {
	return !slices.ContainsFunc(l[:], func(id []byte) bool { return id != nil })
}

// Identities returns the event's ids, including an alias's previousId and the value at every fallback path.
func (e *Event) Identities() (ids IdentityList) {
	f := &e.fields
	userIDs := ids[:MaxPathsPerField]
	userIDs[0] = e.getText(f.userID)
	userIDs[1] = e.getText(f.metadataUserID)
	anonymousIDs := ids[MaxPathsPerField : 2*MaxPathsPerField]
	anonymousIDs[0] = e.getText(f.anonymousID)
	anonymousIDs[1] = e.getText(f.metadataAnonymousID)
	ids[len(ids)-1] = e.getText(f.previousID)
	if e.mapped.mapping != nil {
		e.copyMappedValues(userIDs, FieldUserID)
		e.copyMappedValues(anonymousIDs, FieldAnonymousID)
	}
	return ids
}

func (e *Event) getFirstText(a, b valueRange) []byte {
	if a.end == 0 {
		return e.getText(b)
	}
	if text := e.getText(a); text != nil {
		return text
	}
	return e.getText(b)
}

// Name returns the normalized name: event for a track call, eventName for a
// custom event, otherwise the type.
func (e *Event) Name() []byte {
	name := e.getFieldText(FieldName, e.fields.name)
	if !e.IsCustom() && !e.isMapped(FieldName) {
		callType := e.Type()
		if name == nil || !bytes.EqualFold(callType, []byte("track")) {
			name = callType
		}
	}
	if name == nil {
		return nil
	}
	e.nameBuffer = AppendNormalized(e.nameBuffer[:0], name)
	return e.nameBuffer
}

// The errors that [Event.Time] returns.
var (
	ErrNoTime      = errors.New("the event has no receivedAt, timestamp, sentAt or originalTimestamp")
	ErrInvalidTime = errors.New("the event's time is not RFC 3339 or epoch seconds or milliseconds")
)

// Time returns the mapped time; or else receivedAt, or if that is absent, the timestamp.
func (e *Event) Time() (time.Time, error) {
	text, found := e.findTimeText()
	if !found {
		return time.Time{}, ErrNoTime
	}
	t, ok := ParseTime(text)
	if !ok {
		return time.Time{}, ErrInvalidTime
	}
	return t, nil
}

// LegacyTime is Time with only the formats that rules version 0 accepts.
func (e *Event) LegacyTime() (time.Time, error) {
	if text, _ := e.findTimeText(); isExtendedTime(text) {
		return time.Time{}, ErrInvalidTime
	}
	return e.Time()
}

func (e *Event) findTimeText() (text []byte, found bool) {
	if e.isMapped(FieldTime) {
		text = e.getMappedText(FieldTime)
		return text, text != nil
	}
	f := e.fields.receivedAt
	if IsAbsent(e.getRaw(f)) {
		f = e.fields.timestamp
	}
	return e.getText(f), !IsAbsent(e.getRaw(f))
}

// HasReceivedAt reports whether receivedAt is present, even if it is not a valid time.
func (e *Event) HasReceivedAt() bool { return !IsAbsent(e.getRaw(e.fields.receivedAt)) }

// FindTime returns the first valid time among the top-level members with these names, or zero.
func (e *Event) FindTime(names ...string) time.Time {
	for _, name := range names {
		if t, ok := ParseTime(DecodeText(e.Get(name))); ok {
			return t
		}
	}
	return time.Time{}
}

// MissingUser is the result of [Event.FindMissingField] for a call without a user.
const MissingUser = "userId or anonymousId"

// FindMissingField names the first required field that the event lacks, or returns "". A mapped event requires
// none, and RudderStack's record and extract calls, which describe a row of a table, require no user.
func (e *Event) FindMissingField() string {
	name := e.FindLegacyMissingField()
	if name == MissingUser && (string(e.Type()) == "record" || string(e.Type()) == "extract") {
		return ""
	}
	return name
}

// FindLegacyMissingField is FindMissingField under rules version 0, where every call requires a user.
func (e *Event) FindLegacyMissingField() string {
	isCustom := e.IsCustom()
	switch {
	case e.mapped.mapping != nil:
		return ""
	case isCustom && e.WriteKey() == nil:
		return metadataMemberName + ".writeKey"
	case isCustom && e.MessageID() == nil:
		return metadataMemberName + ".eventID"
	case isCustom && e.getText(e.fields.name) == nil:
		return metadataMemberName + ".eventName"
	case isCustom && IsAbsent(e.getRaw(e.fields.timestamp)):
		return metadataMemberName + ".timestamp"
	case isCustom:
		return ""
	case e.Type() == nil:
		return "type"
	case e.WriteKey() == nil:
		return "writeKey"
	case e.UserID() == nil && e.AnonymousID() == nil:
		return MissingUser
	}
	return ""
}

// Get returns the raw value at a path of member names, or nil if there is none.
func (e *Event) Get(path ...string) []byte {
	m, depth, _ := e.findMember(path)
	if depth < len(path) {
		return nil
	}
	return e.json[m.valueStart:m.valueEnd]
}

// findMember follows path as far as it exists. It returns the last member found, or
// the whole event if none was; the number of names matched; and the member's siblings.
func (e *Event) findMember(path []string) (found member, depth int, siblings []member) {
	found = member{valueEnd: len(e.json)}
	siblings = e.members
	for depth < len(path) && IsObject(e.json[found.valueStart:]) {
		if depth > 0 {
			siblings = e.scanMembers(found.valueStart)
		}
		i := len(siblings) - 1
		for i >= 0 && !e.hasName(siblings[i], path[depth]) {
			i--
		}
		if i < 0 {
			break
		}
		found = siblings[i]
		depth++
	}
	return found, depth, siblings
}

// hasName reports whether m is named name. Comparing the first byte avoids decoding most names.
func (e *Event) hasName(m member, name string) bool {
	if first := e.json[m.nameStart+1]; name != "" && first != name[0] && first != '\\' {
		return false
	}
	return string(e.getMemberName(&m)) == name
}
