package extsort

import (
	"errors"
	"io"
	"slices"
)

// cursor is the current record of a sorted segment, or of a run.
type cursor struct {
	Record
	segment *segment // nil for a run
	run     *run
}

// advanceInSegment moves to the segment's next record, and reports whether there is one.
func (c *cursor) advanceInSegment() bool {
	s := c.segment
	if len(s.order) == 0 {
		return false
	}
	block, e := s.getEntry(s.order[0])
	c.Key = e.key
	c.Header = block.headers[e.headerStart:e.headerEnd:e.headerEnd]
	c.Value = block.values[e.valueStart:e.valueEnd:e.valueEnd]
	s.order = s.order[1:]
	return true
}

// advance moves to the next record, and reports whether there is one.
func (c *cursor) advance() (bool, error) {
	if c.segment != nil {
		return c.advanceInSegment(), nil
	}
	err := c.run.readRecord()
	if errors.Is(err, io.EOF) {
		c.run.finish()
		return false, nil
	}
	return err == nil, err
}

// cursorHeap is a binary min-heap by key. It replaces container/heap, whose interface calls would be made for each record.
type cursorHeap []*cursor

func (h *cursorHeap) push(c *cursor) {
	*h = append(*h, c)
	heap := *h
	for i := len(heap) - 1; i > 0; {
		parent := (i - 1) / 2
		if heap[parent].Key.Compare(&c.Key) <= 0 {
			return
		}
		heap[i], heap[parent] = heap[parent], c
		i = parent
	}
}

// advanceMin advances the cursor with the least key, and removes it if that was its last record.
func (h *cursorHeap) advanceMin() (isRemoved bool, err error) {
	heap := *h
	hasRecord, err := heap[0].advance()
	if err != nil {
		return false, err
	}
	if !hasRecord {
		last := len(heap) - 1
		heap[0] = heap[last]
		heap[last] = nil
		*h = heap[:last]
	}
	h.siftDown(0)
	return !hasRecord, nil
}

func (h cursorHeap) siftDown(i int) {
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h[child+1].Key.Compare(&h[child].Key) < 0 {
			child++
		}
		if h[i].Key.Compare(&h[child].Key) <= 0 {
			return
		}
		h[i], h[child] = h[child], h[i]
		i = child
	}
}

// removeFunc removes and returns the cursors for which isRemoved is true.
func (h *cursorHeap) removeFunc(isRemoved func(*cursor) bool) (removed []*cursor) {
	*h = slices.DeleteFunc(*h, func(c *cursor) bool {
		if !isRemoved(c) {
			return false
		}
		removed = append(removed, c)
		return true
	})
	for i := len(*h)/2 - 1; i >= 0; i-- {
		h.siftDown(i)
	}
	return removed
}
