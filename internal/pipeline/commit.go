package pipeline

import (
	"context"
	"time"

	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/producer/ratelimit"
)

const (
	minBatchBytes = 512 << 10
	// emptyCommitInterval is the least time between commits that hold only progress.
	emptyCommitInterval = 200 * time.Millisecond
)

// commitBatch commits the batch, with retries, and releases permit. Each retry acquires its own permit.
func (l *commitLoop) commitBatch(ctx context.Context, permit *ratelimit.Permit, isLast bool) error {
	batch := &l.batch
	isEmpty := len(batch.Events)+len(batch.Rejects)+len(batch.Failures) == 0
	if isEmpty && !isLast && time.Since(l.committedAt) < emptyCommitInterval {
		permit.Release(0, 0)
		l.releaseDrainedChunks()
		return nil
	}
	l.job.Watchdog.SetWait(metrics.WaitSink, "")
	lastError := ""
	policy := retry.Policy{OnRetry: func(err error) {
		lastError = err.Error()
		l.targetBatchBytes = minBatchBytes
		l.job.Watchdog.SetWait(metrics.WaitSink, lastError)
	}}
	duration, err := retry.DoValue(ctx, policy, func() (_ time.Duration, err error) {
		if permit == nil {
			permit, err = l.acquireQuota(ctx, len(batch.Events) > 0)
			if err != nil {
				return 0, err
			}
			l.job.Watchdog.SetWait(metrics.WaitSink, lastError)
		}
		duration, err := l.commitOnce(ctx)
		permit.Release(len(batch.Events), duration)
		permit = nil
		return duration, err
	})
	if err != nil {
		return err
	}
	l.committedAt = time.Now()
	l.adjustBatchSize(l.batchEventBytes, duration)
	l.updateMetrics()
	l.resetBatch()
	return nil
}

// commitOnce returns the duration of a successful commit. Events that the sink refuses become rejects.
func (l *commitLoop) commitOnce(ctx context.Context) (time.Duration, error) {
	for {
		start := time.Now()
		result, err := l.job.Sink.Commit(ctx, &l.batch)
		if err != nil {
			return 0, err
		}
		if len(result.Refused) == 0 {
			return time.Since(start), nil
		}
		l.rejectRefusedEvents(result.Refused)
	}
}

func (l *commitLoop) resetBatch() {
	l.batch.Events = l.batch.Events[:0]
	l.batch.Rejects = l.batch.Rejects[:0]
	l.batch.Failures = nil
	l.batchEventBytes = 0
	clear(l.batchDecisions[:])
	l.committedObjects = l.progress.Objects
	l.releaseDrainedChunks()
}

func (l *commitLoop) releaseDrainedChunks() {
	for _, c := range l.drained {
		c.release()
	}
	clear(l.drained)
	l.drained = l.drained[:0]
}

// adjustBatchSize aims at commits of one rate limit window, because an open transaction blocks live
// consumers. For a cluster with high latency, the target is twice the fastest commit.
func (l *commitLoop) adjustBatchSize(committedBytes int, duration time.Duration) {
	if committedBytes == 0 {
		return
	}
	if l.fastestCommit == 0 || duration < l.fastestCommit {
		l.fastestCommit = duration
	}
	targetDuration := max(ratelimit.Window, l.job.TargetCommitDuration, 2*l.fastestCommit)
	switch {
	case duration < targetDuration:
		usefulBytes := max(l.targetBatchBytes, 4*committedBytes)
		l.targetBatchBytes = min(2*l.targetBatchBytes, usefulBytes, l.maxBatchBytes)
	case duration > 2*targetDuration:
		l.targetBatchBytes = max(l.targetBatchBytes/2, minBatchBytes)
	}
}
