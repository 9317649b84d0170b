package compact

import (
	"context"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive/index"
)

// Retention decides which objects may be deleted. The zero value retains all of them.
type Retention struct {
	// MaxAge is measured from the time an object was archived. Zero disables expiry.
	MaxAge time.Duration
	// ListRangesInUse returns the time ranges that unfinished runs may read. It may be nil.
	ListRangesInUse func() []config.Range
	// TimesDigest identifies the times that those ranges bound; see [archive.FormatDigests].
	TimesDigest string
}

// isInUse reports whether a run may read objects that have times under timesDigest.
func (r Retention) isInUse(times index.Interval, timesDigest string) bool {
	if r.ListRangesInUse == nil {
		return false
	}
	if timesDigest != r.TimesDigest {
		times = index.Unbounded
	}
	return slices.ContainsFunc(r.ListRangesInUse(), func(bounds config.Range) bool {
		return index.NewTimeInterval(bounds).Overlaps(times)
	})
}

func (r Retention) isExpired(file *index.File, now time.Time) bool {
	if file.Kind == index.ExpiryFile {
		return true
	}
	if r.MaxAge == 0 {
		return false
	}
	cutoff := now.Add(-r.MaxAge).UnixMilli()
	return file.ArchivedAt < cutoff && !r.isInUse(file.Times, file.TimesDigest)
}

// expireFiles replaces the expired files at the start of chain with an expiry file. It returns
// their number, even with an error.
func expireFiles(ctx context.Context, logIndex *index.Index, chain *index.Chain, retention Retention, now time.Time) (int, error) {
	expiredCount := 0
	latestTime := index.NoLowerBound
	for _, file := range chain.Files {
		if !retention.isExpired(file, now) {
			break
		}
		expiredCount++
		latestTime = max(latestTime, min(file.Times[1], file.ArchivedAt))
	}
	if expiredCount == 0 {
		return 0, nil
	}
	lastFile := chain.Files[expiredCount-1]
	if lastFile.Kind == index.ExpiryFile {
		return expiredCount, nil
	}
	last, err := logIndex.ReadEntry(ctx, lastFile)
	if err != nil {
		return expiredCount, err
	}
	expiry := &index.Entry{To: last.To, ArchivedAt: last.ArchivedAt, DataEnd: last.DataEnd, LastEventTime: last.LastEventTime}
	if latestTime > index.NoLowerBound { // otherwise the expired offsets held no event
		times := index.Interval{index.NoLowerBound, latestTime}
		expiry.Gaps = []index.Gap{{To: last.To, Times: times, Cause: index.GapExpired}}
	}
	return expiredCount, logIndex.WriteSummary(ctx, chain.Partition, expiry, index.ExpiryFile)
}
