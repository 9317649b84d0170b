package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/ratelimit"
)

const (
	maxBatchRecords = 32_000
	// linger is the least time between commits of partial batches, because a commit has a fixed cost.
	linger = 50 * time.Millisecond
)

// commitLoop turns chunks into commits, on one goroutine.
type commitLoop struct {
	job           *Job
	progress      *schema.Progress
	stats         *statsCollector // nil unless the run collects statistics
	nearestFinder nearestFinder   // for progress.ScopeMatches

	staged      []*chunk // taken from the read-ahead buffer, and not yet in a batch
	stagedBytes int
	drained     []*chunk // fully read, but the batch may point into them

	batch            producer.Batch
	batchEventBytes  int
	batchDecisions   [record.DecisionCount]int64
	committedObjects schema.ObjectCounters
	committedAt      time.Time

	targetBatchBytes int
	maxBatchBytes    int
	fastestCommit    time.Duration

	// isScanning is set until the scan of a sorted run ends. The scan continues after the limit is
	// reached, with discardsEvents set, so that the counters and rejects do not depend on the read order.
	isScanning     bool
	discardsEvents atomic.Bool
	// earlyRejectCount is the number of rejects from objects that were read before the plan's first.
	earlyRejectCount int64
}

// chunkInput is where a commit loop gets its records, and how it counts them.
type chunkInput struct {
	buffer *readAheadBuffer
	// describeWait returns what the run waits on while the buffer is empty.
	describeWait func() (cause, detail string)
	handleRecord func(*chunk, *record.Record) error
	// finishChunk is called after the last record of each chunk.
	finishChunk func(*chunk) error
}

func newCommitLoop(job *Job, progress *schema.Progress) *commitLoop {
	l := &commitLoop{
		job:              job,
		progress:         progress,
		batch:            producer.Batch{Progress: progress},
		committedObjects: progress.Objects,
		targetBatchBytes: 4 * minBatchBytes,
		maxBatchBytes:    job.Memory / 4,
	}
	if progress.DryRunStats != nil {
		l.stats = newStatsCollector(progress.DryRunStats)
	}
	return l
}

func (l *commitLoop) runStreaming(ctx context.Context) error {
	buffer, stopReaders := l.job.startReaders(ctx, l.job.listReadsFrom(l.progress.Cursor), l.job.Memory*3/4, nil)
	defer stopReaders()
	return l.commitAll(ctx, chunkInput{
		buffer:       buffer,
		describeWait: func() (string, string) { return metrics.WaitSource, buffer.lastError() },
		handleRecord: func(_ *chunk, r *record.Record) error {
			l.advanceCursor(r.Position)
			return l.addRecord(r)
		},
		finishChunk: l.finishStreamedChunk,
	})
}

// commitAll commits every record of input. A batch contains only records that are
// in memory and within the quota, so a transaction never includes a wait.
func (l *commitLoop) commitAll(ctx context.Context, input chunkInput) error {
	inputEnded := false
	batchStart := time.Now()
	for {
		if !inputEnded {
			err := l.stageChunks(ctx, input, batchStart.Add(linger))
			inputEnded = errors.Is(err, io.EOF)
			if err != nil && !inputEnded {
				return err
			}
		}
		sendsEvents := !l.discardsEvents.Load() && slices.ContainsFunc(l.staged, (*chunk).mayDeliver)
		permit, err := l.acquireQuota(ctx, sendsEvents)
		if err != nil {
			return err
		}
		batchStart = time.Now()
		// The batch is committed even after runErr, which then ends the run.
		runErr := l.fillBatch(input, permit.Quota)
		if tracker := l.job.matchTracker; tracker != nil {
			tracker.CopyTo(l.progress.ScopeMatches) // the tracker has seen at least the records before the cursor
		}
		exhausted := inputEnded && len(l.staged) == 0
		endsAtLimit := l.isLimitReached() && !l.isScanning
		finished := runErr == nil && (exhausted || endsAtLimit)
		if finished {
			runErr = l.finishRun()
		}
		if err := l.commitBatch(ctx, permit, finished || runErr != nil); err != nil {
			return err
		}
		// Events that the sink refused can exceed maxRejects, or leave the run below its limit.
		if err := cmp.Or(runErr, l.job.checkMaxRejects(l.progress)); err != nil {
			return err
		}
		if l.progress.Finished {
			return nil
		}
		l.discardEventsAfterLimit()
	}
}

func (l *commitLoop) isLimitReached() bool {
	return l.job.Limit != NoLimit && l.progress.Events.Delivered >= l.job.Limit
}

