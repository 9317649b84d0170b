package extsort

import (
	"slices"
	"sync"
)

const (
	// bufferBytes is the size of the pooled buffers that hold values.
	bufferBytes = 128 << 10
	// entryIndexBits bounds the records of one block.
	entryIndexBits = 11
	// entryBytes is the memory for one entry and its rank.
	entryBytes = 56
	// blockOverheadBytes covers the structs of a block, and of a segment and a cursor for it.
	blockOverheadBytes = 384
)

var (
	bufferPool = sync.Pool{New: func() any { return new([bufferBytes]byte) }}
	blockPool  = sync.Pool{New: func() any { return new(Block) }}
)

// acquireBuffer returns an empty buffer with a capacity of at least size.
func acquireBuffer(size int) []byte {
	if size > bufferBytes {
		return make([]byte, 0, size)
	}
	return bufferPool.Get().(*[bufferBytes]byte)[:0]
}

func releaseBuffer(buffer []byte) {
	if cap(buffer) == bufferBytes {
		bufferPool.Put((*[bufferBytes]byte)(buffer[:bufferBytes]))
	}
}

// Record is a key and its data. Headers are stored apart from values, so that a pass over the headers alone stays in the CPU cache.
type Record struct {
	Key           Key
	Header, Value []byte
}

func (r *Record) sumSizes() int { return len(r.Header) + len(r.Value) }

type entry struct {
	key                    Key
	headerStart, headerEnd uint32
	valueStart, valueEnd   uint32
}

// Block holds unsorted records, on their way from a [BlockBuilder] to a [Sorter].
type Block struct {
	entries         []entry
	headers, values []byte
}

// SizeBytes returns the memory that the block uses. b may be nil.
func (b *Block) SizeBytes() int {
	if b == nil {
		return 0
	}
	return cap(b.headers) + cap(b.values) + entryBytes*cap(b.entries) + blockOverheadBytes
}

func (b *Block) release() {
	releaseBuffer(b.values)
	b.values = nil
	b.headers = b.headers[:0]
	b.entries = b.entries[:0]
	blockPool.Put(b)
}

// BlockBuilder collects the records of one block at a time. The zero value is ready.
type BlockBuilder struct{ block *Block }

// HasCapacity reports whether the block can take r. It is always true for a block's first record.
func (b *BlockBuilder) HasCapacity(r *Record) bool {
	block := b.block
	if block == nil {
		return true
	}
	valueFits := len(block.values)+len(r.Value) <= max(cap(block.values), bufferBytes)
	return valueFits && len(block.headers) < bufferBytes && len(block.entries) < 1<<entryIndexBits
}

// Add copies r.
func (b *BlockBuilder) Add(r *Record) {
	if b.block == nil {
		b.block = blockPool.Get().(*Block)
	}
	block := b.block
	if block.values == nil && len(r.Value) > 0 {
		block.values = acquireBuffer(len(r.Value))
	}
	added := entry{key: r.Key, headerStart: uint32(len(block.headers)), valueStart: uint32(len(block.values))}
	block.headers = append(block.headers, r.Header...)
	block.values = append(block.values, r.Value...)
	added.headerEnd = uint32(len(block.headers))
	added.valueEnd = uint32(len(block.values))
	block.entries = append(block.entries, added)
}

// Finish returns the block, or nil if it has no record.
func (b *BlockBuilder) Finish() *Block {
	block := b.block
	b.block = nil
	if block == nil {
		return nil
	}
	if values := block.values; isMostlyEmpty(values) {
		block.values = slices.Clone(values)
		releaseBuffer(values)
	}
	if isMostlyEmpty(block.headers) {
		block.headers = slices.Clone(block.headers)
	}
	if isMostlyEmpty(block.entries) {
		block.entries = slices.Clone(block.entries)
	}
	return block
}

func isMostlyEmpty[T any](s []T) bool { return len(s) < cap(s)/2 }
