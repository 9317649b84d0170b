package jsonstream

import (
	"bytes"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

// recovery finds the end of a malformed value that is not pretty-printed. That is the end of its line or of the
// top-level array, or the first object that is not a part of the value. Where the text allows both readings,
// the object counts as a part: a reject is reported, and a false event is not.
//
// Each byte is read a bounded number of times: a lookahead's objects are either skipped or become the next
// values, and failed scans have a budget.
type recovery struct {
	*splitter
	structure structureTracker

	start       int64 // the stream offset of the value
	errorOffset int64 // of its first invalid byte
	offset      int64 // of the next byte to examine
	// isInOpenBatch is set after the start of a batch's array that has no end.
	isInOpenBatch bool
	// batch, if set, keeps the value from ending before the end of a batch's array.
	batch *batchTracker

	prefix []byte // the start of the value, once the buffer no longer holds it
}

// skipMalformedValue makes one item of the malformed value at the start of the unread text.
// Its first validBytes bytes are a prefix of valid JSON.
func (s *splitter) skipMalformedValue(item *record.Item, validBytes int) error {
	start := s.streamOffset()
	r := recovery{splitter: s, start: start, errorOffset: start + int64(validBytes), offset: start}
	s.countFailedScan(start, r.errorOffset)
	if s.isAtPrettyObject() {
		if !r.findPrettyObjectAtError() {
			return s.skipInvalidJSON(item, validBytes)
		}
	} else {
		r.findEnd()
	}
	if s.isTruncated {
		return s.err
	}
	text := r.consumeExamined()
	if r.prefix == nil {
		r.prefix = bytes.TrimRight(text, whitespace)
	}
	s.setReject(item, r.prefix, start, validBytes)
	return nil
}

// findPrettyObjectAtError sets r.offset to the start of a pretty-printed object that interrupts another.
// Its closing brace has the indentation of the top level.
func (r *recovery) findPrettyObjectAtError() bool {
	objectStart := r.errorOffset
	if c := r.peekAt(objectStart); c == '\n' || c == '\r' { // the brace is the end of an unterminated string
		objectStart--
	}
	if objectStart == r.start || r.peekAt(objectStart) != '{' {
		return false
	}
	scanner := r.newResyncScanner(0)
	if _, hasEnded := scanner.findEnd(r.getText(r.start, objectStart+1)); hasEnded {
		return false
	}
	end, isValid := r.scanObjectAt(objectStart)
	if !isValid {
		return false
	}
	text := r.getText(objectStart, end-1)
	lineStart := bytes.LastIndexByte(text, '\n') + 1
	if lineStart == 0 || len(text)-lineStart > r.indent {
		r.countFailedScan(objectStart, end)
		return false
	}
	r.offset = objectStart
	return true
}

// findEnd advances r.offset to the end of the value.
func (r *recovery) findEnd() {
	for {
		if r.offset-r.streamOffset() > int64(r.maxValueBytes/2) { // the rest of the window is for lookahead
			text := r.consumeExamined()
			if r.prefix == nil {
				r.prefix = bytes.Clone(text[:min(len(text), oversizedPrefixBytes)])
			}
		}
		c := r.peekAt(r.offset)
		if c == endOfInput {
			return
		}
		if r.batch != nil && r.trackBatch(byte(c)) {
			continue
		}
		examinedUntil := r.offset
		if r.offset > r.start && r.isAtEnd(byte(c)) {
			return
		}
		if r.offset > examinedUntil {
			r.structure.skipValue('}')
			continue
		}
		if c == '[' && r.structure.lastBytes == batchMemberName {
			r.enterBatch()
		}
		if r.batch == nil {
			r.structure.advance(byte(c), r.offset)
		}
		r.offset++
	}
}

// consumeExamined consumes the text before r.offset, and returns it.
func (r *recovery) consumeExamined() []byte {
	text := r.getText(r.streamOffset(), r.offset)
	r.position += len(text)
	r.line += int64(bytes.Count(text, []byte("\n")))
	return text
}

// enterBatch looks for the end of the batch's array that starts at r.offset, and sets r.batch or r.isInOpenBatch.
func (r *recovery) enterBatch() {
	initial := batchTracker{state: inBatchArray, depth: 1, lastBytes: '['}
	tracker := initial
	c := 0
	for offset := r.offset + 1; !tracker.hasEnded(); offset++ {
		c = r.peekAt(offset)
		if c < 0 {
			break
		}
		tracker.advance(byte(c))
	}
	isOversized := c == endOfWindow && tracker.commaLineCount > 1 && !r.inArray && !r.hasCommaSeparators
	r.isInOpenBatch = tracker.state != batchClosed && !isOversized
	if !r.isInOpenBatch {
		r.batch = &initial
	}
}

// trackBatch consumes c and returns true, or clears r.batch if its array has ended.
func (r *recovery) trackBatch(c byte) (isInBatch bool) {
	r.batch.advance(c)
	if r.batch.hasEnded() {
		r.batch = nil
		r.structure.skipValue(']')
		return false
	}
	r.offset++
	return true
}

// isAtEnd reports whether the value ends before c, which is at r.offset.
// If it does not, isAtEnd may advance r.offset past valid objects that are a part of the value.
func (r *recovery) isAtEnd(c byte) bool {
	switch c {
	case '\n':
		return !r.skipNestedLines()
	case ']':
		followsName := r.structure.getLastByte() == ':' || r.structure.getLastByte() == '"'
		precedesMemberValue := followsName && r.peekAt(r.offset+1) == '['
		return !precedesMemberValue && r.isArrayEndAt(r.offset)
	case '{':
		return r.isAtNextValue()
	}
	return false
}

// skipNestedLines advances r.offset past the objects that follow the newline at r.offset, if they are a part of the value.
func (r *recovery) skipNestedLines() (isNested bool) {
	lastByte := r.structure.getLastByte()
	if lastByte != '[' && lastByte != ',' && lastByte != ':' {
		return false
	}
	first, c, _ := r.skipSpaceAt(r.offset)
	if c != '{' {
		return false
	}
	firstEnd, isValid := r.scanObjectAt(first)
	if !isValid {
		return false
	}
	mayBeElement := r.mayBeElementOnNextLine()
	objects := r.scanSequence(first, firstEnd)
	isElementLines := mayBeElement && objects.hasComma
	if objects.endKind != nestedEnd && !isElementLines {
		return false
	}
	r.offset = objects.end
	return true
}

// mayBeElementOnNextLine reports whether a comma after r.candidate would make it an element of an open array.
// It would not if commas also separate the top-level values.
func (r *recovery) mayBeElementOnNextLine() bool {
	switch {
	case !r.structure.isBetweenElements():
		return false
	case r.isInOpenBatch:
		return !r.isCandidateBatch()
	case r.inArray || r.hasCommaSeparators:
		return false
	}
	return r.isCandidateElement()
}

// isAtNextValue reports whether the "{" at r.offset starts a top-level value.
func (r *recovery) isAtNextValue() bool {
	structure := &r.structure
	end, isValid := r.scanObjectAt(r.offset)
	if !isValid {
		if structure.isBetweenElements() {
			structure.getInnermost().mayHoldEvents = true
		}
		return r.isAtNextMalformedValue()
	}
	isNextBatch := r.isInOpenBatch && r.isCandidateBatch()
	if !isNextBatch && r.isCandidateNested() {
		r.offset = end
		return false
	}
	objects := r.scanSequence(r.offset, end)
	mayBeBatchElements := r.isInOpenBatch && !isNextBatch && objects.hasComma && objects.endKind != topLevelEnd
	if objects.endKind == nestedEnd || mayBeBatchElements {
		r.offset = objects.end
		return false
	}
	return true
}

// isAtNextMalformedValue reports whether the malformed object at r.offset is another value:
// it interrupts a string, or follows the value's last closing brace.
func (r *recovery) isAtNextMalformedValue() bool {
	structure := &r.structure
	if r.isInOpenBatch {
		return false
	}
	if structure.inString {
		return r.errorOffset == r.offset+int64(len(`{"`)) && r.peekMemberName(r.offset+1) != nil
	}
	isAfterObject := structure.getLastByte() == '}' || uint16(structure.lastBytes) == '}'<<8|','
	return isAfterObject && structure.depth == 0
}

func (r *recovery) isCandidateBatch() bool {
	return bytes.HasPrefix(r.candidate.Get("batch"), []byte("["))
}

// isCandidateNested reports whether the text before r.candidate makes it a member's value or an array's element.
func (r *recovery) isCandidateNested() bool {
	structure := &r.structure
	lastByte := structure.getLastByte()
	switch {
	case structure.inString: // past the error, the quotes may be paired wrongly
		return r.offset > r.errorOffset && (lastByte == ':' || lastByte == '[')
	case structure.isBetweenElements():
		return r.isCandidateElement()
	case lastByte == ':':
		return structure.depth == 0 || !r.hasScalarAtOpenPath()
	case structure.depth == 1 && structure.topLevelNameCount > 0:
		return r.offset == r.errorOffset && r.mayBeRemainingMembers()
	}
	return false
}

// isCandidateElement is isCandidateNested within an array. After elements of another shape,
// an object with the shape of the malformed value is the value after it.
func (r *recovery) isCandidateElement() bool {
	array := r.structure.getInnermost()
	lastByte := r.structure.getLastByte()
	if lastByte != '[' && lastByte != ',' { // the array is interrupted, or is written without commas
		return r.isInOpenBatch && lastByte == '}' && !array.hasComma
	}
	if r.isInOpenBatch || array.mayHoldEvents {
		return true
	}
	array.mayHoldEvents = r.hasTopLevelShape()
	return lastByte == '[' || !array.mayHoldEvents
}

// mayBeRemainingMembers reports whether r.candidate may be the rest of the value's own members, after a stray brace.
func (r *recovery) mayBeRemainingMembers() bool {
	candidate := &r.candidate
	hasUser := candidate.UserID() != nil || candidate.AnonymousID() != nil
	isCall := hasUser && candidate.Type() != nil && candidate.MessageID() != nil
	if isCall || candidate.IsCustom() || (r.isCandidateBatch() && !r.mayStartBatch()) {
		return false
	}
	return r.countSharedNames() == 0
}

// mayStartBatch reports whether the value so far has only members that a batch shares with its events.
func (r *recovery) mayStartBatch() bool {
	for _, name := range r.structure.topLevelNames[:r.structure.topLevelNameCount] {
		switch r.getName(name) {
		case "writeKey", "sentAt", "receivedAt", "context", "integrations":
		default:
			return false
		}
	}
	return true
}

// hasTopLevelShape reports whether r.candidate has most of the top-level member names of the malformed value.
func (r *recovery) hasTopLevelShape() bool {
	return 2*r.countSharedNames() > r.structure.topLevelNameCount
}

// countSharedNames returns how many top-level member names of the malformed value r.candidate has.
func (r *recovery) countSharedNames() (count int) {
	for _, name := range r.structure.topLevelNames[:r.structure.topLevelNameCount] {
		if r.candidate.Get(r.getName(name)) != nil {
			count++
		}
	}
	return count
}

// hasScalarAtOpenPath reports whether r.candidate has the shape of the malformed value, and shows that the
// member whose value it would be does not hold an object.
func (r *recovery) hasScalarAtOpenPath() bool {
	if r.structure.depth > maxTrackedDepth || !r.hasTopLevelShape() {
		return false
	}
	var path []string
	for _, open := range r.structure.containers[:r.structure.depth] {
		path = append(path, r.getName(open.memberName))
	}
	value := r.candidate.Get(path...)
	return !eventjson.IsNull(value) && !eventjson.IsObject(value)
}

// getName returns "" for a name that is empty, very long or no longer buffered.
func (r *recovery) getName(name textRange) string {
	if name.end <= name.start || name.end-name.start > maxPeekedNameBytes {
		return ""
	}
	return string(r.getText(name.start, name.end))
}
