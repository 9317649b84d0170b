package pipeline

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/extsort"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/record"
)

// merger forwards the readers' chunks to the commit loop. After each object, it inserts the sorted records
// that are below the watermark. A record is therefore delivered only after the scan has counted it.
type merger struct {
	buffer     *sortBuffer
	duplicates duplicateFinder // nil without dedupe
	scanned    *readAheadBuffer
	output     *readAheadBuffer
	queue      *objectQueue // the one queue of output
	isMerging  atomic.Bool
}

// run ends output with a chunk that has any error.
func (m *merger) run(ctx context.Context) {
	defer m.output.close()
	err := m.forwardScan(ctx)
	if err == nil {
		err = m.mergeRemainder(ctx)
	}
	_ = m.output.push(ctx, m.queue, &chunk{isLast: true, err: err}) // fails only if ctx has ended
}

// describeWait returns what the commit loop waits on while output is empty.
func (m *merger) describeWait() (cause, detail string) {
	if m.isMerging.Load() {
		return metrics.WaitSort, ""
	}
	return metrics.WaitSource, m.scanned.lastError()
}

func (m *merger) forwardScan(ctx context.Context) error {
	for {
		c, err := m.scanned.next(ctx, nil)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := m.forwardChunk(ctx, c); err != nil {
			return err
		}
	}
}

func (m *merger) forwardChunk(ctx context.Context, c *chunk) error {
	if err := m.takeSortedRecords(ctx, c); err != nil {
		return m.buffer.wrapError(err)
	}
	// The commit loop owns c after the push.
	watermark, hasWatermark := m.computeWatermark(c)
	readErr := c.err
	c.isLast = false
	if err := m.output.push(ctx, m.queue, c); err != nil {
		return err
	}
	if readErr != nil || !hasWatermark {
		return readErr
	}
	return m.mergeBelow(ctx, &watermark)
}

// takeSortedRecords moves the chunk's block into the sorter, and shows its records to the duplicate finder.
func (m *merger) takeSortedRecords(ctx context.Context, c *chunk) error {
	block := c.unsorted
	c.unsorted = nil
	if m.buffer.discardsEvents.Load() {
		return nil
	}
	if block != nil {
		if err := m.buffer.sorter.Add(ctx, block); err != nil {
			return err
		}
	}
	if m.duplicates == nil {
		return nil
	}
	var decoded record.Record
	for rest := c.unread; len(rest.Header) > 0; {
		var encoded record.EncodedRecord
		encoded, rest = rest.SplitFirst()
		decoded.Decode(encoded)
		if !needsSorting(&decoded) {
			continue
		}
		if err := m.duplicates.observeScanned(&decoded); err != nil {
			return err
		}
	}
	return nil
}

// computeWatermark returns a key below which the sorter receives no record after c. isKnown is false if c does not move it.
func (m *merger) computeWatermark(c *chunk) (watermark extsort.Key, isKnown bool) {
	job := m.buffer.job
	if job.Order != config.OrderReceived && !job.deduplicatesOnDisk() { // records arrive in key order
		return encodeSortKey(time.Time{}, c.objectIndex+1, 0), true
	}
	nextRank := c.rank + 1
	if !c.endsObject || nextRank == len(job.Objects) {
		return extsort.Key{}, false
	}
	return m.buffer.order.computeWatermark(nextRank)
}

func (m *merger) mergeRemainder(ctx context.Context) error {
	if err := m.output.push(ctx, m.queue, &chunk{endsScan: true}); err != nil {
		return err
	}
	if m.duplicates != nil && !m.buffer.discardsEvents.Load() {
		m.isMerging.Store(true)
		if err := m.duplicates.finishScan(ctx); err != nil {
			return m.buffer.wrapError(err)
		}
	}
	return m.mergeBelow(ctx, nil)
}

// mergeBelow outputs the records whose keys are below watermark, or all if it is nil.
func (m *merger) mergeBelow(ctx context.Context, watermark *extsort.Key) error {
	if m.buffer.discardsEvents.Load() {
		return nil
	}
	m.isMerging.Store(true)
	defer m.isMerging.Store(false)
	err := m.buffer.sorter.Drain(ctx, watermark, func(batch *extsort.Batch) error {
		if m.duplicates != nil {
			m.markDuplicates(batch)
		}
		return m.output.push(ctx, m.queue, &chunk{sorted: batch, unreadSorted: batch.Records})
	})
	return m.buffer.wrapError(err)
}

func (m *merger) markDuplicates(batch *extsort.Batch) {
	for i := range batch.Records {
		if sorted := &batch.Records[i]; m.duplicates.checkSorted(sorted) {
			toEncoded(sorted).SetDecision(record.DuplicateID)
		}
	}
}
