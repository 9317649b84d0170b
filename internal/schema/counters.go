package schema

import "github.com/eventreplay/replay/internal/record"

// EventCounters counts events by outcome. Read is the sum of the others.
type EventCounters struct {
	Read       int64 `json:"read"`
	Delivered  int64 `json:"delivered"`
	Filtered   int64 `json:"filtered"`
	Suppressed int64 `json:"suppressed"`
	Duplicate  int64 `json:"duplicate"`
	Rejected   int64 `json:"rejected"`
}

func (e *EventCounters) byOutcome() [5]*int64 {
	return [...]*int64{
		record.Delivered:  &e.Delivered,
		record.Filtered:   &e.Filtered,
		record.Suppressed: &e.Suppressed,
		record.Duplicate:  &e.Duplicate,
		record.Rejected:   &e.Rejected,
	}
}

// Add counts count events under outcome.
func (e *EventCounters) Add(outcome record.Outcome, count int64) {
	e.Read += count
	*e.byOutcome()[outcome] += count
}

// ObjectCounters counts the objects before a run's cursor.
type ObjectCounters struct {
	Done    int `json:"done"`
	Skipped int `json:"skipped"`
	Failed  int `json:"failed"`
}

// ObjectTotals counts all objects of a plan. Matched is the sum of the others.
type ObjectTotals struct {
	Matched int `json:"matched"`
	ObjectCounters
	Remaining int `json:"remaining"`
}

// RunCounters holds the outcome of every event and object of a run.
type RunCounters struct {
	Events  EventCounters    `json:"events"`
	Objects ObjectTotals     `json:"objects"`
	Pruned  PrunedCounters   `json:"pruned,omitzero"`
	Gaps    int              `json:"gaps"`
	Reasons map[string]int64 `json:"reasons"`
	// PendingFailures is the number of events that were pending at planning, for a run that selects those.
	PendingFailures *int `json:"pending_failures,omitempty"`
	// Verification is set once a run with verify.group has begun to wait.
	Verification *Verification `json:"verify,omitempty"`
}

// NewRunCounters combines a plan with the progress on it.
func NewRunCounters(plan *Plan, progress *Progress) RunCounters {
	objects := progress.Objects
	remaining := plan.ObjectCount - objects.Done - objects.Skipped - objects.Failed
	counters := RunCounters{
		Events:  progress.Events,
		Objects: ObjectTotals{Matched: plan.ObjectCount, ObjectCounters: objects, Remaining: remaining},
		Pruned:  progress.Pruned,
		Gaps:    plan.Gaps.Count + progress.Gaps.Count + progress.NotFound.Count,
		Reasons: progress.Reasons,
	}
	if plan.SelectsPending {
		counters.PendingFailures = new(plan.FailedEventCount)
	}
	return counters
}

// FinalAction returns the action that ends a finished run: [FinishPartial] if the run omitted
// anything that the spec did not exclude, read no event that is in scope although
// some may be pending, or did not pass its verification.
func (c *RunCounters) FinalAction() Action {
	omitted := c.Events.Rejected > 0 || c.Objects.Failed > 0 || c.Gaps > 0
	nonePending := c.PendingFailures != nil && *c.PendingFailures == 0
	noneInScope := c.Events.Read == c.Events.Filtered && !nonePending
	isUnverified := c.Verification != nil && !c.Verification.HasPassed()
	if omitted || noneInScope || isUnverified {
		return FinishPartial
	}
	return Succeed
}
