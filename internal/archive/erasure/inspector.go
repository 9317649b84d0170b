package erasure

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"

	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader/envelope"
)

// maxEnvelopeDepth limits the levels of JSON that are searched for events.
const maxEnvelopeDepth = 16

// Inspector finds the events of erased users in Kafka records. It is not safe for concurrent use.
type Inspector struct {
	Users *filter.ErasedUsers
	// OnErased is called with each event that is erased. OnKept, if not nil, is called with each other event that has an id.
	OnErased, OnKept func(*record.Item)

	// These fields describe the current envelope.
	mapping                *eventjson.Mapping
	erasedCount, keptCount int
}

// Finding is what must be removed from one record. The zero value is nothing.
type Finding struct {
	EventCount int
	// RemainingValue is set if the record is an envelope that also holds events of other users.
	// It is the record's JSON, with a placeholder for each erased event.
	RemainingValue []byte
	// RemovesKey is set, with RemainingValue, if the record's key is an erased id.
	RemovesKey bool
}

// RemovesRecord reports whether nothing of the record remains.
func (f *Finding) RemovesRecord() bool { return f.EventCount > 0 && f.RemainingValue == nil }

// Inspect returns what must be removed from item, whose mapping is applied.
func (i *Inspector) Inspect(item *record.Item) Finding {
	if item.Decision == record.EarlierReplay || item.Decision == record.SuppressedUser {
		return Finding{}
	}
	if archive.HasFields(item) {
		ids := item.Identities()
		if !ids.IsEmpty() {
			if i.inspectEvent(item, &ids) {
				return Finding{EventCount: 1}
			}
			if !envelope.MayHoldEvents(item) {
				return Finding{}
			}
		} else if filter.IsKnownToLackUser(item) {
			return Finding{}
		}
	}
	if item.Decision == record.Accepted && !item.IsRaw {
		if finding, hasEvents := i.inspectEnvelope(item); hasEvents {
			return finding
		}
	}
	if !i.Users.Matches(item) {
		return Finding{}
	}
	i.OnErased(item)
	return Finding{EventCount: 1}
}

// inspectEvent reports whether event, which has ids, is erased.
func (i *Inspector) inspectEvent(event *record.Item, ids *eventjson.IdentityList) bool {
	if i.Users.MatchesIdentities(ids) {
		i.OnErased(event)
		return true
	}
	if i.OnKept != nil {
		i.OnKept(event)
	}
	return false
}

// inspectEnvelope searches item for objects that have ids. It relies on no envelope format, because a run may configure any.
func (i *Inspector) inspectEnvelope(item *record.Item) (finding Finding, hasEvents bool) {
	i.mapping = item.Mapping()
	i.erasedCount = 0
	i.keptCount = 0
	remaining := i.redactContent(item.JSON(), 0)
	finding.EventCount = i.erasedCount
	if i.erasedCount > 0 && i.keptCount > 0 {
		finding.RemainingValue = remaining
		finding.RemovesKey = i.Users.IsUser(item.Key) || i.Users.IsLinkedID(item.Key)
	}
	return finding, i.erasedCount+i.keptCount > 0
}

// redactValue returns value, which is valid JSON, with a placeholder for each erased event. It returns nil if there is none.
func (i *Inspector) redactValue(value []byte, depth int) []byte {
	if depth > maxEnvelopeDepth {
		return nil
	}
	if !eventjson.IsObject(value) {
		return i.redactContent(value, depth)
	}
	event := &record.Item{Raw: value}
	event.Parse(value)
	event.ApplyMapping(i.mapping)
	ids := event.Identities()
	switch {
	case ids.IsEmpty():
		return i.redactContent(value, depth)
	case i.inspectEvent(event, &ids):
		i.erasedCount++
		return []byte(archive.ErasedPlaceholder)
	}
	i.keptCount++
	return nil
}

// redactContent is redactValue for the members, elements or embedded JSON of value.
func (i *Inspector) redactContent(value []byte, depth int) []byte {
	switch value[0] {
	case '{', '[':
		return i.redactChildren(value, depth)
	case '"':
		return i.redactString(eventjson.DecodeText(value), depth)
	}
	return nil
}

func (i *Inspector) redactChildren(parent []byte, depth int) (redacted []byte) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(parent), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, _ = decoder.ReadToken() // parent is valid
	copiedBytes := 0
	for index := 0; ; index++ {
		child, err := decoder.ReadValue()
		if err != nil { // the closing bracket is not a value
			break
		}
		if isMemberName := parent[0] == '{' && index%2 == 0; isMemberName {
			continue
		}
		end := int(decoder.InputOffset())
		start := end - len(child)
		if replacement := i.redactValue(parent[start:end], depth+1); replacement != nil {
			redacted = append(redacted, parent[copiedBytes:start]...)
			redacted = append(redacted, replacement...)
			copiedBytes = end
		}
	}
	if redacted == nil {
		return nil
	}
	return append(redacted, parent[copiedBytes:]...)
}

// redactString returns a string literal with the redacted form of text, which may be JSON, or JSON in base64.
func (i *Inspector) redactString(text []byte, depth int) []byte {
	isBase64 := !isContainer(text)
	if isBase64 {
		text, _ = envelope.AppendBase64Decoded(nil, text) // other text does not decode to JSON
		if !isContainer(text) {
			return nil
		}
	}
	redacted := i.redactValue(bytes.TrimSpace(text), depth+1)
	if redacted == nil {
		return nil
	}
	if isBase64 {
		redacted = base64.StdEncoding.AppendEncode(nil, redacted)
	}
	return eventjson.AppendQuoted(nil, string(redacted))
}

// isContainer reports whether text is one JSON object or array.
func isContainer(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[') && new(eventjson.Event).Parse(text)
}
