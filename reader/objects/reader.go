package objects

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"
	"sync/atomic"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/jsonstream"
)

// minValueLimitBytes is the lower bound of the size limit on one JSON value.
const minValueLimitBytes = 4 << 20

// errObjectChanged means that a retried object does not start with the events that the first run read.
var errObjectChanged = errors.New("object changed")

var objectReaderPool = sync.Pool{New: func() any { return new(objectReader) }}

// objectReader reads one object. Its buffers are pooled, and its readState is not.
type objectReader struct {
	readState
	decompressor decompressor
	json         jsonstream.Reader
}

// objectDownload controls the requests for the planned version of one object.
type objectDownload struct {
	body      io.ReadCloser // the whole object
	openRange func(offset, length int64) io.ReadCloser
	cancel    func()
}

type readState struct {
	request  reader.Request
	download *countingReader

	nextOrdinal int64
	lastLine    int64  // of the item before nextOrdinal
	digest      uint32 // of the items before nextOrdinal
	digestErr   error  // wraps errObjectChanged
	callerErr   error  // from request.Visit or request.Reserve

	// These fields apply to Parquet and Avro.
	hasRows         bool
	hasSkippedItems bool  // digest is then incomplete
	consumedSize    int64 // if that exceeds the bytes of download
}

func acquireObjectReader(request reader.Request, body io.Reader) *objectReader {
	r := objectReaderPool.Get().(*objectReader)
	r.readState = readState{request: request, download: &countingReader{source: body}}
	return r
}

func (r *objectReader) release() {
	r.readState = readState{}
	if !r.json.HasGrown() {
		objectReaderPool.Put(r)
	}
}

func (r *objectReader) reserveMemory(bytes int) error {
	err := r.request.ReserveMemory(bytes)
	r.callerErr = cmp.Or(r.callerErr, err)
	return err
}

// readItems decompresses the download, checks its format and visits its items. Pass its result to classifyError.
func (r *objectReader) readItems(maxEventBytes int, download objectDownload) error {
	text, err := r.decompressor.open(r.download, r.reserveMemory)
	defer r.decompressor.close()
	if err != nil {
		return err
	}
	// An envelope can hold many events, so a value can exceed maxEventBytes.
	maxValueBytes := max(minValueLimitBytes, 2*maxEventBytes)
	if read := r.findRowFormat(text, download); read != nil {
		return r.readRows(read, maxValueBytes, download.cancel)
	}
	if r.request.Object.Size >= readAheadMinObjectBytes {
		if err := r.reserveMemory(readAheadBytes); err != nil {
			return err
		}
		readAhead := newReadAheadReader(text)
		defer readAhead.stop(download.cancel)
		text = readAhead
	}
	r.json.IsLegacy = r.request.IsLegacy
	r.json.Envelope = r.request.Envelope
	r.json.Reset(text, maxValueBytes, r.reserveMemory)
	if err := checkFormat(r.json.PeekPrefix(), r.request.IsLegacy); err != nil {
		return err
	}
	if err := r.json.ReadItems(r.visitItem); err != nil {
		return err
	}
	if r.digestErr != nil {
		return r.digestErr
	}
	reachedTo := r.request.To > 0 && r.nextOrdinal == r.request.To
	if !reachedTo && r.nextOrdinal < r.request.Object.Start {
		return fmt.Errorf("%w: found %d events, expected at least %d; start a new run", errObjectChanged, r.nextOrdinal, r.request.Object.Start)
	}
	return nil
}

// visitItem numbers item and passes it to request.Visit. It reports whether the read continues.
func (r *objectReader) visitItem(item *record.Item) bool {
	item.Ordinal = r.nextOrdinal
	item.ConsumedSize = max(r.download.byteCount.Load(), r.consumedSize)
	item.ApplyMapping(r.request.Mapping)
	r.digest = updateDigest(r.digest, item)
	if item.Ordinal+1 == r.request.Object.Start {
		r.digestErr = r.verifyDigest()
		if r.digestErr != nil {
			return false
		}
	}
	if item.Ordinal >= r.request.From {
		if err := r.request.Visit(item); err != nil {
			r.callerErr = err
			return false
		}
	}
	r.lastLine = item.Line
	r.nextOrdinal++
	return r.nextOrdinal != r.request.To
}

// verifyDigest compares the digest of the first Object.Start items with Object.Digest, if that is set.
func (r *objectReader) verifyDigest() error {
	object := &r.request.Object
	if object.Digest == 0 || object.Digest == r.digest {
		return nil
	}
	if r.hasRows {
		return fmt.Errorf("%w: the digest of its events up to row %d is %08x, expected %08x; start a new run",
			errObjectChanged, (object.Start-1)/ordinalsPerRow+1, r.digest, object.Digest)
	}
	return fmt.Errorf("%w: the digest of its first %d events is %08x, expected %08x; start a new run",
		errObjectChanged, object.Start, r.digest, object.Digest)
}

var castagnoliTable = crc32.MakeTable(crc32.Castagnoli)

// updateDigest adds the item's length and message id to digest. They distinguish one
// object from another at a fraction of the cost of a full checksum.
func updateDigest(digest uint32, item *record.Item) uint32 {
	digest += uint32(len(item.Raw))
	if item.Decision != record.Accepted {
		return digest
	}
	return crc32.Update(digest, castagnoliTable, item.MessageID())
}

// classifyError attributes the result of readItems to the caller, the store or the object.
func (r *objectReader) classifyError(err error) error {
	if r.callerErr != nil {
		return r.callerErr
	}
	if err == nil {
		return nil
	}
	_, isFormatError := errors.AsType[formatError](err)
	switch {
	case isFormatError || errors.Is(err, errObjectChanged):
		return r.newObjectError(err)
	case r.download.err != nil:
		return r.classifyDownloadError(r.download.err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return r.newObjectError(fmt.Errorf("the object is truncated at byte %d", r.request.Object.Size))
	}
	return r.newObjectError(err)
}

func (r *objectReader) classifyDownloadError(err error) error {
	if errors.Is(err, store.ErrUnavailable) {
		return fmt.Errorf("%w: %w", reader.ErrTransient, err)
	}
	if errors.Is(err, store.ErrCredentials) || errors.Is(err, store.ErrNoBucket) {
		return err
	}
	if _, isStoreError := errors.AsType[*store.Error](err); !isStoreError {
		return err
	}
	return r.newObjectError(err)
}

func (r *objectReader) newObjectError(err error) error {
	if r.nextOrdinal < r.request.From {
		return &reader.ObjectError{Err: err}
	}
	if r.hasSkippedItems {
		return &reader.ObjectError{Err: err}
	}
	if r.nextOrdinal > 0 && !r.hasRows {
		err = fmt.Errorf("%w; the last good line is %d, and %d events were read up to it", err, r.lastLine, r.nextOrdinal)
	}
	return &reader.ObjectError{Err: err, Digest: r.digest}
}

// countingReader counts the bytes of a download and records its error, which a
// decompressor may report as corrupt data.
type countingReader struct {
	source    io.Reader
	byteCount atomic.Int64
	err       error
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	c.byteCount.Add(int64(n))
	if err != nil && err != io.EOF { // a wrapped io.EOF is a failure
		c.err = err
	}
	return n, err
}
