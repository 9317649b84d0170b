package filter

import (
	"context"
	"time"

	"github.com/eventreplay/replay/internal/extsort"
	"github.com/eventreplay/replay/internal/scratch"
)

// Deduplicator finds the events whose write key and message id an earlier event has. It sorts ids on disk,
// and keeps one bit for each event in memory.
type Deduplicator struct {
	sorter          *extsort.Sorter
	writer          *extsort.Writer
	duplicateBitmap []uint64
}

// The last word of a sort key holds the event's index in its low eventIndexBits, and its nanoseconds above them.
const eventIndexBits = 34

// NewDeduplicator returns a deduplicator that uses about memoryBytes, and spills into directory.
// FindDuplicates calls onProgress as it reads the spill files.
func NewDeduplicator(directory *scratch.Directory, memoryBytes int, onProgress func()) *Deduplicator {
	sorter := extsort.New(directory, memoryBytes, onProgress)
	return &Deduplicator{sorter: sorter, writer: sorter.NewWriter()}
}

// Add adds an event. Among events with one writeKey and messageID, the original has the earliest eventTime,
// and then the lowest eventIndex. An event with a nil messageID is never a duplicate.
func (d *Deduplicator) Add(writeKey, messageID []byte, eventTime time.Time, eventIndex uint64) error {
	if messageID == nil {
		return nil
	}
	fingerprint := ComputeEventKey(writeKey, messageID)
	nanosAndIndex := uint64(eventTime.Nanosecond())<<eventIndexBits | eventIndex
	return d.writer.Add(extsort.Key{fingerprint[0], fingerprint[1], extsort.EncodeSeconds(eventTime), nanosAndIndex}, nil)
}

// FindDuplicates finds the duplicates. Call it after the last Add, with an eventCount above every eventIndex.
func (d *Deduplicator) FindDuplicates(ctx context.Context, eventCount uint64) error {
	if err := d.writer.Flush(); err != nil {
		return err
	}
	d.duplicateBitmap = make([]uint64, eventCount/64+1)
	var previous Fingerprint
	return d.sorter.VisitSorted(ctx, func(key extsort.Key, _ []byte) error {
		fingerprint := Fingerprint(key[:2])
		eventIndex := key[3] & (1<<eventIndexBits - 1)
		if fingerprint == previous {
			d.duplicateBitmap[eventIndex/64] |= 1 << (eventIndex % 64)
		}
		previous = fingerprint
		return nil
	})
}

// IsDuplicate reports, after FindDuplicates, whether the event at eventIndex is a duplicate.
func (d *Deduplicator) IsDuplicate(eventIndex uint64) bool {
	return d.duplicateBitmap[eventIndex/64]&(1<<(eventIndex%64)) != 0
}

// Close releases the spill files.
func (d *Deduplicator) Close() { d.sorter.Close() }
