package restore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader"
)

// readRawText returns the values in text, which is a decompressed raw object.
func readRawText(text []byte) (values []string, err error) {
	var compressed bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&compressed, gzip.StatelessCompression) // the level is valid, and the buffer cannot fail
	_, _ = compressor.Write(text)
	_ = compressor.Close()
	err = readRawStream(&compressed, reader.Request{
		ReserveMemory: func(int) error { return nil },
		Visit: func(item *record.Item) error {
			values = append(values, string(item.Raw))
			return nil
		},
	})
	return values, err
}

func TestRawReader_FailsMalformedObject(t *testing.T) {
	header := string(archive.AppendRawHeader(nil))
	for text, expected := range map[string]string{
		"":                        "truncated",
		"{\"a\":1}\n":             "the object starts with",
		archive.RawMagic + "\x02": "format version 2",
		header + "\x05abc":        "truncated",
		header + "\x80":           "truncated",
		header + string(binary.AppendUvarint(nil, maxRawValueBytes+1)): "the limit is 134217728",
	} {
		_, err := readRawText([]byte(text))
		_, isObjectErr := errors.AsType[*reader.ObjectError](err)
		if !isObjectErr || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected an ObjectError with %q", text, err, expected)
		}
	}
}

func FuzzRawReader(f *testing.F) {
	f.Add([]byte("\x00\x03abc"))
	f.Add([]byte("\x81\x80\x08a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := readRawText(append(archive.AppendRawHeader(nil), data...))
		if _, isObjectErr := errors.AsType[*reader.ObjectError](err); err != nil && !isObjectErr {
			t.Fatalf("got %v, expected an ObjectError", err)
		}
		text := archive.AppendRawValue(archive.AppendRawHeader(nil), data)
		values, err := readRawText(archive.AppendRawValue(text, data))
		if err != nil || !slices.Equal(values, []string{string(data), string(data)}) {
			t.Fatalf("got %q and %v, expected %q twice", values, err, data)
		}
	})
}
