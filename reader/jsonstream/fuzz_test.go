package jsonstream

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/reader/envelope"
	"github.com/eventreplay/replay/reader/readertest"
)

// splitText describes each item in source, followed by the error that ends the stream.
func splitText(t *testing.T, source io.Reader, bufferBytes int) (items []string) {
	s := splitter{buffer: make([]byte, 0, bufferBytes)}
	s.reset(source, 300, reserveUnlimited)
	var item record.Item
	var envelopes envelope.Decoder
	for {
		offset := s.streamOffset()
		if err := s.readValue(&item); err != nil {
			return append(items, err.Error())
		}
		if s.streamOffset() <= offset {
			t.Fatalf("no progress at byte %d", offset)
		}
		envelopes.Decode(&item, func(inner *record.Item) bool {
			isValidLine := json.Valid(inner.JSON()) && !bytes.Contains(inner.JSON(), []byte("\n"))
			if inner.Decision == record.Accepted && !isValidLine {
				t.Fatalf("accepted %q, expected one line of valid JSON", inner.JSON())
			}
			items = append(items, readertest.DescribeItem(inner))
			return true
		})
	}
}

// checkReadBoundaries checks that the items do not depend on read boundaries, which keeps ordinals stable across a resume.
func checkReadBoundaries(t *testing.T, data []byte) {
	expected := splitText(t, bytes.NewReader(data), len(data)+2)
	actual := splitText(t, iotest.OneByteReader(bytes.NewReader(data)), 2)
	if !slices.Equal(actual, expected) {
		t.Fatalf("%q:\n     got %q\nexpected %q", data, actual, expected)
	}

	// A failed download yields a prefix of the items, unless a complete object directly precedes the error.
	truncated := data[:crc32.ChecksumIEEE(data)%uint32(len(data)+1)]
	actual = splitText(t, io.MultiReader(bytes.NewReader(truncated), iotest.ErrReader(io.ErrClosedPipe)), 64)
	actual = actual[:len(actual)-1]
	endsWithObject := bytes.HasSuffix(bytes.TrimRight(truncated, " \t"), []byte("}"))
	isPrefix := len(actual) <= len(expected) && slices.Equal(actual, expected[:len(actual)])
	if !endsWithObject && !isPrefix {
		t.Fatalf("%q, truncated at %d:\n     got %q\nexpected %q", data, len(truncated), actual, expected)
	}
}

// checkAdjacentEvents checks that an arbitrary line does not affect the events around it.
func checkAdjacentEvents(t *testing.T, line []byte) {
	line = bytes.ReplaceAll(line, []byte("\n"), nil)
	items := splitText(t, strings.NewReader(eventA+"\n"+string(line)+"\n"+eventB+"\n"+eventA), 1024)
	if n := len(items); n < 4 || items[0] != "1: "+eventA || !slices.Equal(items[n-3:], []string{"3: " + eventB, "4: " + eventA, "EOF"}) {
		t.Fatalf("around %q: got %q", line, items)
	}
}

var fragments = []string{eventA, eventB, sample.IndentJSON(eventB), "\n", "\n", "\r\n", "[", "]", ",", "{", "}", `"`, " ", "12", "\ufeff", `{"a":`, `{"batch":[`, `]}`, "\x00", `"type":`, `{"type":"pa`, `{"type":"page","tags":[1`, "null",
	strings.Repeat(" ", 299), `{"batch":[` + eventA + `,1]}`, strconv.Quote(eventA), `{"s":"` + strings.Repeat("x", 292) + `"}`}

func joinRandomFragments(random *rand.Rand) (data []byte) {
	for range random.IntN(12) {
		data = append(data, fragments[random.IntN(len(fragments))]...)
	}
	return data
}

func TestSplitter_IgnoresReadBoundaries(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 4000 {
		checkReadBoundaries(t, joinRandomFragments(random))
	}
}

func TestReader_RandomLinePreservesAdjacentEvents(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 4000 {
		checkAdjacentEvents(t, joinRandomFragments(random))
	}
}

func FuzzSplitter(f *testing.F) {
	for _, fragment := range fragments {
		f.Add([]byte(fragment + "\n" + eventA))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		checkReadBoundaries(t, data)
		checkAdjacentEvents(t, data)
	})
}
