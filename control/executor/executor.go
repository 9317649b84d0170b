// Package executor performs one attempt at a run, or at a slice of it. It loads or creates the plan, opens the
// source and the sink, and runs the pipeline, all under one stall watchdog. It never writes the run's own record.
package executor

import (
	"context"
	"errors"
	"log/slog"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/admission"
	"github.com/eventreplay/replay/control/sinks"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/catalog"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/pipeline"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/watchdog"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/ratelimit"
)

// Executor is safe for concurrent use.
type Executor struct {
	Settings  *config.Settings
	Cluster   *kafka.Cluster
	View      *state.View
	Validator *admission.Validator
	Sinks     *sinks.Registry
	Scratch   *scratch.Directory
	Metrics   *metrics.Metrics
	Logger    *slog.Logger
	Catalog   catalog.Config
	// Replica names this process in reports.
	Replica string
}

// Attempt describes what to execute.
type Attempt struct {
	// Run must have a snapshot. The executor does not change it.
	Run *schema.Run
	// Slice and SharedInput are set by a slice worker. An attempt at a shared run without
	// SharedInput creates the plan, and then waits for the slices.
	Slice       int
	SharedInput *SharedInput

	// Writer commits the plan, the events and the checkpoints.
	Writer state.Writer
	// WaitWriter commits what the attempt waits on. If it is not Writer, it can report that Writer is blocked.
	WaitWriter state.Writer
	Limiter    *ratelimit.RateLimiter
	// Memory is the budget for events in flight, in bytes.
	Memory int
	// Ready, if not nil, delays everything after the connection of Writer until it is closed.
	Ready <-chan struct{}
}

// errSuppressionChanged restarts an attempt from its checkpoint, which discards the events that it had read ahead.
var errSuppressionChanged = errors.New("a suppress list changed while the run was paused")

// execution is the state of one call to Execute.
type execution struct {
	*Executor
	Attempt
	destination producer.Destination
	store       *state.RunStore
	watchdog    *watchdog.Watchdog
	erasures    *erasureGuard // set by run
}

// Execute returns nil once the last checkpoint of the run or slice is committed.
func (e *Executor) Execute(ctx context.Context, attempt Attempt) error {
	x := &execution{
		Executor:    e,
		Attempt:     attempt,
		destination: e.Sinks.NewDestination(attempt.Run),
		store:       &state.RunStore{View: e.View, Writer: attempt.Writer, RunID: attempt.Run.ID, Slice: attempt.Slice},
		watchdog:    watchdog.New(e.Metrics.WaitSeconds),
	}
	reportWait := func(ctx context.Context, waitingOn string) {
		_ = e.SaveActivity(ctx, attempt, schema.Activity{WaitingOn: waitingOn}) // the writer's next commit returns a permanent error too
	}
	return x.watchdog.Run(ctx, reportWait, func(ctx context.Context) error {
		if err := x.connect(ctx); err != nil {
			return err
		}
		if x.Run.IsVerifying() && x.SharedInput == nil {
			return x.verify(ctx)
		}
		policy := retry.Policy{IsRetryable: func(err error) bool {
			return errors.Is(err, producer.ErrStaleState) || errors.Is(err, errSuppressionChanged) || errors.Is(err, errLockReleased)
		}}
		return retry.Do(ctx, policy, func() error { return x.run(ctx) })
	})
}

// SaveActivity stores the status of the attempt's slice.
func (e *Executor) SaveActivity(ctx context.Context, attempt Attempt, activity schema.Activity) error {
	activity.Replica = e.Replica
	activity.Revision = attempt.Run.Revision
	return state.CommitWithRetries(ctx, attempt.WaitWriter, state.RunKeys(attempt.Run.ID).Activity(attempt.Slice).Set(&activity))
}

// retrySink repeats a call to the sink or the writer, and shows its errors as what the run waits on.
func (x *execution) retrySink(ctx context.Context, call func() error) error {
	x.watchdog.SetWait(metrics.WaitSink, "")
	defer x.watchdog.SetWait(metrics.WaitSource, "")
	policy := retry.Policy{OnRetry: func(err error) {
		x.Logger.Warn("cannot prepare the sink; retrying", "run_id", x.Run.ID, "error", err)
		x.watchdog.SetWait(metrics.WaitSink, err.Error())
	}}
	return retry.Do(ctx, policy, call)
}

