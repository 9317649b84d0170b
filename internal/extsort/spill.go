package extsort

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/minio/minlz"

	"github.com/eventreplay/replay/internal/scratch"
)

const (
	blockBytes     = 64 << 10
	writeBytes     = 256 << 10
	lengthBytes    = 4
	maxPrefixBytes = (len(Key{}) + 2) * binary.MaxVarintLen64
)

// spillFile holds sorted runs. A run is a sequence of length-prefixed compressed blocks of whole records,
// terminated by a zero length. A record is one varint per key word (XORed with the previous key's word),
// the varint sizes of the header and the value, and those two.
type spillFile struct {
	file          *scratch.File
	size          int64
	finishedBytes int64  // of the runs that were read to their end
	compressed    []byte // the read buffer, shared by the file's runs
}

// acceptsRuns is false for a file that is mostly read, because only closing it frees its disk space.
func (f *spillFile) acceptsRuns() bool { return f != nil && f.finishedBytes <= f.size/2 }

func (f *spillFile) close() { _ = f.file.Close() } // the contents are discarded, so an error is irrelevant

// spiller writes one run at a time. Each has its own file, so several can write concurrently.
type spiller struct {
	file  *spillFile
	block []byte
	out   []byte // blocks not yet written

	// The results that the sorter has yet to collect.
	lastRun *run
	newFile *spillFile
	err     error
}

// spillSegments writes the remaining records of the cursors' segments as one run, and releases the segments.
func (s *spiller) spillSegments(dir *scratch.Directory, cursors []*cursor) {
	var heap cursorHeap
	for _, c := range cursors {
		if c.segment.order == nil {
			c.segment.sortRecords()
			c.advanceInSegment()
		}
		heap.push(c)
	}
	s.writeRun(dir, heap, func(c *cursor) error {
		if len(c.segment.order)%prefetchRecords == 0 {
			c.segment.prefetch()
		}
		return nil
	})
	for _, c := range cursors {
		c.segment.release()
	}
}

// writeRun merges the records of heap into a new run. It calls beforeRecord with the cursor of each.
func (s *spiller) writeRun(dir *scratch.Directory, heap cursorHeap, beforeRecord func(*cursor) error) {
	if s.err == nil && !s.file.acceptsRuns() {
		s.err = s.createFile(dir)
	}
	if s.err == nil {
		s.lastRun, s.err = s.writeRecords(heap, beforeRecord)
	}
}

func (s *spiller) createFile(dir *scratch.Directory) error {
	file, err := dir.CreateFile("sort")
	if err != nil {
		return err
	}
	s.file = &spillFile{file: file}
	s.newFile = s.file
	return nil
}

func (s *spiller) writeRecords(heap cursorHeap, beforeRecord func(*cursor) error) (*run, error) {
	start := s.file.size
	r := &run{file: s.file, offset: start}
	var previous Key
	for len(heap) > 0 {
		c := heap[0]
		if err := beforeRecord(c); err != nil {
			return nil, err
		}
		if len(s.block)+maxPrefixBytes+c.sumSizes() > blockBytes {
			s.endBlock(r)
		}
		if len(s.out) >= writeBytes {
			if err := s.flush(); err != nil {
				return nil, err
			}
		}
		s.block = appendRecord(s.block, &previous, &c.Record)
		previous = c.Key
		if _, err := heap.advanceMin(); err != nil {
			return nil, err
		}
	}
	s.endBlock(r)
	s.out = binary.LittleEndian.AppendUint32(s.out, 0)
	if err := s.flush(); err != nil {
		return nil, err
	}
	r.sizeBytes = s.file.size - start
	return r, nil
}

func appendRecord(block []byte, previous *Key, r *Record) []byte {
	for i, word := range r.Key {
		block = binary.AppendUvarint(block, word^previous[i])
	}
	block = binary.AppendUvarint(block, uint64(len(r.Header)))
	block = binary.AppendUvarint(block, uint64(len(r.Value)))
	block = append(block, r.Header...)
	return append(block, r.Value...)
}

func (s *spiller) endBlock(r *run) {
	if len(s.block) == 0 {
		return
	}
	s.out = slices.Grow(s.out, lengthBytes+s2.MaxEncodedLen(len(s.block)))
	start := len(s.out) + lengthBytes
	size := len(compressBlock(s.out[start:cap(s.out)], s.block))
	s.out = binary.LittleEndian.AppendUint32(s.out, uint32(size))
	s.out = s.out[:start+size]
	r.largestBlock = max(r.largestBlock, len(s.block))
	s.block = s.block[:0]
}

func (s *spiller) flush() error {
	n, err := s.file.file.Write(s.out)
	s.file.size += int64(n)
	s.out = s.out[:0]
	return err
}

// compressBlock writes into dst. MinLZ cannot encode a block over 8 MiB, but decodes Snappy blocks of any size.
func compressBlock(dst, block []byte) []byte {
	if compressed, err := minlz.Encode(dst, block, minlz.LevelSuperFast); err == nil {
		return compressed
	}
	return s2.EncodeSnappy(dst, block)
}
