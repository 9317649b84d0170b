// Package config loads and validates user input: settings, replay specs,
// secret files and time bounds.
package config

import (
	"encoding"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/eventreplay/replay/internal/text"
)

// MaxDocumentBytes limits a spec, a settings or secret file, and a command.
const MaxDocumentBytes = 256 << 10

// maxValues is the most values that MaxDocumentBytes can encode without aliases.
const maxValues = MaxDocumentBytes / 2

// Error is a validation error in user input. No event has been sent.
type Error struct {
	File  string
	Line  int
	Key   string // dotted path
	Cause string
}

func (e *Error) Error() string {
	location := e.File
	if e.Line > 0 {
		location += " line " + strconv.Itoa(e.Line)
	}
	parts := slices.DeleteFunc([]string{location, e.Key, e.Cause}, func(part string) bool { return part == "" })
	return strings.Join(parts, ": ")
}

// Invalid returns an [*Error] about a key or flag.
func Invalid(key, format string, args ...any) error {
	return &Error{Key: key, Cause: fmt.Sprintf(format, args...)}
}

// Document records the line number of each key in a decoded file.
type Document struct {
	name  string
	lines map[string]int
}

func newDocument(name string) *Document {
	return &Document{name: name, lines: map[string]int{}}
}

// AddLocation adds the file and line to an [*Error] about one of the document's keys.
func (d *Document) AddLocation(err error) error {
	validationErr, ok := errors.AsType[*Error](err)
	if d == nil || !ok || validationErr.File != "" {
		return err
	}
	for key := validationErr.Key; key != ""; key = trimLastSegment(key) {
		if line, ok := d.lines[key]; ok {
			validationErr.File = d.name
			validationErr.Line = line
			break
		}
	}
	return err
}

// trimLastSegment removes the last field name or list index from a dotted key.
func trimLastSegment(key string) string {
	end := max(0, strings.LastIndexAny(key, ".["))
	return key[:end]
}

// hasKey reports whether the file contains key, even with no value.
func (d *Document) hasKey(key string) bool {
	if d == nil {
		return false
	}
	_, found := d.lines[key]
	return found
}

// requireKeys rejects an empty file, such as the output of a failed export or template.
func (d *Document) requireKeys() error {
	if len(d.lines) > 0 {
		return nil
	}
	return &Error{File: d.name, Cause: "the file is empty"}
}

// Decode reads YAML or JSON over the values already in *into, whose json tags
// name the keys. An unknown key is an error, and a single value is accepted as a list of one.
func Decode[T any](name string, r io.Reader, into *T) (*Document, error) {
	root, err := readDocument(r)
	if err != nil {
		return nil, &Error{File: name, Cause: err.Error()}
	}
	document := newDocument(name)
	return document, document.decode(root, reflect.ValueOf(into).Elem(), "")
}

// readDocument parses UTF-8, or UTF-16 with a byte-order mark.
func readDocument(r io.Reader) (*yaml.Node, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, MaxDocumentBytes+1))
	if len(data) > MaxDocumentBytes {
		return nil, fmt.Errorf("larger than the limit of %d bytes", MaxDocumentBytes)
	}
	if err != nil {
		return nil, err
	}
	return parseDocument(data)
}

func (d *Document) newError(node *yaml.Node, key, format string, args ...any) error {
	return &Error{File: d.name, Line: node.Line, Key: key, Cause: fmt.Sprintf(format, args...)}
}

func (d *Document) decode(node *yaml.Node, v reflect.Value, key string) error {
	if len(d.lines) > maxValues {
		return d.newError(node, key, "aliases expand the file past the limit of %d values", maxValues)
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Tag == nullTag {
		if v.Type() == reflect.TypeFor[*ArchiveSource]() { // It is set by its key alone, as in `archive:`.
			v.Set(reflect.New(v.Type().Elem()))
		}
		return nil
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return d.decode(node, v.Elem(), key)
	case reflect.Struct, reflect.Map:
		_, hasShortForm := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr())
		if node.Kind != yaml.ScalarNode || !hasShortForm {
			return d.decodeMapping(node, v, key)
		}
	case reflect.Slice:
		return d.decodeList(node, v, key)
	}
	if node.Kind != yaml.ScalarNode {
		return d.newError(node, key, "takes a single value; quote it if it starts with { or [ or holds \": \"")
	}
	if err := setScalar(v, node.Value); err != nil {
		return d.newError(node, key, "%v", err)
	}
	return nil
}

