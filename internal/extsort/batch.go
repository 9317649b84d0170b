package extsort

import (
	"slices"
	"sync"
)

// Batch holds consecutive sorted records. Their data counts toward the sorter's memory, and is valid, until Release.
type Batch struct {
	Records []Record

	number      int
	recordBytes int
	segments    []*segment // those that Records points into
	// The copies of the records that were read from runs.
	headers, values []byte
}

var batchPool = sync.Pool{New: func() any { return new(Batch) }}

func newBatch(number int) *Batch {
	batch := batchPool.Get().(*Batch)
	batch.number = number
	return batch
}

// SizeBytes returns about how much memory the records use. b may be nil.
func (b *Batch) SizeBytes() int {
	if b == nil {
		return 0
	}
	return max(b.recordBytes, cap(b.values))
}

// hasCapacity is always true for a batch's first record.
func (b *Batch) hasCapacity(r *Record) bool {
	return len(b.Records) == 0 || b.recordBytes+r.sumSizes() <= bufferBytes
}

// addRecord adds the current record of c. It copies the data only from a run, whose buffer is reused.
func (b *Batch) addRecord(c *cursor) {
	size := c.sumSizes() + entryBytes
	b.recordBytes += size
	s := c.segment
	if s == nil {
		b.copyRecord(&c.Record)
		return
	}
	s.drainedBytes += size
	if s.lastBatch != b.number {
		s.lastBatch = b.number
		s.referenceCount.Add(1)
		b.segments = append(b.segments, s)
	}
	b.Records = append(b.Records, c.Record)
}

func (b *Batch) copyRecord(r *Record) {
	if b.values == nil && len(r.Value) > 0 {
		b.values = acquireBuffer(len(r.Value))
	}
	headerStart := len(b.headers)
	valueStart := len(b.values)
	b.headers = append(b.headers, r.Header...)
	b.values = append(b.values, r.Value...)
	b.Records = append(b.Records, Record{Key: r.Key, Header: slices.Clip(b.headers[headerStart:]), Value: slices.Clip(b.values[valueStart:])})
}

// Release frees the batch. Any goroutine may call it, once.
func (b *Batch) Release() {
	for _, s := range b.segments {
		s.release()
	}
	releaseBuffer(b.values)
	clear(b.segments)
	clear(b.Records)
	*b = Batch{Records: b.Records[:0], segments: b.segments[:0], headers: b.headers[:0]}
	batchPool.Put(b)
}
