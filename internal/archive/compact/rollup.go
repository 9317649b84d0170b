package compact

import (
	"context"
	"time"

	"github.com/eventreplay/replay/internal/archive/index"
)

// A rollup is written when it reaches any of these limits.
const (
	// maxRollupDuration limits the delay of retention: a rollup expires with its newest entry.
	maxRollupDuration = time.Hour
	// MaxRollupEntries is the number of entries that complete a rollup.
	MaxRollupEntries = 100
	// MaxRollupObjects is the number of objects that complete a rollup.
	MaxRollupObjects = 2000
	// MaxRollupFilterBytes is the size of the id filters that complete a rollup.
	MaxRollupFilterBytes = 2 << 20
)

// writeRollups merges consecutive entries of files, so that a query reads few index files.
func writeRollups(ctx context.Context, logIndex *index.Index, partition index.PartitionID, files []*index.File) error {
	var rollup *index.Entry
	var firstIndex int
	for i, file := range files {
		if file.Kind != index.EntryFile {
			rollup = nil
			continue
		}
		if rollup == nil {
			rollup = &index.Entry{From: file.From}
			firstIndex = i
		}
		rollup.Append(file.Entry)
		entryCount := i - firstIndex + 1
		isFull := entryCount >= MaxRollupEntries || IsRollupFull(rollup)
		isAtBoundary := i+1 < len(files) && !canShareRollup(files[firstIndex], files[i+1])
		if !isFull && !isAtBoundary {
			continue
		}
		if err := logIndex.WriteSummary(ctx, partition, rollup, index.RollupFile); err != nil {
			return err
		}
		rollup = nil
	}
	return nil
}

// canShareRollup reports whether next may join the rollup that starts with first.
func canShareRollup(first, next *index.File) bool {
	return next.Kind == index.EntryFile && next.ArchivedAt-first.ArchivedAt <= maxRollupDuration.Milliseconds()
}

// IsRollupFull reports whether the objects of rollup have reached a limit.
func IsRollupFull(rollup *index.Entry) bool {
	return len(rollup.Objects) >= MaxRollupObjects || rollup.SumFilterBytes() >= MaxRollupFilterBytes
}
