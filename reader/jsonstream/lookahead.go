package jsonstream

import (
	"bytes"
	"errors"
	"io"

	"github.com/eventreplay/replay/internal/eventjson"
)

// The results of peekAt that are not bytes.
const (
	endOfInput  = -1
	endOfWindow = -2
)

const (
	// rescanFactor limits the bytes that failed scans read, as a multiple of the stream offset.
	rescanFactor = 16
	// maxPeekedNameBytes limits the length of a member name that a lookahead recognizes.
	maxPeekedNameBytes = 128
)

// peekAt returns the unread byte at a stream offset, endOfInput, or endOfWindow if offset is maxValueBytes or more ahead.
// If a read error is the reason for endOfInput, it sets isTruncated.
func (s *splitter) peekAt(offset int64) int {
	distance := offset - s.streamOffset()
	if distance >= int64(s.maxValueBytes) {
		return endOfWindow
	}
	c, ok := s.peekByte(int(distance))
	if !ok {
		s.isTruncated = !errors.Is(s.err, io.EOF)
		return endOfInput
	}
	return int(c)
}

// skipSpaceAt returns the first offset from offset on that is not whitespace, the result of peekAt for it,
// and whether the whitespace has a newline.
func (s *splitter) skipSpaceAt(offset int64) (end int64, c int, hasNewline bool) {
	for ; ; offset++ {
		c = s.peekAt(offset)
		if c < 0 || !eventjson.IsSpace(byte(c)) {
			return offset, c, hasNewline
		}
		hasNewline = hasNewline || c == '\n'
	}
}

// getText returns the buffered text between two stream offsets, or nil if it has been consumed.
func (s *splitter) getText(from, to int64) []byte {
	if from < s.streamOffset() {
		return nil
	}
	return s.buffer[from-s.bufferOffset : to-s.bufferOffset]
}

// scanObjectAt makes s.candidate a view of the object at a stream offset, until the buffer is next filled.
// It returns the offset after the object, or false if the object is malformed, empty, or extends past the window.
func (s *splitter) scanObjectAt(offset int64) (end int64, isValid bool) {
	isOverBudget := s.failedScanBytes > rescanFactor*(s.streamOffset()+int64(s.maxValueBytes))
	if isOverBudget && offset < s.failedScanEnd {
		return offset, false
	}
	if _, c, _ := s.skipSpaceAt(offset + 1); c != '"' {
		return offset, false
	}
	for {
		windowEnd := min(s.bufferOffset+int64(len(s.buffer)), s.streamOffset()+int64(s.maxValueBytes))
		length, isValid := s.candidate.Scan(s.getText(offset, windowEnd))
		end = offset + int64(length)
		if isValid {
			return end, true
		}
		if end < windowEnd || s.peekAt(end) < 0 {
			s.countFailedScan(offset, end)
			return offset, false
		}
	}
}

func (s *splitter) countFailedScan(from, to int64) {
	s.failedScanBytes += to - from
	s.failedScanEnd = max(s.failedScanEnd, to)
}

// sequenceEnd classifies the text that follows a sequence of objects.
type sequenceEnd uint8

const (
	// undecidedEnd is a malformed value, or the end of the window.
	undecidedEnd sequenceEnd = iota
	// topLevelEnd is the end of the line, of the input, or of the top-level array.
	topLevelEnd
	// nestedEnd is the rest of an enclosing object or array.
	nestedEnd
)

// sequence describes consecutive valid objects, which only whitespace and commas separate.
type sequence struct {
	end         int64 // the stream offset after the last object
	objectCount int
	hasComma    bool
	endKind     sequenceEnd
}

// scanSequence returns the sequence whose first object is valid, and lies between two stream offsets.
// Outside an array, a line break without a comma ends it.
func (s *splitter) scanSequence(firstStart, firstEnd int64) sequence {
	result := sequence{end: firstEnd, objectCount: 1}
	for lastStart := firstStart; ; result.objectCount++ {
		next, c, hasNewline := s.skipSpaceAt(result.end)
		hasComma := c == ','
		if hasComma {
			result.hasComma = true
			next, c, hasNewline = s.skipSpaceAt(next + 1)
		}
		if c != '{' {
			result.endKind = s.classifySequenceEnd(&result, lastStart, next, hasComma, hasNewline)
			return result
		}
		if hasNewline && !hasComma {
			result.endKind = topLevelEnd
			return result
		}
		end, isValid := s.scanObjectAt(next)
		if !isValid {
			return result
		}
		lastStart = next
		result.end = end
	}
}

// classifySequenceEnd classifies the text at next, which is not an object. hasComma and hasNewline describe
// the separator before it, and lastStart is the offset of the sequence's last object.
func (s *splitter) classifySequenceEnd(objects *sequence, lastStart, next int64, hasComma, hasNewline bool) sequenceEnd {
	c := s.peekAt(next)
	switch {
	case c == endOfWindow:
		return undecidedEnd
	case c == endOfInput:
		return topLevelEnd
	case c == ']' && s.isArrayEndAt(next):
		return topLevelEnd
	case c == ']':
		return nestedEnd
	case hasNewline && !hasComma && c != '}':
		return topLevelEnd
	case !s.continuesValue(lastStart, next):
		return undecidedEnd
	}
	// An object's member has one value, so only the last of several objects can precede the rest of an object.
	continuesObject := c == '}' || s.peekMemberName(next) != nil
	if continuesObject && objects.objectCount > 1 {
		return undecidedEnd
	}
	return nestedEnd
}

// isArrayEndAt reports whether the "]" at offset ends a top-level array, because only another one or nothing follows.
func (s *splitter) isArrayEndAt(offset int64) bool {
	if !s.inArray {
		return false
	}
	next, c, hasNewline := s.skipSpaceAt(offset + 1)
	if c != '[' {
		return c == endOfInput
	}
	return hasNewline || (s.peekAt(next+1) == '{' && s.peekAt(next+2) == '"')
}

// continuesValue reports whether the text at next may be the rest of a value that the object at objectStart is a part of.
// It is not if it lacks quotes and closing brackets, or if it repeats that object's first member name.
func (s *splitter) continuesValue(objectStart, next int64) bool {
	if name := s.peekMemberName(next); name != nil {
		nameLength := int64(len(name))
		firstName := s.peekMemberName(objectStart + 1)
		return !bytes.Equal(firstName, s.getText(next, next+nameLength))
	}
	for offset := next; ; offset++ {
		switch s.peekAt(offset) {
		case '"', '}', ']':
			return true
		case '{', '\n', endOfInput, endOfWindow:
			return false
		}
	}
}

// peekMemberName returns the string at offset with its quotes if a colon follows it, and otherwise nil.
// The result is valid until the buffer is next filled.
func (s *splitter) peekMemberName(offset int64) []byte {
	if s.peekAt(offset) != '"' {
		return nil
	}
	for end := offset + 1; end < offset+maxPeekedNameBytes; end++ {
		if s.peekAt(end) != '"' {
			continue
		}
		if s.peekAt(end+1) != ':' {
			return nil
		}
		return s.getText(offset, end+1)
	}
	return nil
}
