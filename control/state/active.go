package state

import (
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/schema"
)

// ActiveWriters finds the transactional ids that may have a transaction open on a sink. It decodes
// a run's record only when that has changed. It is not safe for concurrent use.
type ActiveWriters struct {
	view      *View
	namespace config.Namespace
	linger    time.Duration

	logPosition int                    // see [View.ListRunIDsSince]
	runs        map[string]*trackedRun // by id, until the run can no longer continue
}

type trackedRun struct {
	run          *schema.Run
	recordOffset int64
	plan         *schema.Plan // nil until the run has one
	lastActiveAt time.Time
}

// NewActiveWriters returns a tracker that lists a run's ids until linger after the run has stopped.
func NewActiveWriters(view *View, namespace config.Namespace, linger time.Duration) *ActiveWriters {
	return &ActiveWriters{view: view, namespace: namespace, linger: linger, runs: map[string]*trackedRun{}}
}

// ListTransactionalIDs returns the ids of the active runs and their slices, in no order. With
// any of them it returns the leader's, whose open transaction would hide a run's record and heartbeats.
func (a *ActiveWriters) ListTransactionalIDs(now time.Time) (ids []string) {
	addedIDs := a.view.ListRunIDsSince(a.logPosition)
	a.logPosition += len(addedIDs)
	for _, runID := range addedIDs {
		if a.runs[runID] == nil {
			a.runs[runID] = new(trackedRun)
		}
	}
	for runID, tracked := range a.runs {
		a.refreshRun(runID, tracked, now)
		switch {
		case now.Sub(tracked.lastActiveAt) <= a.linger:
			ids = append(ids, a.listIDsOfRun(runID, tracked)...)
		case tracked.run == nil || !tracked.run.CanContinue():
			delete(a.runs, runID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return append(ids, a.namespace.Name(leaderIDSuffix))
}

func (a *ActiveWriters) refreshRun(runID string, tracked *trackedRun, now time.Time) {
	key := RunKeys(runID).Record()
	offset := a.view.lookUp(Key(key)).offset
	if tracked.run == nil || offset != tracked.recordOffset {
		tracked.run = key.Get(a.view)
		tracked.recordOffset = offset
	}
	if tracked.run != nil && a.isActive(tracked.run, now) {
		tracked.lastActiveAt = now
	}
}

func (a *ActiveWriters) isActive(run *schema.Run, now time.Time) bool {
	if run.State != schema.Running && !run.Stopping {
		return false
	}
	return run.Owner != schema.Foreground || !a.view.ReadProcessStatus(run, now).IsGone()
}

func (a *ActiveWriters) listIDsOfRun(runID string, tracked *trackedRun) []string {
	if tracked.plan == nil {
		tracked.plan = RunKeys(runID).Plan().Get(a.view)
	}
	ids := []string{a.namespace.Name(formatRunIDSuffix(runID))}
	if tracked.plan == nil {
		return ids
	}
	for slice := range tracked.plan.SliceCount {
		ids = append(ids, a.namespace.Name(formatSliceIDSuffix(runID, slice)))
	}
	return ids
}
