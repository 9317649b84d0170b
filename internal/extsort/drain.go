package extsort

import (
	"context"
	"slices"
)

// Drain removes the records whose keys are below bound, or all if bound is nil, and passes them to emit in key
// order. emit owns each batch, and must have it released. After an error, the sorter can only be closed.
func (s *Sorter) Drain(ctx context.Context, bound *Key, emit func(*Batch) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bound == nil && s.isSpilling { // leaves the memory to the merge
		s.spillSegments()
	}
	s.waitForSpills()
	if s.err == nil {
		s.err = s.openRuns(ctx)
	}
	if s.err != nil {
		return s.err
	}
	s.sortSegments()
	drainedBytes, err := s.emitBatches(ctx, bound, emit)
	if drainedBytes >= s.runBytes {
		s.isSpilling = false
	}
	s.closeFinishedRuns()
	s.err = err
	return err
}

// VisitSorted drains every record into visit. A value is valid until visit returns.
func (s *Sorter) VisitSorted(ctx context.Context, visit func(key Key, value []byte) error) error {
	return s.Drain(ctx, nil, func(batch *Batch) error {
		defer batch.Release()
		for _, r := range batch.Records {
			if err := visit(r.Key, r.Value); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Sorter) sortSegments() {
	for _, unsorted := range s.unsorted {
		unsorted.sortRecords()
		c := &cursor{segment: unsorted}
		c.advanceInSegment()
		s.heap.push(c)
	}
	clear(s.unsorted)
	s.unsorted = s.unsorted[:0]
}

func (s *Sorter) emitBatches(ctx context.Context, bound *Key, emit func(*Batch) error) (drainedBytes int, err error) {
	for s.hasRecordBelow(bound) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		batch, err := s.fillBatch(bound)
		if err != nil {
			return 0, err
		}
		drainedBytes += batch.recordBytes
		s.onProgress()
		if err := emit(batch); err != nil {
			return 0, err
		}
	}
	return drainedBytes, nil
}

func (s *Sorter) hasRecordBelow(bound *Key) bool {
	return len(s.heap) > 0 && (bound == nil || s.heap[0].Key.Compare(bound) < 0)
}

func (s *Sorter) fillBatch(bound *Key) (*Batch, error) {
	s.batchCount++
	batch := newBatch(s.batchCount)
	for s.hasRecordBelow(bound) && batch.hasCapacity(&s.heap[0].Record) {
		c := s.heap[0]
		batch.addRecord(c)
		isRemoved, err := s.heap.advanceMin()
		if err != nil {
			return nil, err
		}
		if isRemoved && c.segment != nil {
			s.dropSegment(c.segment)
		}
	}
	return batch, nil
}

// openRuns adds the new runs to the heap, after it has merged runs until one block of each fits in mergeBytes.
func (s *Sorter) openRuns(ctx context.Context) error {
	for len(s.runs) > 0 && !s.runs[len(s.runs)-1].isOpen() {
		group := s.selectRunsToPremerge()
		if group == nil {
			return openIntoHeap(&s.heap, s.runs)
		}
		if err := s.premergeRuns(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

// openIntoHeap opens each of runs that is not open, and adds it to heap.
func openIntoHeap(heap *cursorHeap, runs []*run) error {
	for _, r := range runs {
		if r.isOpen() {
			continue
		}
		if err := r.open(); err != nil {
			return err
		}
		heap.push(&r.cursor)
	}
	return nil
}

// premergeRuns replaces group with one run.
func (s *Sorter) premergeRuns(ctx context.Context, group []*run) error {
	var heap cursorHeap
	for _, c := range s.heap.removeFunc(func(c *cursor) bool { return slices.Contains(group, c.run) }) {
		heap.push(c)
	}
	if err := openIntoHeap(&heap, group); err != nil {
		return err
	}
	idle := s.acquireSpiller()
	idle.writeRun(s.dir, heap, func(c *cursor) error {
		if len(c.run.unread) > 0 {
			return nil
		}
		s.onProgress()
		return ctx.Err()
	})
	s.spillers <- idle
	s.waitForSpills()
	s.closeFinishedRuns()
	return s.err
}

func sumBlockBytes(runs []*run) (bytes int) {
	for _, r := range runs {
		bytes += r.largestBlock
	}
	return bytes
}

// selectRunsToPremerge returns the oldest runs to merge into one before the final merge, or nil if one block of
// every run fits in mergeBytes. It selects as few as possible, because their records are written to disk again.
func (s *Sorter) selectRunsToPremerge() []*run {
	totalBytes := sumBlockBytes(s.runs)
	if totalBytes <= s.mergeBytes || len(s.runs) <= 2 {
		return nil
	}
	count := 2
	selectedBytes := sumBlockBytes(s.runs[:count])
	for _, next := range s.runs[count:] {
		finalMergeFits := totalBytes-selectedBytes+blockBytes <= s.mergeBytes
		nextRunFits := selectedBytes+next.largestBlock <= s.mergeBytes
		if finalMergeFits || !nextRunFits {
			break
		}
		selectedBytes += next.largestBlock
		count++
	}
	return s.runs[:count]
}
