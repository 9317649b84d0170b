package filesink

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/snappy"
	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/internal/record"
)

// parquetRow is the schema of a part. The encoder fills its columns in this order.
type parquetRow struct {
	MessageID   *string `parquet:"message_id,plain"`
	WriteKey    *string `parquet:"write_key,dict"`
	Type        *string `parquet:"type,dict"`
	EventName   *string `parquet:"event_name,dict"`
	UserID      *string `parquet:"user_id,plain"`
	AnonymousID *string `parquet:"anonymous_id,plain"`
	ReceivedAt  int64   `parquet:"received_at,timestamp(microsecond)"`
	Position    string  `parquet:"position,plain"`
	Payload     string  `parquet:"payload,plain"`
}

// The columns that follow the optional strings.
const (
	timeColumn = 6 + iota
	positionColumn
	payloadColumn
)

const (
	// A row group ends once it has rowGroupBytes of events. Until then it is in memory, compressed.
	rowGroupBytes = 64 << 20
	// Rows go to the writer in groups that fit in the CPU cache.
	maxRowsPerWrite  = 256
	maxBytesPerWrite = 128 << 10
	maxPositionBytes = 30
)

// fastSnappy takes a third of the time of the library's Snappy encoder, for slightly larger files.
type fastSnappy struct{ snappy.Codec }

func (*fastSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

type parquetEncoder struct {
	writer     *parquet.GenericWriter[any]
	columns    [payloadColumn + 1][]parquet.Value
	positions  []byte
	groupBytes int
}

// listParquetOptions returns the options of a part. valueColumn is its largest column, which gets no statistics.
func listParquetOptions(valueColumn string) []parquet.WriterOption {
	return []parquet.WriterOption{
		parquet.DataPageVersion(1), // More readers support it than version 2, the library's default.
		parquet.Compression(new(fastSnappy)),
		parquet.SkipPageBounds(valueColumn),
		parquet.SkipPageStatistics(valueColumn),
		parquet.WriteBufferSize(0),
	}
}

func newParquetEncoder(w io.Writer) *parquetEncoder {
	writer := parquet.NewGenericWriter[any](w, append(listParquetOptions("payload"), parquet.SchemaOf(parquetRow{}))...)
	return &parquetEncoder{writer: writer, positions: make([]byte, 0, maxRowsPerWrite*maxPositionBytes)}
}

// Write fills the payload column on one core, and the others on a second.
func (e *parquetEncoder) Write(events []record.Record) error {
	var fields errgroup.Group
	fields.Go(func() error { return e.writeColumns(events, e.addFields, 0, payloadColumn) })
	err := e.writeColumns(events, e.addPayloads, payloadColumn, len(e.columns))
	err = errors.Join(err, fields.Wait())
	if err != nil || e.groupBytes < rowGroupBytes {
		return err
	}
	e.groupBytes = 0
	return e.writer.Flush()
}

// writeColumns writes the columns from first up to end, whose values add appends.
func (e *parquetEncoder) writeColumns(events []record.Record, add func([]record.Record), first, end int) error {
	for len(events) > 0 {
		rows := 0
		for size := 0; rows < min(maxRowsPerWrite, len(events)) && size < maxBytesPerWrite; rows++ {
			size += len(events[rows].Value)
		}
		add(events[:rows])
		events = events[rows:]
		for i := first; i < end; i++ {
			if _, err := e.writer.ColumnWriters()[i].WriteRowValues(e.columns[i]); err != nil {
				return err
			}
			e.columns[i] = e.columns[i][:0]
		}
	}
	return nil
}

func (e *parquetEncoder) addPayloads(events []record.Record) {
	for i := range events {
		e.groupBytes += len(events[i].Value)
		e.addValue(payloadColumn, stringValue(events[i].Value), 0)
	}
}

func (e *parquetEncoder) addFields(events []record.Record) {
	e.positions = e.positions[:0]
	for i := range events {
		r := &events[i]
		for column, field := range [timeColumn][]byte{r.MessageID, r.WriteKey, r.Type, r.Name, r.UserID, r.AnonymousID} {
			if field == nil {
				e.addValue(column, parquet.NullValue(), 0)
			} else {
				e.addValue(column, stringValue(field), 1)
			}
		}
		start := len(e.positions)
		e.positions = r.Position.Append(e.positions)
		e.addValue(timeColumn, parquet.Int64Value(r.Time.UnixMicro()), 0)
		e.addValue(positionColumn, parquet.ByteArrayValue(e.positions[start:]), 0)
	}
}

func (e *parquetEncoder) addValue(column int, value parquet.Value, definitionLevel int) {
	e.columns[column] = append(e.columns[column], value.Level(0, definitionLevel, column))
}

// stringValue replaces invalid UTF-8, for which readers refuse a whole file.
func stringValue(text []byte) parquet.Value {
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\ufffd"))
	}
	return parquet.ByteArrayValue(text)
}

func (e *parquetEncoder) Close() error { return e.writer.Close() }
