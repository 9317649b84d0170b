package readertest

import (
	"encoding/json/jsontext"
	"errors"
	"runtime/metrics"
	"strings"
	"testing"

	"github.com/eventreplay/replay/reader/rowjson"
)

// TooLargeRow stands for a row that exceeds the size limit in [Rows].
const TooLargeRow = "too large"

// Rows is the outcome of reading a Parquet or an Avro file.
type Rows struct {
	// Texts holds the JSON of each row, followed by a space and its payload if it has one.
	Texts         []string
	ReservedBytes int
	Err           error
}

// ReadRowsFunc reads one file.
type ReadRowsFunc func(rowjson.Request) error

// CollectRows sets the functions of request, and reads up to maxRowCount rows. It checks their indexes, sizes and syntax.
func CollectRows(t testing.TB, read ReadRowsFunc, request rowjson.Request, maxRowCount int) (rows Rows) {
	t.Helper()
	errEnoughRows := errors.New("enough rows")
	request.ReserveMemory = func(bytes int) error {
		rows.ReservedBytes += bytes
		return nil
	}
	request.Visit = func(row *rowjson.Row) error {
		if len(rows.Texts) == maxRowCount {
			return errEnoughRows
		}
		if expected := request.FirstRow + int64(len(rows.Texts)); row.Index != expected {
			t.Fatalf("got row %d, expected row %d", row.Index, expected)
		}
		rows.Texts = append(rows.Texts, describeRow(t, row, request.MaxRowBytes))
		return nil
	}
	if err := read(request); !errors.Is(err, errEnoughRows) {
		rows.Err = err
	}
	return rows
}

func describeRow(t testing.TB, row *rowjson.Row, maxBytes int) string {
	t.Helper()
	if row.IsOutsideTimeRange {
		return "outside the time range"
	}
	if row.IsTooLarge {
		return TooLargeRow
	}
	isValid := jsontext.Value(row.JSON).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if !isValid || len(row.JSON) > maxBytes {
		t.Fatalf("row %d is %q, expected valid JSON of at most %d bytes", row.Index, row.JSON, maxBytes)
	}
	if row.HasPayload {
		return string(row.JSON) + " " + string(row.Payload)
	}
	return string(row.JSON)
}

// ExpectTexts checks that the read succeeded with the expected rows.
func (r Rows) ExpectTexts(t testing.TB, expected ...string) {
	t.Helper()
	if r.Err != nil || len(r.Texts) != len(expected) {
		t.Fatalf("got %d rows and the error %v, expected %d rows", len(r.Texts), r.Err, len(expected))
	}
	for i, text := range r.Texts {
		if text != expected[i] {
			t.Fatalf("row %d is\n%.2000s, expected\n%.2000s", i, text, expected[i])
		}
	}
}

// ExpectError checks that the read failed with a message that contains fragment.
func (r Rows) ExpectError(t testing.TB, fragment string) {
	t.Helper()
	if r.Err == nil || !strings.Contains(r.Err.Error(), fragment) {
		t.Errorf("got %d rows and the error %v, expected an error with %q", len(r.Texts), r.Err, fragment)
	}
}

// CheckArbitraryFile checks what holds for any content: each row is valid JSON, a resumed read yields the
// same rows as the first, and the allocations stay within the stated limits.
func CheckArbitraryFile(t testing.TB, read ReadRowsFunc, firstRow int) {
	t.Helper()
	const maxRowCount = 300
	request := rowjson.Request{MaxRowBytes: 2048}
	allocatedBefore := countAllocatedBytes()
	all := CollectRows(t, read, request, maxRowCount)
	// Buffers grow in steps, and the total includes each step.
	if allocated := countAllocatedBytes() - allocatedBefore; allocated > 2*rowjson.MaxMemoryBytes {
		t.Fatalf("the read allocated %d bytes", allocated)
	}
	if firstRow >= len(all.Texts) || all.Err != nil {
		return
	}
	request.FirstRow = int64(firstRow)
	resumed := CollectRows(t, read, request, maxRowCount-firstRow)
	if len(all.Texts) < maxRowCount {
		resumed.ExpectTexts(t, all.Texts[firstRow:]...)
	}
}

func countAllocatedBytes() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
