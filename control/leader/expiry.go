package leader

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/control/scheduler"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
)

const (
	maxExpiryInterval = 10 * time.Minute
	// maxExpiryEntries keeps one commit short, because commands wait for it.
	maxExpiryEntries = 5000
)

// expirer deletes the details of runs that ended more than runRetention ago.
type expirer struct {
	view      *state.View
	writer    *state.TransactionalWriter
	retention time.Duration
	lastPass  time.Time
}

func newExpirer(view *state.View, writer *state.TransactionalWriter, retention time.Duration) *expirer {
	return &expirer{view: view, writer: writer, retention: retention, lastPass: time.Now()}
}

// expireIfDue requires that queue has no uncommitted changes.
func (e *expirer) expireIfDue(ctx context.Context, queue *scheduler.Scheduler) error {
	if time.Since(e.lastPass) < min(maxExpiryInterval, e.retention/4) {
		return nil
	}
	e.lastPass = time.Now()
	var entries []state.Entry
	var tombstones []*kgo.Record
	for _, run := range e.view.ListRuns() {
		if !e.canExpire(run, queue.ActiveRuns()) {
			continue
		}
		tombstones = append(tombstones, e.writer.BuildPlanTombstones(run.ID)...)
		entries = append(entries, e.view.BuildExpiryEntries(run)...)
		if len(entries) > maxExpiryEntries {
			e.lastPass = time.Time{} // continue at the next tick
			break
		}
	}
	entries = append(entries, e.view.BuildExportExpiryEntries(time.Now().Add(-e.retention), maxExpiryEntries)...)
	if len(entries) == 0 {
		return nil
	}
	entries = append(entries, state.ControlPositionKey.Set(new(queue.Position()))) // a commit needs an entry in the leader's partition
	err := e.writer.Commit(ctx, state.Records{slices.Values(tombstones)}, entries...)
	if errors.Is(err, retry.ErrRetryable) {
		return nil // the next pass finds the runs again
	}
	return err
}

func (e *expirer) canExpire(run *schema.Run, activeRuns []*schema.Run) bool {
	if run.Expired || run.Stopping || !run.State.IsEnded() || time.Since(run.FinishedAt) < e.retention {
		return false
	}
	return !slices.ContainsFunc(activeRuns, func(active *schema.Run) bool { return active.RetryOf == run.ID })
}
