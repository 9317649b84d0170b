// Package pipeline is the engine: it takes one run from its cursor to its end, through a source, the filter
// and a sink. It does read-ahead, ordering, batching and the commit loop, and has no notion of leaders or commands.
package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/catalog"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/watchdog"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/ratelimit"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/envelope"
)

// DefaultMemory is the budget for events in flight that the runs of one process share, in bytes.
const DefaultMemory = 96 << 20

// NoLimit disables Job.Limit or Job.MaxRejects.
const NoLimit = -1

// Job is a run, or a slice of one. With the same source, rules and failures, it
// delivers the same events in the same order, wherever it was interrupted.
type Job struct {
	Source  reader.Source
	Objects []reader.Object
	// IncludesObject selects a slice's objects by index; nil selects all.
	IncludesObject func(index int) bool
	Rules          *filter.Rules
	// Envelope selects the envelopes to decode.
	Envelope envelope.Options
	// Catalog, if not nil, receives the summaries of the objects that are read.
	Catalog *catalog.Catalog
	// Failures holds, by index, the objects that failed in earlier attempts.
	Failures map[int]*schema.ObjectFailure

	Order  config.Order
	Dedupe bool
	// Limit and MaxRejects are totals for the run, or NoLimit.
	Limit, MaxRejects int64

	// Memory is the budget for events in flight, in bytes.
	Memory  int
	Scratch *scratch.Directory

	// TargetCommitDuration is that of [producer.Capabilities].
	TargetCommitDuration time.Duration

	Sink     producer.Sink
	Limiter  *ratelimit.RateLimiter
	Watchdog *watchdog.Watchdog
	Metrics  *metrics.Metrics
	// IsDryRun excludes the job's events and objects from Metrics.
	IsDryRun bool
	// WasSentByOtherRun, if set, makes an event of a job with Dedupe count as a duplicate. Unlike Rules, it may differ between attempts.
	WasSentByOtherRun func(*record.Record) bool
	// BeforeFinish, if set, may add to the last progress before it is committed.
	BeforeFinish func(*schema.Progress) error
	// AfterPause, if set, is called before the first commit after a pause. Its error ends the job.
	AfterPause func(context.Context) error
	// BeforeCommit, if set, is called before each attempt at a commit. The job waits while
	// its error matches [retry.ErrRetryable], and ends at any other.
	BeforeCommit func(context.Context) error

	matchTracker *filter.MatchTracker // set by Run; nil if the run does not track matches
}

// SourceError means that the source as a whole cannot be read.
type SourceError struct{ Err error }

func (e *SourceError) Error() string { return e.Err.Error() }
func (e *SourceError) Unwrap() error { return e.Err }

// Fault implements [schema.FaultError].
func (*SourceError) Fault() schema.Fault { return schema.SourceFault }

// Run continues the job from progress, which it advances. It returns nil once the sink has committed a finished
// progress. After an error, progress may be ahead of the last commit.
func (j *Job) Run(ctx context.Context, progress *schema.Progress) error {
	if progress.Finished {
		return nil
	}
	if err := j.checkMaxRejects(progress); err != nil { // the last attempt crashed before it could fail the run
		return err
	}
	j.startMatchTracker(progress)
	loop := newCommitLoop(j, progress)
	if j.Order == config.OrderReceived || j.Dedupe {
		return loop.runSorted(ctx)
	}
	return loop.runStreaming(ctx)
}

// startMatchTracker does nothing under [record.RulesV0], because such a run may have read events without a tracker.
func (j *Job) startMatchTracker(progress *schema.Progress) {
	if j.Rules.Version() == record.RulesV0 {
		return
	}
	if progress.ScopeMatches == nil {
		progress.ScopeMatches = j.Rules.ListScopeValues()
	}
	j.matchTracker = j.Rules.NewMatchTracker(progress.ScopeMatches)
}

func (j *Job) checkMaxRejects(progress *schema.Progress) error {
	if j.MaxRejects != NoLimit && progress.Events.Rejected > j.MaxRejects {
		return fmt.Errorf("%d events were rejected, which is past maxRejects", progress.Events.Rejected)
	}
	return nil
}

func (j *Job) includes(objectIndex int) bool {
	return j.IncludesObject == nil || j.IncludesObject(objectIndex)
}
