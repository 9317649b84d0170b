package filesink

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// encodeParquet writes each batch, and clears its values, whose memory is the caller's again.
func encodeParquet(t *testing.T, batches ...[]record.Record) *bytes.Reader {
	t.Helper()
	var file bytes.Buffer
	e := newEncoder(config.Parquet, &file)
	for _, events := range batches {
		requireNoError(t, e.Write(events))
		for _, event := range events {
			clear(event.Value)
		}
	}
	requireNoError(t, e.Close())
	return bytes.NewReader(file.Bytes())
}

func TestParquetEncoder_WritesEveryColumn(t *testing.T) {
	at := time.Date(2026, 7, 3, 10, 0, 0, 123456789, time.UTC)
	file := encodeParquet(t, []record.Record{
		{MessageID: []byte("m"), WriteKey: []byte("w"), Type: []byte("track"), Name: []byte("n"), UserID: []byte("u"), AnonymousID: []byte("a"),
			Time: at, Position: record.Position{Object: 3, Ordinal: 7}, Value: []byte("{}")},
		{UserID: []byte("caf\xe9"), Time: time.Unix(-1, 0), Value: []byte("\"caf\xe9\"")},
	})
	got, err := parquet.Read[parquetRow](file, file.Size())
	expected := []parquetRow{
		{new("m"), new("w"), new("track"), new("n"), new("u"), new("a"), at.UnixMicro(), "3:7", "{}"},
		{UserID: new("caf\ufffd"), ReceivedAt: -1e6, Position: "0:0", Payload: "\"caf\ufffd\""},
	}
	if err != nil || !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v (%v), expected %+v", got, err, expected)
	}
}

func TestParquetEncoder_BoundsRowGroupsAndKeepsOrder(t *testing.T) {
	var batches [][]record.Record
	const events, size = 200, 500_000
	for i := range events {
		batches = append(batches, []record.Record{{Value: append(fmt.Append(nil, i), make([]byte, size)...), Position: record.Position{Object: i}}})
	}
	stored := encodeParquet(t, batches...)
	file, err := parquet.OpenFile(stored, stored.Size())
	requireNoError(t, err)
	if groups := file.RowGroups(); len(groups) != 2 || groups[0].NumRows() != rowGroupBytes/size+1 {
		t.Errorf("got %d row groups, the first of %d rows", len(groups), groups[0].NumRows())
	}
	rows := make([]parquetRow, events)
	_, _ = parquet.NewGenericReader[parquetRow](file).Read(rows) // a row that is not read fails below
	for i, row := range rows {
		if row.Position != fmt.Sprint(i, ":0") || strings.TrimRight(row.Payload, "\x00") != fmt.Sprint(i) {
			t.Fatalf("row %d has the position %s and the payload %.10q", i, row.Position, row.Payload)
		}
	}
}

type fullDisk struct{ capacity int }

var errFull = errors.New("no space left")

func (d *fullDisk) Write(p []byte) (int, error) {
	d.capacity -= len(p)
	if d.capacity < 0 {
		return 0, errFull
	}
	return len(p), nil
}

func TestEncoder_ReturnsWriteError(t *testing.T) {
	for _, format := range []config.Format{config.Parquet, config.NDJSON} {
		e := newEncoder(format, &fullDisk{capacity: 100})
		err := e.Write(slices.Repeat([]record.Record{{Value: []byte(`{"type":"page"}`)}}, 100_000))
		if err = errors.Join(err, e.Close()); !errors.Is(err, errFull) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}
