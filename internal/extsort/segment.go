package extsort

import (
	"math/bits"
	"runtime"
	"slices"
	"sync/atomic"
)

// segment is a group of blocks that is sorted, and freed, as a unit.
type segment struct {
	blocks      []*Block
	recordCount int
	sizeBytes   int
	// order is nil until the segment is sorted. It then locates each record that no cursor has reached,
	// as the block's index above entryIndexBits of the entry's.
	order []uint64
	// drainedBytes is the part of sizeBytes whose records have been passed to a batch.
	drainedBytes int

	memory *memoryBudget
	// referenceCount counts the batches that point into the segment, and one for the sorter.
	referenceCount atomic.Int32
	lastBatch      int // the number of the latest batch that has a reference
}

func newSegment(memory *memoryBudget) *segment {
	s := &segment{memory: memory}
	s.referenceCount.Store(1)
	return s
}

func (s *segment) addBlock(block *Block) {
	s.blocks = append(s.blocks, block)
	s.recordCount += len(block.entries)
	s.sizeBytes += block.SizeBytes()
	s.memory.usedBytes.Add(int64(block.SizeBytes()))
}

func (s *segment) release() {
	if s.referenceCount.Add(-1) > 0 {
		return
	}
	for _, block := range s.blocks {
		block.release()
	}
	s.blocks = nil
	s.memory.free(s.sizeBytes)
}

func (s *segment) isSparse() bool { return s.drainedBytes > s.sizeBytes/2 }

func (s *segment) getEntry(location uint64) (*Block, *entry) {
	block := s.blocks[location>>entryIndexBits]
	return block, &block.entries[location&(1<<entryIndexBits-1)]
}

// sortRecords sets order. Whole keys are slow to compare and to move, so it sorts ranks: the leading bits in
// which first words differ, above a record's location. Only records that tie in those have their keys compared.
func (s *segment) sortRecords() {
	commonPrefixBits := s.countCommonPrefixBits()
	locationMask := uint64(1)<<(bits.Len(uint(len(s.blocks)))+entryIndexBits) - 1
	ranks := make([]uint64, 0, s.recordCount)
	for blockIndex, block := range s.blocks {
		for i := range block.entries {
			keyBits := (block.entries[i].key[0] << commonPrefixBits) &^ locationMask
			ranks = append(ranks, keyBits|uint64(blockIndex<<entryIndexBits|i))
		}
	}
	slices.Sort(ranks)
	for rest := ranks; len(rest) > 0; {
		keyBits := rest[0] &^ locationMask
		tieCount := 0
		for tieCount < len(rest) && rest[tieCount]&^locationMask == keyBits {
			rest[tieCount] &= locationMask
			tieCount++
		}
		slices.SortFunc(rest[:tieCount], s.compareRecords)
		rest = rest[tieCount:]
	}
	s.order = ranks
}

func (s *segment) compareRecords(location, otherLocation uint64) int {
	_, e := s.getEntry(location)
	_, other := s.getEntry(otherLocation)
	return e.key.Compare(&other.key)
}

// countCommonPrefixBits returns the number of leading bits that the first words of all keys share.
func (s *segment) countCommonPrefixBits() int {
	firstWord := s.blocks[0].entries[0].key[0]
	var differing uint64
	for _, block := range s.blocks {
		for i := range block.entries {
			differing |= block.entries[i].key[0] ^ firstWord
		}
	}
	return bits.LeadingZeros64(differing)
}

const (
	prefetchRecords = 16
	prefetchStride  = 256
)

// prefetch reads one byte per prefetchStride of the next prefetchRecords records, so that their cache misses overlap.
func (s *segment) prefetch() {
	var sum byte
	for _, location := range s.order[:min(len(s.order), prefetchRecords)] {
		block, e := s.getEntry(location)
		for offset := e.headerStart; offset < e.headerEnd; offset += prefetchStride {
			sum += block.headers[offset]
		}
		for offset := e.valueStart; offset < e.valueEnd; offset += prefetchStride {
			sum += block.values[offset]
		}
	}
	runtime.KeepAlive(sum)
}
