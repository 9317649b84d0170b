package pipeline

import (
	"bytes"
	"sync"

	"github.com/eventreplay/replay/internal/extsort"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
)

const chunkBytes = 128 << 10

// chunk is a sequence of encoded records for the commit loop, and what follows them.
type chunk struct {
	data   []byte // the records' values, followed by their headers
	unread record.EncodedRecord
	isLast bool // of its queue

	// A chunk from the merge has these fields in place of data and unread.
	sorted       *extsort.Batch
	unreadSorted []extsort.Record
	endsScan     bool

	// These fields describe a chunk of one object.
	objectIndex int
	rank        int // of the object, in read order
	// isScanned is set if the records that need sorting are only counted, and have no values.
	isScanned    bool
	unsorted     *extsort.Block // whole records, on their way to the sort
	sortedBytes  int            // of records that went directly into the sort
	consumedSize int64
	gap          *gap
	skippedTo    int64 // the ordinal up to which the source discarded or lost what follows the records, or zero
	endsObject   bool
	failure      *schema.ObjectFailure

	// err ends the run once everything before it is committed.
	err error
}

// gap is a range of ordinals that the source no longer holds. to is exclusive.
type gap struct{ from, to int64 }

var chunkBuffers = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// chunkBuilder collects the records of one chunk at a time.
type chunkBuilder struct{ values, headers []byte }

// hasCapacity is always true for a chunk's first record.
func (b *chunkBuilder) hasCapacity(r record.EncodedRecord) bool {
	return b.values == nil || len(b.values)+len(b.headers)+r.Size() <= cap(b.values)
}

// add copies a record.
func (b *chunkBuilder) add(r record.EncodedRecord) {
	switch {
	case b.values != nil:
	case r.Size() > chunkBytes:
		b.values = make([]byte, 0, r.Size())
	default:
		b.values = chunkBuffers.Get().(*[chunkBytes]byte)[:0]
	}
	b.values = append(b.values, r.Value...)
	b.headers = append(b.headers, r.Header...)
}

// moveTo moves the records into c, and returns c. A chunk that is less than half full returns its buffer to the pool.
func (b *chunkBuilder) moveTo(c *chunk) *chunk {
	c.data = append(b.values, b.headers...)
	if len(c.data) < cap(c.data)/2 {
		compacted := bytes.Clone(c.data)
		c.release()
		c.data = compacted
	}
	c.unread = record.EncodedRecord{Value: c.data[:len(b.values)], Header: c.data[len(b.values):]}
	b.values = nil
	b.headers = b.headers[:0]
	return c
}

// size is the memory that the chunk uses. A fraction of sortedBytes is included, so that a paused scan soon stops reading.
func (c *chunk) size() int {
	return cap(c.data) + c.sorted.SizeBytes() + c.unsorted.SizeBytes() + 512 + c.sortedBytes/16
}

func (c *chunk) hasUnread() bool { return len(c.unread.Header) > 0 || len(c.unreadSorted) > 0 }

// mayDeliver reports whether the unread records can include events for the sink.
func (c *chunk) mayDeliver() bool { return !c.isScanned && c.hasUnread() }

// peekRecord returns the first unread record.
func (c *chunk) peekRecord() record.EncodedRecord {
	if c.sorted != nil {
		return toEncoded(&c.unreadSorted[0])
	}
	first, _ := c.unread.SplitFirst()
	return first
}

// skipRecord advances past first, the result of peekRecord.
func (c *chunk) skipRecord(first record.EncodedRecord) {
	if c.sorted != nil {
		c.unreadSorted = c.unreadSorted[1:]
		return
	}
	c.unread.Header = c.unread.Header[len(first.Header):]
	c.unread.Value = c.unread.Value[len(first.Value):]
}

func (c *chunk) release() {
	if c.sorted != nil {
		c.sorted.Release()
		c.sorted = nil
	}
	if cap(c.data) == chunkBytes {
		chunkBuffers.Put((*[chunkBytes]byte)(c.data[:chunkBytes]))
	}
	c.data = nil
	c.unread = record.EncodedRecord{}
}
