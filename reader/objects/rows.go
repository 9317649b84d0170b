package objects

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/avro"
	"github.com/eventreplay/replay/reader/envelope"
	"github.com/eventreplay/replay/reader/parquet"
	"github.com/eventreplay/replay/reader/rowjson"
)

const (
	// ordinalsPerRow spaces the ordinals of a Parquet or Avro file, and limits the events in one row. A row may
	// be an envelope of any number of events, and a resumed read must find its row without reading those before it.
	ordinalsPerRow = 1_000_000
	// maxInMemoryParquetBytes is the size up to which a Parquet file takes no request beyond the one that showed its format.
	maxInMemoryParquetBytes = 4 << 20
)

// errReadEnded ends the decoding of rows at Request.To.
var errReadEnded = errors.New("the read reached its last ordinal")

// findRowFormat returns the function that reads text if that is a Parquet or an Avro file, or else nil.
func (r *objectReader) findRowFormat(text io.Reader, download objectDownload) readRowsFunc {
	input, isBuffered := text.(*bufio.Reader)
	if !isBuffered || r.request.IsLegacy {
		return nil
	}
	prefix, _ := input.Peek(len(parquet.Magic)) // a later Read returns the error again
	switch string(prefix) {
	case avro.Magic:
		return func(request rowjson.Request) error { return avro.Read(input, request) }
	case parquet.Magic, parquet.EncryptedMagic:
		return func(request rowjson.Request) error { return r.readParquet(input, download, request) }
	}
	return nil
}

func (r *objectReader) readParquet(input *bufio.Reader, download objectDownload, request rowjson.Request) error {
	if input != r.decompressor.buffers[0] {
		return formatError("the object is a Parquet file inside a compressed stream, which cannot be read by ranges; decompress it")
	}
	file := parquet.File{Size: r.request.Object.Size}
	if file.Size <= maxInMemoryParquetBytes {
		data, err := rowjson.NewBudget(request.ReserveMemory).ReadUpTo(nil, input, int(file.Size))
		if err != nil {
			return err
		}
		file = parquet.NewMemoryFile(data)
	} else {
		_ = download.body.Close() // read-only
		downloads := &rangeDownloads{openRange: download.openRange}
		file.OpenRange = downloads.open
		defer func() { r.download.err = downloads.err }()
	}
	options := r.request.Envelope
	selection := parquet.Selection{Path: options.Path, IsBase64: options.IsBase64, OtherMembers: envelope.ListInheritedMembers(), TimeFilter: newTimeFilter(&r.request)}
	return parquet.Read(file, selection, request)
}

// newTimeFilter returns nil unless request has a time range. The filter's path is the one that has precedence as
// an event's time, and it does not apply to rows that may be envelopes, whose events have times of their own.
func newTimeFilter(request *reader.Request) *parquet.TimeFilter {
	if !request.TimeRange.HasTimeBound() || request.Envelope.Path != nil {
		return nil
	}
	filter := &parquet.TimeFilter{
		Path:               []string{"receivedAt"},
		First:              request.TimeRange.From.Time,
		Last:               request.TimeRange.To.Time,
		ConflictingMembers: envelope.ListContentMembers(),
	}
	for _, path := range request.Mapping.Paths() {
		if path.Field == eventjson.FieldTime {
			filter.Path = path.Names
			break
		}
	}
	return filter
}

// rangeDownloads records the first error of an object's ranged requests, which a decoder may report as corrupt data.
type rangeDownloads struct {
	openRange func(offset, length int64) io.ReadCloser
	once      sync.Once
	err       error
}

func (d *rangeDownloads) open(offset, length int64) io.ReadCloser {
	return &rangeBody{ReadCloser: d.openRange(offset, length), downloads: d}
}

type rangeBody struct {
	io.ReadCloser
	downloads *rangeDownloads
}

func (b *rangeBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { // a wrapped io.EOF is a failure
		b.downloads.once.Do(func() { b.downloads.err = err })
	}
	return n, err
}

// rowDecoder converts rows to the items of an objectReader.
type rowDecoder struct {
	reader      *objectReader
	maxRowBytes int
	envelopes   envelope.Decoder
	item        record.Item
	compacted   []byte
	yield       func(*record.Item) bool // visitItem, bound once

	row     *rowjson.Row
	ordinal int64 // of the row's next item
	err     error // why visitItem returned false
}

