package verify

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/restore"
)

// RebuildIndex replaces the index of a with one computed from the keys and lines of its objects.
// Corrupt objects are reported and stay in the index, so that a replay fails them by name.
// No archiver may be running: see [WaitForNoArchiver].
func RebuildIndex(ctx context.Context, a *archive.Archive, settings *config.Settings) (*Report, error) {
	return processLogs(ctx, a, settings, rebuildLog)
}

func rebuildLog(ctx context.Context, logIndex *index.Index, report *Report) error {
	sizes, err := listObjects(ctx, logIndex)
	if err != nil {
		return err
	}
	oldFiles, err := logIndex.ListFiles(ctx)
	if err != nil {
		return err
	}
	newFiles := buildEntryFiles(groupByFlush(logIndex.Log, sizes))
	for partition := range oldFiles {
		if _, hasObjects := newFiles[partition]; !hasObjects {
			newFiles[partition] = nil // a chain without objects is also rebuilt
		}
	}
	for _, partition := range slices.SortedFunc(maps.Keys(newFiles), index.PartitionID.Compare) {
		chain := index.BuildChain(partition, newFiles[partition])
		if conflict := findPartialOverlap(chain); conflict != nil {
			url := logIndex.Archive.ObjectURL(conflict.Entry.Objects[0].Key)
			report.addProblem(url, "the object's flush partially overlaps other flushes, so the partition's index is unchanged; move one set of objects out of the archive")
			continue
		}
		err := archive.ForEachParallel(ctx, chain.Files, func(ctx context.Context, _ int, file *index.File) error {
			return attachMetadata(ctx, logIndex.Archive, file.Entry, sizes)
		})
		if err != nil {
			return err
		}
		if err := rebuildChain(ctx, logIndex, chain, oldFiles[partition], report); err != nil {
			return err
		}
	}
	return nil
}

// flushObjects holds the existing objects of each flush, by object number.
type flushObjects map[index.FlushID]map[int]index.Object

func groupByFlush(log *archive.Log, sizes map[string]int64) flushObjects {
	flushes := flushObjects{}
	for key, size := range sizes {
		flush, number, isObject := index.ParseObjectKey(key)
		if !isObject { // a metadata file
			continue
		}
		if flushes[flush] == nil {
			flushes[flush] = map[int]index.Object{}
		}
		if index.GetRevision(key) < index.GetRevision(flushes[flush][number].Key) {
			continue
		}
		flushes[flush][number] = index.Object{
			Key:         key,
			Size:        size,
			Quarantined: strings.HasPrefix(key, log.QuarantinePrefix()),
			Replayed:    strings.HasPrefix(key, log.ReplayedPrefix()),
			LineCount:   restore.UnknownLineCount,
			Offsets:     index.Interval{flush.From, flush.To - 1},
			EventTimes:  index.Unbounded,
		}
	}
	return flushes
}

// buildEntryFiles returns an entry for each complete flush, and for each committed flush that has lost objects.
func buildEntryFiles(flushes flushObjects) map[index.PartitionID][]*index.File {
	files := map[index.PartitionID][]*index.File{}
	for flush, objects := range flushes {
		entry := &index.Entry{From: flush.From, To: flush.To, DataEnd: flush.To}
		if len(objects) < flush.ObjectCount {
			if !wasCommitted(flush, flushes) {
				continue
			}
			entry.Gaps = []index.Gap{{From: flush.From, To: flush.To, Times: index.Unbounded, Cause: index.GapIncomplete}}
		}
		for _, number := range slices.Sorted(maps.Keys(objects)) {
			entry.Objects = append(entry.Objects, objects[number])
		}
		// The file is never stored: Key only breaks ties between attempts.
		file := &index.File{Key: flush.Attempt, Kind: index.EntryFile, From: flush.From, To: flush.To, Entry: entry}
		files[flush.Partition] = append(files[flush.Partition], file)
	}
	return files
}

// wasCommitted infers from keys that an incomplete flush was committed: another flush starts at
// its end, and no complete flush shares its start.
func wasCommitted(flush index.FlushID, flushes flushObjects) bool {
	hasSuccessor := false
	for other, objects := range flushes {
		if other.Partition != flush.Partition {
			continue
		}
		if other.From == flush.From && len(objects) == other.ObjectCount {
			return false
		}
		if other.From == flush.To {
			hasSuccessor = true
		}
	}
	return hasSuccessor
}

