package report

import (
	"slices"
	"strings"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/schema"
)

// addWait sets WaitingOn. A paused or ended run shows as running until it can commit no more and its last checkpoint is visible.
func (r *Report) addWait(run *schema.Run, plan *schema.Plan, total *schema.Checkpoint, statuses []state.SliceStatus) {
	if r.Abandoned {
		return
	}
	if pending := describePendingStop(run, plan, total, statuses); pending != "" {
		r.State = schema.Running
		r.WaitingOn = pending
		return
	}
	switch run.State {
	case schema.Queued:
		r.WaitingOn = "queue"
	case schema.Paused:
		r.WaitingOn = metrics.WaitPaused
	case schema.Running:
		r.WaitingOn = findMostDetailedWait(statuses)
		if hasDetail := strings.Contains(r.WaitingOn, ":"); plan.ObjectCount == 0 && !hasDetail {
			r.WaitingOn = "listing"
		}
	default:
	}
}

func (r *Report) addBlockers(view *state.View, run *schema.Run) {
	if run.State != schema.Queued || run.Owner != schema.Service {
		return
	}
	holders := *state.SlotHoldersKey.GetOrZero(view)
	r.BlockedBy = slices.DeleteFunc(holders[run.GetSlotPool()], func(id string) bool { return id == run.ID })
}

func describePendingStop(run *schema.Run, plan *schema.Plan, total *schema.Checkpoint, statuses []state.SliceStatus) string {
	if run.State == schema.Running || run.State == schema.Queued || run.Expired {
		return ""
	}
	isUnconfirmed := func(status state.SliceStatus) bool { return status.NeedsConfirmation(run.Revision) }
	switch {
	case run.Stopping:
		return "sink: the run is " + string(run.State) + " once its last commit has returned"
	case plan.SliceCount > 0 && run.Counters == nil && slices.ContainsFunc(statuses, isUnconfirmed):
		return "slices: not all have confirmed that the run is " + string(run.State)
	case total.At.Before(run.CheckpointAt):
		return "state: the run is " + string(run.State) + ", and its last checkpoint is not visible yet"
	}
	return ""
}

func findMostDetailedWait(statuses []state.SliceStatus) (waitingOn string) {
	for _, status := range statuses {
		if !status.Finished && status.WaitingOn != metrics.WaitPaused && len(status.WaitingOn) > len(waitingOn) {
			waitingOn = status.WaitingOn
		}
	}
	return waitingOn
}
