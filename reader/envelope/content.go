package envelope

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

// encoding is how a member holds its content.
type encoding uint8

const (
	// jsonEncoding is a JSON value, or a string that contains one.
	jsonEncoding encoding = iota
	base64Encoding
	// jsonOrBase64Encoding is unambiguous, because base64 has no braces or brackets.
	jsonOrBase64Encoding
	// textEncoding is text that is already decoded.
	textEncoding
)

// level holds the buffers for the content of an envelope at one depth.
type level struct {
	item     record.Item
	logEvent record.Item
	shared   sharedMembers

	unquoted, decoded, joined, compacted []byte // the stages of load
	quotedObject, raw                    []byte
}

// load decodes content, a raw JSON value, and makes l.item a view of the result, which it returns.
// A text of several objects becomes an array.
func (l *level) load(content []byte, encoding encoding) ([]byte, error) {
	text, err := l.decodeText(content, encoding)
	if err != nil {
		return nil, err
	}
	text = bytes.Trim(bytes.TrimPrefix(text, []byte("\ufeff")), whitespace)
	length, isValid := l.item.Scan(text)
	if isValid && length < len(text) {
		length, isValid = l.joinObjects(text)
	}
	if !isValid {
		return nil, describeInvalidContent(text, length)
	}
	if bytes.IndexByte(l.item.JSON(), '\n') >= 0 {
		l.compacted = l.item.Compact(l.compacted)
	}
	l.item.Raw = l.item.JSON()
	return l.item.Raw, nil
}

func (l *level) decodeText(content []byte, encoding encoding) ([]byte, error) {
	if len(content) == 0 || content[0] != '"' || encoding == textEncoding {
		if encoding == base64Encoding && !eventjson.IsNull(content) {
			return nil, errors.New("the value is not a base64 string")
		}
		return content, nil
	}
	l.unquoted = eventjson.AppendUnquoted(l.unquoted[:0], content)
	isJSON := encoding == jsonEncoding || (encoding == jsonOrBase64Encoding && bytes.ContainsAny(l.unquoted, "{["))
	if isJSON {
		return l.unquoted, nil
	}
	var err error
	l.decoded, err = AppendBase64Decoded(l.decoded[:0], l.unquoted)
	return l.decoded, err
}

// AppendBase64Decoded appends the bytes that text encodes in the standard or the URL alphabet, with or without padding.
func AppendBase64Decoded(dst, text []byte) ([]byte, error) {
	alphabet := base64.RawStdEncoding
	if bytes.IndexByte(text, '-') >= 0 || bytes.IndexByte(text, '_') >= 0 {
		alphabet = base64.RawURLEncoding
	}
	return alphabet.AppendDecode(dst, bytes.TrimRight(text, "=\r\n"))
}

// joinObjects makes l.item a view of an array of the objects in text, each of which whitespace or a comma may follow.
// If text holds anything else, it returns false and the offset of the first invalid byte.
func (l *level) joinObjects(text []byte) (offset int, isValid bool) {
	l.joined = l.joined[:0]
	for rest := text; len(rest) > 0; {
		length, isValid := l.item.Scan(rest)
		if !isValid || !eventjson.IsObject(rest) {
			return len(text) - len(rest) + length, false
		}
		l.joined = append(l.joined, ',')
		l.joined = append(l.joined, rest[:length]...)
		rest = bytes.TrimLeft(rest[length:], whitespace)
		rest = bytes.TrimLeft(bytes.TrimPrefix(rest, []byte(",")), whitespace)
	}
	l.joined[0] = '['
	l.joined = append(l.joined, ']')
	return l.item.Scan(l.joined)
}

func describeInvalidContent(text []byte, validBytes int) error {
	if bytes.HasPrefix(text, []byte("\x1f\x8b")) {
		return errors.New("the content is gzip data, not JSON")
	}
	return fmt.Errorf("the content is not JSON: %s", eventjson.DescribeInvalid(text, validBytes))
}

// loadQuotedObject makes l.item a view of value, which is valid JSON. A string that contains one object loads as that object.
func (l *level) loadQuotedObject(value []byte) {
	item := &l.item
	item.Raw = value
	if value[0] == '"' {
		// value may be a part of any other buffer of l.
		l.quotedObject = eventjson.AppendUnquoted(l.quotedObject[:0], value)
		if item.Parse(l.quotedObject) && eventjson.IsObject(item.JSON()) {
			item.Raw = item.JSON()
			if bytes.IndexByte(item.Raw, '\n') >= 0 {
				item.Raw = item.Compact(nil)
			}
			return
		}
	}
	item.Scan(value)
}

// scanElements makes element a view of each element of a valid JSON array in turn, and yields it.
func scanElements(array []byte, element *record.Item) iter.Seq[*record.Item] {
	return func(yield func(*record.Item) bool) {
		for rest := array; rest[0] != ']'; {
			rest = bytes.TrimLeft(rest[1:], whitespace) // skips "[" or ","
			if rest[0] == ']' {
				return
			}
			length, _ := element.Scan(rest)
			element.Raw = rest[:length]
			if !yield(element) {
				return
			}
			rest = bytes.TrimLeft(rest[length:], whitespace)
		}
	}
}
