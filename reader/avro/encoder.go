package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/eventreplay/replay/reader/rowjson"
)

// Nulls and empty records take no bytes, so a block's size alone does not limit its values.
const (
	maxValuesPerByte = 64
	minValueLimit    = 4096
)

var (
	errBlockEnd      = errors.New("a value extends past the end of the block")
	errTooManyValues = fmt.Errorf("the block claims more than the limit of %d values for each of its bytes", maxValuesPerByte)
	errTooDeep       = fmt.Errorf("values nest deeper than the limit of %d levels", rowjson.MaxDepth)

	nullNode = &node{kind: kindNull}
)

// encoder converts the values of one block to JSON. After an error, every read returns a zero value.
type encoder struct {
	output          rowjson.Buffer
	unread          []byte
	remainingValues int64
	err             error
}

func (e *encoder) reset(block []byte) {
	e.unread = block
	e.remainingValues = minValueLimit + maxValuesPerByte*int64(len(block))
}

func (e *encoder) setError(err error) {
	if e.err == nil {
		e.err = err
	}
	e.unread = nil
}

// countValues reports whether the block may hold count more values.
func (e *encoder) countValues(count int64) bool {
	if count > e.remainingValues {
		e.setError(errTooManyValues)
		return false
	}
	e.remainingValues -= count
	return e.err == nil
}

func (e *encoder) readLong() int64 {
	value, length := binary.Varint(e.unread)
	if length <= 0 {
		e.setError(errors.New("an integer is truncated or exceeds 64 bits"))
		return 0
	}
	e.unread = e.unread[length:]
	return value
}

// readFixed returns nil after an error.
func (e *encoder) readFixed(length int64) []byte {
	if uint64(length) > uint64(len(e.unread)) {
		e.setError(errBlockEnd)
		return nil
	}
	value := e.unread[:length]
	e.unread = e.unread[length:]
	return value
}

func (e *encoder) readBytes(n *node) []byte {
	if n.isFixed {
		return e.readFixed(int64(n.fixedSize))
	}
	return e.readFixed(e.readLong())
}

// resolveUnion returns the type of the next value: the branch that it selects if n is a union, or else n.
func (e *encoder) resolveUnion(n *node) *node {
	if n.kind != kindUnion {
		return n
	}
	index := e.readLong()
	if uint64(index) >= uint64(len(n.branches)) {
		e.setError(fmt.Errorf("a value selects branch %d of a union of %d", index, len(n.branches)))
		return nullNode
	}
	return n.branches[index]
}

// encodeValue appends the next value, whose type n is not a union. depth counts the values that enclose it.
func (e *encoder) encodeValue(n *node, depth int) {
	switch {
	case n.kind < kindRecord:
		e.output.JSON = e.appendScalar(e.output.JSON, n)
	case depth == rowjson.MaxDepth:
		e.setError(errTooDeep)
	case n.kind == kindRecord:
		e.encodeRecord(n, depth+1)
	case n.kind == kindArray:
		e.encodeArray(n, depth+1)
	case n.kind == kindMap:
		e.encodeMap(n, depth+1)
	}
	e.output.Limit()
}

func (e *encoder) encodeRecord(n *node, depth int) {
	if !e.countValues(int64(len(n.fields))) {
		return
	}
	e.output.JSON = append(e.output.JSON, '{')
	prefixStart := len(",")
	for i := range n.fields {
		value := e.resolveUnion(n.fields[i].value)
		if value.kind == kindNull {
			continue
		}
		e.output.JSON = append(e.output.JSON, n.fields[i].prefix[prefixStart:]...)
		prefixStart = 0
		e.encodeValue(value, depth)
	}
	e.output.JSON = append(e.output.JSON, '}')
}

// readItemCount returns the number of items in the next part of an array or a map, or 0 at its end.
func (e *encoder) readItemCount() int64 {
	count := e.readLong()
	if count < 0 {
		count = -max(count, -math.MaxInt64)
		e.readLong() // the part's size in bytes
	}
	if !e.countValues(count) {
		return 0
	}
	return count
}

func (e *encoder) encodeArray(n *node, depth int) {
	e.output.JSON = append(e.output.JSON, '[')
	separator := ""
	for count := e.readItemCount(); count > 0; count = e.readItemCount() {
		for ; count > 0 && e.err == nil; count-- {
			e.output.JSON = append(e.output.JSON, separator...)
			separator = ","
			e.encodeValue(e.resolveUnion(n.element), depth)
		}
	}
	e.output.JSON = append(e.output.JSON, ']')
}

func (e *encoder) encodeMap(n *node, depth int) {
	e.output.JSON = append(e.output.JSON, '{')
	separator := ""
	for count := e.readItemCount(); count > 0; count = e.readItemCount() {
		for ; count > 0 && e.err == nil; count-- {
			key := e.readFixed(e.readLong())
			value := e.resolveUnion(n.element)
			if value.kind == kindNull {
				continue
			}
			e.output.JSON = append(e.output.JSON, separator...)
			separator = ","
			e.output.JSON = rowjson.AppendString(e.output.JSON, e.output.LimitValue(key))
			e.output.JSON = append(e.output.JSON, ':')
			e.encodeValue(value, depth)
		}
	}
	e.output.JSON = append(e.output.JSON, '}')
}

func (e *encoder) appendScalar(dst []byte, n *node) []byte {
	switch n.kind {
	case kindString:
		return rowjson.AppendString(dst, e.output.LimitValue(e.readBytes(n)))
	case kindBytes:
		return rowjson.AppendBase64(dst, e.output.LimitValue(e.readBytes(n)))
	case kindInteger:
		return strconv.AppendInt(dst, e.readLong(), 10)
	case kindTimestamp:
		return rowjson.AppendTimestamp(dst, rowjson.ConvertUnixTime(e.readLong(), n.unit))
	case kindTimeOfDay:
		return rowjson.AppendTimeOfDay(dst, e.readLong(), n.unit)
	case kindDate:
		return rowjson.AppendDate(dst, int32(e.readLong()))
	case kindBoolean:
		return append(dst, e.getSymbol(booleanSymbols, e.readByte())...)
	case kindEnum:
		return append(dst, e.getSymbol(n.symbols, e.readLong())...)
	case kindDecimal:
		return e.appendDecimal(dst, n)
	case kindFloat:
		if value := e.readFixed(4); value != nil {
			return rowjson.AppendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 32)
		}
	case kindDouble:
		if value := e.readFixed(8); value != nil {
			return rowjson.AppendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(value)), 64)
		}
	case kindUUID:
		if value := e.readFixed(16); value != nil {
			return rowjson.AppendUUID(dst, value)
		}
	}
	return append(dst, "null"...)
}

var booleanSymbols = [][]byte{[]byte("false"), []byte("true")}

func (e *encoder) readByte() int64 {
	if value := e.readFixed(1); value != nil {
		return int64(value[0])
	}
	return 0
}

func (e *encoder) getSymbol(symbols [][]byte, index int64) []byte {
	if uint64(index) >= uint64(len(symbols)) {
		e.setError(fmt.Errorf("an enum or a boolean has the value %d, expected less than %d", index, len(symbols)))
		return nil
	}
	return symbols[index]
}

func (e *encoder) appendDecimal(dst []byte, n *node) []byte {
	unscaled := e.readBytes(n)
	if len(unscaled) > rowjson.MaxDecimalBytes {
		e.setError(fmt.Errorf("a decimal of %d bytes exceeds the limit of %d", len(unscaled), rowjson.MaxDecimalBytes))
		return dst
	}
	return rowjson.AppendBigDecimal(dst, unscaled, n.scale)
}
