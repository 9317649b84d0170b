package objects

import (
	"bytes"
	"encoding/json"
	"regexp"

	"github.com/eventreplay/replay/internal/eventjson"
)

// formatError means that an object's leading bytes show a format or codec option that is not supported.
type formatError string

func (e formatError) Error() string { return string(e) }

var unsupportedFormats = []struct {
	offset      int
	magic, name string
}{
	{0, "PAR1", "Parquet"},
	{0, "Obj\x01", "Avro"},
	{0, "ORC", "ORC"},
	{0, "ARROW1", "Arrow"},
	{0, "PK\x03\x04", "a zip archive"},
	{0, "\xfd7zXZ", "xz"},
	{0, "7z\xbc\xaf", "a 7z archive"},
	{0, "\x82SNAPPY", "Snappy in snappy-java's framing"},
	{0, "SEQ", "a Hadoop sequence file"},
	{0, "%PDF", "PDF"},
	{0, "<?xml", "XML"},
	{257, "ustar", "a tar archive"},
}

var jsonLinePattern = regexp.MustCompile(`(?m)^\s*(\[\s*)?(\{\s*"|"\{\\")`)

// checkFormat returns a formatError if prefix, the start of the decompressed text, is not JSON.
// isLegacy selects the objects that [record.RulesV0] reads.
func checkFormat(prefix []byte, isLegacy bool) error {
	if framing := describeFraming(prefix); framing != "" && !isLegacy {
		return formatError(framing)
	}
	name := detectUnsupportedFormat(prefix, isLegacy)
	if name == "" {
		return nil
	}
	return formatError("the object is " + name + ", not JSON events in plain text, gzip, zstd, lz4, bzip2 or framed Snappy")
}

// detectUnsupportedFormat names the format of prefix, or returns "" if it may be JSON. A malformed
// first line must not fail the object, so any line that starts like JSON is sufficient.
func detectUnsupportedFormat(prefix []byte, isLegacy bool) string {
	prefix = bytes.TrimLeft(prefix, " \t\r\n\ufeff")
	if len(prefix) == 0 {
		return ""
	}
	startsLikeJSON := prefix[0] == '{' || prefix[0] == '['
	mayBeUTF16 := hasMagic(prefix[1:], "\x00")
	if startsLikeJSON && !mayBeUTF16 {
		return ""
	}
	for _, format := range unsupportedFormats {
		if len(prefix) > format.offset && hasMagic(prefix[format.offset:], format.magic) {
			return format.name
		}
	}
	firstLine, _, hasNewline := bytes.Cut(prefix, []byte("\n"))
	switch {
	case !isLegacy && hasInterruptedStart(prefix):
		return ""
	case bytes.ContainsFunc(prefix, isControlCharacter) && !hasObjectLine(prefix):
		return "binary data, such as Hadoop's Snappy or UTF-16 without a byte-order mark"
	case jsonLinePattern.Match(prefix):
		return ""
	case hasNewline && bytes.ContainsAny(firstLine, ",;\t|"):
		return "CSV"
	}
	return ""
}

func isControlCharacter(r rune) bool { return r < ' ' && !eventjson.IsSpace(byte(r)) }

// hasObjectLine requires a complete object, because compressed JSON contains literals that start like one.
func hasObjectLine(text []byte) bool {
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if len(line) > len("{}") && line[0] == '{' && json.Valid(line) {
			return true
		}
	}
	return false
}
