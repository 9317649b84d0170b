package jsonstream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

const (
	initialBufferBytes = 128 << 10
	byteOrderMark      = "\ufeff"
	whitespace         = " \t\r\n"
)

// splitter finds the JSON values in a stream: one per line, concatenated, comma-separated, pretty-printed,
// or the elements of arrays. One pass finds a value's end, validates it and locates its fields.
// The result does not depend on read boundaries, so ordinals are stable across a resume.
type splitter struct {
	source        io.Reader
	maxValueBytes int
	reserve       func(int) error
	isLegacy      bool // see Reader.IsLegacy

	buffer        []byte
	position      int   // buffer[position:] is unread
	bufferOffset  int64 // stream offset of buffer[0]
	err           error // the error that follows buffer; nil while source has more
	compactBuffer []byte

	line   int64
	indent int // whitespace bytes before the first value on the current line

	started         bool // a value or an array has begun
	startsWithArray bool
	inArray         bool
	// singleLineUntil is the stream offset before which a value cannot span lines. It keeps
	// a sequence of unclosed braces from being scanned once for each of its lines.
	singleLineUntil int64
	// lineEndSearchOffset is a stream offset up to which the unread text is known to have no newline.
	lineEndSearchOffset int64

	// The remaining fields serve recovery after malformed text.
	hasCommaSeparators bool // a comma has separated values outside an array
	isTruncated        bool // a lookahead has reached a read error
	candidate          eventjson.Event
	failedScanBytes    int64 // the total length of the scans that ended at an error
	failedScanEnd      int64 // the highest stream offset that one of them reached
}

func (s *splitter) reset(source io.Reader, maxValueBytes int, reserve func(int) error) {
	if s.buffer == nil {
		s.buffer = make([]byte, 0, initialBufferBytes)
	}
	*s = splitter{
		source:        source,
		maxValueBytes: maxValueBytes,
		reserve:       reserve,
		buffer:        s.buffer[:0],
		compactBuffer: s.compactBuffer,
		line:          1,
	}
}

// streamOffset returns the stream offset of the first unread byte.
func (s *splitter) streamOffset() int64 { return s.bufferOffset + int64(s.position) }

// fillBuffer discards the consumed bytes and reads more. It returns false if the stream has ended or failed.
func (s *splitter) fillBuffer() bool {
	if s.err != nil {
		return false
	}
	unread := s.buffer[s.position:]
	target := s.buffer[:0]
	capacity := cap(s.buffer)
	maxCapacity := s.maxValueBytes + initialBufferBytes
	if len(unread) > capacity/2 && capacity < maxCapacity {
		newCapacity := min(2*capacity, maxCapacity)
		// The factor of 2 covers the copies that compaction and edits make.
		s.err = s.reserve(2 * (newCapacity - capacity))
		if s.err != nil {
			return false
		}
		target = make([]byte, 0, newCapacity)
	}
	s.bufferOffset += int64(s.position)
	s.position = 0
	s.buffer, s.err = ReadToCapacity(s.source, append(target, unread...))
	return true
}

// peekByte returns the unread byte at offset, or false past the end of the stream.
// Past maxValueBytes it returns a newline.
func (s *splitter) peekByte(offset int) (byte, bool) {
	if offset > s.maxValueBytes {
		return '\n', true
	}
	for s.position+offset >= len(s.buffer) {
		if !s.fillBuffer() {
			return 0, false
		}
	}
	return s.buffer[s.position+offset], true
}

// peekByteNotIn is peekByte for the first byte at or after offset that is not in skipped.
func (s *splitter) peekByteNotIn(offset int, skipped string) (byte, bool) {
	for ; ; offset++ {
		c, ok := s.peekByte(offset)
		if !ok || offset > s.maxValueBytes || strings.IndexByte(skipped, c) < 0 {
			return c, ok
		}
	}
}

// readValue reads one value, or one span of malformed text, into item. It returns io.EOF at the
// end of the stream. Text that a read error truncates is never an item.
func (s *splitter) readValue(item *record.Item) error {
	if err := s.skipToValue(); err != nil {
		return err
	}
	item.Line = s.line
	item.Decision = record.Accepted
	item.Detail = ""
	length, valid := s.scanValue(item)
	if !valid || !s.hasDelimiterAt(length) {
		_, hasMore := s.peekByteNotIn(length, " \t")
		if !hasMore && !errors.Is(s.err, io.EOF) {
			return s.err
		}
		if s.isLegacy {
			return s.skipInvalidJSON(item, length)
		}
		return s.skipMalformedValue(item, length)
	}
	if s.isTruncated {
		return s.err
	}
	item.Raw = s.buffer[s.position : s.position+length]
	if &item.JSON()[0] != &item.Raw[0] { // the lookahead moved the buffer's contents
		item.Scan(item.Raw)
	}
	s.position += length
	if bytes.IndexByte(item.Raw, '\n') >= 0 {
		s.line += int64(bytes.Count(item.Raw, []byte("\n")))
		s.compactBuffer = item.Compact(s.compactBuffer)
		item.Raw = s.compactBuffer
	}
	return nil
}

