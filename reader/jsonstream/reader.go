// Package jsonstream reads events from UTF-8 text. It splits the text into JSON values,
// resynchronizes after malformed text, and decodes the envelopes that archivers add.
package jsonstream

import (
	"errors"
	"io"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader/envelope"
)

// Reader reads the items of one stream at a time, and reuses its buffers between streams.
// Call Reset before each stream. It is not safe for concurrent use.
type Reader struct {
	// IsLegacy selects the items and ordinals of [record.RulesV0]. It takes effect at Reset.
	IsLegacy bool
	// Envelope selects the envelopes to decode. It takes effect at Reset.
	Envelope envelope.Options

	splitter  splitter
	envelopes envelope.Decoder
	item      record.Item
}

// Reset starts a new stream. A value longer than maxValueBytes becomes a [record.TooLarge] item.
// reserve is called before the buffer grows, and its error ends the stream.
func (r *Reader) Reset(source io.Reader, maxValueBytes int, reserve func(bytes int) error) {
	r.splitter.reset(source, maxValueBytes, reserve)
	r.splitter.isLegacy = r.IsLegacy
	r.envelopes.Reset(r.Envelope, r.IsLegacy)
}

// PeekPrefix returns the first buffer of the stream without consuming it. Call it at most once,
// before ReadItems, which reports any read error.
func (r *Reader) PeekPrefix() []byte {
	r.splitter.fillBuffer()
	return r.splitter.buffer
}

// ReadItems calls yield with each event, and each span of malformed text, in order. It sets neither
// Ordinal nor ConsumedSize. It returns nil at the end of the stream, or when yield returns false.
func (r *Reader) ReadItems(yield func(*record.Item) bool) error {
	for {
		if err := r.splitter.readValue(&r.item); err != nil {
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		if !r.envelopes.Decode(&r.item, yield) {
			return nil
		}
	}
}

// HasGrown reports whether the buffer exceeds its initial size. The extra memory is reserved
// for one stream only, so such a Reader must not be pooled.
func (r *Reader) HasGrown() bool { return cap(r.splitter.buffer) > initialBufferBytes }

// ReadToCapacity appends to buffer until it is full or source returns an error. Unlike
// [io.ReadFull], it keeps io.EOF distinct from a decompressor's io.ErrUnexpectedEOF.
func ReadToCapacity(source io.Reader, buffer []byte) ([]byte, error) {
	for len(buffer) < cap(buffer) {
		n, err := source.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		if err != nil {
			return buffer, err
		}
	}
	return buffer, nil
}
