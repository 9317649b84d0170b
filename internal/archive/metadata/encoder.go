package metadata

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
)

// blockBytes is the size of the rows that are compressed at a time.
const blockBytes = 32 << 10

var getCompressor = sync.OnceValue(func() *zstd.Encoder {
	compressor, _ := zstd.NewWriter(nil, // the options are valid
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(2*blockBytes), zstd.WithLowerEncoderMem(true),
		zstd.WithAllLitEntropyCompression(true), zstd.WithEncoderCRC(false))
	return compressor
})

// Encoder builds the section of one object. The zero value is ready to use.
type Encoder struct {
	section Section
	// The columns of the next block. Timestamps and checksums vary, so they would break the repetition in rows.
	rows, timestamps, checksums []byte
	lastOffset, lastTimestamp   int64
}

// AddRecord appends the row of a record, which has headers and is stored as line.
func (e *Encoder) AddRecord(record *Record, headers []kgo.RecordHeader, line []byte) {
	lineChecksum := computeChecksum(line)
	e.section.checksum = foldChecksum(e.section.checksum, lineChecksum)
	e.section.LineCount++

	e.timestamps = binary.AppendVarint(e.timestamps, record.Timestamp-e.lastTimestamp)
	e.checksums = append(e.checksums, byte(lineChecksum))
	flags := encodeFlags(record, len(headers) > 0)
	rows := append(e.rows, flags)
	rows = binary.AppendVarint(rows, record.Offset-e.lastOffset)
	if record.KeySource == KeyLiteral {
		rows = appendBytes(rows, record.Key)
	}
	if flags&flagHeaders != 0 {
		rows = appendHeaders(rows, headers)
	}
	if flags&flagPadding != 0 {
		rows = appendBytes(rows, record.Patch.Leading)
		rows = appendBytes(rows, record.Patch.Trailing)
	}
	if flags&flagEdit != 0 {
		rows = appendCount(rows, record.Patch.AddedBytes)
		rows = appendCount(rows, record.Patch.SuffixBytes)
		rows = appendBytes(rows, record.Patch.Original)
	}
	e.rows = rows
	e.lastOffset = record.Offset
	e.lastTimestamp = record.Timestamp
	if len(rows) >= blockBytes {
		e.compressRows()
	}
}

func encodeFlags(record *Record, hasHeaders bool) byte {
	flags := byte(record.KeySource)
	if hasHeaders {
		flags |= flagHeaders
	}
	if record.HasNullValue {
		flags |= flagNullValue
	}
	if record.Patch.HasPadding() {
		flags |= flagPadding
	}
	if record.Patch.HasEdit() {
		flags |= flagEdit
	}
	if record.IsErased {
		flags |= flagErased
	}
	return flags
}

func appendHeaders(dst []byte, headers []kgo.RecordHeader) []byte {
	dst = appendCount(dst, len(headers))
	for _, header := range headers {
		dst = appendCount(dst, len(header.Key)+1) // as appendBytes, without a conversion
		dst = append(dst, header.Key...)
		dst = appendBytes(dst, header.Value)
	}
	return dst
}

func (e *Encoder) compressRows() {
	if len(e.rows) == 0 {
		return
	}
	block := append(appendBytes(nil, e.timestamps), e.rows...)
	e.section.blocks = appendBytes(e.section.blocks, e.checksums)
	e.section.blocks = appendBytes(e.section.blocks, getCompressor().EncodeAll(block, nil))
	e.rows = e.rows[:0]
	e.timestamps = e.timestamps[:0]
	e.checksums = e.checksums[:0]
}

// Flush compresses the buffered rows, and releases their buffers. More records may follow.
func (e *Encoder) Flush() {
	e.compressRows()
	e.rows = nil
	e.timestamps = nil
	e.checksums = nil
}

// MemoryBytes returns the capacity of the encoder's buffers.
func (e *Encoder) MemoryBytes() int {
	return cap(e.rows) + cap(e.timestamps) + cap(e.checksums) + cap(e.section.blocks)
}

// Finish returns the section for the object that has objectNumber in its flush, and objectSize stored bytes.
func (e *Encoder) Finish(objectNumber int, objectSize int64) Section {
	e.Flush()
	e.section.ObjectNumber = objectNumber
	e.section.ObjectSize = objectSize
	return e.section
}
