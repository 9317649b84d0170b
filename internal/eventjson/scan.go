package eventjson

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// MaxDepth is how deeply objects and arrays may nest in one event.
const MaxDepth = 10000

// The skip functions validate one JSON element that starts at b[i]. They
// return the offset after it, or false and the offset of the first invalid
// byte, which is len(b) if the text is incomplete. Invalid UTF-8 in a string
// does not affect the result, and sets *hasInvalidUTF8.

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' && IsSpace(b[i]) {
		i++
	}
	return i
}

// IsSpace reports whether c is JSON whitespace.
func IsSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// skipPlainText returns the offset of the next quote, backslash, control character or non-ASCII byte,
// looking at eight bytes at a time. It may return an earlier offset within the last eight.
func skipPlainText(b []byte, i int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; i <= len(b)-8; i += 8 {
		w := binary.LittleEndian.Uint64(b[i : i+8 : i+8])
		// Flipping bit 1 turns a quote into 0x20 and keeps control characters below it. A non-ASCII
		// byte keeps its high bit in at least one of the differences. Only the lowest flag is exact.
		matches := (((w ^ ones*0x02) - ones*0x21) | ((w ^ ones*'\\') - ones)) & highBits
		if matches != 0 {
			return i + bits.TrailingZeros64(matches)>>3
		}
	}
	return i
}

// hasByteAt reports whether b[i] is c.
func hasByteAt(b []byte, i int, c byte) bool { return uint(i) < uint(len(b)) && b[i] == c }

// skipString starts after the opening quote, or anywhere outside an escape.
func skipString(b []byte, i int, hasInvalidUTF8 *bool) (int, bool) {
	for {
		i = skipPlainText(b, i)
		if i >= len(b) {
			return len(b), false
		}
		switch c := b[i]; {
		case c == '"':
			return i + 1, true
		case c == '\\':
			var ok bool
			i, ok = skipEscape(b, i+1)
			if !ok {
				return i, false
			}
		case c < ' ':
			return i, false
		case c >= utf8.RuneSelf:
			i = skipNonASCII(b, i, hasInvalidUTF8)
		default:
			i++
		}
	}
}

// skipNonASCII returns the offset of the next ASCII byte, or len(b).
func skipNonASCII(b []byte, i int, hasInvalidUTF8 *bool) int {
	for i < len(b) && b[i] >= utf8.RuneSelf {
		_, size := utf8.DecodeRune(b[i:])
		if size == 1 {
			*hasInvalidUTF8 = true
		}
		i += size
	}
	return i
}

// skipEscape starts after the backslash.
func skipEscape(b []byte, i int) (int, bool) {
	if i >= len(b) {
		return i, false
	}
	if b[i] != 'u' {
		if unescapeTable[b[i]] == 0 {
			return i, false
		}
		return i + 1, true
	}
	for range 4 {
		i++
		if i >= len(b) || parseHexDigit(b[i]) < 0 {
			return i, false
		}
	}
	return i + 1, true
}

func isDigit(c byte) bool { return c-'0' < 10 }

func skipDigits(b []byte, i int) (int, bool) {
	start := i
	for i < len(b) && isDigit(b[i]) {
		i++
	}
	return i, i > start
}

func skipNumber(b []byte, i int) (int, bool) {
	if b[i] == '-' {
		i++
	}
	ok := true
	if i < len(b) && b[i] == '0' {
		i++
	} else {
		i, ok = skipDigits(b, i)
	}
	if ok && i < len(b) && b[i] == '.' {
		i, ok = skipDigits(b, i+1)
	}
	if ok && i < len(b) && b[i]|0x20 == 'e' {
		i++
		if i < len(b) && (b[i] == '+' || b[i] == '-') {
			i++
		}
		i, ok = skipDigits(b, i)
	}
	return i, ok
}

func skipLiteral(b []byte, i int, literal string) (int, bool) {
	for k := range len(literal) {
		if i+k >= len(b) || b[i+k] != literal[k] {
			return i + k, false
		}
	}
	return i + len(literal), true
}

