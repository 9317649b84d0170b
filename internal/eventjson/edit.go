package eventjson

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Set sets the member at path to a raw JSON value, and preserves all other
// bytes. A new member is appended to its object; missing or null parents become
// objects. Edits never write to the bytes that were scanned.
func (e *Event) Set(path []string, value []byte) error {
	m, depth, _ := e.findMember(path)
	if depth == len(path) {
		e.replaceRange(m.valueStart, m.valueEnd, value)
		return nil
	}
	parent := e.json[m.valueStart:m.valueEnd]
	text := e.memberBuffer[:0]
	from, to := m.valueEnd-1, m.valueEnd-1
	newObjectCount := len(path) - depth - 1
	switch {
	case parent[0] == 'n':
		from, to = m.valueStart, m.valueEnd
		text = append(text, '{')
		newObjectCount++
	case !IsObject(parent):
		return fmt.Errorf("cannot set %s: %s is not an object", strings.Join(path, "."), strings.Join(path[:depth], "."))
	case parent[skipSpace(parent, 1)] != '}':
		text = append(text, ',')
	}
	for i, name := range path[depth:] {
		if i > 0 {
			text = append(text, '{')
		}
		text = AppendQuoted(text, name)
		text = append(text, ':')
	}
	text = append(text, value...)
	for range newObjectCount {
		text = append(text, '}')
	}
	e.memberBuffer = text
	e.replaceRange(from, to, text)
	return nil
}

// Unset removes every member at path.
func (e *Event) Unset(path []string) {
	for {
		m, depth, siblings := e.findMember(path)
		if depth < len(path) {
			return
		}
		i := slices.Index(siblings, m)
		hasDuplicate := slices.ContainsFunc(siblings[:i], func(earlier member) bool { return e.hasName(earlier, path[depth-1]) })
		switch {
		case i > 0:
			e.replaceRange(siblings[i-1].valueEnd, m.valueEnd, nil)
		case len(siblings) > 1:
			e.replaceRange(m.nameStart, siblings[1].nameStart, nil)
		default:
			e.replaceRange(m.nameStart, m.valueEnd, nil)
		}
		if !hasDuplicate {
			return
		}
	}
}

// swapEditBuffers makes e a view of edited, which was written over e.editBuffers[0].
func (e *Event) swapEditBuffers(edited []byte) {
	e.editBuffers[0], e.editBuffers[1] = e.editBuffers[1], edited
	e.json = edited
	e.hasNestedMembers = false
}

// replaceRange replaces e.json[from:to] with text. It adjusts the offsets of the top-level
// members without scanning them again.
func (e *Event) replaceRange(from, to int, text []byte) {
	edited := append(e.editBuffers[0][:0], e.json[:from]...)
	edited = append(edited, text...)
	edited = append(edited, e.json[to:]...)
	e.swapEditBuffers(edited)

	shift := len(text) - (to - from)
	inValue := false
	remaining := e.members[:0]
	for _, m := range e.members {
		switch {
		case m.valueStart <= from && from < m.valueEnd:
			m.valueEnd += shift
			m.isPlainValue = false
			inValue = true
		case m.nameStart >= to:
			m.nameStart += shift
			m.nameEnd += shift
			m.valueStart += shift
			m.valueEnd += shift
		case m.nameStart >= from:
			continue
		}
		remaining = append(remaining, m)
	}
	e.members = remaining
	if !inValue && len(text) > 0 { // a new last member, written as `,"name":value`
		nameStart := from
		if edited[nameStart] == ',' {
			nameStart++
		}
		nameEnd, _ := skipString(edited, nameStart+1, new(bool))
		e.members = append(e.members, member{nameStart: nameStart, nameEnd: nameEnd, valueStart: nameEnd + 1, valueEnd: from + len(text)})
	}
	e.reindexFields()
}

// Compact overwrites buffer with the event without the whitespace between its tokens,
// makes e a view of the result, and returns it.
func (e *Event) Compact(buffer []byte) []byte {
	if len(e.members) == 0 {
		e.json = AppendCompact(buffer[:0], e.json)
		return e.json
	}
	buffer = append(buffer[:0], '{')
	for i, m := range e.members {
		nameStart := len(buffer)
		buffer = append(buffer, e.json[m.nameStart:m.nameEnd]...)
		buffer = append(buffer, ':')
		valueStart := len(buffer)
		buffer = AppendCompact(buffer, e.json[m.valueStart:m.valueEnd])
		e.members[i] = member{nameStart, valueStart - 1, valueStart, len(buffer), m.isPlainName, m.isPlainValue}
		buffer = append(buffer, ',')
	}
	buffer[len(buffer)-1] = '}'
	e.json = buffer
	e.reindexFields()
	return buffer
}

// SetDefault sets the top-level member name if it is absent and value is not. It sets a
// custom event's writeKey in the _metarouter object, and does nothing unless e is an object.
// For a mapped event it changes no byte: a writeKey is retained as the default of [Event.WriteKey], and any other name is ignored.
func (e *Event) SetDefault(name string, value []byte) {
	if e.mapped.mapping != nil {
		if name == "writeKey" && e.mapped.defaultWriteKey == nil {
			e.mapped.defaultWriteKey = DecodeText(value)
		}
		return
	}
	if !IsObject(e.json) || IsAbsent(value) {
		return
	}
	path := []string{metadataMemberName, name}
	if name != "writeKey" || !e.IsCustom() {
		path = path[1:]
	}
	if IsAbsent(e.Get(path...)) {
		e.setExternalValue(path, value)
	}
}

// setExternalValue is Set for a value from outside the scanned text. The parent of path must be an object.
func (e *Event) setExternalValue(path []string, value []byte) {
	_ = e.Set(path, value) // fails only if the parent is not an object
	if !utf8.Valid(value) {
		e.hasInvalidUTF8 = true
	}
}

// SetDefaultReceivedAt sets receivedAt to t if it is absent, unless the event is mapped.
func (e *Event) SetDefaultReceivedAt(t time.Time) {
	if e.mapped.mapping != nil {
		return
	}
	hasMember := e.fields.receivedAt != (valueRange{})
	if hasMember || len(e.members) == 0 {
		if IsAbsent(e.getRaw(e.fields.receivedAt)) {
			e.SetDefault("receivedAt", appendTime(nil, t))
		}
		return
	}
	// Fast path: appending a member changes no other offset, so the fields need no reindexing.
	const name = `"receivedAt"`
	nameStart := len(e.json)
	nameEnd := nameStart + len(name)
	edited := append(e.editBuffers[0][:0], e.json[:nameStart-1]...)
	edited = append(edited, ","+name+":"...)
	edited = appendTime(edited, t)
	added := member{nameStart, nameEnd, nameEnd + 1, len(edited), true, true}
	e.members = append(e.members, added)
	e.fields.receivedAt = added.valueRange()
	e.swapEditBuffers(append(edited, '}'))
}

// AppendQuoted appends text as a JSON string.
func AppendQuoted(dst []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // a string always encodes
			return append(dst, quoted...)
		}
	}
	dst = append(dst, '"')
	dst = append(dst, text...)
	return append(dst, '"')
}
