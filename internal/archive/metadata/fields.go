package metadata

import "encoding/binary"

// The bits of a row's first byte.
const (
	keySourceMask byte = 0x07
	flagHeaders   byte = 0x08
	flagNullValue byte = 0x10
	flagPadding   byte = 0x20
	flagEdit      byte = 0x40
	flagErased    byte = 0x80
)

func appendCount(dst []byte, count int) []byte { return binary.AppendUvarint(dst, uint64(count)) }

// appendBytes appends 0 for nil, and otherwise len(field)+1 and field.
func appendBytes(dst, field []byte) []byte {
	if field == nil {
		return append(dst, 0)
	}
	return append(appendCount(dst, len(field)+1), field...)
}

// fieldReader consumes the fields of data. After a malformed field, it returns zero values.
type fieldReader struct {
	data        []byte
	isMalformed bool
}

func (r *fieldReader) markMalformed() {
	r.data = nil
	r.isMalformed = true
}

func (r *fieldReader) readByte() byte {
	if len(r.data) == 0 {
		r.markMalformed()
		return 0
	}
	value := r.data[0]
	r.data = r.data[1:]
	return value
}

// readCount reads an unsigned integer that is small enough to add to another without overflow.
func (r *fieldReader) readCount() int {
	const maxCount = 1 << 48
	value, size := binary.Uvarint(r.data)
	if size <= 0 || value > maxCount {
		r.markMalformed()
		return 0
	}
	r.data = r.data[size:]
	return int(value)
}

func (r *fieldReader) readDelta() int64 {
	value, size := binary.Varint(r.data)
	if size <= 0 {
		r.markMalformed()
		return 0
	}
	r.data = r.data[size:]
	return value
}

// readBytes is the inverse of appendBytes.
func (r *fieldReader) readBytes() []byte {
	size := r.readCount() - 1
	if size < 0 {
		return nil
	}
	if size > len(r.data) {
		r.markMalformed()
		return nil
	}
	field := r.data[:size:size]
	r.data = r.data[size:]
	return field
}
