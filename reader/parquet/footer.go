package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/eventreplay/replay/reader/rowjson"
)

const (
	// trailerBytes is the footer's length and the magic number.
	trailerBytes = 8
	// tailBytes is the size of the first request, which holds most footers.
	tailBytes = 256 << 10
	// bytesPerListItem is the memory of a decoded columnChunk or schema element, with its share of the list's growth.
	bytesPerListItem = 256
	maxRowCount      = 1 << 40
)

var errEncrypted = errors.New("the file is encrypted, which is not supported")

// These types are the parts of [format.FileMetaData] that the reader uses, at a third of its memory.
type (
	footer struct {
		Schema    []format.SchemaElement `thrift:"2,required"`
		RowGroups []rowGroup             `thrift:"4,required"`
	}
	rowGroup struct {
		Columns  []columnChunk `thrift:"1,required"`
		RowCount int64         `thrift:"3,required"`
	}
	columnChunk struct {
		FilePath   string                `thrift:"1,optional"`
		Metadata   chunkMetadata         `thrift:"3,optional"`
		Encryption thrift.Null[struct{}] `thrift:"8,optional"`
	}
	chunkMetadata struct {
		Codec                format.CompressionCodec `thrift:"4,required"`
		ValueCount           int64                   `thrift:"5,required"`
		CompressedBytes      int64                   `thrift:"7,required"`
		DataPageOffset       int64                   `thrift:"9,required"`
		DictionaryPageOffset int64                   `thrift:"11,optional"`
		Statistics           statistics              `thrift:"12,optional"`
	}
	statistics struct {
		NullCount thrift.Null[int64] `thrift:"3,optional"`
		MaxValue  []byte             `thrift:"5,optional"`
		MinValue  []byte             `thrift:"6,optional"`
	}
)

// getRange returns the bytes of the file that hold the chunk's pages.
func (m *chunkMetadata) getRange() byteRange {
	offset := m.DataPageOffset
	if m.DictionaryPageOffset > 0 { // some writers store 0 for a chunk without a dictionary
		offset = min(offset, m.DictionaryPageOffset)
	}
	return byteRange{offset: offset, length: m.CompressedBytes}
}

func readFooter(file File, budget *rowjson.Budget) (*footer, error) {
	encoded, err := readFooterBytes(file, budget)
	if err != nil {
		return nil, err
	}
	_, listItemCount, err := scanThrift(encoded)
	if err != nil {
		return nil, newCorruptionError("the footer", err)
	}
	if err := budget.Add(listItemCount * bytesPerListItem); err != nil {
		return nil, err
	}
	decoded := new(footer)
	if err := decodeThrift(encoded, decoded); err != nil {
		return nil, newCorruptionError("the footer", err)
	}
	return decoded, nil
}

// newCorruptionError does not wrap cause, whose io.ErrUnexpectedEOF would mean that the file is truncated.
func newCorruptionError(subject string, cause error) error {
	return errors.New(subject + " is corrupt: " + cause.Error())
}

func readFooterBytes(file File, budget *rowjson.Budget) ([]byte, error) {
	maxLength := file.Size - int64(len(Magic)) - trailerBytes
	if maxLength < 0 {
		return nil, fmt.Errorf("the file is truncated: %d bytes cannot hold a footer", file.Size)
	}
	tailLength := min(file.Size, tailBytes)
	tail, err := file.readRange(byteRange{offset: file.Size - tailLength, length: tailLength}, nil, budget)
	if err != nil {
		return nil, err
	}
	tail, trailer := tail[:tailLength-trailerBytes], tail[tailLength-trailerBytes:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	switch magic := string(trailer[4:]); {
	case magic == EncryptedMagic:
		return nil, errEncrypted
	case magic != Magic:
		return nil, fmt.Errorf("the file is truncated or still being written: its last bytes are %q, expected %q", magic, Magic)
	case length > maxLength:
		return nil, fmt.Errorf("the footer claims %d bytes of a file of %d", length, file.Size)
	case length > MaxFooterBytes:
		return nil, fmt.Errorf("the footer of %d bytes exceeds the limit of %d; write fewer row groups in each file", length, MaxFooterBytes)
	case length <= int64(len(tail)):
		return tail[int64(len(tail))-length:], nil
	}
	return file.readRange(byteRange{offset: file.Size - trailerBytes - length, length: length}, nil, budget)
}

// validate checks the row group's counts and ranges against the schema and the file.
func (g *rowGroup) validate(columnCount int, fileSize int64) error {
	if g.RowCount < 0 || g.RowCount > maxRowCount {
		return fmt.Errorf("the row count is %d", g.RowCount)
	}
	if g.RowCount == 0 {
		return nil
	}
	if len(g.Columns) != columnCount || columnCount == 0 {
		return fmt.Errorf("%d rows have %d column chunks, and the schema has %d columns", g.RowCount, len(g.Columns), columnCount)
	}
	unclaimedBytes := fileSize
	for i := range g.Columns {
		chunk := &g.Columns[i]
		pages := chunk.Metadata.getRange()
		switch {
		case chunk.Encryption.Valid:
			return errEncrypted
		case chunk.FilePath != "":
			return fmt.Errorf("column %d is stored in another file, %.100q, which is not supported", i+1, chunk.FilePath)
		case pages.offset < 0 || pages.length <= 0 || pages.length > unclaimedBytes || pages.offset > fileSize-pages.length:
			return fmt.Errorf("column %d claims %d bytes at offset %d of a file of %d", i+1, pages.length, pages.offset, fileSize)
		case chunk.Metadata.ValueCount < g.RowCount:
			return fmt.Errorf("column %d has %d values for %d rows", i+1, chunk.Metadata.ValueCount, g.RowCount)
		}
		unclaimedBytes -= pages.length
	}
	return nil
}
