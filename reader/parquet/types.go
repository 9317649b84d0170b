package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/reader/rowjson"
)

// unixEpochJulianDay is the day number of 1970-01-01 in an INT96 timestamp.
const unixEpochJulianDay = 2_440_588

// appendFunc appends the JSON of a value in the PLAIN encoding, less the length of a byte array. A boolean is one byte.
type appendFunc func(dst, value []byte) []byte

var logicalTypesByConvertedType = map[deprecated.ConvertedType]format.LogicalTypeValue{
	deprecated.UTF8:            &format.StringType{},
	deprecated.Enum:            &format.EnumType{},
	deprecated.Json:            &format.JsonType{},
	deprecated.Date:            &format.DateType{},
	deprecated.TimeMillis:      &format.TimeType{Unit: format.TimeUnit{Value: &format.MilliSeconds{}}},
	deprecated.TimeMicros:      &format.TimeType{Unit: format.TimeUnit{Value: &format.MicroSeconds{}}},
	deprecated.TimestampMillis: &format.TimestampType{Unit: format.TimeUnit{Value: &format.MilliSeconds{}}},
	deprecated.TimestampMicros: &format.TimestampType{Unit: format.TimeUnit{Value: &format.MicroSeconds{}}},
	deprecated.Uint32:          &format.IntType{BitWidth: 32},
	deprecated.Uint64:          &format.IntType{BitWidth: 64},
}

// getLogicalType returns the element's annotation in either notation, or nil if none affects its JSON.
func getLogicalType(element *format.SchemaElement) format.LogicalTypeValue {
	switch {
	case element.LogicalType.Value != nil:
		return element.LogicalType.Value
	case !element.ConvertedType.Valid:
		return nil
	case element.ConvertedType.V == deprecated.Decimal:
		return &format.DecimalType{Scale: element.Scale.V}
	}
	return logicalTypesByConvertedType[element.ConvertedType.V]
}

// getValueWidth returns the size of each value, or 0 for a byte array.
func getValueWidth(element *format.SchemaElement) (int, error) {
	switch element.Type.V {
	case format.Boolean:
		return 1, nil
	case format.Int32, format.Float:
		return 4, nil
	case format.Int64, format.Double:
		return 8, nil
	case format.Int96:
		return 12, nil
	case format.ByteArray:
		return 0, nil
	case format.FixedLenByteArray:
		if element.TypeLength.V <= 0 || element.TypeLength.V > MaxPageBytes {
			return 0, fmt.Errorf("the fixed length is %d, expected 1 to %d", element.TypeLength.V, MaxPageBytes)
		}
		return int(element.TypeLength.V), nil
	}
	return 0, fmt.Errorf("unknown physical type %d", element.Type.V)
}

// newAppendFunc ignores an annotation that does not apply to the element's physical type.
func newAppendFunc(element *format.SchemaElement) (appendFunc, error) {
	logicalType := getLogicalType(element)
	if decimal, ok := logicalType.(*format.DecimalType); ok && (decimal.Scale < 0 || decimal.Scale > rowjson.MaxDecimalScale) {
		return nil, fmt.Errorf("the decimal has a scale of %d, expected 0 to %d", decimal.Scale, rowjson.MaxDecimalScale)
	}
	switch element.Type.V {
	case format.Boolean:
		return appendBoolean, nil
	case format.Int32, format.Int64:
		return newIntegerAppendFunc(logicalType), nil
	case format.Int96:
		return appendInt96, nil
	case format.Float:
		return appendFloat, nil
	case format.Double:
		return appendDouble, nil
	}
	return newBytesAppendFunc(logicalType, element), nil
}

