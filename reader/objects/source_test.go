package objects

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/storeurl"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/readertest"
)

const (
	eventA = `{"type":"page","userId":"a","n":[9007199254740993,1.10],"s":"<&> \ud83d\ude00 }{"}`
	eventB = `{"type":"page","userId":"b","payload":{"x":1},"batch":[{}],"value":"é"}`
)

// readObject returns each item of data as "line: JSON", or for a reject, "line: reason".
func readObject(t testing.TB, data string, object reader.Object) ([]string, error) {
	t.Helper()
	return readRequest(t, data, reader.Request{Object: object, From: object.Start})
}

func readRequest(t testing.TB, data string, request reader.Request) (items []string, err error) {
	t.Helper()
	directory := t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "o"), []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	directoryStore, err := store.Open(t.Context(), storeurl.Location{Kind: storeurl.Dir, Bucket: directory}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer directoryStore.Close()
	request.Object.Key = "o"
	request.Object.Size = int64(len(data))
	stored, err := directoryStore.Stat(t.Context(), "o")
	if err != nil {
		t.Fatal(err)
	}
	request.Object.Version = stored.Version
	request.ReserveMemory = func(int) error { return nil }
	request.Visit = func(item *record.Item) error {
		items = append(items, readertest.DescribeItem(item))
		return nil
	}
	source := Source{Store: directoryStore, MaxEventBytes: 512_000}
	err = source.Read(t.Context(), request)
	return items, err
}

func generateLines(n int) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, `{"type":"page","userId":"u","messageId":"%d"}`+"\n", i*7919)
	}
	return out.String()
}

func TestSource_ReadsEveryLayoutAndCodec(t *testing.T) {
	text := eventA + "\n" + eventB + "\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	bz2, err := os.ReadFile("testdata/events.bz2")
	if err != nil {
		t.Fatal(err)
	}
	for name, data := range map[string]string{
		"byte-order mark and CRLF":  "\ufeff" + eventA + " \r\n\r\n" + eventB,
		"several byte-order marks":  "\ufeff" + eventA + "\ufeff" + eventB,
		"UTF-16":                    utf16,
		"UTF-16 in gzip":            compressGzip(utf16),
		"gzip members with padding": compressGzip(text[:9]) + compressGzip("") + compressGzip(text[9:]) + "\x00\x00\n",
		"gzip twice":                compressGzip(compressGzip(text)),
		"zstd frames":               compressZstd(text[:9]) + compressZstd(text[9:]),
		"lz4":                       compress(lz4.NewWriter, text),
		"snappy":                    compress(snappy.NewBufferedWriter, text),
		"bzip2":                     string(bz2),
		"Firehose":                  eventA + eventB,
		"Vector":                    compressGzip("[" + eventA + "," + eventB + "]"),
		"arrays":                    "[]\n[" + eventA + "]\n[ " + eventB + " ]\n",
		"pretty objects":            sample.IndentJSON(eventA) + "\n" + sample.IndentJSON(eventB),
		"a pretty array":            sample.IndentJSON("[" + eventA + "," + eventB + "]"),
		"Confluent strings":         strconv.Quote(eventA) + "\n" + strconv.Quote(eventB),
		"Aiven":                     `[{"key":"a","value":` + eventA + `,"offset":4},{"value":` + strconv.Quote(sample.IndentJSON(eventB)) + `}]`,
		"a batch":                   `{"batch":[` + eventA + ` , ` + eventB + `],"sentAt":"2026-03-01T09:00:00Z"}` + "\n" + `{"batch":[]}`,
	} {
		items, err := readObject(t, data, reader.Object{})
		for i := range items {
			_, items[i], _ = strings.Cut(items[i], " ")
		}
		if err != nil || !slices.Equal(items, []string{eventA, eventB}) {
			t.Errorf("%s: got %q, %v", name, items, err)
		}
	}
}

func TestSource_CountsBlankAndCRLFLines(t *testing.T) {
	text := "\r\n" + eventA + "\r\n\r\n" + "malformed\r\n" + sample.IndentJSON(eventA) + "\r\n" + eventB
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	expected := []string{"2: " + eventA, "4: invalid_json", "5: " + eventA, "14: " + eventB}
	for name, data := range map[string]string{"UTF-8": "\ufeff" + text, "UTF-16": utf16} {
		if items, err := readObject(t, data, reader.Object{}); err != nil || !slices.Equal(items, expected) {
			t.Errorf("%s: got %q, %v", name, items, err)
		}
	}
}

