package restore

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/reader"
)

const (
	// maxRawValueBytes limits the allocation that a corrupt length can cause.
	maxRawValueBytes = 128 << 20
	// rawBufferBytes is the size of the largest value that is read without a copy.
	rawBufferBytes = 128 << 10
	// maxZstdWindowBytes is the window of the archiver's encoder.
	maxZstdWindowBytes = 1 << 20
	zstdWorkingBytes   = 4 * maxZstdWindowBytes
)

var rawReaderPool = sync.Pool{New: func() any {
	return &rawReader{compressed: bufio.NewReaderSize(nil, 64<<10), values: bufio.NewReaderSize(nil, rawBufferBytes)}
}}

// rawReader reads one raw object at a time; see [archive.RawMagic].
type rawReader struct {
	download           downloadReader
	compressed, values *bufio.Reader
	gzipReader         gzip.Reader
	zstdReader         *zstd.Decoder
	// largeValue backs a value above rawBufferBytes.
	largeValue []byte
	item       record.Item
}

// downloadReader counts the bytes of a download and records its error, which a decompressor may report as corrupt data.
type downloadReader struct {
	body      io.Reader
	byteCount int64
	err       error
}

func (d *downloadReader) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.byteCount += int64(n)
	if err != nil && err != io.EOF { // a wrapped io.EOF is a failure
		d.err = err
	}
	return n, err
}

// readRawObject visits each value of request.Object up to request.To, as an item that has only IsRaw, Raw and its position.
func readRawObject(ctx context.Context, objectStore *store.Store, request reader.Request) error {
	body := objectStore.Read(ctx, store.Object{Key: request.Object.Key, Size: request.Object.Size, RequireSize: true})
	defer body.Close()
	return readRawStream(body, request)
}

// readRawStream is readRawObject for the stored bytes of the object.
func readRawStream(body io.Reader, request reader.Request) error {
	r := rawReaderPool.Get().(*rawReader)
	defer r.release()
	r.download = downloadReader{body: body}
	r.compressed.Reset(&r.download)
	isZstd := strings.HasSuffix(request.Object.Key, ".zst")
	if isZstd {
		if err := request.ReserveMemory(zstdWorkingBytes); err != nil {
			return err
		}
	}
	if err := r.readHeader(isZstd); err != nil {
		return r.classifyError(err)
	}
	return r.visitValues(request)
}

func (r *rawReader) release() {
	r.download = downloadReader{}
	r.largeValue = nil
	r.item.Raw = nil
	rawReaderPool.Put(r)
}

func (r *rawReader) readHeader(isZstd bool) error {
	if err := r.startDecompressor(isZstd); err != nil {
		return err
	}
	header, err := r.values.Peek(len(archive.RawMagic) + 1)
	if err != nil {
		return err
	}
	if !bytes.HasPrefix(header, []byte(archive.RawMagic)) {
		return fmt.Errorf("the object starts with %q, expected %q", header, archive.RawMagic)
	}
	if version := header[len(archive.RawMagic)]; version > archive.RawVersion {
		return fmt.Errorf("the object has format version %d, and this release reads up to %d; upgrade", version, archive.RawVersion)
	}
	_, err = r.values.Discard(len(header))
	return err
}

func (r *rawReader) startDecompressor(isZstd bool) error {
	if !isZstd {
		r.values.Reset(&r.gzipReader)
		return r.gzipReader.Reset(r.compressed)
	}
	if r.zstdReader == nil { // the options are valid, and a concurrency of 1 starts no goroutine
		r.zstdReader, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindowBytes))
	}
	r.values.Reset(r.zstdReader)
	return r.zstdReader.Reset(r.compressed)
}

func (r *rawReader) visitValues(request reader.Request) error {
	for ordinal := int64(0); request.To == 0 || ordinal < request.To; ordinal++ {
		size, err := binary.ReadUvarint(r.values)
		if errors.Is(err, io.EOF) && r.download.err == nil {
			return nil
		}
		if err == nil && size > maxRawValueBytes {
			err = fmt.Errorf("value %d has %d bytes; the limit is %d", ordinal+1, size, maxRawValueBytes)
		}
		if err != nil {
			return r.classifyError(err)
		}
		if size > rawBufferBytes && int(size) > len(r.largeValue) {
			if err := request.ReserveMemory(int(size) - len(r.largeValue)); err != nil {
				return err
			}
			r.largeValue = make([]byte, size)
		}
		item := &r.item
		item.Raw, err = r.readValue(int(size))
		if err != nil {
			return r.classifyError(err)
		}
		item.IsRaw = true
		item.Ordinal = ordinal
		item.Line = ordinal + 1
		item.ConsumedSize = r.download.byteCount
		if err := request.Visit(item); err != nil {
			return err
		}
	}
	return nil
}

// readValue returns the next size bytes, which are not nil, and are valid until the next read.
func (r *rawReader) readValue(size int) ([]byte, error) {
	if size > rawBufferBytes {
		_, err := io.ReadFull(r.values, r.largeValue[:size])
		return r.largeValue[:size], err
	}
	value, err := r.values.Peek(size)
	if err != nil {
		return nil, err
	}
	_, err = r.values.Discard(size) // it reads nothing, so value stays in place
	return value, err
}

// classifyError attributes an error of the decompressed stream to the store or to the object.
func (r *rawReader) classifyError(err error) error {
	if r.download.err != nil {
		return classifyStoreError(r.download.err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the object is truncated at byte %d", r.download.byteCount)
	}
	return &reader.ObjectError{Err: err}
}
