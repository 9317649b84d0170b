package archive

import "encoding/binary"

// A raw object holds the values of records that are not parsed. Decompressed, it is [RawMagic] and [RawVersion],
// and then each value's length as an unsigned varint, followed by its bytes. The record metadata marks a null value.
const (
	RawMagic   = "RPRW\x00"
	RawVersion = 1
)

// AppendRawHeader appends the bytes that start a raw object.
func AppendRawHeader(dst []byte) []byte { return append(append(dst, RawMagic...), RawVersion) }

// AppendRawValue appends value as it is stored in a raw object.
func AppendRawValue(dst, value []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}
