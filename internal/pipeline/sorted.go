package pipeline

import (
	"context"
	"slices"
	"sync"

	"github.com/eventreplay/replay/internal/extsort"
	"github.com/eventreplay/replay/internal/record"
)

// sortedRun interleaves a scan and a merge. The scan counts filtered and rejected events, and puts the others into
// a sort; the merge counts and delivers those as the watermark passes them. A resumed run scans the objects again
// that may hold undelivered events, and counts only what is past its cursors.
type sortedRun struct {
	*commitLoop
	buffer    *sortBuffer
	resumedAt record.Position // the scan's cursor when this attempt began
	// firstObjectRank is the rank of the plan's first object.
	firstObjectRank int
}

func (l *commitLoop) runSorted(ctx context.Context) error {
	job := l.job
	l.isScanning = true
	l.discardEventsAfterLimit()
	order := newReadOrder(job)
	readBytes, sortBytes := divideMemory(job.Memory, order)
	s := &sortedRun{
		commitLoop:      l,
		buffer:          l.newSortBuffer(order, sortBytes),
		resumedAt:       l.progress.Cursor,
		firstObjectRank: slices.Index(order.indexes, 0),
	}

	ctx, cancel := context.WithCancel(ctx)
	scanned, stopReaders := job.startReaders(ctx, s.planReads(), readBytes, s.buffer)
	m := &merger{
		buffer:     s.buffer,
		duplicates: newDuplicateFinder(s.buffer),
		scanned:    scanned,
		output:     newReadAheadBuffer(ctx, 0, job.Memory/3), // its one queue uses only the reserved bytes
	}
	m.queue = m.output.addQueue()
	var merging sync.WaitGroup
	merging.Go(func() {
		m.run(ctx)
		stopReaders()
		s.buffer.sorter.Close() // deleting large files is slow, so it overlaps the last commits
		if m.duplicates != nil {
			m.duplicates.close()
		}
	})
	defer merging.Wait()
	defer cancel()
	return l.commitAll(ctx, chunkInput{buffer: m.output, describeWait: m.describeWait, handleRecord: s.handleRecord, finishChunk: s.finishSortedChunk})
}

// divideMemory returns the budgets of the read-ahead buffer and the sorter. Without a watermark,
// the former holds no values, and only many small objects at once use all of it.
func divideMemory(memory int, order *readOrder) (readBytes, sortBytes int) {
	if order.hasWatermark() {
		return memory / 3, memory * 2 / 3
	}
	return memory / 2, memory * 5 / 6
}

func (l *commitLoop) newSortBuffer(order *readOrder, sortBytes int) *sortBuffer {
	job := l.job
	buffer := &sortBuffer{job: job, order: order, discardsEvents: &l.discardsEvents}
	buffer.sorter = extsort.New(job.Scratch, sortBytes, job.Watchdog.RecordProgress)
	if l.progress.EmittedCount > 0 {
		buffer.resumeAfter = new(l.progress.LastEmitted)
	}
	return buffer
}

func (s *sortedRun) handleRecord(c *chunk, r *record.Record) error {
	if c.isScanned {
		return s.addScannedRecord(c.rank, r)
	}
	s.progress.EmittedCount++
	s.progress.LastEmitted = s.buffer.sortKey(r)
	if wasSent := s.job.WasSentByOtherRun; wasSent != nil && r.Decision == record.Accepted && wasSent(r) {
		r.Decision = record.DuplicateID
	}
	return s.addRecord(r)
}

func (s *sortedRun) addScannedRecord(rank int, r *record.Record) error {
	position := record.Position{Object: rank, Ordinal: r.Position.Ordinal, Element: r.Position.Element}
	if position.Before(s.resumedAt) {
		return nil
	}
	s.advanceCursor(position)
	if needsSorting(r) {
		s.progress.SortedCount++
		return nil
	}
	if rank < s.firstObjectRank && r.Decision.Outcome() == record.Rejected {
		s.earlyRejectCount++
	}
	return s.addRecord(r)
}

func (s *sortedRun) finishSortedChunk(c *chunk) error {
	if c.isScanned {
		return s.finishScannedChunk(c)
	}
	if !c.endsScan {
		return nil
	}
	s.isScanning = false
	if !s.buffer.order.hasWatermark() {
		// The whole merge remains. The readers' memory is free, and larger batches reduce the idle time at the end of each commit.
		s.maxBatchBytes = s.job.Memory * 2 / 5
	}
	return nil
}
