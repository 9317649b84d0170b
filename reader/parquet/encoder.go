package parquet

import (
	"fmt"

	"github.com/eventreplay/replay/reader/rowjson"
)

// elementsPerRowByte times the size limit of a row is the limit on its elements. A few bytes of
// run-length encoded levels can claim billions of them, so a longer row fails the file.
const elementsPerRowByte = 4

func newElementLimitError(limit int) error {
	return fmt.Errorf("the row has more than the limit of %d list and map elements", limit)
}

// rowEncoder assembles the JSON of one row at a time from the entries of its columns.
type rowEncoder struct {
	output       rowjson.Buffer
	maxElements  int
	elementCount int
	key          []byte
	// timeJSON is the row's value of timeColumn, which may be nil. It outlasts the cut of an oversized row.
	timeColumn *column
	timeJSON   []byte
}

func (e *rowEncoder) encodeRow(members []member) error {
	e.elementCount = 0
	e.timeJSON = e.timeJSON[:0]
	return e.encodeObject(members)
}

// encodeValue consumes and appends the value of n, which is not null.
func (e *rowEncoder) encodeValue(n *node) error {
	switch n.kind {
	case scalarNode:
		return e.encodeScalar(n.firstColumn)
	case objectNode:
		return e.encodeObject(n.members)
	case listNode:
		return e.encodeCollection(n, '[', ']')
	}
	return e.encodeCollection(n, '{', '}')
}

func (e *rowEncoder) encodeScalar(c *column) error {
	value, isJSON, err := c.readValue()
	if err != nil {
		return err
	}
	if c.width == 0 || c.width > rowjson.MaxDecimalBytes { // the types of smaller widths need all of their bytes
		value = e.output.LimitValue(value)
	}
	start := len(e.output.JSON)
	if isJSON {
		e.output.JSON = append(e.output.JSON, value...)
	} else {
		e.output.JSON = c.appendJSON(e.output.JSON, value)
	}
	if c == e.timeColumn {
		e.timeJSON = append(e.timeJSON, e.output.JSON[start:]...)
	}
	e.output.Limit()
	c.advance()
	return nil
}

// skipAbsent consumes the one entry that each of columns has for a null or an empty collection.
func skipAbsent(columns []*column, presentLevel uint32) error {
	for _, c := range columns {
		if !c.hasEntry || c.definitionLevel >= presentLevel {
			return c.getEntryError()
		}
		c.advance()
	}
	return nil
}

func (e *rowEncoder) encodeObject(members []member) error {
	e.output.JSON = append(e.output.JSON, '{')
	prefixStart := len(",")
	for i := range members {
		value := members[i].value
		if value.isNull() {
			if err := skipAbsent(value.columns, value.presentLevel); err != nil {
				return err
			}
			continue
		}
		e.output.JSON = append(e.output.JSON, members[i].prefix[prefixStart:]...)
		prefixStart = 0
		if err := e.encodeValue(value); err != nil {
			return err
		}
	}
	e.output.JSON = append(e.output.JSON, '}')
	return nil
}

func (e *rowEncoder) encodeCollection(n *node, opening, closing byte) error {
	e.output.JSON = append(e.output.JSON, opening)
	var err error
	if n.firstColumn.definitionLevel < n.elementLevel {
		err = skipAbsent(n.columns, n.elementLevel)
	} else {
		err = e.encodeElements(n)
	}
	e.output.JSON = append(e.output.JSON, closing)
	e.output.Limit()
	return err
}

func (e *rowEncoder) encodeElements(n *node) (err error) {
	separator := ""
	for {
		e.elementCount++
		if e.elementCount > e.maxElements {
			return newElementLimitError(e.maxElements)
		}
		if n.kind == mapNode && n.element.isNull() {
			err = skipMapEntry(n)
		} else {
			e.output.JSON = append(e.output.JSON, separator...)
			separator = ","
			err = e.encodeElement(n)
		}
		if err != nil {
			return err
		}
		if n.firstColumn.err != nil { // the unreadable page may continue the collection
			return n.firstColumn.getEntryError()
		}
		if n.firstColumn.repetitionLevel != n.repetitionLevel {
			return nil
		}
	}
}

func skipMapEntry(n *node) error {
	if err := n.key.firstColumn.skipEntry(); err != nil {
		return err
	}
	return skipAbsent(n.element.columns, n.element.presentLevel)
}

func (e *rowEncoder) encodeElement(n *node) error {
	if n.kind == mapNode {
		if err := e.encodeKey(n.key.firstColumn); err != nil {
			return err
		}
	}
	if !n.element.isNull() {
		return e.encodeValue(n.element)
	}
	e.output.JSON = append(e.output.JSON, "null"...)
	e.output.Limit()
	return skipAbsent(n.element.columns, n.element.presentLevel)
}

// encodeKey quotes a key whose JSON is not a string.
func (e *rowEncoder) encodeKey(c *column) error {
	start := len(e.output.JSON)
	if err := e.encodeScalar(c); err != nil {
		return err
	}
	if start < len(e.output.JSON) && e.output.JSON[start] != '"' {
		e.key = append(e.key[:0], e.output.JSON[start:]...)
		e.output.JSON = rowjson.AppendString(e.output.JSON[:start], e.key)
	}
	e.output.JSON = append(e.output.JSON, ':')
	return nil
}
