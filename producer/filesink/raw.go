package filesink

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

// rawRow is the schema of a part that holds raw records, in both formats. In JSON, bytes are base64. A nil key
// or value is null. No member has the name of a column or envelope that holds a JSON event.
type rawRow struct {
	MessageID   *string     `json:"message_id,omitempty" parquet:"message_id,plain"`
	WriteKey    *string     `json:"write_key,omitempty" parquet:"write_key,dict"`
	EventName   *string     `json:"event_name,omitempty" parquet:"event_name,dict"`
	UserID      *string     `json:"user_id,omitempty" parquet:"user_id,plain"`
	AnonymousID *string     `json:"anonymous_id,omitempty" parquet:"anonymous_id,plain"`
	ReceivedAt  time.Time   `json:"received_at" parquet:"received_at,timestamp(microsecond)"`
	Position    string      `json:"position" parquet:"position,plain"`
	Key         *[]byte     `json:"record_key" parquet:"record_key,plain"`
	Headers     []rawHeader `json:"record_headers" parquet:"record_headers,list"`
	Value       *[]byte     `json:"record_value" parquet:"record_value,plain"`
}

type rawHeader struct {
	Name  string  `json:"name" parquet:"name"`
	Value *[]byte `json:"value" parquet:"value"`
}

// newRawRow returns a row that refers to the key, header values and value of r.
func newRawRow(r *record.Record) rawRow {
	row := rawRow{
		MessageID:   toOptionalString(r.MessageID),
		WriteKey:    toOptionalString(r.WriteKey),
		EventName:   toOptionalString(r.Name),
		UserID:      toOptionalString(r.UserID),
		AnonymousID: toOptionalString(r.AnonymousID),
		ReceivedAt:  r.Time,
		Position:    string(r.Position.Append(nil)),
		Key:         toOptionalBytes(r.Key),
		Headers:     []rawHeader{},
		Value:       toOptionalBytes(r.Value),
	}
	for name, value := range r.SourceHeaders() {
		row.Headers = append(row.Headers, rawHeader{Name: toValidString(name), Value: toOptionalBytes(value)})
	}
	return row
}

func toValidString(text []byte) string { return strings.ToValidUTF8(string(text), "\ufffd") }

func toOptionalString(text []byte) *string {
	if len(text) == 0 {
		return nil
	}
	return new(toValidString(text))
}

func toOptionalBytes(data []byte) *[]byte {
	if data == nil {
		return nil
	}
	return &data
}

func newRawEncoder(format config.Format, w io.Writer) encoder {
	if format == config.Parquet {
		return &rawParquetEncoder{writer: parquet.NewGenericWriter[rawRow](w, listParquetOptions("record_value")...)}
	}
	compressor := newNDJSONEncoder(w).Writer
	return rawNDJSONEncoder{Closer: compressor, lines: json.NewEncoder(compressor)}
}

type rawNDJSONEncoder struct {
	io.Closer
	lines *json.Encoder
}

func (e rawNDJSONEncoder) Write(records []record.Record) error {
	for i := range records {
		if err := e.lines.Encode(newRawRow(&records[i])); err != nil {
			return err
		}
	}
	return nil
}

type rawParquetEncoder struct {
	writer     *parquet.GenericWriter[rawRow]
	rows       []rawRow
	groupBytes int
}

func (e *rawParquetEncoder) Write(records []record.Record) error {
	for chunk := range slices.Chunk(records, maxRowsPerWrite) {
		e.rows = e.rows[:0]
		for i := range chunk {
			r := &chunk[i]
			e.rows = append(e.rows, newRawRow(r))
			e.groupBytes += len(r.Key) + len(r.Headers) + len(r.Value)
		}
		if _, err := e.writer.Write(e.rows); err != nil {
			return err
		}
	}
	if e.groupBytes < rowGroupBytes {
		return nil
	}
	e.groupBytes = 0
	return e.writer.Flush()
}

func (e *rawParquetEncoder) Close() error { return e.writer.Close() }
