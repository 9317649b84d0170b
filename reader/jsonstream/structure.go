package jsonstream

import "github.com/eventreplay/replay/internal/eventjson"

const (
	// maxTrackedDepth is how many open containers a structureTracker describes. It counts the deeper ones.
	maxTrackedDepth = 64
	// maxShapeNames is how many top-level member names of a malformed value are compared with those of an object.
	maxShapeNames = 16
)

// textRange is a range of stream offsets. end is exclusive.
type textRange struct{ start, end int64 }

// container is an object or an array that is open.
type container struct {
	isArray bool
	// memberName locates the name of an object's current member, without its quotes.
	memberName textRange
	hasComma   bool
	// mayHoldEvents is set once an array has an element that may have the shape of the top-level value.
	mayHoldEvents bool
}

// structureTracker follows the strings and brackets of malformed text. It is exact up to the first error,
// and after one that leaves the quotes and brackets intact, such as NaN.
type structureTracker struct {
	containers [maxTrackedDepth]container
	depth      int
	inString   bool
	escaped    bool
	lastString textRange
	lastBytes  uint64 // the last eight bytes other than whitespace, the latest in the low byte

	topLevelNames     [maxShapeNames]textRange
	topLevelNameCount int
}

func (t *structureTracker) getLastByte() byte { return byte(t.lastBytes) }

// getInnermost returns the innermost tracked container, or nil outside any container.
func (t *structureTracker) getInnermost() *container {
	if t.depth == 0 {
		return nil
	}
	return &t.containers[min(t.depth, maxTrackedDepth)-1]
}

// isBetweenElements reports whether the innermost container is an array, and no string is open.
func (t *structureTracker) isBetweenElements() bool {
	return !t.inString && t.depth > 0 && t.getInnermost().isArray
}

// skipValue accounts for a valid object or array that ends with closingByte, and that advance does not see.
func (t *structureTracker) skipValue(closingByte byte) {
	if t.inString { // the quotes were paired wrongly, so brackets were missed
		t.depth = 0
	}
	t.inString = false
	t.escaped = false
	t.lastBytes = uint64(closingByte)
}

// advance consumes c, which is at offset.
func (t *structureTracker) advance(c byte, offset int64) {
	if !eventjson.IsSpace(c) {
		t.lastBytes = t.lastBytes<<8 | uint64(c)
	}
	switch {
	case t.escaped:
		t.escaped = false
	case t.inString:
		t.escaped = c == '\\'
		t.inString = c != '"'
		t.lastString.end = offset
	case c == '"':
		t.inString = true
		t.lastString.start = offset + 1
	case c == '{' || c == '[':
		t.depth++
		*t.getInnermost() = container{isArray: c == '['}
	case t.depth == 0:
	case c == '}' || c == ']':
		t.depth--
	case c == ',':
		t.getInnermost().hasComma = true
	case c == ':':
		t.addMemberName()
	}
}

func (t *structureTracker) addMemberName() {
	t.getInnermost().memberName = t.lastString
	if t.depth == 1 && t.topLevelNameCount < maxShapeNames {
		t.topLevelNames[t.topLevelNameCount] = t.lastString
		t.topLevelNameCount++
	}
}
