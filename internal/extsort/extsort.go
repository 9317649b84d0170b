// Package extsort sorts more records than fit in memory, and can yield those below a key while more are
// added. Its spill files are compressed, and unlinked on creation, so a crash leaves none on disk.
package extsort

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/eventreplay/replay/internal/scratch"
)

// Key orders records, most significant word first. Sorting is fastest when the first words differ.
type Key [4]uint64

// Compare returns -1, 0 or 1.
func (k *Key) Compare(other *Key) int {
	for i := range k {
		if k[i] < other[i] {
			return -1
		}
		if k[i] > other[i] {
			return 1
		}
	}
	return 0
}

// EncodeSeconds returns a key word that orders times by whole seconds, including times before 1970.
func EncodeSeconds(t time.Time) uint64 { return uint64(t.Unix()) + 1<<63 }

const (
	// maxConcurrentSpills limits the runs being written at once. More of them divide the memory into shorter runs.
	maxConcurrentSpills = 3
	// maxSegmentBytes is small, because memory is freed one segment at a time.
	maxSegmentBytes = 4 << 20
)

// Sorter collects records, and yields each once, in key order. It copies no record that stays in memory,
// and creates no file until the records that it holds exceed its memory. It is safe for concurrent use.
type Sorter struct {
	dir          *scratch.Directory
	onProgress   func()
	segmentBytes int
	runBytes     int
	mergeBytes   int
	memory       memoryBudget

	mu       sync.Mutex
	unsorted []*segment // the last one receives the next block
	heap     cursorHeap // the sorted segments and the open runs
	// heldBytes is the size of the segments in unsorted and heap. The rest of the used memory is about to be freed.
	heldBytes int
	// isSpilling is set while input outgrows the memory. Runs then start early, so that they overlap with Add.
	isSpilling bool
	spillers   chan *spiller // those that are idle
	runs       []*run        // oldest first
	files      []*spillFile
	batchCount int
	err        error // the first error of a spill or merge; once set, records have been lost
}

// New returns a sorter that uses about memoryBytes of memory, and spills into dir. It calls onProgress
// for each block that a merge reads, including in the passes that precede the first visit.
func New(dir *scratch.Directory, memoryBytes int, onProgress func()) *Sorter {
	spillCount := min(runtime.GOMAXPROCS(0), maxConcurrentSpills)
	s := &Sorter{
		dir:          dir,
		onProgress:   onProgress,
		segmentBytes: min(memoryBytes/16, maxSegmentBytes),
		runBytes:     memoryBytes / (spillCount + 1),
		mergeBytes:   memoryBytes * 3 / 5,
		memory:       memoryBudget{limitBytes: memoryBytes, freed: make(chan struct{}, 1)},
		spillers:     make(chan *spiller, spillCount),
	}
	for range spillCount {
		s.spillers <- new(spiller)
	}
	return s
}

// Add takes ownership of block, which may be nil. If the memory is full, it waits for spills and for the
// release of batches. No key in block may be below the bound of an earlier [Sorter.Drain].
func (s *Sorter) Add(ctx context.Context, block *Block) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if block == nil || s.err != nil {
		return s.err
	}
	size := block.SizeBytes()
	if s.heldBytes+size > s.memory.limitBytes {
		s.compactSegments()
	}
	if s.heldBytes+size > s.memory.limitBytes {
		s.isSpilling = true
		s.spillSegments()
	}
	if err := s.memory.waitForSpace(ctx, size); err != nil {
		return err
	}
	s.holdBlock(block)
	if s.isSpilling && s.heldBytes >= s.runBytes {
		s.spillSegments()
	}
	return s.err
}

func (s *Sorter) holdBlock(block *Block) {
	if len(s.unsorted) == 0 || s.unsorted[len(s.unsorted)-1].sizeBytes >= s.segmentBytes {
		s.unsorted = append(s.unsorted, newSegment(&s.memory))
	}
	s.unsorted[len(s.unsorted)-1].addBlock(block)
	s.heldBytes += block.SizeBytes()
}

// dropSegment releases the sorter's reference to a segment that is no longer in unsorted or heap.
func (s *Sorter) dropSegment(dropped *segment) {
	s.heldBytes -= dropped.sizeBytes
	dropped.release()
}

// compactSegments copies the remaining records of mostly drained segments, so that a few late keys do not cause a spill.
func (s *Sorter) compactSegments() {
	var builder BlockBuilder
	for _, c := range s.heap.removeFunc(func(c *cursor) bool { return c.segment != nil && c.segment.isSparse() }) {
		for hasRecord := true; hasRecord; hasRecord = c.advanceInSegment() {
			if !builder.HasCapacity(&c.Record) {
				s.holdBlock(builder.Finish())
			}
			builder.Add(&c.Record)
		}
		s.dropSegment(c.segment)
	}
	if block := builder.Finish(); block != nil {
		s.holdBlock(block)
	}
}

// spillSegments starts to write every held segment to disk, in runs of about runBytes.
func (s *Sorter) spillSegments() {
	cursors := s.heap.removeFunc(func(c *cursor) bool { return c.segment != nil })
	for _, unsorted := range s.unsorted {
		cursors = append(cursors, &cursor{segment: unsorted})
	}
	s.unsorted = nil
	s.heldBytes = 0
	for len(cursors) > 0 {
		count := 0
		for size := 0; count < len(cursors) && size <= s.runBytes; count++ {
			size += cursors[count].segment.sizeBytes
		}
		group := cursors[:count]
		cursors = cursors[count:]
		idle := s.acquireSpiller()
		go func() {
			idle.spillSegments(s.dir, group)
			s.spillers <- idle
		}()
	}
}

// acquireSpiller waits for an idle spiller, and records the result of its last spill.
func (s *Sorter) acquireSpiller() *spiller {
	idle := <-s.spillers
	if s.err == nil {
		s.err = idle.err
	}
	if idle.lastRun != nil {
		s.runs = append(s.runs, idle.lastRun)
		idle.lastRun = nil
	}
	if idle.newFile != nil {
		s.files = append(s.files, idle.newFile)
		idle.newFile = nil
	}
	return idle
}

func (s *Sorter) waitForSpills() {
	var idle [maxConcurrentSpills]*spiller
	for i := range cap(s.spillers) {
		idle[i] = s.acquireSpiller()
	}
	for i := range cap(s.spillers) {
		s.spillers <- idle[i]
	}
}

// closeFinishedRuns forgets the runs that were read to their end, and closes the files that have no other.
// No spill may be in progress.
func (s *Sorter) closeFinishedRuns() {
	s.runs = slices.DeleteFunc(s.runs, func(r *run) bool { return r.isFinished })
	s.files = slices.DeleteFunc(s.files, func(file *spillFile) bool {
		if file.finishedBytes < file.size {
			return false
		}
		file.close()
		return true
	})
}

// Close releases the spill files. It is idempotent, and batches stay valid.
func (s *Sorter) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waitForSpills()
	for _, file := range s.files {
		file.close()
	}
	s.files = nil
	s.runs = nil
	s.heap = nil
	s.unsorted = nil
}