// readRows visits the items of a Parquet or an Avro file, and starts at the row of request.From
// unless it must verify the digest of the items before that.
func (r *objectReader) readRows(read readRowsFunc, maxRowBytes int, cancelDownload func()) error {
	d := &rowDecoder{reader: r, maxRowBytes: maxRowBytes}
	d.yield = d.visitItem
	d.envelopes.Reset(r.request.Envelope, false)
	request := rowjson.Request{MaxRowBytes: maxRowBytes, ReserveMemory: r.reserveMemory, Visit: d.visitRow}
	object := &r.request.Object
	if object.Digest == 0 && r.request.From >= ordinalsPerRow {
		request.FirstRow = r.request.From / ordinalsPerRow
		r.nextOrdinal = r.request.From
		r.hasSkippedItems = true
	}
	r.hasRows = true
	err := readRowsAhead(read, request, cancelDownload)
	if errors.Is(err, errReadEnded) {
		return nil
	}
	if err == nil && r.nextOrdinal < object.Start {
		return newMissingRowError(object.Start)
	}
	return err
}

func newMissingRowError(start int64) error {
	return fmt.Errorf("%w: row %d lacks the last event that was read; start a new run", errObjectChanged, (start-1)/ordinalsPerRow+1)
}

func (d *rowDecoder) visitRow(row *rowjson.Row) error {
	d.row = row
	d.ordinal = row.Index * ordinalsPerRow
	item := &d.item
	*item = record.Item{Event: item.Event, Decision: record.Accepted, Raw: row.JSON, Line: row.Index + 1}
	switch {
	case isFilteredUnparsed(row):
		item.Decision = record.OutsideTimeRange
		d.visitItem(item)
	case row.IsTooLarge:
		item.Decision = record.TooLarge
		item.Detail = fmt.Sprintf("the row's JSON exceeds the limit of %d bytes", d.maxRowBytes)
		d.visitItem(item)
	case !d.parseItem(row.JSON):
		d.visitItem(item)
	case !row.HasPayload:
		d.envelopes.Decode(item, d.yield)
	case d.reader.request.Envelope.Path != nil:
		item.Raw = row.Payload // for a reject
		d.envelopes.DecodeText(item, row.Payload, d.yield)
	default: // the file sink's payload is one event, whatever its shape
		item.EnvelopeTime = item.FindTime(parquet.ExportTimeColumn)
		d.parseItem(row.Payload)
		d.visitItem(item)
	}
	return d.err
}

// isFilteredUnparsed is true for a row outside the time range that was not read, or that would be a reject before the
// scopes apply. Statistics cannot show such a reject, so the outcome would otherwise depend on the bounds of the row groups.
func isFilteredUnparsed(row *rowjson.Row) bool {
	return row.IsOutsideTimeRange && (len(row.JSON) == 0 || row.IsTooLarge || !utf8.Valid(row.JSON))
}

// parseItem makes d.item a view of text on one line, or rejects it.
func (d *rowDecoder) parseItem(text []byte) bool {
	item := &d.item
	item.Raw = text
	if !item.Parse(text) {
		item.Decision = record.InvalidJSON
		item.Detail = eventjson.DescribeInvalid(text, len(item.JSON()))
		return false
	}
	if bytes.IndexByte(item.JSON(), '\n') >= 0 {
		d.compacted = item.Compact(d.compacted)
		item.Raw = d.compacted
	}
	return true
}

func (d *rowDecoder) visitItem(item *record.Item) bool {
	r := d.reader
	object := &r.request.Object
	switch {
	case d.ordinal == (d.row.Index+1)*ordinalsPerRow:
		d.err = formatError(fmt.Sprintf("row %d holds more than the limit of %d events", d.row.Index+1, ordinalsPerRow))
	case r.nextOrdinal < object.Start && d.ordinal >= object.Start:
		d.err = newMissingRowError(object.Start)
	case r.request.To > 0 && d.ordinal >= r.request.To:
		d.err = errReadEnded
	case d.ordinal >= r.nextOrdinal: // false before request.From in a resumed row
		r.nextOrdinal = d.ordinal
		r.consumedSize = d.row.ConsumedBytes
		if !r.visitItem(item) {
			d.err = cmp.Or(r.digestErr, r.callerErr, errReadEnded)
		}
	}
	d.ordinal++
	return d.err == nil
}