// skipToValue skips whitespace, byte-order marks, commas and the brackets of top-level arrays.
func (s *splitter) skipToValue() error {
	atLineStart := !s.started
	for ; ; s.position++ {
		c, ok := s.peekByte(0)
		switch {
		case !ok && s.inArray && errors.Is(s.err, io.EOF):
			return fmt.Errorf("unterminated JSON array: the input ends on line %d", s.line)
		case !ok:
			return s.err
		case c == '{':
			s.started = true
			return nil
		case c == '\n':
			s.line++
			s.indent = 0
			atLineStart = true
		case eventjson.IsSpace(c):
			if atLineStart {
				s.indent++
			}
		case s.inArray && (c == ',' || c == ']'):
			s.inArray = c == ','
		case c == ',' && !s.isLegacy:
			s.hasCommaSeparators = true
		case c == '[' && s.isAtEventArray():
			s.started = true
			s.startsWithArray = true
			s.inArray = true
		case s.hasByteOrderMarkAt(0):
			s.position += len(byteOrderMark) - 1
		default:
			s.started = true
			return nil
		}
	}
}

// isAtEventArray reports whether the unread "[" opens an array of events. In a stream
// that does not start with such an array, every array is an ordinary value.
func (s *splitter) isAtEventArray() bool {
	if s.inArray {
		return false
	}
	if s.started && !s.startsWithArray {
		return false
	}
	first, _ := s.peekByteNotIn(1, whitespace)
	return first == '{' || first == ']'
}

func (s *splitter) hasByteOrderMarkAt(offset int) bool {
	_, ok := s.peekByte(offset + len(byteOrderMark) - 1)
	return ok && bytes.HasPrefix(s.buffer[s.position+offset:], []byte(byteOrderMark))
}

// scanValue calls [eventjson.Event.Scan], and refills the buffer until more text cannot change the result.
func (s *splitter) scanValue(item *record.Item) (length int, valid bool) {
	for {
		window := s.buffer[s.position:min(len(s.buffer), s.position+s.maxValueBytes)]
		isFinal := len(window) == s.maxValueBytes
		if s.streamOffset() < s.singleLineUntil {
			if lineEnd := s.findLineEnd(window); lineEnd >= 0 {
				window = window[:lineEnd]
				isFinal = true
			}
		}
		length, valid = item.Scan(window)
		if length < len(window) || isFinal {
			return length, valid
		}
		if !s.fillBuffer() {
			return length, valid
		}
	}
}

// findLineEnd returns the index of the first newline in window, which starts at the unread text, or -1.
// It does not search the same text again for each value on a long line.
func (s *splitter) findLineEnd(window []byte) int {
	searchedBytes := int(min(max(s.lineEndSearchOffset-s.streamOffset(), 0), int64(len(window))))
	index := bytes.IndexByte(window[searchedBytes:], '\n')
	if index < 0 {
		s.lineEndSearchOffset = s.streamOffset() + int64(len(window))
		return -1
	}
	s.lineEndSearchOffset = s.streamOffset() + int64(searchedBytes+index)
	return searchedBytes + index
}

// hasDelimiterAt reports whether the text at offset can follow a value.
func (s *splitter) hasDelimiterAt(offset int) bool {
	c, ok := s.peekByteNotIn(offset, " \t")
	switch {
	case !ok: // an object is complete even if a read error follows it
		return errors.Is(s.err, io.EOF) || s.buffer[s.position] == '{'
	case c == '\n' || c == '\r' || c == '{':
		return true
	case s.inArray && (c == ']' || (c == ',' && s.isLegacy)):
		return true
	case s.hasByteOrderMarkAt(offset):
		return true
	}
	return !s.isLegacy && s.isSeparateFromNextText(offset)
}

// isSeparateFromNextText reports whether the valid value of the given length is complete, although a comma or other
// text follows on its line. A misplaced brace makes the start of an object valid, and leaves the rest after it.
func (s *splitter) isSeparateFromNextText(length int) bool {
	start := s.streamOffset()
	isObject := s.buffer[s.position] == '{'
	next, c, _ := s.skipSpaceAt(start + int64(length))
	if c != ',' {
		return isObject && !s.continuesValue(start, next)
	}
	if !isObject {
		return s.inArray || s.buffer[s.position] == '"' || s.buffer[s.position] == 'n'
	}
	next, c, hasNewline := s.skipSpaceAt(next + 1)
	if c == '{' || (hasNewline && !s.inArray) {
		return true
	}
	return s.peekMemberName(next) == nil || !s.continuesValue(start, next)
}
