package avro

import (
	"fmt"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/eventreplay/replay/reader/rowjson"
)

// kind selects how a value is decoded and written as JSON.
type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInteger
	kindFloat
	kindDouble
	kindString
	kindBytes
	kindDecimal
	kindUUID
	kindDate
	kindTimeOfDay
	kindTimestamp
	kindEnum
	kindRecord
	kindArray
	kindMap
	kindUnion
)

var kindsByType = map[string]kind{
	"null": kindNull, "boolean": kindBoolean, "int": kindInteger, "long": kindInteger, "float": kindFloat, "double": kindDouble,
	"string": kindString, "bytes": kindBytes, "fixed": kindBytes, "enum": kindEnum, "record": kindRecord, "error": kindRecord,
	"array": kindArray, "map": kindMap, "union": kindUnion,
}

var timeUnitsBySuffix = map[string]time.Duration{"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond}

// node is a compiled schema. The nodes of a recursive schema form a cycle.
type node struct {
	kind      kind
	isFixed   bool
	fixedSize int
	scale     int
	unit      time.Duration
	symbols   [][]byte // as JSON strings
	fields    []field
	element   *node // of an array or a map
	branches  []*node
}

type field struct {
	prefix []byte // see rowjson.FormatMemberPrefix
	value  *node
}

// compiler holds the named types, by full name.
type compiler map[string]*node

func compileSchema(text []byte) (*node, error) {
	// Names become JSON strings, so they need not be identifiers.
	schema, err := avro.Parse(string(text), avro.WithLaxNames(func(string) error { return nil }))
	if err != nil {
		return nil, err
	}
	return compiler{}.compile(schema.Root(), "")
}

// compile resolves the references in schema relative to namespace.
func (c compiler) compile(schema *avro.SchemaNode, namespace string) (*node, error) {
	typeKind, isBuiltIn := kindsByType[schema.Type]
	if !isBuiltIn || isReference(schema) {
		return c.resolveReference(schema.Type, namespace)
	}
	n := &node{kind: typeKind, isFixed: schema.Type == "fixed", fixedSize: schema.Size}
	if n.isFixed || typeKind == kindEnum || typeKind == kindRecord {
		fullName := qualifyName(schema.Name, schema.Namespace)
		c[fullName] = n
		namespace = fullName[:max(0, strings.LastIndexByte(fullName, '.'))]
	}
	if err := c.compileChildren(n, schema, namespace); err != nil {
		return nil, err
	}
	return n, n.applyLogicalType(schema)
}

// isReference reports whether schema refers to a type that has the name of a complex type.
func isReference(schema *avro.SchemaNode) bool {
	switch schema.Type {
	case "record", "error", "enum", "fixed":
		return schema.Name == ""
	case "array":
		return schema.Items == nil
	case "map":
		return schema.Values == nil
	case "union":
		return schema.Branches == nil
	}
	return false
}

func qualifyName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (c compiler) resolveReference(name, namespace string) (*node, error) {
	for _, fullName := range []string{qualifyName(name, namespace), name} {
		if n := c[fullName]; n != nil {
			return n, nil
		}
	}
	return nil, fmt.Errorf("type %q is used before its definition", name)
}

func (c compiler) compileChildren(n *node, schema *avro.SchemaNode, namespace string) (err error) {
	switch n.kind {
	case kindArray:
		n.element, err = c.compile(schema.Items, namespace)
	case kindMap:
		n.element, err = c.compile(schema.Values, namespace)
	case kindEnum:
		for _, symbol := range schema.Symbols {
			n.symbols = append(n.symbols, rowjson.AppendString(nil, []byte(symbol)))
		}
	case kindRecord:
		for i := range schema.Fields {
			value, err := c.compile(&schema.Fields[i].Type, namespace)
			if err != nil {
				return err
			}
			n.fields = append(n.fields, field{prefix: rowjson.FormatMemberPrefix(schema.Fields[i].Name), value: value})
		}
	case kindUnion:
		for i := range schema.Branches {
			branch, err := c.compile(&schema.Branches[i], namespace)
			if err != nil {
				return err
			}
			n.branches = append(n.branches, branch)
		}
	}
	return err
}

// applyLogicalType ignores an unknown or misplaced logical type, as the specification requires.
func (n *node) applyLogicalType(schema *avro.SchemaNode) error {
	if !schema.OkLogicalType() {
		return nil
	}
	name, suffix, _ := strings.Cut(strings.TrimPrefix(schema.LogicalType, "local-"), "-")
	n.unit = timeUnitsBySuffix[suffix]
	switch {
	case name == "timestamp" && n.unit != 0:
		n.kind = kindTimestamp
	case name == "time" && n.unit != 0:
		n.kind = kindTimeOfDay
	case name == "date":
		n.kind = kindDate
	case name == "uuid" && n.isFixed:
		n.kind = kindUUID
	case name == "decimal":
		if schema.Scale < 0 || schema.Scale > rowjson.MaxDecimalScale {
			return fmt.Errorf("a decimal has a scale of %d, expected 0 to %d", schema.Scale, rowjson.MaxDecimalScale)
		}
		n.kind = kindDecimal
		n.scale = schema.Scale
	}
	return nil
}
