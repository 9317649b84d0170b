package restore

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/metadata"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/kafkalog"
)

var lineRestorerPool = sync.Pool{New: func() any { return new(lineRestorer) }}

// lineRestorer converts the lines of one object to the items of its records.
type lineRestorer struct {
	request     reader.Request
	lineCount   int64
	hasMetadata bool
	rows        metadata.Decoder
	// nextOrdinal is the first ordinal that has not been visited.
	nextOrdinal int64
	onLine      StoredLineFunc // may be nil

	valueBuffer []byte
	// recordItem is the item of a record whose line is not its value.
	recordItem kafkalog.RecordItem
}

func acquireLineRestorer(request reader.Request) *lineRestorer {
	r := lineRestorerPool.Get().(*lineRestorer)
	r.request = request
	r.lineCount = 0
	r.nextOrdinal = request.From
	r.hasMetadata = false
	r.recordItem.IsLegacy = request.IsLegacy
	return r
}

func (r *lineRestorer) release() {
	r.request = reader.Request{}
	r.onLine = nil
	r.rows.Reset(new(metadata.Section))
	lineRestorerPool.Put(r)
}

func (r *lineRestorer) setMetadata(section *metadata.Section) {
	r.hasMetadata = true
	r.rows.Reset(section)
}

// visitLine checks line, and passes its record to request.Visit unless it precedes request.From.
func (r *lineRestorer) visitLine(line *record.Item) error {
	if err := r.verifyLine(line); err != nil {
		return newMismatchError(err)
	}
	if line.Ordinal < r.request.From {
		return nil
	}
	err := r.visitRecord(line)
	if err == nil {
		r.nextOrdinal = line.Ordinal + 1
	}
	return err
}

func (r *lineRestorer) visitRecord(line *record.Item) error {
	if r.onLine != nil {
		r.reportLine(line)
	}
	if r.isErased(line) {
		return r.visitPlaceholder(line, record.SuppressedUser)
	}
	if line.IsRaw {
		return r.visitRawValue(line)
	}
	switch r.request.Object.Archived.Kind {
	case schema.ArchivedQuarantined:
		return r.visitQuarantined(line)
	case schema.ArchivedReplayed:
		return r.visitPlaceholder(line, record.EarlierReplay)
	default:
		return r.visitEvent(line)
	}
}

func (r *lineRestorer) reportLine(line *record.Item) {
	if r.hasMetadata {
		r.onLine(line.Raw, &r.rows)
	} else {
		r.onLine(line.Raw, nil)
	}
}

func (r *lineRestorer) isErased(line *record.Item) bool {
	if r.hasMetadata {
		return r.rows.Record.IsErased
	}
	return string(line.Raw) == archive.ErasedPlaceholder
}

func (r *lineRestorer) verifyLine(line *record.Item) error {
	if r.lineCount == r.request.Object.Archived.LineCount {
		return fmt.Errorf("found more than %d lines", r.lineCount)
	}
	r.lineCount++
	if line.Decision != record.Accepted {
		return fmt.Errorf("line %d is not valid JSON", line.Line)
	}
	if !r.hasMetadata {
		return nil
	}
	if err := r.rows.ReadRow(); err != nil {
		return err
	}
	return r.rows.VerifyLine(line.Raw)
}

// checkLineCount is called after the last line.
func (r *lineRestorer) checkLineCount() error {
	if r.lineCount == 0 { // the archiver writes no empty object
		return newMismatchError(errors.New("found no lines"))
	}
	expectedCount := r.request.Object.Archived.LineCount
	if r.lineCount == r.request.To || r.lineCount >= expectedCount {
		return nil
	}
	return newMismatchError(fmt.Errorf("found %d lines, expected %d", r.lineCount, expectedCount))
}

func (r *lineRestorer) visitEvent(line *record.Item) error {
	if !r.hasMetadata {
		return r.request.Visit(line)
	}
	patch := &r.rows.Record.Patch
	if patch.HasPadding() || patch.HasEdit() {
		r.valueBuffer = patch.AppendValue(r.valueBuffer[:0], line.Raw)
		line.Raw = r.valueBuffer
	}
	if patch.HasEdit() && !line.Parse(line.Raw) {
		return newMismatchError(fmt.Errorf("the record metadata of line %d does not restore valid JSON", line.Line))
	}
	if r.request.IsRaw {
		r.loadValue(line.Raw)
		return r.visitRecordItem(line)
	}
	r.applyMetadata(line, &line.Event)
	err := r.request.Visit(line)
	clearMetadata(line) // package objects reuses line for other sources
	return err
}

// visitRawValue visits the record of line, which is a value of a raw object.
func (r *lineRestorer) visitRawValue(line *record.Item) error {
	value := line.Raw
	if r.hasMetadata && r.rows.Record.HasNullValue {
		value = nil
	}
	r.loadValue(value)
	return r.visitRecordItem(line)
}

func (r *lineRestorer) visitQuarantined(line *record.Item) error {
	value, recordTime, err := archive.DecodeQuarantinedLine(line.Raw)
	if err != nil {
		return newMismatchError(fmt.Errorf("line %d: %w", line.Line, err))
	}
	if r.hasMetadata && r.rows.Record.HasNullValue {
		value = nil
	}
	r.loadValue(value)
	r.recordItem.RecordTime = recordTime
	return r.visitRecordItem(line)
}

// loadValue makes r.recordItem a record that has only value.
func (r *lineRestorer) loadValue(value []byte) {
	item := &r.recordItem
	item.IsRaw = r.request.IsRaw
	item.Load(&kgo.Record{Value: value})
	clearMetadata(&item.Item)
}

func (r *lineRestorer) visitPlaceholder(line *record.Item, decision record.Decision) error {
	r.recordItem.Item = record.Item{Decision: decision}
	return r.visitRecordItem(line)
}

// visitRecordItem visits r.recordItem at the position of line.
func (r *lineRestorer) visitRecordItem(line *record.Item) error {
	item := &r.recordItem.Item
	item.Ordinal = line.Ordinal
	item.Line = line.Line
	item.ConsumedSize = line.ConsumedSize
	if r.hasMetadata {
		r.applyMetadata(item, &line.Event)
	}
	return r.request.Visit(item)
}

// applyMetadata sets the key, headers and timestamp of item. line is its stored line, which the key may refer to.
func (r *lineRestorer) applyMetadata(item *record.Item, line *eventjson.Event) {
	item.FromKafka = true
	item.Key = r.rows.Record.GetKey(line)
	item.Headers = r.rows.Headers
	item.RecordTime = time.UnixMilli(r.rows.Record.Timestamp)
}

func clearMetadata(item *record.Item) {
	item.FromKafka = false
	item.Key = nil
	item.Headers = nil
	item.RecordTime = time.Time{}
}