func (x *execution) connect(ctx context.Context) error {
	err := x.retrySink(ctx, func() error { return x.Writer.Connect(ctx) })
	if err != nil || x.Ready == nil {
		return err
	}
	select {
	case <-x.Ready:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (x *execution) run(ctx context.Context) (err error) {
	x.erasures, err = x.loadErasures(ctx)
	if err != nil {
		return err
	}
	defer x.erasures.close()
	if x.SharedInput != nil {
		in, err := x.SharedInput.load(ctx, x.loadInput)
		if err != nil {
			return err
		}
		return x.deliverUnderErasures(ctx, in)
	}
	plan := state.RunKeys(x.Run.ID).Plan().GetOrZero(x.View)
	if plan.SliceCount > 0 {
		return x.waitForSlices(ctx, plan)
	}
	if x.settlesFailures() {
		if err := x.lockIntegration(ctx); err != nil {
			return err
		}
	}
	in, err := x.loadInput(ctx)
	if err != nil {
		return err
	}
	if in.plan.SliceCount > 0 {
		in.close()
		return x.waitForSlices(ctx, new(in.plan.Plan))
	}
	defer in.close()
	return x.deliverUnderErasures(ctx, in)
}

// deliver runs the pipeline from the slice's checkpoint.
func (x *execution) deliver(ctx context.Context, in *input) error {
	var sink producer.Sink
	var checkpoint producer.Checkpoint
	err := x.retrySink(ctx, func() (err error) {
		sink, checkpoint, err = x.destination.Open(ctx, producer.Attempt{Plan: in.plan, Store: x.store, Limiter: x.Limiter, Settler: x.newSettler(&in.plan.Plan), LookUpSecret: x.Validator.Secrets.LookUp})
		return err
	})
	if err != nil {
		return err
	}
	progress := &checkpoint.Progress
	if !x.destination.Capabilities().Delivers && progress.DryRunStats == nil {
		progress.DryRunStats = pipeline.NewDryRunStats(x.Run.Spec.SourceConfig.Scopes)
	}
	applyPrunedMatches(progress, &in.plan.Plan)
	job := x.newJob(ctx, in, sink, checkpoint.Failures)
	runErr := job.Run(ctx, progress)
	return errors.Join(runErr, sink.Close(ctx))
}

func (x *execution) newJob(ctx context.Context, in *input, sink producer.Sink, failures []*schema.ObjectFailure) *pipeline.Job {
	spec := x.Run.Spec
	capabilities := x.destination.Capabilities()
	rules := *in.rules // slices share in
	rules.IncludeFields = capabilities.NeedsFields
	rules.ErasedUsers = x.erasures.getUsers()
	rules.NewAdapter = capabilities.NewAdapter
	if validator, ok := sink.(producer.RecordValidator); ok {
		rules.ValidateRecordSize = validator.ValidateRecordSize
	}
	job := &pipeline.Job{
		Source:     in.source,
		Objects:    in.plan.Objects,
		Rules:      &rules,
		Catalog:    in.catalog,
		Failures:   map[int]*schema.ObjectFailure{},
		Order:      x.Run.Snapshot.Order,
		Dedupe:     x.Run.Deduplicates(),
		Envelope:   x.newEnvelopeOptions(),
		Limit:      pipeline.NoLimit,
		MaxRejects: pipeline.NoLimit,
		Memory:     x.Memory,
		Scratch:    x.Scratch,
		Sink:       sink,
		Limiter:    x.Limiter,
		Watchdog:   x.watchdog,
		Metrics:    x.Metrics,
		IsDryRun:   !capabilities.Delivers,
	}
	job.TargetCommitDuration = capabilities.TargetCommitDuration
	for _, failure := range failures {
		job.Failures[failure.Index] = failure
	}
	if spec.Limit != nil {
		job.Limit = *spec.Limit
	}
	if spec.MaxRejects != nil {
		job.MaxRejects = x.Run.RejectedAtResume + *spec.MaxRejects
	}
	if orderAffectsCounters := job.Dedupe || spec.Limit != nil; !orderAffectsCounters && !capabilities.NeedsOrder {
		job.Order = config.OrderArchive
	}
	if in.sliceByObject != nil {
		job.IncludesObject = func(index int) bool { return in.sliceByObject[index] == x.Slice }
	}
	if x.SharedInput == nil { // a resume starts new attempts at slices anyway
		job.AfterPause = func(ctx context.Context) error {
			if x.settlesFailures() {
				return errLockReleased
			}
			if !in.suppression.IsCurrent(ctx, x.Metrics) {
				return errSuppressionChanged
			}
			return nil
		}
	}
	if in.failedEvents != nil && in.failedEvents.stillPending != nil {
		job.WasSentByOtherRun = in.failedEvents.wasSettledSincePlan
	}
	if x.erasures != nil {
		job.BeforeCommit = x.erasures.checkCurrent
	}
	job.BeforeFinish = func(progress *schema.Progress) error {
		in.catalog.Flush(ctx) // so that a run which starts after this one has ended finds the entries
		if in.failedEvents == nil {
			return nil
		}
		return x.recordNotFound(ctx, in, progress)
	}
	return job
}
