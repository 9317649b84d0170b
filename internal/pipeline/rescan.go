package pipeline

import (
	"fmt"
	"iter"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader"
)

// planReads yields the objects that this attempt scans: those from the cursor on, and the earlier ones that
// may hold undelivered events. It reads the progress before it returns.
func (s *sortedRun) planReads() iter.Seq[objectRead] {
	order := s.buffer.order
	resumeAfter := s.buffer.resumeAfter
	// The ids that a run has delivered, and the failures that it has found, are in no checkpoint.
	needsAllIDs := s.job.Dedupe
	isSortEmpty := s.progress.SortedCount == s.progress.EmittedCount || s.isLimitReached()
	isFinished := func(rank int) bool {
		if needsAllIDs || rank >= s.resumedAt.Object {
			return false
		}
		if isSortEmpty {
			return true
		}
		return resumeAfter != nil && order.endsBefore(order.getIndex(rank), *resumeAfter)
	}
	return func(yield func(objectRead) bool) {
		for rank := range s.job.Objects {
			if !isFinished(rank) && !yield(objectRead{rank: rank, index: order.getIndex(rank)}) {
				return
			}
		}
	}
}

// finishScannedChunk is finishChunk for a scan that may repeat what an earlier attempt counted.
func (s *sortedRun) finishScannedChunk(c *chunk) error {
	if err := s.checkObjectUnchanged(c); err != nil {
		return err
	}
	if err := s.countGap(c); err != nil {
		return err
	}
	if c.rank < s.resumedAt.Object {
		return nil
	}
	return s.finishChunk(c)
}

// checkObjectUnchanged fails if the chunk's object fails before the position that an earlier scan reached.
func (s *sortedRun) checkObjectUnchanged(c *chunk) error {
	if c.failure == nil || c.failure == s.job.Failures[c.objectIndex] {
		return nil
	}
	firstLost := record.Position{Object: c.rank, Ordinal: c.failure.Unread.Start}
	if !firstLost.Before(s.resumedAt) {
		return nil
	}
	name := s.job.Source.Name(s.job.Objects[c.objectIndex])
	return &SourceError{fmt.Errorf("%s no longer holds what this run first read from it (%s); restore it and resume, or start a new run", name, c.failure.Error)}
}

// countGap counts the part of the chunk's gap that no earlier scan counted. That part may include records
// that an earlier scan read, which were lost with its sort unless they were already delivered.
func (s *sortedRun) countGap(c *chunk) error {
	if c.gap == nil {
		return nil
	}
	progress := s.progress
	object := s.job.Objects[c.objectIndex]
	countedUntil := max(object.Start, progress.LeadingGapEnds[c.objectIndex])
	from := max(c.gap.from, countedUntil)
	if from >= c.gap.to {
		return nil
	}
	wasScanned := record.Position{Object: c.rank, Ordinal: from}.Before(s.resumedAt)
	if wasScanned && s.job.Dedupe && progress.EmittedCount > 0 {
		return &SourceError{fmt.Errorf("retention deleted offsets %d to %d of %s after this run began to deliver, so dedupe cannot recognize their duplicates; start a new run",
			from, c.gap.to-1, s.job.Source.Name(object))}
	}
	progress.Gaps.Add(reader.DescribeGap(object.Key, from, c.gap.to))
	if from == countedUntil {
		if progress.LeadingGapEnds == nil {
			progress.LeadingGapEnds = map[int]int64{}
		}
		progress.LeadingGapEnds[c.objectIndex] = c.gap.to
	}
	return nil
}
