package failurelog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/scratch"
)

const (
	parquetMagic     = "PAR1"
	parquetBatchRows = 1024
)

// FileReader reads the files of scopes.failed.file: lists of message ids, or RudderStack's Parquet index.
type FileReader struct {
	// IntegrationID, unless it is empty, and Window filter the rows of a Parquet index.
	IntegrationID string
	Window        config.Range
	// Scratch holds a temporary copy of each Parquet file, which needs random access.
	Scratch *scratch.Directory
}

// Read calls visit with each failure in file. Only MessageID is set.
func (r FileReader) Read(file io.Reader, visit func(*Failure)) error {
	body := bufio.NewReader(file)
	magic, _ := body.Peek(len(parquetMagic)) // a store error recurs on the next read
	if string(magic) == parquetMagic {
		return r.readParquet(body, visit)
	}
	if r.Window.HasTimeBound() {
		return errors.New("a list of ids has no times, so the start and end of scopes.failed cannot apply; omit them")
	}
	return filter.ReadIDs(body, func(id []byte) { visit(&Failure{MessageID: string(id)}) })
}

// rudderRow holds the columns of RudderStack's index that a replay needs.
type rudderRow struct {
	MessageID     string `parquet:"message_id"`
	DestinationID string `parquet:"destination_id"`
	FailedAt      int64  `parquet:"failed_at"` // in Unix microseconds
}

var rudderColumnKinds = []parquet.Kind{parquet.ByteArray, parquet.ByteArray, parquet.Int64}

// decodeRudderRow checks the kind of each value, because the library would use an integer as a string's length.
func decodeRudderRow(values parquet.Row) (rudderRow, error) {
	hasKind := func(value parquet.Value, kind parquet.Kind) bool { return value.IsNull() || value.Kind() == kind }
	if !slices.EqualFunc(values, rudderColumnKinds, hasKind) {
		return rudderRow{}, errors.New("corrupt Parquet file: a row does not match the column types")
	}
	return rudderRow{
		MessageID:     string(values[0].ByteArray()),
		DestinationID: string(values[1].ByteArray()),
		FailedAt:      values[2].Int64(),
	}, nil
}

func (r FileReader) readParquet(body io.Reader, visit func(*Failure)) (err error) {
	defer func() { // the library does not validate the lengths in a file
		if cause := recover(); cause != nil {
			err = fmt.Errorf("corrupt Parquet file: %v", cause)
		}
	}()
	scratchFile, err := r.Scratch.CreateFile("failures")
	if err != nil {
		return err
	}
	defer scratchFile.Close()
	size, err := io.Copy(scratchFile, body)
	if err != nil {
		return err
	}
	file, err := parquet.OpenFile(scratchFile, size)
	if err != nil {
		return err
	}
	for _, column := range parquet.SchemaOf(rudderRow{}).Columns() {
		if _, ok := file.Schema().Lookup(column...); !ok {
			return fmt.Errorf("the Parquet file has no column %s, so it is not RudderStack's index of failures", column[0])
		}
	}
	return r.readRows(file, visit)
}

func (r FileReader) readRows(file *parquet.File, visit func(*Failure)) error {
	rows := parquet.NewGenericReader[rudderRow](file)
	defer rows.Close()
	batch := make([]parquet.Row, parquetBatchRows)
	for {
		rowCount, readErr := rows.ReadRows(batch)
		for _, values := range batch[:rowCount] {
			row, err := decodeRudderRow(values)
			if err != nil {
				return err
			}
			if r.matchesRow(row) {
				visit(&Failure{MessageID: row.MessageID})
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}

func (r FileReader) matchesRow(row rudderRow) bool {
	if r.IntegrationID != "" && r.IntegrationID != row.DestinationID {
		return false
	}
	return row.MessageID != "" && r.Window.Contains(time.UnixMicro(row.FailedAt))
}
