package jsonstream

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

const (
	// oversizedPrefixBytes is how much of a value over maxValueBytes its reject retains.
	oversizedPrefixBytes = 4 << 10
	// maxRescanBytes is how far a failed scan may overrun the malformed span before singleLineUntil applies.
	maxRescanBytes = 4 << 10
)

// skipInvalidJSON makes one item of the text up to the probable start of the next value.
// The first validBytes bytes of the unread text are a prefix of valid JSON. It handles
// pretty-printed objects, and under [record.RulesV0] all malformed text.
func (s *splitter) skipInvalidJSON(item *record.Item, validBytes int) error {
	scanner := s.newResyncScanner(validBytes)
	if !s.isLegacy {
		if err := s.extendOverBatch(&scanner); err != nil {
			return err
		}
	}
	startOffset := s.streamOffset()
	var prefix []byte // set once the span exceeds maxValueBytes
	length := 0       // scanner has consumed buffer[position:position+length]
	for {
		consumed, found := scanner.findEnd(s.buffer[s.position+length:])
		length += consumed
		if length > s.maxValueBytes {
			if prefix == nil {
				prefix = bytes.Clone(s.buffer[s.position : s.position+min(length, oversizedPrefixBytes)])
			}
			// Retain one byte, because findEnd can return -1.
			s.position += length - 1
			length = 1
		}
		if found {
			break
		}
		if s.fillBuffer() {
			continue
		}
		if !errors.Is(s.err, io.EOF) {
			return s.err
		}
		break
	}
	if prefix == nil {
		prefix = bytes.TrimRight(s.buffer[s.position:s.position+length], whitespace)
	}
	s.position += length
	s.line += scanner.lineCount
	if s.isTruncated {
		return s.err
	}
	s.setReject(item, prefix, startOffset, validBytes)
	return nil
}

// setReject makes item the malformed span from startOffset to the unread text. text is that span, or a prefix of it.
func (s *splitter) setReject(item *record.Item, text []byte, startOffset int64, validBytes int) {
	size := s.streamOffset() - startOffset
	if int64(validBytes) > size+maxRescanBytes {
		s.singleLineUntil = startOffset + int64(validBytes)
	}
	if size < int64(s.maxValueBytes) {
		item.Raw = text
		item.Decision = record.InvalidJSON
		item.Detail = eventjson.DescribeInvalid(text, validBytes)
		return
	}
	item.Raw = text[:min(len(text), oversizedPrefixBytes)]
	item.Decision = record.TooLarge
	item.Detail = fmt.Sprintf("value is %d bytes; no value over %d is read", size, s.maxValueBytes)
}

func (s *splitter) isAtPrettyObject() bool {
	secondByte, _ := s.peekByteNotIn(1, " \t\r")
	return s.buffer[s.position] == '{' && secondByte == '\n'
}

func (s *splitter) newResyncScanner(validBytes int) resyncScanner {
	return resyncScanner{
		prettyPrinted: s.isAtPrettyObject(),
		inArray:       s.inArray,
		valueIndent:   s.indent,
		validBytes:    int64(validBytes),
		lineIndent:    -1,
	}
}

// resyncScanner finds the end of a span of malformed text. For a pretty-printed object, that is a
// brace indented no more than valueIndent. Otherwise it is the first of: the end of the line, the
// end of an array element, and the boundary between two concatenated objects.
type resyncScanner struct {
	prettyPrinted bool
	inArray       bool
	valueIndent   int
	validBytes    int64
	// batch, if set, keeps the span from ending before the end of a batch's array.
	batch *batchTracker

	byteCount  int64
	lineCount  int64
	lastBytes  uint32 // the last four bytes, the latest in the low byte
	lineIndent int    // whitespace bytes on the current line, or -1 after any other byte
	depth      int
	inString   bool
	escaped    bool
}

// objectBoundary is `}{"` in the encoding of lastBytes.
const objectBoundary = '}'<<16 | '{'<<8 | '"'

// findEnd returns how many bytes of text belong to the span, and whether the span ends there.
// consumed is -1 if the span ends before the last byte of the previous call's text.
func (r *resyncScanner) findEnd(text []byte) (consumed int, found bool) {
	for i, c := range text {
		r.byteCount++
		r.lastBytes = r.lastBytes<<8 | uint32(c)
		if r.batch != nil && r.trackBatch(c) {
			continue
		}
		switch {
		case r.prettyPrinted:
			atValueIndent := r.lineIndent >= 0 && r.lineIndent <= r.valueIndent
			if atValueIndent && c == '{' {
				return i, true
			}
			if atValueIndent && c == '}' {
				return i + 1, true
			}
			r.trackIndent(c)
		case c == '\n':
			return i, true
		case r.inArray:
			if r.trackElement(c) {
				return i, true
			}
		case r.lastBytes&0xffffff == objectBoundary && r.byteCount >= r.validBytes:
			return i - 1, true
		}
	}
	return len(text), false
}

// trackBatch reports whether c precedes the end of the batch's array. If not, it clears r.batch.
func (r *resyncScanner) trackBatch(c byte) (isInBatch bool) {
	r.batch.advance(c)
	if r.batch.hasEnded() {
		r.batch = nil
		return false
	}
	r.trackIndent(c)
	return true
}

func (r *resyncScanner) trackIndent(c byte) {
	switch {
	case c == '\n':
		r.lineCount++
		r.lineIndent = 0
	case !eventjson.IsSpace(c):
		r.lineIndent = -1
	case r.lineIndent >= 0:
		r.lineIndent++
	}
}

// trackElement updates the string and nesting state, and reports whether c ends an array element.
func (r *resyncScanner) trackElement(c byte) (isEnd bool) {
	switch {
	case r.escaped:
		r.escaped = false
	case r.inString:
		r.escaped = c == '\\'
		r.inString = c != '"'
	case r.depth <= 0 && (c == ',' || c == ']'):
		return true
	case c == '"':
		r.inString = true
	case c == '{' || c == '[':
		r.depth++
	case c == '}' || c == ']':
		r.depth--
	}
	return false
}
