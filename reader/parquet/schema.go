package parquet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/eventreplay/replay/reader/rowjson"
)

// schemaField is a group or a column of the stored schema.
type schemaField struct {
	*format.SchemaElement
	parent   *schemaField
	children []*schemaField // nil for a column
	// columnIndex is a column's index in each row group.
	columnIndex int
	// definitionLevel is the level from which the field is present, and repetitionLevel counts
	// the repeated fields from the root to this one.
	definitionLevel, repetitionLevel uint32
}

type schemaParser struct {
	unread      []format.SchemaElement
	columnCount int
}

// parseSchema converts the footer's depth-first list to a tree, from which it omits the groups that have no columns.
func parseSchema(elements []format.SchemaElement) (root *schemaField, columnCount int, err error) {
	if len(elements) == 0 {
		return nil, 0, errors.New("the schema is empty")
	}
	parser := schemaParser{unread: elements[1:]}
	root = &schemaField{SchemaElement: &elements[0]}
	err = parser.parseChildren(root, 1)
	return root, parser.columnCount, err
}

func (p *schemaParser) parseChildren(group *schemaField, depth int) error {
	if depth > rowjson.MaxDepth {
		return fmt.Errorf("the schema nests deeper than the limit of %d levels", rowjson.MaxDepth)
	}
	for range group.NumChildren.V {
		if len(p.unread) == 0 {
			return fmt.Errorf("group %.100q claims %d fields, more than the schema holds", group.Name, group.NumChildren.V)
		}
		field := group.newChild(&p.unread[0])
		p.unread = p.unread[1:]
		isColumn := field.Type.Valid && field.NumChildren.V == 0
		if isColumn {
			field.columnIndex = p.columnCount
			p.columnCount++
		} else if err := p.parseChildren(field, depth+1); err != nil {
			return err
		}
		if p.columnCount > MaxColumns {
			return fmt.Errorf("the schema has more than the limit of %d columns", MaxColumns)
		}
		if isColumn || field.children != nil {
			group.children = append(group.children, field)
		}
	}
	return nil
}

func (f *schemaField) newChild(element *format.SchemaElement) *schemaField {
	child := &schemaField{SchemaElement: element, parent: f, definitionLevel: f.definitionLevel, repetitionLevel: f.repetitionLevel}
	if element.RepetitionType.V != format.Required {
		child.definitionLevel++
	}
	if child.isRepeated() {
		child.repetitionLevel++
	}
	return child
}

func (f *schemaField) isColumn() bool   { return f.children == nil }
func (f *schemaField) isRepeated() bool { return f.RepetitionType.V == format.Repeated }

// formatPath returns the dotted names from the root to the field.
func (f *schemaField) formatPath() string {
	if f.parent.parent == nil {
		return f.Name
	}
	return f.parent.formatPath() + "." + f.Name
}

// findChild returns nil if the group has no field of that name.
func (f *schemaField) findChild(name string) *schemaField {
	index := slices.IndexFunc(f.children, func(child *schemaField) bool { return child.Name == name })
	if index < 0 {
		return nil
	}
	return f.children[index]
}

// findColumn returns the column at path, or nil if there is none outside a list, or if several fields have one of its names.
func (f *schemaField) findColumn(path []string) *schemaField {
	for _, name := range path {
		child := f.findChild(name)
		isDuplicate := func(other *schemaField) bool { return other != child && other.Name == name }
		if child == nil || child.isRepeated() || slices.ContainsFunc(f.children, isDuplicate) {
			return nil
		}
		f = child
	}
	if !f.isColumn() {
		return nil
	}
	return f
}

func (f *schemaField) hasConvertedType(convertedType deprecated.ConvertedType) bool {
	return f.ConvertedType.Valid && f.ConvertedType.V == convertedType
}

// getRepeatedChild returns the repeated field of a list or a map, or nil if f is neither.
func (f *schemaField) getRepeatedChild() *schemaField {
	if len(f.children) != 1 || !f.children[0].isRepeated() {
		return nil
	}
	_, isList := f.LogicalType.Value.(*format.ListType)
	if isList || f.hasConvertedType(deprecated.List) || f.isMap() {
		return f.children[0]
	}
	return nil
}

func (f *schemaField) isMap() bool {
	_, isMap := f.LogicalType.Value.(*format.MapType)
	return isMap || f.hasConvertedType(deprecated.Map) || f.hasConvertedType(deprecated.MapKeyValue)
}

// isKeyValue reports whether the repeated field of a map has a column for the key, and a value.
func (f *schemaField) isKeyValue() bool {
	return len(f.children) == 2 && f.children[0].isColumn() && !f.children[0].isRepeated()
}

// getListElement returns the element's field, given the repeated field of a list. It follows the
// backward-compatibility rules of the format's LogicalTypes.md, under which that may be the field itself.
func (f *schemaField) getListElement() *schemaField {
	if len(f.children) != 1 || f.children[0].isRepeated() {
		return f
	}
	if f.Name == "array" || f.Name == f.parent.Name+"_tuple" {
		return f
	}
	return f.children[0]
}
