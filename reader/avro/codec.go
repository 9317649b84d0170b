package avro

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/eventreplay/replay/reader/rowjson"
)

const (
	// bzip2WorkingBytes and zstdWorkingBytes are the decoders' own memory, for the latter at its usual window size.
	bzip2WorkingBytes = 4 << 20
	zstdWorkingBytes  = 4 << 20
	// maxSnappyRatio follows from the format: three bytes copy at most 64.
	maxSnappyRatio = 22
)

var errBlockTooLarge = fmt.Errorf("the decompressed block exceeds the limit of %d bytes", MaxBlockBytes)

// decompressor decompresses the blocks of one file into one buffer.
type decompressor struct {
	codec  string
	budget *rowjson.Budget
	buffer []byte
	input  bytes.Reader
	flate  io.ReadCloser
	zstd   *zstd.Decoder
}

func newDecompressor(codec string, budget *rowjson.Budget) (d *decompressor, err error) {
	d = &decompressor{codec: codec, budget: budget}
	switch codec {
	case "", "null", "snappy":
	case "deflate":
		d.flate = flate.NewReader(&d.input)
	case "bzip2":
		err = budget.Add(bzip2WorkingBytes)
	case "zstandard":
		if err := budget.Add(zstdWorkingBytes); err != nil {
			return nil, err
		}
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxBlockBytes))
	default:
		err = fmt.Errorf("codec %.40q is not supported, expected null, deflate, snappy, zstandard or bzip2", codec)
	}
	return d, err
}

// decompress returns the content of block, which is valid until the next call.
func (d *decompressor) decompress(block []byte) ([]byte, error) {
	d.input.Reset(block)
	switch d.codec {
	case "snappy":
		return d.decompressSnappy(block)
	case "bzip2":
		return d.readAll(bzip2.NewReader(&d.input))
	case "deflate":
		if err := d.flate.(flate.Resetter).Reset(&d.input, nil); err != nil {
			return nil, err
		}
		return d.readAll(d.flate)
	case "zstandard":
		if err := d.zstd.Reset(&d.input); err != nil {
			return nil, err
		}
		return d.readAll(d.zstd)
	}
	return block, nil
}

func (d *decompressor) readAll(source io.Reader) (_ []byte, err error) {
	d.buffer, err = d.budget.ReadUpTo(d.buffer[:0], source, MaxBlockBytes+1)
	if errors.Is(err, io.ErrUnexpectedEOF) { // which would mean that the file is truncated
		return nil, fmt.Errorf("the %s data is incomplete", d.codec)
	}
	if len(d.buffer) > MaxBlockBytes {
		return nil, errBlockTooLarge
	}
	return d.buffer, err
}

// decompressSnappy verifies the checksum that follows the compressed data.
func (d *decompressor) decompressSnappy(block []byte) ([]byte, error) {
	compressed := block[:max(0, len(block)-crc32.Size)]
	length, err := s2.DecodedLen(compressed)
	if err != nil {
		return nil, err
	}
	if length > MaxBlockBytes {
		return nil, errBlockTooLarge
	}
	if length > maxSnappyRatio*len(compressed) {
		return nil, fmt.Errorf("%d bytes of Snappy data claim to hold %d", len(compressed), length)
	}
	d.buffer, err = d.budget.Grow(d.buffer[:0], length)
	if err != nil {
		return nil, err
	}
	content, err := s2.Decode(d.buffer[:length], compressed)
	if err != nil {
		return nil, err
	}
	checksum := crc32.ChecksumIEEE(content)
	expected := binary.BigEndian.Uint32(block[len(compressed):])
	if checksum != expected {
		return nil, fmt.Errorf("the checksum is %08x, expected %08x", checksum, expected)
	}
	return content, nil
}

func (d *decompressor) close() {
	if d.zstd != nil {
		d.zstd.Close()
	}
}