// discardEventsAfterLimit may be called only between batches, because a sink can refuse events of an uncommitted one.
func (l *commitLoop) discardEventsAfterLimit() {
	if l.isScanning && l.isLimitReached() {
		l.discardsEvents.Store(true)
	}
}

// isStoppedAtLimit reports whether the limit admits no more records to the batch.
func (l *commitLoop) isStoppedAtLimit() bool {
	if !l.isLimitReached() {
		return false
	}
	return !l.isScanning || !l.discardsEvents.Load()
}

func (l *commitLoop) finishRun() error {
	if l.job.BeforeFinish != nil {
		if err := l.job.BeforeFinish(l.progress); err != nil {
			return err
		}
	}
	l.progress.Finished = true
	return nil
}

// stageChunks takes chunks until they fill a batch, or until deadline if there is at least one.
func (l *commitLoop) stageChunks(ctx context.Context, input chunkInput, deadline time.Time) error {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	l.job.Watchdog.SetWait(input.describeWait())
	maxBatchBytes := l.maxBatchBytes
	if input.buffer.readersExceedLimit() { // a sink holds several copies of a batch, so a smaller one makes up for the excess
		maxBatchBytes /= 6
	}
	for l.stagedBytes < min(l.targetBatchBytes, maxBatchBytes) {
		c, err := input.buffer.next(ctx, timer.C)
		switch {
		case err != nil:
			return err
		case c != nil:
			l.staged = append(l.staged, c)
			l.stagedBytes += c.size()
		case len(l.staged) > 0:
			return nil
		default:
			l.job.Watchdog.SetWait(input.describeWait())
			timer.Reset(linger)
		}
	}
	return ctx.Err()
}

// acquireQuota waits for a permit that Job.BeforeCommit accepts.
func (l *commitLoop) acquireQuota(ctx context.Context, sendsEvents bool) (*ratelimit.Permit, error) {
	if l.job.BeforeCommit == nil {
		return l.acquirePermit(ctx, sendsEvents)
	}
	policy := retry.Policy{OnRetry: func(err error) { l.job.Watchdog.SetWait(metrics.WaitSource, err.Error()) }}
	return retry.DoValue(ctx, policy, func() (*ratelimit.Permit, error) {
		permit, err := l.acquirePermit(ctx, sendsEvents)
		if err != nil {
			return nil, err
		}
		if err := l.job.BeforeCommit(ctx); err != nil {
			permit.Release(0, 0)
			return nil, err
		}
		return permit, nil
	})
}

// acquirePermit waits for a permit from the rate limiter.
func (l *commitLoop) acquirePermit(ctx context.Context, sendsEvents bool) (*ratelimit.Permit, error) {
	for ctx.Err() == nil {
		permit, denial := l.job.Limiter.Acquire(sendsEvents)
		if permit != nil && permit.FollowsPause && l.job.AfterPause != nil {
			if err := l.job.AfterPause(ctx); err != nil {
				permit.Release(0, 0)
				return nil, err
			}
		}
		if permit != nil {
			return permit, nil
		}
		l.job.Watchdog.SetWait(denial.Cause, denial.Detail)
		_ = retry.Sleep(ctx, denial.RetryAfter) // the loop checks ctx
	}
	return nil, ctx.Err()
}

// fillBatch moves staged records into the batch, with at most quota events.
func (l *commitLoop) fillBatch(input chunkInput, quota int) error {
	l.job.Watchdog.RecordProgress()
	var decoded record.Record
	for len(l.staged) > 0 && !l.isStoppedAtLimit() {
		c := l.staged[0]
		if l.discardsEvents.Load() {
			c.unreadSorted = nil
		}
		for c.hasUnread() {
			encoded := c.peekRecord()
			eventCount := len(l.batch.Events)
			exceedsQuota := eventCount >= quota && !c.isScanned && encoded.Decision() == record.Accepted
			if exceedsQuota || eventCount+len(l.batch.Rejects) >= maxBatchRecords {
				return nil
			}
			c.skipRecord(encoded)
			decoded.Decode(encoded)
			if err := input.handleRecord(c, &decoded); err != nil || l.isStoppedAtLimit() {
				return err
			}
		}
		if c.err != nil {
			return c.err
		}
		l.staged[0] = nil
		l.staged = l.staged[1:]
		l.stagedBytes -= c.size()
		l.drained = append(l.drained, c)
		if err := input.finishChunk(c); err != nil {
			return err
		}
	}
	return nil
}
