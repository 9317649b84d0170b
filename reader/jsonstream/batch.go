package jsonstream

import (
	"errors"
	"io"

	"github.com/eventreplay/replay/internal/eventjson"
)

// batchState is the position of a [batchTracker] relative to the array of a batch envelope.
type batchState uint8

const (
	beforeBatchArray batchState = iota
	inBatchArray
	afterBatchArray
	// batchClosed means that the array ended, and that its object continues or ends.
	batchClosed
	// batchUnclosed means that the text cannot be the rest of the batch.
	batchUnclosed
)

// batchMemberName is `"batch":` in the encoding of batchTracker.lastBytes.
const batchMemberName = 0x22_62_61_74_63_68_22_3a

// batchTracker finds the end of a batch's array in malformed text. It counts only square brackets,
// and ends a string at a newline, so that an error within one element seldom affects it.
type batchTracker struct {
	state     batchState
	lastBytes uint64 // the last eight bytes other than whitespace, the latest in the low byte
	depth     int
	inString  bool
	escaped   bool

	commaLineCount int // newlines in the array that follow a comma
}

func (t *batchTracker) hasEnded() bool { return t.state >= batchClosed }

// advance consumes c. It must not be called once hasEnded is true.
func (t *batchTracker) advance(c byte) {
	if c == '\n' && t.state == inBatchArray {
		t.endLine()
	}
	if eventjson.IsSpace(c) {
		return
	}
	opensBatchArray := c == '[' && t.lastBytes == batchMemberName
	t.lastBytes = t.lastBytes<<8 | uint64(c)
	switch t.state {
	case beforeBatchArray:
		if opensBatchArray {
			t.state = inBatchArray
			t.depth = 1
		}
	case inBatchArray:
		if opensBatchArray { // stopping at the next batch keeps the total lookahead linear
			t.state = batchUnclosed
			return
		}
		t.trackBrackets(c)
	case afterBatchArray:
		t.state = batchUnclosed
		if c == ',' || c == '}' {
			t.state = batchClosed
		}
	}
}

func (t *batchTracker) endLine() {
	t.inString = false
	t.escaped = false
	if byte(t.lastBytes) == ',' {
		t.commaLineCount++
	}
}

func (t *batchTracker) trackBrackets(c byte) {
	switch {
	case t.escaped:
		t.escaped = false
	case t.inString:
		t.escaped = c == '\\'
		t.inString = c != '"'
	case c == '"':
		t.inString = true
	case c == '[':
		t.depth++
	case c == ']':
		t.depth--
		if t.depth == 0 {
			t.state = afterBatchArray
		}
	}
}

// extendOverBatch looks ahead for a batch envelope in the pretty-printed object that scanner is about to consume, and
// makes scanner include all of its elements. An element that was read as a value of its own would lack the
// batch's write key and opt-outs. A batch that never ends was truncated, so the lines after it are separate values.
func (s *splitter) extendOverBatch(scanner *resyncScanner) error {
	var tracker batchTracker
	probe := *scanner
	for offset := 0; offset < s.maxValueBytes && !tracker.hasEnded(); offset++ {
		c, ok := s.peekByte(offset)
		if !ok && !errors.Is(s.err, io.EOF) {
			return s.err
		}
		if !ok {
			break
		}
		if tracker.state == beforeBatchArray {
			if _, found := probe.findEnd([]byte{c}); found {
				return nil
			}
		}
		tracker.advance(c)
	}
	if tracker.state == batchClosed {
		scanner.batch = new(batchTracker)
	}
	return nil
}
