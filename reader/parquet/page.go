package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxBufferedPageBytes is the size above which a page is decompressed as its values are read.
	maxBufferedPageBytes = 2 << 20
	// Once a read uses highMemoryBytes, that size is minStreamedBytes for Snappy, whose stream needs little memory.
	highMemoryBytes = 24 << 20
	// A page's header can hold two whole values, as its statistics.
	minPageHeaderBytes = 256
	maxPageHeaderBytes = 16 << 20
)

// pageReader reads the pages of one column chunk after another.
type pageReader struct {
	file File
	// sharedDecompressor serves the buffered pages of all columns, and streamDecompressor this column's streamed page.
	sharedDecompressor *decompressor
	streamDecompressor decompressor

	chunk    window
	chunkEnd int64
	codec    format.CompressionCodec

	// stored is the rest of the current page as the file holds it, and body is its content.
	stored, body window
	isStreamed   bool
	// hasReloaded is set once a Snappy page of this column could not be streamed.
	hasReloaded bool
	content     []byte // of a buffered page
	reloaded    []byte
}

func newPageReader(file File, shared *decompressor) pageReader {
	empty := window{budget: shared.budget}
	return pageReader{file: file, sharedDecompressor: shared, streamDecompressor: decompressor{budget: shared.budget}, chunk: empty, stored: empty, body: empty}
}

func (r *pageReader) reset(chunk *fetchedChunk, codec format.CompressionCodec) {
	r.codec = codec
	r.chunkEnd = chunk.getEnd()
	r.stored.resetToBytes(nil)
	r.body.resetToBytes(nil)
	if chunk.stream == nil {
		r.chunk.resetToBytes(chunk.data)
	} else {
		r.chunk.resetToStream(chunk.stream, chunk.length)
	}
}

// finishPage consumes the rest of a streamed page, so that its codec verifies its checksum.
func (r *pageReader) finishPage() error {
	if r.body.source != nil {
		if err := r.body.discard(r.body.countRemaining()); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, r.body.source, 1); err != nil && !errors.Is(err, io.EOF) {
			return newCorruptionError("a page", err)
		}
		r.body.resetToBytes(nil)
	}
	return r.stored.discard(r.stored.countRemaining())
}

// readHeader reads the next page's header. Call skipPage or openPage next.
func (r *pageReader) readHeader() (*format.PageHeader, error) {
	encoded, err := r.takeHeader()
	if err != nil {
		return nil, err
	}
	header := new(format.PageHeader)
	if err := decodeThrift(encoded, header); err != nil {
		return nil, newCorruptionError("a page header", err)
	}
	if header.CompressedPageSize < 0 || header.UncompressedPageSize < 0 || int64(header.CompressedPageSize) > r.chunk.countRemaining() {
		return nil, fmt.Errorf("a page claims %d bytes, and %d after decompression, where its column chunk has %d left",
			header.CompressedPageSize, header.UncompressedPageSize, r.chunk.countRemaining())
	}
	return header, nil
}

func (r *pageReader) takeHeader() ([]byte, error) {
	if r.chunk.countRemaining() == 0 {
		return nil, errShortData
	}
	for peekBytes := int64(minPageHeaderBytes); ; peekBytes *= 2 {
		data, err := r.chunk.peek(peekBytes)
		if err != nil {
			return nil, err
		}
		length, _, err := scanThrift(data)
		if err == nil {
			return r.chunk.take(int64(length))
		}
		isIncomplete := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if !isIncomplete || r.chunk.sourceBytes == 0 || peekBytes >= maxPageHeaderBytes {
			return nil, newCorruptionError("a page header", err)
		}
	}
}

func (r *pageReader) skipPage(header *format.PageHeader) error {
	return r.chunk.discard(int64(header.CompressedPageSize))
}

func (r *pageReader) shouldStream(header *format.PageHeader) bool {
	if header.UncompressedPageSize > maxBufferedPageBytes {
		return isStreamable(r.codec)
	}
	if r.codec != format.Snappy || r.hasReloaded || r.chunk.budget.GetUsedBytes() < highMemoryBytes {
		return false
	}
	return header.UncompressedPageSize > minStreamedBytes
}

// openPage sets stored. It verifies the page's checksum, if that has one, before any value is read.
func (r *pageReader) openPage(header *format.PageHeader) error {
	length := int64(header.CompressedPageSize)
	r.isStreamed = r.shouldStream(header)
	if r.isStreamed && header.CRC == 0 {
		r.stored.resetToStream(&r.chunk, length)
		return nil
	}
	data, err := r.chunk.take(length)
	if err != nil {
		return err
	}
	r.stored.resetToBytes(data)
	if header.CRC == 0 {
		return nil
	}
	if checksum := crc32.ChecksumIEEE(data); checksum != uint32(header.CRC) {
		return fmt.Errorf("a page's checksum is %08x, expected %08x", checksum, uint32(header.CRC))
	}
	return nil
}

// openBody sets body to the rest of stored, which has length bytes once codec is decoded.
func (r *pageReader) openBody(header *format.PageHeader, codec format.CompressionCodec, length int) error {
	if r.isStreamed && r.stored.countRemaining() > 0 {
		return r.openStreamedBody(codec, length)
	}
	data, err := r.stored.takeAll()
	if err != nil {
		return err
	}
	if codec != format.Uncompressed && length > 0 {
		r.content, err = r.sharedDecompressor.decompress(r.content, data, codec, length)
		data = r.content
	}
	r.body.resetToBytes(data)
	return err
}

func (r *pageReader) openStreamedBody(codec format.CompressionCodec, length int) error {
	inMemory := r.stored.unread
	pageEnd := r.chunkEnd - r.chunk.countRemaining() + r.stored.sourceBytes
	compressed := byteRange{offset: pageEnd - r.stored.countRemaining(), length: r.stored.countRemaining()}
	reload := func() (_ []byte, err error) {
		r.hasReloaded = true
		if r.stored.source == nil {
			return inMemory, nil
		}
		if err := checkClaimedLength(codec, int(compressed.length), length); err != nil {
			return nil, err
		}
		r.reloaded, err = r.file.readRange(compressed, r.reloaded, r.chunk.budget)
		return r.reloaded, err
	}
	content, err := r.streamDecompressor.openStream(&r.stored, codec, length, reload)
	if err != nil {
		return err
	}
	r.body.resetToStream(content, int64(length))
	return nil
}
