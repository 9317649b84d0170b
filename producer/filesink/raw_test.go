package filesink

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

func decodeRawPart(t *testing.T, format config.Format, part []byte) (rows []rawRow) {
	t.Helper()
	if format == config.Parquet {
		rows, err := parquet.Read[rawRow](bytes.NewReader(part), int64(len(part)))
		requireNoError(t, err)
		return rows
	}
	text, err := gzip.NewReader(bytes.NewReader(part))
	requireNoError(t, err)
	for lines := json.NewDecoder(text); lines.More(); {
		var row rawRow
		requireNoError(t, lines.Decode(&row))
		rows = append(rows, row)
	}
	return rows
}

func TestRawEncoder_KeepsEveryByteAndNull(t *testing.T) {
	headers := record.AppendHeader(nil, "a", []byte{0xfe})
	headers = record.AppendHeader(headers, "a", nil)
	headers = record.AppendHeader(headers, "b", []byte{})
	records := []record.Record{
		{Key: []byte{0xff, 0}, Value: []byte{0, '\n', 0xff}, Headers: headers},
		{Key: []byte{}, Value: []byte{}},
		{},
	}
	dereference := func(data *[]byte) []byte {
		if data == nil {
			return nil
		}
		return append([]byte{}, *data...)
	}
	for _, format := range []config.Format{config.Parquet, config.NDJSON} {
		var part bytes.Buffer
		encoder := newRawEncoder(format, &part)
		for i := range records {
			records[i].Time = time.Date(2026, 7, 3, 9, 0, i, 0, time.UTC)
		}
		requireNoError(t, encoder.Write(records))
		requireNoError(t, encoder.Close())
		var decoded []record.Record
		for _, row := range decodeRawPart(t, format, part.Bytes()) {
			r := record.Record{Time: row.ReceivedAt.UTC(), Key: dereference(row.Key), Value: dereference(row.Value)}
			for _, header := range row.Headers {
				r.Headers = record.AppendHeader(r.Headers, header.Name, dereference(header.Value))
			}
			decoded = append(decoded, r)
		}
		if !reflect.DeepEqual(decoded, records) {
			t.Errorf("%s: got %#v, expected %#v", format, decoded, records)
		}
	}
}
