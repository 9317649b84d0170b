package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/extsort"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/reader"
)

// sortBuffer holds a sorted run's events from their readers until the watermark passes them.
type sortBuffer struct {
	job    *Job
	order  *readOrder
	sorter *extsort.Sorter
	// resumeAfter is the key of the last record that an earlier attempt counted in the merge, or nil.
	resumeAfter *schema.SortKey
	// discardsEvents is set once the run has committed its limit.
	discardsEvents *atomic.Bool
}

// needsSorting reports whether a record is counted in the merge. A suppressed event
// with no time would have been rejected, and is counted in the scan.
func needsSorting(r *record.Record) bool {
	return r.Decision == record.Accepted || (r.Decision == record.SuppressedUser && !r.Time.IsZero())
}

// encodeSortKey takes sortedIndex, the index of a record among the sorted records of its object.
func encodeSortKey(eventTime time.Time, objectIndex int, sortedIndex uint64) extsort.Key {
	return extsort.Key{extsort.EncodeSeconds(eventTime), uint64(eventTime.Nanosecond()), uint64(objectIndex), sortedIndex}
}

func decodeSortKey(key *extsort.Key) (objectIndex int, sortedIndex uint64) {
	return int(key[2]), key[3]
}

func toEncoded(sorted *extsort.Record) record.EncodedRecord {
	return record.JoinEncoded(sorted.Header, sorted.Value)
}

// sortKey ignores the event time in a run that sorts only to deduplicate.
func (b *sortBuffer) sortKey(r *record.Record) schema.SortKey {
	if b.job.Order != config.OrderReceived {
		return schema.SortKey{Position: r.Position}
	}
	return schema.SortKey{Time: r.Time, Position: r.Position}
}

// wasEmitted reports whether an earlier attempt counted r in the merge.
func (b *sortBuffer) wasEmitted(r *record.Record) bool {
	return b.resumeAfter != nil && !b.sortKey(r).IsAfter(*b.resumeAfter)
}

func (b *sortBuffer) wrapError(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	fix := "free disk space there"
	if _, isOverLimit := errors.AsType[*scratch.LimitError](err); isOverLimit {
		fix = "raise scratchLimit (the chart's scratch.size) or let other sorts finish,"
	}
	return fmt.Errorf("cannot sort in scratchDir %s: %w; %s and resume the run, or start one with --order archive and no dedupe, which needs no disk",
		b.job.Scratch.Path, err, fix)
}

// sortWriter collects the sorted records of one object into blocks.
type sortWriter struct {
	buffer *sortBuffer
	times  *schema.TimeBounds // nil if any time is valid
	// isReadAhead is set if earlier objects may have to be delivered first. The blocks then wait in the read-ahead
	// buffer, where they cannot cause a spill. Other objects are sorted concurrently, however large they are.
	isReadAhead bool
	builder     extsort.BlockBuilder
	recordCount uint64
}

func (b *sortBuffer) newWriter(rank int) *sortWriter {
	_, hasWatermark := b.order.computeWatermark(rank)
	return &sortWriter{buffer: b, times: b.order.getTimes(b.order.getIndex(rank)), isReadAhead: hasWatermark}
}

// checkTime fails the object at a record outside its bounds, which could belong before events that were delivered.
func (w *sortWriter) checkTime(r *record.Record) error {
	if w.times == nil || w.times.Contains(r.Time) {
		return nil
	}
	err := fmt.Errorf("the event at line %d has the time %s, but the catalog or the archive's index bounds the object's times by %s and %s, so it cannot be sent in order",
		r.Line, r.Time.Format(time.RFC3339Nano), w.times.First.Format(time.RFC3339Nano), w.times.Last.Format(time.RFC3339Nano))
	if r.Position.Element > 0 { // an object can fail only between records
		return fmt.Errorf("%w; start a run with --order archive", err)
	}
	return &reader.ObjectError{Err: fmt.Errorf("%w; retry the run to send the rest of the object", err)}
}

// prepareRecord returns the object's next sorted record. isNeeded is false if the run will not deliver or count it.
func (w *sortWriter) prepareRecord(r *record.Record, encoded record.EncodedRecord) (prepared extsort.Record, isNeeded bool) {
	buffer := w.buffer
	key := encodeSortKey(buffer.sortKey(r).Time, r.Position.Object, w.recordCount)
	w.recordCount++
	return extsort.Record{Key: key, Header: encoded.Header, Value: encoded.Value}, !buffer.wasEmitted(r) && !buffer.discardsEvents.Load()
}

// flushBlock passes the collected records to the sorter, or else to c, which must have none.
func (w *sortWriter) flushBlock(ctx context.Context, c *chunk) error {
	block := w.builder.Finish()
	if w.isReadAhead {
		c.unsorted = block
		return nil
	}
	c.sortedBytes += block.SizeBytes()
	return w.buffer.wrapError(w.buffer.sorter.Add(ctx, block))
}
