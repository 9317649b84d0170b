package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/eventreplay/replay/reader/rowjson"
)

// windowReadBytes is the least that a window reads from its source at a time.
const windowReadBytes = 32 << 10

var errShortData = errors.New("the data ends before the size or the count that its metadata claims")

// window reads a known number of bytes, which are either all in memory or come from a stream.
// A slice that it returns is valid until the next call.
type window struct {
	unread      []byte
	source      io.Reader
	sourceBytes int64 // not yet read from source
	buffer      []byte
	budget      *rowjson.Budget
}

func (w *window) resetToBytes(data []byte) {
	w.unread = data
	w.source = nil
	w.sourceBytes = 0
}

func (w *window) resetToStream(source io.Reader, length int64) {
	w.unread = nil
	w.source = source
	w.sourceBytes = length
}

func (w *window) countRemaining() int64 { return int64(len(w.unread)) + w.sourceBytes }

// checkLength fails unless the next length bytes exist, and may be in memory at once.
func (w *window) checkLength(length int64) error {
	if length < 0 || length > w.countRemaining() {
		return errShortData
	}
	if length > MaxPageBytes {
		return fmt.Errorf("%d bytes of one page must be in memory, which exceeds the limit of %d", length, MaxPageBytes)
	}
	return nil
}

// fill makes unread hold at least length bytes.
func (w *window) fill(length int64) (err error) {
	if uint64(length) <= uint64(len(w.unread)) {
		return nil
	}
	if err := w.checkLength(length); err != nil {
		return err
	}
	target := min(max(length, int64(len(w.unread))+windowReadBytes), w.countRemaining())
	w.sourceBytes -= target - int64(len(w.unread))
	w.buffer, err = w.budget.ReadUpTo(append(w.buffer[:0], w.unread...), w.source, int(target))
	w.unread = w.buffer
	if errors.Is(err, io.ErrUnexpectedEOF) || (err == nil && int64(len(w.buffer)) < target) {
		return errShortData
	}
	return err
}

// peek returns all the bytes in memory, which are at least length unless fewer remain.
func (w *window) peek(length int64) ([]byte, error) {
	err := w.fill(min(length, w.countRemaining()))
	return w.unread, err
}

func (w *window) take(length int64) ([]byte, error) {
	if uint64(length) > uint64(len(w.unread)) {
		if err := w.fill(length); err != nil {
			return nil, err
		}
	}
	data := w.unread[:length]
	w.unread = w.unread[length:]
	return data, nil
}

func (w *window) takeAll() ([]byte, error) { return w.take(w.countRemaining()) }

// takeRetained is take for bytes that must outlive later calls. It copies those of a stream to *storage.
func (w *window) takeRetained(length int64, storage *[]byte) (_ []byte, err error) {
	if w.source == nil {
		return w.take(length)
	}
	if err := w.checkLength(length); err != nil {
		return nil, err
	}
	*storage, err = w.budget.ReadUpTo((*storage)[:0], w, int(length))
	return *storage, err
}

func (w *window) discard(length int64) error {
	for length > 0 {
		skipped, err := w.take(min(length, windowReadBytes))
		if err != nil {
			return err
		}
		length -= int64(len(skipped))
	}
	return nil
}

func (w *window) Read(p []byte) (int, error) {
	if w.countRemaining() == 0 {
		return 0, io.EOF
	}
	if err := w.fill(1); err != nil {
		return 0, err
	}
	n := copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}
