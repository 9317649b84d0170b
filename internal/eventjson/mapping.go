package eventjson

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// Field identifies a field of an event that a [Mapping] can locate.
type Field uint8

// The fields.
const (
	FieldMessageID Field = iota
	FieldTime
	FieldName
	FieldWriteKey
	FieldUserID
	FieldAnonymousID

	// FieldCount is the number of fields.
	FieldCount
)

// String returns the field's key in a mapping.
func (f Field) String() string {
	return [FieldCount]string{"messageId", "time", "name", "writeKey", "userId", "anonymousId"}[f]
}

// MaxPathsPerField is the most paths that a [Mapping] may list for one field.
const MaxPathsPerField = 4

// The paths that name a part of the Kafka record, and not a member of the event.
const (
	RecordKeyPath      = "record.key"
	RecordHeaderPrefix = "record.headers."
)

// Path is one location of a mapped field.
type Path struct {
	Field Field
	// Text is the path as the user wrote it.
	Text string
	// Names are the member names from the event's top level. They are nil for the record's key or a header.
	Names []string
	// Header is the name of the header, or "".
	Header string
}

// Mapping locates the fields of events that do not have the built-in shape. A field without a path keeps
// its built-in location. After the last AddPath, a Mapping is safe for concurrent use. The zero value has no paths.
type Mapping struct {
	paths []Path
	// indexesByField and recordIndexes hold indexes into paths.
	indexesByField [FieldCount][]int
	recordIndexes  []int
	root           pathNode
}

// pathNode is one member name in the prefix tree of a mapping's paths.
type pathNode struct {
	name        string
	pathIndexes []int // of the paths that end at this member
	children    []*pathNode
}

// addChild returns the child with that name, which it creates if there is none.
func (n *pathNode) addChild(name string) *pathNode {
	for _, child := range n.children {
		if child.name == name {
			return child
		}
	}
	child := &pathNode{name: name}
	n.children = append(n.children, child)
	return child
}

// SplitPath splits text at each dot that no backslash escapes.
func SplitPath(text string) ([]string, error) {
	const escapedDot = "\x00"
	names := strings.Split(strings.ReplaceAll(text, `\.`, escapedDot), ".")
	if slices.Contains(names, "") || strings.ContainsAny(text, "[]") {
		return nil, fmt.Errorf("%q is not a path of member names, such as context.ip", text)
	}
	for i := range names {
		names[i] = strings.ReplaceAll(names[i], escapedDot, ".")
	}
	return names, nil
}

func parsePath(field Field, text string) (path Path, err error) {
	path = Path{Field: field, Text: text}
	header, isHeader := strings.CutPrefix(text, RecordHeaderPrefix)
	switch {
	case isHeader && header != "":
		path.Header = header
	case text != RecordKeyPath:
		path.Names, err = SplitPath(text)
	}
	return path, err
}

// AddPath adds a location of field. An event's value is that of the first path that holds a non-empty string or a number.
func (m *Mapping) AddPath(field Field, text string) error {
	if len(m.indexesByField[field]) == MaxPathsPerField {
		return fmt.Errorf("a field takes at most %d paths", MaxPathsPerField)
	}
	path, err := parsePath(field, text)
	if err != nil {
		return err
	}
	index := len(m.paths)
	m.paths = append(m.paths, path)
	m.indexesByField[field] = append(m.indexesByField[field], index)
	if path.Names == nil {
		m.recordIndexes = append(m.recordIndexes, index)
		return nil
	}
	node := &m.root
	for _, name := range path.Names {
		node = node.addChild(name)
	}
	node.pathIndexes = append(node.pathIndexes, index)
	return nil
}

// Paths returns every path in the order of addition, which must not be modified. m may be nil.
func (m *Mapping) Paths() []Path {
	if m == nil {
		return nil
	}
	return m.paths
}

// RecordPathIndexes returns the index in [Mapping.Paths] of each path that names the record's key or a header.
func (m *Mapping) RecordPathIndexes() []int { return m.recordIndexes }

// HasField reports whether m has a path for field. m may be nil.
func (m *Mapping) HasField(field Field) bool { return m != nil && len(m.indexesByField[field]) > 0 }

// mappedFields holds the values that a mapping locates in one event.
type mappedFields struct {
	mapping *Mapping // nil unless the event is mapped
	// values holds the text at each of the mapping's paths, or nil.
	values          [][]byte
	unquoted        []byte // backs the values that have escapes
	defaultWriteKey []byte
}