func (d *Document) decodeList(node *yaml.Node, v reflect.Value, key string) error {
	items := node.Content
	isStringList := v.Type().Elem().Kind() == reflect.String
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
		if isStringList && strings.Contains(node.Value, ",") {
			return d.newError(node, key, `has a comma but no brackets; write [a, b] for several values, or ["a, b"] for one`)
		}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		itemKey := fmt.Sprintf("%s[%d]", key, i)
		d.lines[itemKey] = item.Line
		if err := d.decode(item, v.Index(i), itemKey); err != nil {
			return err
		}
		if isStringList && strings.TrimSpace(v.Index(i).String()) == "" { // An empty path would mean the working directory.
			return d.newError(item, itemKey, "is empty")
		}
	}
	return nil
}

func (d *Document) decodeMapping(node *yaml.Node, v reflect.Value, parent string) error {
	if node.Kind != yaml.MappingNode {
		return d.newError(node, parent, "expected keys and values, as in `key: value`")
	}
	for pair := range slices.Chunk(node.Content, 2) {
		nameNode, valueNode := pair[0], pair[1]
		name := nameNode.Value
		key := strings.TrimPrefix(parent+"."+text.Truncate(name, 100), ".")
		if line, repeated := d.lines[key]; repeated {
			return d.newError(nameNode, key, "already set on line %d", line)
		}
		d.lines[key] = nameNode.Line
		var err error
		if v.Kind() == reflect.Map {
			err = d.decodeMapEntry(valueNode, v, name, key)
		} else {
			err = d.decodeField(nameNode, valueNode, v, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Document) decodeField(nameNode, valueNode *yaml.Node, v reflect.Value, key string) error {
	fields := indexFieldsByKey(v)
	field, known := fields[nameNode.Value]
	if !known {
		names := slices.Collect(maps.Keys(fields))
		return d.newError(nameNode, key, "unknown key%s", formatSuggestion(nameNode.Value, names))
	}
	if err := d.decode(valueNode, field, key); err != nil {
		return err
	}
	if nameNode.Value == "where" && isBlank(field.String()) { // An unset template variable would otherwise select every event.
		return d.newError(nameNode, key, "is blank; write an expression, or leave out where to keep every event")
	}
	return nil
}

func (d *Document) decodeMapEntry(node *yaml.Node, m reflect.Value, name, key string) error {
	if m.IsNil() {
		m.Set(reflect.MakeMap(m.Type()))
	}
	entry := reflect.New(m.Type().Elem()).Elem()
	if existing := m.MapIndex(reflect.ValueOf(name)); existing.IsValid() {
		entry.Set(existing)
	}
	err := d.decode(node, entry, key)
	m.SetMapIndex(reflect.ValueOf(name), entry)
	return err
}

func formatSuggestion(name string, valid []string) string {
	if len(valid) == 0 {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", text.FindNearest(name, valid, 1)[0])
}

// indexFieldsByKey returns a struct's fields by key, including those of an embedded struct.
func indexFieldsByKey(v reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range v.Fields() {
		if field.Anonymous {
			maps.Copy(fields, indexFieldsByKey(value))
			continue
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && name != "-" {
			fields[name] = value
		}
	}
	return fields
}

func setScalar(v reflect.Value, value string) error {
	if custom, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return custom.UnmarshalText([]byte(value))
	}
	switch v.Kind() {
	case reflect.Bool:
		var parsed *bool
		err := yaml.Unmarshal([]byte(value), &parsed)
		if err != nil || parsed == nil {
			return fmt.Errorf("%q is neither true nor false", text.Truncate(value, 40))
		}
		v.SetBool(*parsed)
	case reflect.Int, reflect.Int64:
		n, err := parseCount(value)
		v.SetInt(n)
		return err
	default:
		v.SetString(value)
	}
	return nil
}
