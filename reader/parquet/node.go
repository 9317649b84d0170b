package parquet

import "github.com/eventreplay/replay/reader/rowjson"

type nodeKind uint8

const (
	scalarNode nodeKind = iota
	objectNode
	listNode
	mapNode
)

// node is a compiled schema: one JSON value, and the columns that store it.
type node struct {
	kind nodeKind
	// firstColumn is columns[0]. Its levels show whether the value is null, and where a list ends.
	firstColumn *column
	columns     []*column
	// presentLevel is the definition level from which the value is not null.
	presentLevel uint32
	// elementLevel is the definition level from which a list or a map is not empty,
	// and repetitionLevel is that of each element after its first.
	elementLevel, repetitionLevel uint32

	members []member
	key     *node
	element *node // of a list, or a map's value
}

type member struct {
	prefix []byte // see rowjson.FormatMemberPrefix
	value  *node
}

func (n *node) isNull() bool { return n.firstColumn.definitionLevel < n.presentLevel }

// compiler creates the nodes of a schema, and a cursor for each of their columns.
type compiler struct {
	file         File
	decompressor *decompressor
	columns      []*column
}

func (c *compiler) addColumn(field *schemaField) (*column, error) {
	added, err := newColumn(field, newPageReader(c.file, c.decompressor))
	if err != nil {
		return nil, err
	}
	c.columns = append(c.columns, added)
	return added, nil
}

func (c *compiler) compileMembers(fields []*schemaField) ([]member, error) {
	members := make([]member, len(fields))
	for i, field := range fields {
		value, err := c.compileField(field)
		if err != nil {
			return nil, err
		}
		members[i] = member{prefix: rowjson.FormatMemberPrefix(field.Name), value: value}
	}
	return members, nil
}

// compileField makes a repeated field a list of its type.
func (c *compiler) compileField(field *schemaField) (*node, error) {
	if !field.isRepeated() {
		return c.compileType(field)
	}
	element, err := c.compileType(field)
	if err != nil {
		return nil, err
	}
	return &node{
		kind:            listNode,
		firstColumn:     element.firstColumn,
		columns:         element.columns,
		presentLevel:    field.definitionLevel - 1,
		elementLevel:    field.definitionLevel,
		repetitionLevel: field.repetitionLevel,
		element:         element,
	}, nil
}

// compileType compiles one occurrence of field.
func (c *compiler) compileType(field *schemaField) (n *node, err error) {
	n = &node{presentLevel: field.definitionLevel}
	firstIndex := len(c.columns)
	switch {
	case field.isColumn():
		_, err = c.addColumn(field)
	case field.getRepeatedChild() != nil:
		err = c.compileCollection(n, field)
	default:
		n.kind = objectNode
		n.members, err = c.compileMembers(field.children)
	}
	if err != nil {
		return nil, err
	}
	n.columns = c.columns[firstIndex:]
	n.firstColumn = n.columns[0]
	return n, nil
}

func (c *compiler) compileCollection(n *node, field *schemaField) (err error) {
	repeated := field.getRepeatedChild()
	n.elementLevel = repeated.definitionLevel
	n.repetitionLevel = repeated.repetitionLevel
	if !field.isMap() || !repeated.isKeyValue() {
		n.kind = listNode
		n.element, err = c.compileType(repeated.getListElement())
		return err
	}
	n.kind = mapNode
	n.key, err = c.compileType(repeated.children[0])
	if err != nil {
		return err
	}
	n.element, err = c.compileField(repeated.children[1])
	return err
}
