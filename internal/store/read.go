package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/eventreplay/replay/internal/store/backend"
)

var errReaderClosed = errors.New("the reader is closed")

// Read returns the object's stored bytes, never decompressed. It sends no request before the first read.
//
// A download that fails or times out resumes at the next unread byte; time between reads does not count
// towards a timeout. All bytes come from one version: object.Version, or else the first one received.
// Every error other than io.EOF and the context's is an *Error, and is permanent. To interrupt a read,
// cancel ctx: Close must not be called during one.
func (s *Store) Read(ctx context.Context, object Object) io.ReadCloser {
	return s.newObjectReader(ctx, object)
}

// ReadRange is Read for length bytes at offset. It ends early if the object does. It requires object.Version,
// so that all ranges come from one version.
func (s *Store) ReadRange(ctx context.Context, object Object, offset, length int64) io.ReadCloser {
	r := s.newObjectReader(ctx, object)
	r.offset = offset
	r.end = offset + length
	if length == 0 && r.err == nil {
		r.terminate(io.EOF)
	}
	return r
}

func (s *Store) newObjectReader(ctx context.Context, object Object) *objectReader {
	r := &objectReader{
		ctx:     ctx,
		store:   s,
		object:  object,
		retries: s.newRetryState(ctx, request{op: opGet, key: object.Key}),
	}
	if object.Key == "" {
		r.terminate(s.newError(opGet, "", errEmptyKey))
	}
	return r
}

type objectReader struct {
	ctx     context.Context
	store   *Store
	object  Object
	retries *retryState
	offset  int64 // Of the next byte to return to the caller.
	end     int64 // The exclusive end of the range, or 0 for the end of the object.
	err     error // Once set, every read returns it.

	// The download in progress, if body is not nil.
	body           io.ReadCloser
	bodyOffset     int64 // Less than offset while the store resends bytes because it ignored the range.
	objectSize     int64
	downloadCtx    context.Context
	cancelDownload context.CancelFunc
	watchdog       *time.Timer // Calls cancelDownload. It runs only during a call to the store.
}

func (r *objectReader) Read(p []byte) (int, error) {
	if len(p) == 0 || r.err != nil {
		return 0, r.err
	}
	if r.end > 0 {
		p = p[:min(int64(len(p)), r.end-r.offset)]
	}
	var n int
	var atEOF bool
	err := r.retries.run(func() (err error) {
		n, err = r.readAtLeastOneByte(p)
		if err == io.EOF { //nolint:errorlint // An SDK's error that wraps io.EOF is a connection failure.
			atEOF = true
			return nil
		}
		if err != nil {
			err = classifyTimeout(r.downloadCtx, err)
			r.closeBody()
		}
		return err
	})
	if err != nil {
		r.terminate(r.addOffset(err))
	} else if atEOF {
		r.store.observer.Request(opGet, nil)
		r.closeBody()
		r.terminate(io.EOF)
	}
	if n > 0 {
		return n, nil
	}
	return 0, r.err
}

// readAtLeastOneByte opens a download if none is open, and reads until it has new bytes or an error.
// With n > 0, the error is nil, io.EOF or permanent.
func (r *objectReader) readAtLeastOneByte(p []byte) (n int, err error) {
	if r.body == nil {
		if err := r.openBody(); err != nil {
			return 0, err
		}
	}
	for n == 0 && err == nil {
		if err := r.ctx.Err(); err != nil {
			return 0, err
		}
		n, err = r.readBody(p)
	}
	isTransient := err != nil && err != io.EOF && !backend.IsPermanent(err) //nolint:errorlint // As in Read.
	if n > 0 && isTransient {
		// Return these bytes before the backoff delay. The next read receives the error.
		r.body = failedBody{Closer: r.body, err: err}
		return n, nil
	}
	return n, err
}

// readBody reads from the body once, and discards bytes that the caller has already received.
func (r *objectReader) readBody(p []byte) (int, error) {
	duplicateBytes := r.offset - r.bodyOffset
	if duplicateBytes > 0 {
		p = p[:min(int64(len(p)), duplicateBytes)]
	}
	r.watchdog.Reset(r.retries.attemptTimeout())
	n, err := r.body.Read(p)
	r.watchdog.Stop()
	r.bodyOffset += int64(n)
	if duplicateBytes > 0 {
		n = 0
	}
	r.offset += int64(n)
	switch {
	case backend.IsPermanent(err):
		return n, err
	case r.end > 0 && r.offset == r.end:
		return n, io.EOF
	case err == nil:
		return n, nil
	case r.bodyOffset == r.objectSize:
		return n, io.EOF
	case r.bodyOffset < r.objectSize && errors.Is(err, io.EOF):
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func (r *objectReader) openBody() error {
	r.downloadCtx, r.cancelDownload = context.WithCancel(r.ctx)
	r.watchdog = time.AfterFunc(r.retries.attemptTimeout(), r.cancelDownload)
	download, err := r.store.backend.Get(r.downloadCtx, r.object, r.offset, r.end)
	r.watchdog.Stop()
	if err != nil {
		return err
	}
	r.body = download.Body
	r.bodyOffset = download.Start
	r.objectSize = download.Size
	if err := r.validateDownload(download); err != nil {
		return err
	}
	if r.object.Version == "" {
		r.object.Version = download.Version
	}
	return nil
}

// validateDownload checks that download continues the bytes that the caller has received.
func (r *objectReader) validateDownload(download backend.Download) error {
	bothVersioned := r.object.Version != "" && download.Version != ""
	switch {
	case bothVersioned && download.Version != r.object.Version:
		return backend.NewPermanentError(ErrChanged, "")
	case r.object.RequireSize && download.Size >= 0 && download.Size != r.object.Size:
		return backend.NewPermanentError(nil, fmt.Sprintf("the object has %d bytes, expected %d", download.Size, r.object.Size))
	case r.end > 0 && r.object.Version == "":
		return backend.NewPermanentError(nil, "cannot read a range: the store reports no object version")
	case r.offset > 0 && r.object.Version == "":
		return backend.NewPermanentError(nil, "cannot resume the interrupted download: the store reports no object version")
	case download.Start > r.offset:
		return backend.NewPermanentError(nil, fmt.Sprintf("the response has the wrong range: expected a start at byte %d", r.offset))
	}
	return nil
}

// addOffset returns err with the current offset if err is an *Error. It copies, because the observer may retain err.
func (r *objectReader) addOffset(err error) error {
	storeError, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	withOffset := *storeError
	withOffset.Offset = r.offset
	return &withOffset
}

// terminate makes every later read return err.
func (r *objectReader) terminate(err error) {
	r.err = err
	r.retries.close()
}

func (r *objectReader) closeBody() {
	if r.body != nil {
		_ = r.body.Close() // The body is read-only, so an error loses no data.
		r.body = nil
	}
	if r.cancelDownload != nil {
		r.cancelDownload()
	}
}

func (r *objectReader) Close() error {
	if r.body != nil {
		r.store.observer.Request(opGet, nil)
	}
	r.closeBody()
	if r.err == nil {
		r.terminate(r.store.newError(opGet, r.object.Key, errReaderClosed))
	}
	return nil
}

// failedBody returns a deferred read error.
type failedBody struct {
	io.Closer
	err error
}

func (b failedBody) Read([]byte) (int, error) { return 0, b.err }
