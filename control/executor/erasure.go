package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/pipeline"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/store"
)

// erasureCheckTimeout limits how long a check delays a pause.
const erasureCheckTimeout = 5 * time.Second

// erasureGuard holds the erasures that one attempt applies. Without archive.url, it is nil.
type erasureGuard struct {
	archive *archive.Archive
	record  *erasure.Record
	// checkedAt is the start of the last request that showed record to be current.
	checkedAt time.Time
}

func (x *execution) loadErasures(ctx context.Context) (*erasureGuard, error) {
	if x.Settings.Archive.URL == "" {
		return nil, nil
	}
	opened, err := archive.Open(ctx, x.Settings.Archive.URL, x.Metrics)
	if err != nil {
		return nil, newErasureError(err)
	}
	guard := &erasureGuard{archive: opened}
	if err := x.refreshErasures(ctx, guard); err != nil {
		guard.close()
		return nil, err
	}
	return guard, nil
}

// refreshErasures waits for an unavailable store only if the run has a plan.
func (x *execution) refreshErasures(ctx context.Context, guard *erasureGuard) (err error) {
	hasStarted := state.RunKeys(x.Run.ID).Plan().Get(x.View) != nil
	policy := retry.Policy{
		IsRetryable: func(err error) bool { return hasStarted && errors.Is(err, store.ErrUnavailable) },
		OnRetry:     func(err error) { x.watchdog.SetWait(metrics.WaitSource, newErasureError(err).Error()) },
	}
	guard.checkedAt = time.Now()
	guard.record, err = retry.DoValue(ctx, policy, func() (*erasure.Record, error) { return erasure.Load(ctx, guard.archive) })
	if err != nil {
		return newErasureError(err)
	}
	return nil
}

// deliverUnderErasures starts again from the checkpoint after each new erasure, which discards the events
// that were read ahead. It keeps in, because a run without Kafka cannot load its plan again.
func (x *execution) deliverUnderErasures(ctx context.Context, in *input) error {
	for {
		err := x.deliver(ctx, in)
		if !errors.Is(err, erasure.ErrChanged) {
			return err
		}
		if in.plan.IsNew { // the plan that slices share never is
			in.plan.IsNew = false
		}
		if err := x.refreshErasures(ctx, x.erasures); err != nil {
			return err
		}
	}
}

func newErasureError(cause error) error {
	return &pipeline.SourceError{Err: fmt.Errorf("cannot read the erased users under archive.url, so nothing is sent: %w", cause)}
}

func (g *erasureGuard) getUsers() *filter.ErasedUsers {
	if g == nil {
		return nil
	}
	return g.record.Users
}

// checkCurrent implements [pipeline.Job.BeforeCommit]. It returns [erasure.ErrChanged] after a new erasure.
func (g *erasureGuard) checkCurrent(ctx context.Context) error {
	if time.Since(g.checkedAt) < erasure.RefreshInterval {
		return nil
	}
	startedAt := time.Now()
	checkCtx, cancel := context.WithTimeout(ctx, erasureCheckTimeout)
	defer cancel()
	err := g.record.CheckCurrent(checkCtx)
	switch {
	case err == nil:
		g.checkedAt = startedAt
		return nil
	case errors.Is(err, erasure.ErrChanged):
		return err
	case errors.Is(err, store.ErrUnavailable), checkCtx.Err() != nil:
		return retry.MarkRetryable(newErasureError(err))
	}
	return newErasureError(err)
}

func (g *erasureGuard) close() {
	if g != nil {
		_ = g.archive.Close() // it was only read
	}
}

// markErasedAsSeen keeps the failures of erased events from counting as not found.
func (x *execution) markErasedAsSeen(ctx context.Context, in *input) error {
	if x.erasures == nil {
		return nil
	}
	erasedEvents, err := erasure.LoadEvents(ctx, x.erasures.archive)
	if err != nil || len(erasedEvents) == 0 {
		return err
	}
	_, err = x.readFailures(ctx, in.plan.FailureLogEnd, func(failure *failurelog.Failure) {
		if erasedEvents.Contains(failure.WriteKey, failure.MessageID) {
			in.failedEvents.set.MarkSeen([]byte(failure.WriteKey), []byte(failure.MessageID))
		}
	})
	return err
}