// findPartialOverlap returns the first orphaned file that has offsets in a hole of chain, or nil.
func findPartialOverlap(chain *index.Chain) *index.File {
	for _, orphan := range chain.OrphanedFiles {
		overlapping := chain.FindOverlapping(orphan.From, orphan.To)
		if slices.ContainsFunc(overlapping, (*index.File).IsHole) {
			return orphan
		}
	}
	return nil
}

// rebuildChain completes the entries of chain from their objects, stores them, and deletes oldFiles.
func rebuildChain(ctx context.Context, logIndex *index.Index, chain *index.Chain, oldFiles []*index.File, report *Report) error {
	now := time.Now().UnixMilli()
	for _, file := range chain.Files {
		var revisions []*index.Object // that could be read
		var mutex sync.Mutex
		replaceDescription := func(indexed, actual *index.Object) error {
			*indexed = *actual
			if index.GetRevision(actual.Key) > 0 {
				mutex.Lock()
				defer mutex.Unlock()
				revisions = append(revisions, actual)
			}
			return nil
		}
		file.Entry.ArchivedAt = now
		if err := inspectObjects(ctx, logIndex, file.Entry.Objects, report, replaceDescription); err != nil {
			return err
		}
		// The new index would hide what an interrupted erasure has left.
		if err := compact.DeleteSuperseded(ctx, logIndex.Archive, revisions); err != nil {
			return err
		}
		for i := range file.Entry.Objects { // no object has zero lines, so a replay fails a corrupt one
			object := &file.Entry.Objects[i]
			object.LineCount = max(object.LineCount, 0)
		}
	}
	for i, file := range chain.Files {
		if len(file.Entry.Gaps) > 0 {
			inferGap(chain.Files, i)
		}
	}
	writtenKeys, err := writeChain(ctx, logIndex, chain)
	if err != nil {
		return err
	}
	return archive.ForEachParallel(ctx, oldFiles, func(ctx context.Context, _ int, file *index.File) error {
		if writtenKeys[file.Key] || mustRetainFile(ctx, logIndex, chain, file) {
			return nil
		}
		return logIndex.Archive.Store.Delete(ctx, file.Key)
	})
}

// writeChain stores chain as rollups, and returns their keys.
func writeChain(ctx context.Context, logIndex *index.Index, chain *index.Chain) (map[string]bool, error) {
	writtenKeys := map[string]bool{}
	var rollup *index.Entry
	for i, file := range chain.Files {
		if rollup == nil {
			rollup = &index.Entry{From: file.From}
		}
		rollup.Append(file.Entry)
		isLast := i == len(chain.Files)-1
		if !isLast && !compact.IsRollupFull(rollup) {
			continue
		}
		if err := logIndex.WriteSummary(ctx, chain.Partition, rollup, index.RollupFile); err != nil {
			return nil, err
		}
		writtenKeys[logIndex.SummaryKey(chain.Partition, rollup, index.RollupFile)] = true
		rollup = nil
	}
	return writtenKeys, nil
}

// mustRetainFile reports whether an old file references objects that chain may not: a draft, whose
// objects compaction deletes, or an entry committed after the listing. An entry without objects
// beyond the end of chain is not retained, because a hole could precede it.
func mustRetainFile(ctx context.Context, logIndex *index.Index, chain *index.Chain, file *index.File) bool {
	if file.Kind != index.DraftFile && file.From < chain.End() {
		return false
	}
	entry, err := logIndex.ReadEntry(ctx, file)
	return err == nil && len(entry.Objects) > 0
}

// inferGap sets the times and cause of the gap in files[i], a hole or an incomplete flush, from
// the adjacent objects. A hole at the start of a chain is not data loss.
func inferGap(files []*index.File, i int) {
	gap := &files[i].Entry.Gaps[0]
	next := files[min(i+1, len(files)-1)]
	nextTimes := index.ComputeEventTimes(next.Entry.Objects)
	switch {
	case i > 0:
		previousTimes := index.ComputeEventTimes(files[i-1].Entry.Objects)
		gap.Times = previousTimes.Union(nextTimes)
		if gap.Cause != index.GapIncomplete {
			gap.Cause = index.GapTruncated
		}
	case gap.Cause == index.GapIncomplete:
		gap.Times = index.Interval{index.NoLowerBound, nextTimes[1]}
	default:
		gap.Times = index.Interval{index.NoLowerBound, nextTimes[0]}
		gap.Cause = index.GapBeforeArchive
	}
}