func newIntegerAppendFunc(logicalType format.LogicalTypeValue) appendFunc {
	switch t := logicalType.(type) {
	case *format.IntType:
		if !t.IsSigned {
			return appendUnsigned
		}
	case *format.DecimalType:
		return func(dst, value []byte) []byte { return rowjson.AppendDecimal(dst, decodeSigned(value), int(t.Scale)) }
	case *format.DateType:
		return func(dst, value []byte) []byte { return rowjson.AppendDate(dst, int32(decodeSigned(value))) }
	case *format.TimeType:
		if t.Unit.Value != nil {
			unit := t.Unit.Value.Duration()
			return func(dst, value []byte) []byte { return rowjson.AppendTimeOfDay(dst, decodeSigned(value), unit) }
		}
	case *format.TimestampType:
		if t.Unit.Value != nil {
			unit := t.Unit.Value.Duration()
			return func(dst, value []byte) []byte {
				return rowjson.AppendTimestamp(dst, rowjson.ConvertUnixTime(decodeSigned(value), unit))
			}
		}
	}
	return appendSigned
}

func newBytesAppendFunc(logicalType format.LogicalTypeValue, element *format.SchemaElement) appendFunc {
	fixedLength := int32(0)
	if element.Type.V == format.FixedLenByteArray {
		fixedLength = element.TypeLength.V
	}
	switch t := logicalType.(type) {
	case *format.StringType, *format.EnumType:
		return rowjson.AppendString
	case *format.JsonType:
		return new(jsonEmbedder).appendValue
	case *format.DecimalType:
		return func(dst, value []byte) []byte { return rowjson.AppendBigDecimal(dst, value, int(t.Scale)) }
	case *format.UUIDType:
		if fixedLength == 16 {
			return rowjson.AppendUUID
		}
	case *format.Float16Type:
		if fixedLength == 2 {
			return appendFloat16
		}
	}
	return rowjson.AppendBase64
}

func decodeSigned(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(value)))
	}
	return int64(binary.LittleEndian.Uint64(value))
}

func appendStored(dst, value []byte) []byte  { return append(dst, value...) }
func appendBoolean(dst, value []byte) []byte { return strconv.AppendBool(dst, value[0] != 0) }
func appendSigned(dst, value []byte) []byte  { return strconv.AppendInt(dst, decodeSigned(value), 10) }

func appendUnsigned(dst, value []byte) []byte {
	if len(value) == 4 {
		return strconv.AppendUint(dst, uint64(binary.LittleEndian.Uint32(value)), 10)
	}
	return strconv.AppendUint(dst, binary.LittleEndian.Uint64(value), 10)
}

func appendInt96(dst, value []byte) []byte {
	days := decodeSigned(value[8:]) - unixEpochJulianDay
	return rowjson.AppendTimestamp(dst, time.Unix(days*rowjson.SecondsPerDay, decodeSigned(value[:8])))
}

func appendFloat(dst, value []byte) []byte {
	return rowjson.AppendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 32)
}

func appendDouble(dst, value []byte) []byte {
	return rowjson.AppendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(value)), 64)
}

func appendFloat16(dst, value []byte) []byte {
	bits := binary.LittleEndian.Uint16(value)
	exponent := int(bits >> 10 & 0x1f)
	fraction := float64(bits & 0x3ff)
	var number float64
	switch {
	case exponent == 0:
		number = math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		number = math.Ldexp(0x400+fraction, exponent-25)
	case fraction == 0:
		number = math.Inf(1)
	default:
		number = math.NaN()
	}
	if bits>>15 != 0 {
		number = -number
	}
	return rowjson.AppendFloat(dst, number, 64)
}

// jsonEmbedder appends the values of a JSON column as they are, and a malformed one as a string.
type jsonEmbedder struct{ scanner eventjson.Event }

func (e *jsonEmbedder) appendValue(dst, value []byte) []byte {
	if !e.scanner.Parse(value) {
		return rowjson.AppendString(dst, value)
	}
	if bytes.IndexByte(value, '\n') >= 0 {
		return eventjson.AppendCompact(dst, e.scanner.JSON())
	}
	return append(dst, e.scanner.JSON()...)
}
