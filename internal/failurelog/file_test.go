package failurelog

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/eventreplay/replay/internal/scratch"
)

func encodeParquet[T any](t *testing.T, rows ...T) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := parquet.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func readFailedIDs(scratchDir string, file []byte) (ids []string, err error) {
	fileReader := FileReader{IntegrationID: "braze", Scratch: &scratch.Directory{Path: scratchDir}}
	err = fileReader.Read(bytes.NewReader(file), func(failure *Failure) { ids = append(ids, failure.MessageID) })
	return ids, err
}

func TestFileReader_RejectsParquetWithMissingColumn(t *testing.T) {
	type row struct {
		MessageID string `parquet:"message_id"`
	}
	_, err := readFailedIDs(t.TempDir(), encodeParquet(t, row{"m1"}))
	if err == nil || !strings.Contains(err.Error(), "no column destination_id") {
		t.Errorf("got %v, expected an error that names destination_id", err)
	}
}

// A panic would crash each replica in turn, as it became the leader and resumed the run.
func TestFileReader_CorruptParquetReturnsErrorWithoutPanic(t *testing.T) {
	scratchDir := t.TempDir()
	valid := encodeParquet(t, rudderRow{"m1", "braze", 1}, rudderRow{"m2", "amplitude", 2}, rudderRow{"m3", "braze", 3})
	ids, err := readFailedIDs(scratchDir, valid)
	if err != nil || !slices.Equal(ids, []string{"m1", "m3"}) {
		t.Fatalf("the valid file gave %q and %v, expected m1 and m3", ids, err)
	}
	errorCount := 0
	for position := range valid {
		for _, mask := range []byte{0x01, 0x02, 0x10} {
			corrupt := slices.Clone(valid)
			corrupt[position] ^= mask
			if _, err := readFailedIDs(scratchDir, corrupt); err != nil {
				errorCount++
			}
		}
	}
	if errorCount == 0 {
		t.Error("no corruption was detected")
	}
}
