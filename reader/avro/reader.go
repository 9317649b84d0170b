// Package avro reads the rows of an Avro object container file as JSON. It compiles the file's schema
// once, and appends each row's JSON directly from the encoded bytes.
package avro

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/eventreplay/replay/reader/rowjson"
)

// Magic starts every container file.
const Magic = "Obj\x01"

const (
	// MaxHeaderBytes limits the metadata of a file, which includes its schema.
	MaxHeaderBytes = 1 << 20
	// MaxBlockBytes limits a block, both before and after decompression.
	MaxBlockBytes = 64 << 20

	syncMarkerBytes = 16
	// schemaMemoryFactor estimates the memory of a parsed schema from the length of its text.
	schemaMemoryFactor = 32
)

type fileReader struct {
	request      rowjson.Request
	input        *bufio.Reader
	budget       *rowjson.Budget
	buffer       []byte
	syncMarker   []byte
	schema       *node
	decompressor *decompressor
	encoder      encoder
	row          rowjson.Row
}

// Read visits the rows of the file in input. It skips the blocks before request.FirstRow without decompressing them,
// and does not set ConsumedBytes. The error for a truncated file wraps [io.ErrUnexpectedEOF].
func Read(input *bufio.Reader, request rowjson.Request) error {
	r := &fileReader{request: request, input: input, budget: rowjson.NewBudget(request.ReserveMemory)}
	r.encoder.output = rowjson.NewBuffer(request.MaxRowBytes, r.budget)
	if err := r.readHeader(); err != nil {
		return fmt.Errorf("read the Avro header: %w", err)
	}
	defer r.decompressor.close()
	for blockNumber := 1; ; blockNumber++ {
		if _, err := input.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		if err := r.readBlock(); err != nil {
			return fmt.Errorf("read Avro block %d: %w", blockNumber, err)
		}
	}
}

func (r *fileReader) readLong() (int64, error) {
	value, err := binary.ReadVarint(r.input)
	if errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	}
	return value, err
}

// readFixed returns bytes that are valid until the next call.
func (r *fileReader) readFixed(length int) (_ []byte, err error) {
	r.buffer, err = r.budget.ReadUpTo(r.buffer[:0], r.input, length)
	if err == nil && len(r.buffer) < length {
		err = io.ErrUnexpectedEOF
	}
	return r.buffer, err
}

func (r *fileReader) readHeader() error {
	magic, err := r.readFixed(len(Magic))
	if err != nil {
		return err
	}
	if string(magic) != Magic {
		return fmt.Errorf("the file starts with %q, expected %q", magic, Magic)
	}
	metadata, err := r.readMetadata()
	if err != nil {
		return err
	}
	syncMarker, err := r.readFixed(syncMarkerBytes)
	if err != nil {
		return err
	}
	r.syncMarker = bytes.Clone(syncMarker)
	if err := r.budget.Add(schemaMemoryFactor * len(metadata.schema)); err != nil {
		return err
	}
	r.schema, err = compileSchema(metadata.schema)
	if err != nil {
		// The parser's error is not wrapped, because its io.ErrUnexpectedEOF does not mean that the file is truncated.
		return errors.New("invalid avro.schema: " + err.Error())
	}
	r.decompressor, err = newDecompressor(metadata.codec, r.budget)
	return err
}

type fileMetadata struct {
	schema []byte
	codec  string
	// byteCount is the size of the keys and values so far, each with one byte for its length.
	byteCount int64
}

func (r *fileReader) readMetadata() (*fileMetadata, error) {
	metadata := new(fileMetadata)
	for {
		entryCount, err := r.readLong()
		if err != nil || entryCount == 0 {
			return metadata, err
		}
		if entryCount < 0 {
			entryCount = -entryCount
			if _, err := r.readLong(); err != nil { // the entries' size in bytes
				return nil, err
			}
		}
		for range entryCount {
			if err := r.readMetadataEntry(metadata); err != nil {
				return nil, err
			}
		}
	}
}

func (r *fileReader) readMetadataEntry(metadata *fileMetadata) error {
	key, err := r.readMetadataBytes(metadata)
	if err != nil {
		return err
	}
	name := string(key)
	value, err := r.readMetadataBytes(metadata)
	switch name {
	case "avro.schema":
		metadata.schema = bytes.Clone(value)
	case "avro.codec":
		metadata.codec = string(value)
	}
	return err
}

func (r *fileReader) readMetadataBytes(metadata *fileMetadata) ([]byte, error) {
	length, err := r.readLong()
	if err != nil {
		return nil, err
	}
	if length < 0 || length >= MaxHeaderBytes-metadata.byteCount {
		return nil, fmt.Errorf("with an entry of %d bytes, the metadata exceeds the limit of %d", length, MaxHeaderBytes)
	}
	metadata.byteCount += 1 + length
	return r.readFixed(int(length))
}

func (r *fileReader) readBlock() error {
	rowCount, err := r.readLong()
	if err != nil {
		return err
	}
	size, err := r.readLong()
	if err != nil {
		return err
	}
	if rowCount < 0 {
		return fmt.Errorf("the row count is %d", rowCount)
	}
	if size < 0 || size > MaxBlockBytes {
		return fmt.Errorf("the size is %d bytes, expected 0 to the limit of %d", size, MaxBlockBytes)
	}
	block, err := r.readFixed(int(size) + syncMarkerBytes)
	if err != nil {
		return err
	}
	if !bytes.Equal(block[size:], r.syncMarker) {
		return errors.New("the file's sync marker does not follow the block")
	}
	if r.row.Index < r.request.FirstRow && rowCount <= r.request.FirstRow-r.row.Index {
		r.row.Index += rowCount
		return nil
	}
	content, err := r.decompressor.decompress(block[:size])
	if err != nil {
		return err
	}
	return r.visitRows(content, rowCount)
}

func (r *fileReader) visitRows(block []byte, rowCount int64) error {
	e := &r.encoder
	e.reset(block)
	if !e.countValues(rowCount) {
		return e.err
	}
	for range rowCount {
		e.encodeValue(e.resolveUnion(r.schema), 0)
		if e.err != nil {
			return fmt.Errorf("row %d: %w", r.row.Index+1, e.err)
		}
		if err := e.output.MoveTo(&r.row); err != nil {
			return err
		}
		if r.row.Index >= r.request.FirstRow {
			if err := r.request.Visit(&r.row); err != nil {
				return err
			}
		}
		r.row.Index++
	}
	if len(e.unread) > 0 {
		return fmt.Errorf("%d bytes follow the block's %d rows", len(e.unread), rowCount)
	}
	return nil
}
