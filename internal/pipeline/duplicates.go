package pipeline

import (
	"context"

	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/extsort"
	"github.com/eventreplay/replay/internal/record"
)

// duplicateFinder finds the sorted records whose write key and message id an earlier one has.
type duplicateFinder interface {
	// observeScanned is called with each record that needs sorting, in read order.
	observeScanned(r *record.Record) error
	finishScan(ctx context.Context) error
	// checkSorted is called with each record that leaves the sort, and reports whether it is a duplicate.
	checkSorted(sorted *extsort.Record) bool
	close()
}

// deduplicatesOnDisk is false for a failed-only run, whose ids fit in memory as its failures do.
func (j *Job) deduplicatesOnDisk() bool { return j.Dedupe && j.Rules.FailedEvents == nil }

// newDuplicateFinder returns nil if the job does not deduplicate.
func newDuplicateFinder(buffer *sortBuffer) duplicateFinder {
	job := buffer.job
	switch {
	case job.deduplicatesOnDisk():
		return &diskDuplicateFinder{buffer: buffer, deduplicator: filter.NewDeduplicator(job.Scratch, job.Memory/6, job.Watchdog.RecordProgress)}
	case job.Dedupe:
		return &memoryDuplicateFinder{buffer: buffer, emitted: filter.EventSet{}}
	}
	return nil
}

// diskDuplicateFinder sorts the ids of all records, and has a result only after the scan.
type diskDuplicateFinder struct {
	buffer       *sortBuffer
	deduplicator *filter.Deduplicator
	// Records have sequence numbers in archive order.
	nextSequence   uint64
	firstSequences []uint64 // by object
}

func (f *diskDuplicateFinder) observeScanned(r *record.Record) error {
	for len(f.firstSequences) <= r.Position.Object {
		f.firstSequences = append(f.firstSequences, f.nextSequence)
	}
	writeKey := r.WriteKey
	if f.buffer.job.Rules.Version() == record.RulesV0 { // only a failed-only run distinguishes write keys
		writeKey = nil
	}
	sequence := f.nextSequence
	f.nextSequence++
	return f.deduplicator.Add(writeKey, r.MessageID, f.buffer.sortKey(r).Time, sequence)
}

func (f *diskDuplicateFinder) finishScan(ctx context.Context) error {
	return f.deduplicator.FindDuplicates(ctx, f.nextSequence)
}

func (f *diskDuplicateFinder) checkSorted(sorted *extsort.Record) bool {
	objectIndex, sortedIndex := decodeSortKey(&sorted.Key)
	return f.deduplicator.IsDuplicate(f.firstSequences[objectIndex] + sortedIndex)
}

func (f *diskDuplicateFinder) close() { f.deduplicator.Close() }

// memoryDuplicateFinder remembers the ids that have left the sort.
type memoryDuplicateFinder struct {
	buffer  *sortBuffer
	emitted filter.EventSet
}

// observeScanned restores the ids of earlier attempts. The watermark passes no later record until all of those are scanned.
func (f *memoryDuplicateFinder) observeScanned(r *record.Record) error {
	if f.buffer.wasEmitted(r) {
		f.emitted.Add(r.WriteKey, r.MessageID)
	}
	return nil
}

func (*memoryDuplicateFinder) finishScan(context.Context) error { return nil }

func (f *memoryDuplicateFinder) checkSorted(sorted *extsort.Record) bool {
	var decoded record.Record
	decoded.Decode(toEncoded(sorted))
	return f.emitted.Add(decoded.WriteKey, decoded.MessageID)
}

func (*memoryDuplicateFinder) close() {}
