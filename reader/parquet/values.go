package parquet

import (
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/format"
)

// valueDecoder decodes the values of one page.
type valueDecoder interface {
	// readValue returns the next value in the form that an appendFunc takes. It is valid until the next call.
	readValue() ([]byte, error)
}

// decoderStorage holds a column's buffers for the decoders of its pages.
type decoderStorage struct{ prefixLengths, suffixLengths, value []byte }

// newValueDecoder does not handle the dictionary encodings. width is as getValueWidth returns it.
func newValueDecoder(body *window, encoding format.Encoding, physicalType format.Type, width int, storage *decoderStorage) (valueDecoder, error) {
	isInteger := physicalType == format.Int32 || physicalType == format.Int64
	isBytes := physicalType == format.ByteArray || physicalType == format.FixedLenByteArray
	switch {
	case encoding == format.Plain && physicalType == format.Boolean:
		return &plainBooleanDecoder{body: body}, nil
	case encoding == format.Plain && width == 0:
		return plainBytesDecoder{body}, nil
	case encoding == format.Plain:
		return &plainFixedDecoder{body: body, width: int64(width)}, nil
	case encoding == format.RLE && physicalType == format.Boolean:
		return newRLEBooleanDecoder(body)
	case encoding == format.DeltaBinaryPacked && isInteger:
		return newDeltaIntegerDecoder(body, width)
	case encoding == format.DeltaLengthByteArray && width == 0:
		decoder := &deltaLengthDecoder{body: body}
		return decoder, decoder.lengths.resetToPrefix(body, &storage.suffixLengths)
	case encoding == format.DeltaByteArray && isBytes:
		return newDeltaBytesDecoder(body, width, storage)
	case encoding == format.ByteStreamSplit && width > 1:
		return newByteStreamSplitDecoder(body, width, storage)
	}
	return nil, fmt.Errorf("encoding %v is not supported for the type %v", encoding, physicalType)
}

// readLength reads the length that precedes a byte array or a run-length encoded section.
func readLength(body *window) (int64, error) {
	prefix, err := body.take(4)
	if err != nil {
		return 0, err
	}
	return int64(binary.LittleEndian.Uint32(prefix)), nil
}

type plainBytesDecoder struct{ body *window }

func (d plainBytesDecoder) readValue() ([]byte, error) {
	length, err := readLength(d.body)
	if err != nil {
		return nil, err
	}
	return d.body.take(length)
}

type plainFixedDecoder struct {
	body  *window
	width int64
}

func (d *plainFixedDecoder) readValue() ([]byte, error) { return d.body.take(d.width) }

var booleanValues = [2][]byte{{0}, {1}}

type plainBooleanDecoder struct {
	body     *window
	bits     byte
	bitCount int
}

func (d *plainBooleanDecoder) readValue() ([]byte, error) {
	if d.bitCount == 0 {
		next, err := d.body.take(1)
		if err != nil {
			return nil, err
		}
		d.bits = next[0]
		d.bitCount = 8
	}
	value := booleanValues[d.bits&1]
	d.bits >>= 1
	d.bitCount--
	return value, nil
}

type rleBooleanDecoder struct{ runs hybridDecoder }

func newRLEBooleanDecoder(body *window) (valueDecoder, error) {
	length, err := readLength(body)
	if err != nil {
		return nil, err
	}
	data, err := body.take(length)
	decoder := new(rleBooleanDecoder)
	decoder.runs.reset(data, 1)
	return decoder, err
}

func (d *rleBooleanDecoder) readValue() ([]byte, error) {
	value := d.runs.readValue()
	if value == invalidValue {
		return nil, errShortData
	}
	return booleanValues[value&1], nil
}

type deltaIntegerDecoder struct {
	integers deltaDecoder
	width    int
	value    [8]byte
}

func newDeltaIntegerDecoder(body *window, width int) (valueDecoder, error) {
	data, err := body.takeAll()
	if err != nil {
		return nil, err
	}
	decoder := &deltaIntegerDecoder{width: width}
	return decoder, decoder.integers.reset(data)
}

func (d *deltaIntegerDecoder) readValue() ([]byte, error) {
	integer, err := d.integers.readInteger()
	binary.LittleEndian.PutUint64(d.value[:], uint64(integer))
	return d.value[:d.width], err
}

type deltaLengthDecoder struct {
	body    *window
	lengths deltaDecoder
}

func (d *deltaLengthDecoder) readValue() ([]byte, error) {
	length, err := d.lengths.readInteger()
	if err != nil {
		return nil, err
	}
	return d.body.take(int64(int32(length)))
}

// deltaBytesDecoder decodes values that each share a prefix with the one before.
type deltaBytesDecoder struct {
	prefixLengths deltaDecoder
	suffixes      deltaLengthDecoder
	width         int
	storage       *decoderStorage
}

func newDeltaBytesDecoder(body *window, width int, storage *decoderStorage) (valueDecoder, error) {
	decoder := &deltaBytesDecoder{suffixes: deltaLengthDecoder{body: body}, width: width, storage: storage}
	storage.value = storage.value[:0]
	if err := decoder.prefixLengths.resetToPrefix(body, &storage.prefixLengths); err != nil {
		return nil, err
	}
	return decoder, decoder.suffixes.lengths.resetToPrefix(body, &storage.suffixLengths)
}

func (d *deltaBytesDecoder) readValue() ([]byte, error) {
	integer, err := d.prefixLengths.readInteger()
	if err != nil {
		return nil, err
	}
	suffix, err := d.suffixes.readValue()
	if err != nil {
		return nil, err
	}
	previous := d.storage.value
	prefixLength := int(uint32(integer))
	if prefixLength > len(previous) {
		return nil, fmt.Errorf("a value shares %d bytes with one of %d", prefixLength, len(previous))
	}
	length := prefixLength + len(suffix)
	if d.width > 0 && length != d.width {
		return nil, fmt.Errorf("a value has %d bytes, expected %d", length, d.width)
	}
	prefix, err := d.suffixes.body.budget.Grow(previous[:prefixLength], length)
	if err != nil {
		return nil, err
	}
	d.storage.value = append(prefix, suffix...)
	return d.storage.value, nil
}

// byteStreamSplitDecoder decodes values whose first bytes are stored together, then their second bytes, and so on.
type byteStreamSplitDecoder struct {
	data         []byte
	index, count int
	value        []byte
}

func newByteStreamSplitDecoder(body *window, width int, storage *decoderStorage) (valueDecoder, error) {
	data, err := body.takeAll()
	if err != nil {
		return nil, err
	}
	if len(data) < width || len(data)%width != 0 {
		return nil, fmt.Errorf("%d bytes of values are not a multiple of their width, %d", len(data), width)
	}
	storage.value, err = body.budget.Grow(storage.value[:0], width)
	if err != nil {
		return nil, err
	}
	return &byteStreamSplitDecoder{data: data, count: len(data) / width, value: storage.value[:width]}, nil
}

func (d *byteStreamSplitDecoder) readValue() ([]byte, error) {
	if d.index == d.count {
		return nil, errShortData
	}
	for i := range d.value {
		d.value[i] = d.data[i*d.count+d.index]
	}
	d.index++
	return d.value, nil
}
