package objects

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/eventreplay/replay/internal/text"
)

const (
	// registryHeaderBytes is a zero byte and the schema's id, as a big-endian 32-bit integer.
	registryHeaderBytes = 5
	maxExaminedLines    = 10
	maxQuotedBytes      = 60
)

var (
	objectStartPattern = regexp.MustCompile(`\{\s*"`)
	// objectBoundaryPattern does not match JSON in a field of CSV, which doubles its quotes.
	objectBoundaryPattern = regexp.MustCompile(`\},?\{"[^"]`)
)

// describeFraming returns the error message for text that has something other than JSON before each event, or "".
func describeFraming(prefix []byte) string {
	if hasRegistryHeader(prefix) {
		return fmt.Sprintf("the five-byte header of a Schema Registry serializer (schema id %d) precedes the JSON; "+
			"write the objects through that serializer's converter, or remove the header from each value", binary.BigEndian.Uint32(prefix[1:]))
	}
	if leadingText := findLeadingText(prefix); leadingText != nil {
		return fmt.Sprintf("text precedes the JSON on each line, such as %q; remove it, as with sed 's/^[^{]*//', or make the writer print only the JSON",
			text.Truncate(string(leadingText), maxQuotedBytes))
	}
	return ""
}

// hasRegistryHeader excludes the id 0, which no registry assigns, and which is five NUL bytes.
func hasRegistryHeader(prefix []byte) bool {
	if len(prefix) <= registryHeaderBytes || prefix[0] != 0 {
		return false
	}
	return binary.BigEndian.Uint32(prefix[1:]) != 0 && bytes.HasPrefix(prefix[registryHeaderBytes:], []byte(`{"`))
}

// findLeadingText returns the text before the object on the first line, if each of the first lines is text and then an object.
func findLeadingText(prefix []byte) (first []byte) {
	lineCount := 0
	for line := range bytes.Lines(bytes.TrimPrefix(prefix, []byte("\ufeff"))) {
		isComplete := bytes.HasSuffix(line, []byte("\n"))
		line = bytes.TrimSpace(line)
		if len(line) == 0 {
			continue
		}
		leadingText, isFound := cutTrailingObject(line)
		if !isFound && (isComplete || lineCount == 0) { // prefix may end within its last line
			return nil
		}
		if lineCount == 0 {
			first = leadingText
		}
		lineCount++
		if lineCount == maxExaminedLines {
			break
		}
	}
	return first
}

// cutTrailingObject returns the printable text before the object that ends line. That text is not a fragment of JSON.
func cutTrailingObject(line []byte) (leadingText []byte, isFound bool) {
	if line[0] == '{' || line[0] == ',' {
		return nil, false
	}
	location := objectStartPattern.FindIndex(line)
	if location == nil {
		return nil, false
	}
	leadingText = line[:location[0]]
	if bytes.ContainsFunc(leadingText, isControlCharacter) || bytes.ContainsRune(leadingText, '}') {
		return nil, false
	}
	return leadingText, len(bytes.Trim(leadingText, "[ \t")) > 0 && json.Valid(line[location[0]:])
}

// hasInterruptedStart reports whether an object follows the end of another, or the NUL bytes that a crash can leave in place of unwritten data.
func hasInterruptedStart(prefix []byte) bool {
	if bytes.HasPrefix(bytes.TrimLeft(prefix, "\x00"), []byte(`{"`)) {
		return true
	}
	return !bytes.ContainsFunc(prefix, isControlCharacter) && objectBoundaryPattern.Match(prefix)
}
