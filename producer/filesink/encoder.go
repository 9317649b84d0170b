package filesink

import (
	"io"
	"runtime"
	"time"

	"github.com/klauspost/pgzip"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

// encoder writes events to one file. It may write in the background until it is closed.
type encoder interface {
	Write([]record.Record) error
	Close() error
}

func newEncoder(format config.Format, w io.Writer) encoder {
	if format == config.Parquet {
		return newParquetEncoder(w)
	}
	return newNDJSONEncoder(w)
}

// ndjsonEncoder makes one gzip stream on several cores.
type ndjsonEncoder struct{ *pgzip.Writer }

const (
	gzipBlockBytes = 512 << 10
	maxGzipBlocks  = 8
)

func newNDJSONEncoder(w io.Writer) ndjsonEncoder {
	z, _ := pgzip.NewWriterLevel(w, pgzip.BestSpeed) // the options are valid
	_ = z.SetConcurrency(gzipBlockBytes, min(2*runtime.GOMAXPROCS(0), maxGzipBlocks))
	z.ModTime = time.Unix(0, 0) // which gzip treats as unset
	return ndjsonEncoder{z}
}

var newline = []byte("\n")

func (e ndjsonEncoder) Write(events []record.Record) error { return writeLines(e.Writer, events) }

// writeLines needs a writer that repeats its first error.
func writeLines(w io.Writer, events []record.Record) error {
	for i := range events {
		_, _ = w.Write(events[i].Value)
		if _, err := w.Write(newline); err != nil {
			return err
		}
	}
	return nil
}
