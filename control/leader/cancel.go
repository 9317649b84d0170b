package leader

import (
	"context"
	"sync"
	"time"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/control/takeover"
	"github.com/eventreplay/replay/internal/retry"
)

// cancelRetryDelay is the time between takeovers that fail with a permanent error, such as a missing ACL.
const cancelRetryDelay = 30 * time.Second

// canceller cancels the foreground runs whose processes do not apply a cancel command.
type canceller struct {
	writers    state.WriterFactory
	writer     state.Writer
	startedIDs map[string]bool // of the runs that have a goroutine
	goroutines sync.WaitGroup
}

func newCanceller(writers state.WriterFactory, writer state.Writer) *canceller {
	return &canceller{writers: writers, writer: writer, startedIDs: map[string]bool{}}
}

// handleRequests deletes the fulfilled requests, and starts a takeover for each that is due. It does not wait for a takeover.
func (c *canceller) handleRequests(ctx context.Context) error {
	view := c.writers.View
	var tombstones []state.Entry
	for _, runID := range view.ListCancelRequestIDs() {
		keys := state.RunKeys(runID)
		run := keys.Record().Get(view)
		if run == nil || !run.CanContinue() {
			tombstones = append(tombstones, keys.CancelRequest().Delete())
			delete(c.startedIDs, runID)
			continue
		}
		requestAge := time.Since(keys.CancelRequest().GetOrZero(view).At)
		if !c.startedIDs[runID] && requestAge >= takeover.ComputeDelay(view, run) {
			c.startedIDs[runID] = true
			c.goroutines.Go(func() { c.cancelRun(ctx, runID) })
		}
	}
	if len(tombstones) == 0 {
		return nil
	}
	return state.CommitWithRetries(ctx, c.writer, tombstones...)
}

func (c *canceller) cancelRun(ctx context.Context, runID string) {
	policy := retry.Policy{
		IsRetryable: func(error) bool { return ctx.Err() == nil },
		OnRetry: func(err error) {
			c.writers.Logger.Warn("cannot cancel a foreground run", "run_id", runID, "error", err)
		},
		ExtraDelay: cancelRetryDelay,
	}
	_ = retry.Do(ctx, policy, func() error { return takeover.CancelRun(ctx, c.writers, runID, nil) }) // the next term finds the request again
}

// wait returns once the goroutines have exited, which they do when the context of handleRequests ends.
func (c *canceller) wait() { c.goroutines.Wait() }