// skipValue takes depth, the number of arrays and objects that enclose the value.
func skipValue(b []byte, i, depth int, hasInvalidUTF8 *bool) (int, bool) {
	if i >= len(b) {
		return len(b), false
	}
	switch b[i] {
	case '"':
		return skipString(b, i+1, hasInvalidUTF8)
	case '{':
		return skipObject(b, i, depth+1, nil, hasInvalidUTF8)
	case '[':
		return skipArray(b, i, depth+1, hasInvalidUTF8)
	case 't':
		return skipLiteral(b, i, "true")
	case 'f':
		return skipLiteral(b, i, "false")
	case 'n':
		return skipLiteral(b, i, "null")
	}
	return skipNumber(b, i)
}

func skipArray(b []byte, i, depth int, hasInvalidUTF8 *bool) (int, bool) {
	if depth > MaxDepth {
		return i, false
	}
	i = skipSpace(b, i+1)
	if i < len(b) && b[i] == ']' {
		return i + 1, true
	}
	for {
		var ok bool
		i, ok = skipValue(b, i, depth, hasInvalidUTF8)
		if !ok {
			return i, false
		}
		i = skipSpace(b, i)
		if i < len(b) && b[i] == ']' {
			return i + 1, true
		}
		if i >= len(b) || b[i] != ',' {
			return i, false
		}
		i = skipSpace(b, i+1)
	}
}

// member locates one member of an object. Its name includes the quotes.
type member struct {
	nameStart, nameEnd, valueStart, valueEnd int
	// Each is set only if that part is a string of ASCII without an escape.
	isPlainName, isPlainValue bool
}

func (m *member) valueRange() valueRange {
	return valueRange{int32(m.valueStart), int32(m.valueEnd), m.isPlainValue}
}

// skipObject also appends the object's members to collector, unless that is nil. It dominates
// parsing time, so text without escapes or whitespace is handled by inlined code only.
func skipObject(b []byte, i, depth int, collector *memberCollector, hasInvalidUTF8 *bool) (int, bool) {
	if depth > MaxDepth {
		return i, false
	}
	i = skipSpace(b, i+1)
	if hasByteAt(b, i, '}') {
		return i + 1, true
	}
	for ok := true; ; i++ {
		if !hasByteAt(b, i, '"') {
			i = skipSpace(b, i)
			if !hasByteAt(b, i, '"') {
				return i, false
			}
		}
		var isPlainName, isPlainValue bool
		nameStart := i
		i = skipPlainText(b, i+1)
		if hasByteAt(b, i, '"') {
			i++
			isPlainName = true
		} else {
			i, ok = skipString(b, i, hasInvalidUTF8)
			if !ok {
				return i, false
			}
		}
		nameEnd := i

		if !hasByteAt(b, i, ':') {
			i = skipSpace(b, i)
			if !hasByteAt(b, i, ':') {
				return i, false
			}
		}
		i++

		valueStart := i
		if !hasByteAt(b, i, '"') {
			valueStart = skipSpace(b, i)
			if collector == nil || !collector.collectsNested {
				i, ok = skipValue(b, valueStart, depth, hasInvalidUTF8)
			} else {
				i, ok = collector.skipMemberValue(b, b[nameStart:nameEnd], valueStart, depth, hasInvalidUTF8)
			}
		} else {
			i = skipPlainText(b, i+1)
			if hasByteAt(b, i, '"') {
				i++
				isPlainValue = true
			} else {
				i, ok = skipString(b, i, hasInvalidUTF8)
			}
		}
		if !ok {
			return i, false
		}
		if collector != nil {
			collector.members = append(collector.members, member{nameStart, nameEnd, valueStart, i, isPlainName, isPlainValue})
		}

		if !hasByteAt(b, i, ',') {
			i = skipSpace(b, i)
			if hasByteAt(b, i, '}') {
				return i + 1, true
			}
			if !hasByteAt(b, i, ',') {
				return i, false
			}
		}
	}
}

// AppendCompact appends valid JSON without the whitespace between its tokens.
func AppendCompact(dst, b []byte) []byte {
	start := 0
	for i := 0; i < len(b); {
		switch {
		case b[i] == '"':
			i, _ = skipString(b, i+1, new(bool))
		case b[i] <= ' ':
			dst = append(dst, b[start:i]...)
			i = skipSpace(b, i)
			start = i
		default:
			i++
		}
	}
	return append(dst, b[start:]...)
}