func TestSource_ReportsCauseOfObjectError(t *testing.T) {
	complete := compressGzip(generateLines(5000))
	for expected, data := range map[string]string{
		"truncated at byte":                     complete[:len(complete)*6/10],
		"checksum; the last good line is 5000":  complete[:len(complete)-8] + "12345678",
		"after the last gzip member":            complete + "junk",
		"unterminated JSON array":               "[" + eventA + ",",
		"Parquet footer: the file is truncated": "PAR1\x15\x00" + eventA,
		"Parquet file inside a compressed":      compressGzip("PAR1"),
		"truncated at byte 5":                   "Obj\x01\x04",
		"object is CSV":                         compressGzip("id,type\n1,page\n"),
		"zip archive":                           "PK\x03\x04",
		"object is binary":                      "\x00\x00\x01\x02",
		"zstd window":                           compressZstd(generateLines(9000), zstd.WithWindowSize(128<<20)),
	} {
		items, err := readObject(t, data, reader.Object{})
		if !errors.As(err, new(*reader.ObjectError)) || !strings.Contains(err.Error(), expected) || strings.Contains(strings.Join(items, ""), "invalid_json") {
			t.Errorf("%s: got %d items, %v", expected, len(items), err)
		}
	}
	for _, empty := range []string{"", compressGzip(""), "\n", "[]"} {
		if items, err := readObject(t, empty, reader.Object{}); err != nil || items != nil {
			t.Errorf("%q: got %q, %v", empty, items, err)
		}
	}
}

func TestSource_RetryRequiresSameLeadingEvents(t *testing.T) {
	complete := compressGzip(generateLines(5000))
	first, err := readObject(t, complete[:len(complete)/2], reader.Object{})
	var failure *reader.ObjectError
	if !errors.As(err, &failure) {
		t.Fatal(err)
	}
	retry := reader.Object{Start: int64(len(first)), Digest: failure.Digest}
	rest, err := readObject(t, complete, retry)
	if all, _ := readObject(t, complete, reader.Object{}); err != nil || len(first) == 0 || !slices.Equal(append(first, rest...), all) {
		t.Errorf("got %d and %d events, %v", len(first), len(rest), err)
	}
	for _, other := range []string{eventA + "\n" + generateLines(5000), eventA} {
		if items, err := readObject(t, other, retry); !errors.Is(err, errObjectChanged) || items != nil {
			t.Errorf("changed object: got %d events, %v; expected errObjectChanged", len(items), err)
		}
	}
}

func TestSource_StopsAtRequestTo(t *testing.T) {
	// The unterminated array fails any read that continues past the fourth event.
	data := "[" + eventA + `,{"batch":[` + eventB + "," + eventA + "]}," + eventB + ","
	all := []string{"1: " + eventA, "1: " + eventB, "1: " + eventA, "1: " + eventB}
	for _, request := range []reader.Request{{To: 1}, {To: 2}, {From: 2, To: 4}, {From: 2, To: 2}} {
		items, err := readRequest(t, data, request)
		expected := all[request.From:request.To]
		if err != nil || !slices.Equal(items, expected) {
			t.Errorf("[%d, %d): got %q, %v; expected %q", request.From, request.To, items, err, expected)
		}
	}
	items, err := readRequest(t, data, reader.Request{To: 5})
	if !errors.As(err, new(*reader.ObjectError)) || !slices.Equal(items, all) {
		t.Errorf("[0, 5): got %q, %v; expected 4 items and an ObjectError", items, err)
	}
}

// newRepeatingReader returns prefix, count copies of block, and suffix.
func newRepeatingReader(prefix, block string, count int, suffix string) io.Reader {
	parts := []io.Reader{strings.NewReader(prefix)}
	for range count {
		parts = append(parts, strings.NewReader(block))
	}
	return io.MultiReader(append(parts, strings.NewReader(suffix))...)
}

func TestObjectReader_MemoryIsIndependentOfLineLength(t *testing.T) {
	const elementsPerBlock = 1024
	element := `{"type":"page","userId":"u","s":"` + strings.Repeat("x", 988) + `"},`
	lineBlocks, arrayBlocks := 64, 64 // of 1 MiB
	if os.Getenv("TEST_SOAK") == "1" {
		lineBlocks, arrayBlocks = 1<<10, 5<<10
	}
	longLine := newRepeatingReader(eventA+"\n"+`{"s":"`, strings.Repeat("x", 1<<20), lineBlocks, "\n"+eventB)
	longArray := newRepeatingReader("[", strings.Repeat(element, elementsPerBlock), arrayBlocks, eventB+"]")
	for name, test := range map[string]struct {
		text               io.Reader
		accepted, rejected int
	}{
		"oversized line": {longLine, 2, 1},
		"one array":      {longArray, arrayBlocks*elementsPerBlock + 1, 0},
	} {
		counts := map[record.Decision]int{}
		request := reader.Request{
			ReserveMemory: func(int) error { return nil },
			Visit: func(item *record.Item) error {
				counts[item.Decision]++
				return nil
			},
		}
		r := acquireObjectReader(request, test.text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := r.readItems(512_000, objectDownload{cancel: func() {}})
		runtime.ReadMemStats(&after)
		if err != nil || counts[record.Accepted] != test.accepted || counts[record.TooLarge] != test.rejected {
			t.Errorf("%s: got %v, %v; expected %d accepted and %d too large", name, counts, err, test.accepted, test.rejected)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16<<20 {
			t.Errorf("%s: allocated %d bytes, expected at most 16 MiB", name, allocated)
		}
	}
}
