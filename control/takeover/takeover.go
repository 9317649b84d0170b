// Package takeover cancels a foreground run in place of its process, for the leader and for `replayctl cancel`.
package takeover

import (
	"context"
	"errors"
	"time"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
)

// gracePeriod is the time that a process with a recent heartbeat gets to apply a cancel command itself.
const gracePeriod = 5 * time.Second

// ComputeDelay returns how long after a cancel command the foreground run is taken over.
func ComputeDelay(view *state.View, run *schema.Run) time.Duration {
	if run.State.IsEnded() || view.ReadProcessStatus(run, time.Now()).IsGone() {
		return 0
	}
	return gracePeriod
}

// CancelRun fences the process of a foreground run, if it has one, and stores the run as
// cancelled. It does not change a run that cannot continue. Concurrent calls are safe.
// cause is the cancel command, or nil if the leader has stored it in the run's history.
func CancelRun(ctx context.Context, writers state.WriterFactory, runID string, cause *schema.HistoryEntry) error {
	// Other errors are retried with the same writer, whose timeout adapts to a slow cluster.
	policy := retry.Policy{IsRetryable: func(err error) bool { return errors.Is(err, state.ErrFenced) }}
	return retry.Do(ctx, policy, func() error {
		if findCancellableRun(writers.View, runID) == nil {
			return nil
		}
		writer := writers.NewForegroundWriter(runID)
		defer writer.Close()
		if err := retry.Do(ctx, retry.Policy{}, func() error { return writer.Connect(ctx) }); err != nil {
			return err
		}
		return commitCancellation(ctx, writers.View, writer, runID, cause)
	})
}

func findCancellableRun(view *state.View, runID string) *schema.Run {
	run := state.RunKeys(runID).Record().Get(view)
	if run == nil || run.Owner != schema.Foreground || !run.CanContinue() {
		return nil
	}
	return run
}

// commitCancellation needs a connected writer, so that view has the process's last commit.
func commitCancellation(ctx context.Context, view *state.View, writer *state.TransactionalWriter, runID string, cause *schema.HistoryEntry) error {
	run := findCancellableRun(view, runID)
	if run == nil {
		return nil
	}
	now := time.Now().UTC()
	run.Elapsed = run.RunningTime(view.ReadProcessStatus(run, now).LastSeen)
	run.RunningSince = time.Time{}
	if err := run.Apply(schema.Cancel, now); err != nil {
		return err
	}
	keys := state.RunKeys(runID)
	var entries []state.Entry
	if cause != nil {
		history := keys.History(schema.Foreground).GetOrZero(view)
		history.Append(*cause)
		entries = append(entries, keys.History(schema.Foreground).Set(history))
	}
	entries = append(entries, keys.Record().Set(run))
	if err := state.CommitWithRetries(ctx, writer, entries...); err != nil {
		return err
	}
	return writer.WaitUntilVisible(ctx)
}
