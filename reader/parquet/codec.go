package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/eventreplay/replay/reader/rowjson"
)

const (
	// maxLZ4Ratio follows from the format: each byte adds at most 255 to the length of a match.
	maxLZ4Ratio        = 255
	maxZstdWindowBytes = 64 << 20
	// brotliWorkingBytes is the encoders' default window.
	brotliWorkingBytes = 4 << 20
	// decoderWorkingBytes is the memory of a decoder's tables and block buffers.
	decoderWorkingBytes = 512 << 10
	hadoopHeaderBytes   = 8
)

// decompressor holds the decoders for one page at a time.
type decompressor struct {
	budget         *rowjson.Budget
	accountedBytes int
	gzip           *gzip.Reader
	zstd           *zstd.Decoder
	snappy         *snappyStream
}

func (d *decompressor) reserveWindow(windowBytes int) error {
	growth := max(0, decoderWorkingBytes+windowBytes-d.accountedBytes)
	d.accountedBytes += growth
	return d.budget.Add(growth)
}

func (d *decompressor) createZstdDecoder() (err error) {
	if d.zstd == nil {
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(maxZstdWindowBytes))
	}
	return err
}

// decompress returns the length bytes that compressed holds, in buffer if that is large enough.
func (d *decompressor) decompress(buffer, compressed []byte, codec format.CompressionCodec, length int) ([]byte, error) {
	if err := checkClaimedLength(codec, len(compressed), length); err != nil {
		return nil, err
	}
	buffer, err := d.budget.Grow(buffer[:0], length+1)
	if err != nil {
		return nil, err
	}
	switch codec {
	case format.Snappy:
		buffer, err = decodeSnappy(buffer[:length], compressed)
	case format.Lz4Raw:
		buffer, err = decodeLZ4(buffer[:length], compressed)
	case format.Lz4:
		buffer, err = decodeHadoopLZ4(buffer[:length], compressed)
	case format.Zstd:
		if err := d.createZstdDecoder(); err != nil {
			return nil, err
		}
		buffer, err = d.zstd.DecodeAll(compressed, buffer)
	default:
		var content io.Reader
		content, err = d.openGzipOrBrotli(bytes.NewReader(compressed), codec)
		if err == nil {
			buffer, err = d.budget.ReadUpTo(buffer, content, length+1)
		}
	}
	if err != nil {
		return nil, errors.New("decompress a page: " + err.Error()) // not wrapped, as in newCorruptionError
	}
	if len(buffer) != length {
		return nil, fmt.Errorf("a page does not decompress to the %d bytes that its header claims", length)
	}
	return buffer, nil
}

// checkClaimedLength prevents an allocation that compressedBytes could never fill.
func checkClaimedLength(codec format.CompressionCodec, compressedBytes, length int) error {
	if length > MaxPageBytes {
		return fmt.Errorf("a page of %d bytes after decompression exceeds the limit of %d", length, MaxPageBytes)
	}
	maxRatio := maxLZ4Ratio
	if codec == format.Snappy {
		maxRatio = maxSnappyRatio
	}
	if length > maxBufferedPageBytes && length > maxRatio*compressedBytes {
		return fmt.Errorf("a page of %d compressed bytes claims to hold %d", compressedBytes, length)
	}
	return nil
}

func isStreamable(codec format.CompressionCodec) bool {
	return codec != format.Lz4 && codec != format.Lz4Raw
}

// openStream returns the content of input. reload returns all of the compressed page again.
func (d *decompressor) openStream(input *window, codec format.CompressionCodec, length int, reload func() ([]byte, error)) (io.Reader, error) {
	switch codec {
	case format.Uncompressed:
		return input, nil
	case format.Snappy:
		if d.snappy == nil {
			d.snappy = &snappyStream{budget: d.budget}
		}
		return d.snappy, d.snappy.reset(input, length, reload)
	case format.Zstd:
		if err := d.resetZstd(input); err != nil {
			return nil, err
		}
		return d.zstd, nil
	}
	return d.openGzipOrBrotli(input, codec)
}

func (d *decompressor) resetZstd(input *window) error {
	prefix, err := input.peek(zstd.HeaderMaxSize)
	if err != nil {
		return err
	}
	var header zstd.Header
	if err := header.Decode(prefix); err != nil {
		return newCorruptionError("a page's zstd header", err)
	}
	windowBytes := header.WindowSize
	if header.SingleSegment {
		windowBytes = header.FrameContentSize
	}
	if windowBytes > maxZstdWindowBytes {
		return fmt.Errorf("a zstd window of %d bytes exceeds the limit of %d", windowBytes, maxZstdWindowBytes)
	}
	if err := d.reserveWindow(int(windowBytes) + decoderWorkingBytes); err != nil {
		return err
	}
	if err := d.createZstdDecoder(); err != nil {
		return err
	}
	return d.zstd.Reset(input)
}

func (d *decompressor) openGzipOrBrotli(input io.Reader, codec format.CompressionCodec) (io.Reader, error) {
	switch codec {
	case format.Gzip:
		if d.gzip == nil {
			d.gzip = new(gzip.Reader)
		}
		if err := d.gzip.Reset(input); err != nil {
			return nil, newCorruptionError("a page's gzip header", err)
		}
		return d.gzip, d.reserveWindow(0)
	case format.Brotli:
		return brotli.NewReader(input), d.reserveWindow(brotliWorkingBytes)
	}
	return nil, fmt.Errorf("codec %v is not supported, expected Snappy, gzip, zstd, LZ4 or Brotli", codec)
}

func (d *decompressor) close() {
	if d.zstd != nil {
		d.zstd.Close()
	}
}

func decodeLZ4(buffer, compressed []byte) ([]byte, error) {
	n, err := lz4.UncompressBlock(compressed, buffer)
	return buffer[:n], err
}

// decodeHadoopLZ4 decodes blocks that each follow their two lengths. Some writers store one bare block under this codec.
func decodeHadoopLZ4(buffer, compressed []byte) ([]byte, error) {
	free := buffer
	rest := compressed
	for len(rest) >= hadoopHeaderBytes {
		length := int(binary.BigEndian.Uint32(rest))
		compressedLength := int(binary.BigEndian.Uint32(rest[4:]))
		rest = rest[hadoopHeaderBytes:]
		if length > len(free) || compressedLength > len(rest) {
			break
		}
		block, err := decodeLZ4(free[:length], rest[:compressedLength])
		if err != nil || len(block) != length {
			break
		}
		free = free[length:]
		rest = rest[compressedLength:]
	}
	if len(free) == 0 {
		return buffer, nil
	}
	return decodeLZ4(buffer, compressed)
}