// SetMapping makes the accessors return the fields that mapping locates, until the next Scan. A nil mapping restores the
// built-in fields. Use [record.Item.ApplyMapping], which also sets the values of the record's key and headers.
//
// A mapped event has no required field, and SetDefault and SetDefaultReceivedAt do not change its bytes.
// Later scans collect the nested members that mapping names, so that the next call does not scan them again.
func (e *Event) SetMapping(mapping *Mapping) {
	if mapping != e.mapped.mapping {
		e.replaceMapping(mapping)
	}
}

func (e *Event) replaceMapping(mapping *Mapping) {
	mapped := &e.mapped
	mapped.mapping = mapping
	mapped.defaultWriteKey = nil
	if mapping == nil {
		return
	}
	if e.node != &mapping.root {
		e.setNode(&mapping.root)
		e.hasNestedMembers = false
	}
	pathCount := len(mapping.paths)
	mapped.values = slices.Grow(mapped.values[:0], pathCount)[:pathCount]
	clear(mapped.values)
	e.indexMappedFields()
}

// Mapping returns the event's mapping, or nil.
func (e *Event) Mapping() *Mapping { return e.mapped.mapping }

// GetPathValue returns the text at the path with that index in [Mapping.Paths], or nil.
func (e *Event) GetPathValue(index int) []byte { return e.mapped.values[index] }

// SetPathValue sets the text of a path that names the record's key or a header. It retains value.
func (e *Event) SetPathValue(index int, value []byte) {
	if len(value) == 0 {
		value = nil
	}
	e.mapped.values[index] = value
}

// reindexMappedFields updates the values after an edit, and keeps those of the record's key and headers.
func (e *Event) reindexMappedFields() {
	for i, path := range e.mapped.mapping.paths {
		if path.Names != nil {
			e.mapped.values[i] = nil
		}
	}
	e.indexMappedFields()
}

func (e *Event) indexMappedFields() {
	e.mapped.unquoted = e.mapped.unquoted[:0]
	e.indexCollected(&e.memberCollector, !e.hasNestedMembers)
}

// indexCollected sets the values of the paths below collector.node. needsScan means that collector.children are stale.
func (e *Event) indexCollected(collector *memberCollector, needsScan bool) {
	for i, node := range collector.node.children {
		m := e.findLastMember(collector.members, node.name)
		if m == nil {
			continue
		}
		for _, index := range node.pathIndexes {
			e.mapped.values[index] = e.decodeMappedValue(m)
		}
		if len(node.children) == 0 || e.json[m.valueStart] != '{' {
			continue
		}
		child := &collector.children[i]
		if needsScan {
			child.members = child.members[:0]
			skipObject(e.json, m.valueStart, 1, child, &e.hasInvalidUTF8)
		}
		e.indexCollected(child, false)
	}
}

// findLastMember returns nil if members has none with that name, which is not empty.
func (e *Event) findLastMember(members []member, name string) *member {
	quotedLength := len(name) + 2
	for i := len(members) - 1; i >= 0; i-- {
		m := &members[i]
		if !m.isPlainName {
			if e.hasName(*m, name) {
				return m
			}
			continue
		}
		mayMatch := m.nameEnd-m.nameStart == quotedLength && e.json[m.nameStart+1] == name[0]
		if mayMatch && string(e.json[m.nameStart+1:m.nameEnd-1]) == name {
			return m
		}
	}
	return nil
}

// decodeMappedValue is [DecodeText] without an allocation.
func (e *Event) decodeMappedValue(m *member) []byte {
	raw := e.json[m.valueStart:m.valueEnd]
	if m.isPlainValue && len(raw) > len(`""`) {
		return raw[1 : len(raw)-1]
	}
	if raw[0] != '"' || bytes.IndexByte(raw, '\\') < 0 {
		return DecodeText(raw)
	}
	start := len(e.mapped.unquoted)
	e.mapped.unquoted = AppendUnquoted(e.mapped.unquoted, raw)
	return slices.Clip(e.mapped.unquoted[start:])
}

// getMappedText returns the first value among the paths of field, or nil. The event must be mapped.
func (e *Event) getMappedText(field Field) []byte {
	for _, index := range e.mapped.mapping.indexesByField[field] {
		if value := e.mapped.values[index]; value != nil {
			return value
		}
	}
	return nil
}

// copyMappedValues overwrites dst with the value of each path of field, if the mapping has that field.
func (e *Event) copyMappedValues(dst [][]byte, field Field) {
	if !e.isMapped(field) {
		return
	}
	clear(dst)
	for i, index := range e.mapped.mapping.indexesByField[field] {
		dst[i] = e.mapped.values[index]
	}
}

func (e *Event) isMapped(field Field) bool { return e.mapped.mapping.HasField(field) }
