package writer

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/retry"
)

const (
	backlogReportInterval = 2 * time.Second
	endOffsetCacheTTL     = backlogReportInterval / 2
)

// backlogReporter publishes the lag metrics of one partition of the event log. It reads the end
// offset from Kafka, so the lag keeps growing while the store is unavailable.
type backlogReporter struct {
	archiver  *Archiver
	partition int32

	mu       sync.Mutex
	chainEnd int64 // negative until the index has been read
	// pendingSince is a lower bound of when the oldest unarchived record was consumed.
	pendingSince  time.Time
	bufferedLines int
}

func newBacklogReporter(archiver *Archiver, partition int32) *backlogReporter {
	return &backlogReporter{archiver: archiver, partition: partition, chainEnd: -1, pendingSince: time.Now()}
}

// setChainEnd records the chain's end. flushedAt is when its last flush started, or zero if unknown.
func (b *backlogReporter) setChainEnd(offset int64, flushedAt time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.chainEnd = offset
	if flushedAt.After(b.pendingSince) {
		b.pendingSince = flushedAt
	}
}

func (b *backlogReporter) setBufferedLines(lineCount int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.archiver.isEventLog() {
		b.archiver.metrics.ArchiveBuffered.Add(float64(lineCount - b.bufferedLines))
	}
	b.bufferedLines = lineCount
}

// run publishes the partition's series until ctx ends, and then deletes them.
func (b *backlogReporter) run(ctx context.Context) {
	if !b.archiver.isEventLog() {
		return
	}
	labels := []string{strconv.Itoa(int(b.partition)), b.archiver.index.Archive.Topic}
	defer b.archiver.metrics.ArchiveLag.DeleteLabelValues(labels...)
	defer b.archiver.metrics.ArchiveOldest.DeleteLabelValues(labels...)
	_ = retry.Poll(ctx, backlogReportInterval, func() (bool, error) { // it fails only when ctx ends
		b.publishMetrics(ctx, labels)
		return false, nil
	})
}

func (b *backlogReporter) publishMetrics(ctx context.Context, labels []string) {
	stableEnd, isKnown := b.archiver.getStableEnd(ctx, b.partition)
	b.mu.Lock()
	defer b.mu.Unlock()
	if isKnown && b.chainEnd >= 0 {
		lag := max(0, stableEnd-b.chainEnd)
		if lag == 0 {
			b.pendingSince = time.Now()
		}
		b.archiver.metrics.ArchiveLag.WithLabelValues(labels...).Set(float64(lag))
	}
	b.archiver.metrics.ArchiveOldest.WithLabelValues(labels...).Set(float64(b.pendingSince.Unix()))
}

// endOffsetCache lets one ListOffsets request serve all partitions.
type endOffsetCache struct {
	mu        sync.Mutex
	offsets   map[int32]int64
	fetchedAt time.Time
}

// getStableEnd returns the last stable offset of partition. isKnown is false if the last request failed.
func (a *Archiver) getStableEnd(ctx context.Context, partition int32) (offset int64, isKnown bool) {
	cache := &a.endOffsets
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if time.Since(cache.fetchedAt) > endOffsetCacheTTL {
		offsets, err := a.cluster.ListOffsets(ctx, a.config.Topic, kafka.LastStableOffset)
		if err != nil {
			offsets = nil
		}
		cache.offsets = offsets
		cache.fetchedAt = time.Now()
	}
	offset, isKnown = cache.offsets[partition]
	return offset, isKnown
}
