// Package scheduler is the queue of runs. It applies commands and decides which attempts should exist.
// It performs no I/O and has no goroutines: package supervisor commits and executes its decisions.
package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/duplicate"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// Validator checks what a command would create.
type Validator interface {
	ValidateRun(*schema.Run) error
	ValidateSecret(id string, ciphertext []byte) (keys []string, err error)
}

// Sinks describes the sink of a run.
type Sinks interface {
	TakeSnapshot(*schema.Run) (*schema.Snapshot, error)
	Delivers(*schema.Run) bool
	CurrentSink(*schema.Run) config.Sink
}

// Config holds the inputs of a [Scheduler].
type Config struct {
	// Owner is [schema.Service] for the leader's queue, or [schema.Foreground] for the one run of `replayctl run`.
	Owner             schema.Owner
	MaxConcurrentRuns int
	DefaultTimeout    time.Duration
	View              *state.View
	Validator         Validator
	Sinks             Sinks
}

// Scheduler is not safe for concurrent use. The caller must commit the entries of
// each [Changes] to the view before it calls another method.
type Scheduler struct {
	Config
	// Duplicates knows the uncommitted runs too.
	Duplicates *duplicate.Detector

	active       []*schema.Run // not ended, by Sequence
	lastSequence int64
	attempts     map[string]*attemptStatus // by run id

	position schema.ControlPosition
	// Uncommitted changes.
	positionChanged  bool
	changedRuns      map[string]*schema.Run
	changedHistories map[string]*schema.History
	changes          Changes
}

// Changes is what has happened since the last [Scheduler.TakeChanges].
type Changes struct {
	// Entries must be committed in one transaction.
	Entries []state.Entry
	// Runs holds a copy of a run for each change of its state or rate.
	Runs []RunChange
	// Refusals holds a record for each refused command, and Applied holds the others.
	Refusals []*schema.Run
	Applied  []command.Received
}

// RunChange is a run after a change, and its state before. PreviousState is empty for a new run.
type RunChange struct {
	Run           schema.Run
	PreviousState schema.State
}

// New returns a scheduler with an empty queue.
func New(config Config) *Scheduler {
	s := &Scheduler{
		Config:           config,
		Duplicates:       duplicate.NewDetector(config.View),
		attempts:         map[string]*attemptStatus{},
		changedRuns:      map[string]*schema.Run{},
		changedHistories: map[string]*schema.History{},
	}
	s.Duplicates.FindRun = s.findRun
	s.Duplicates.ResolveTopic = s.resolveTopic
	return s
}

// resolveTopic returns the topic of a run that has not started, or "" if it has none.
func (s *Scheduler) resolveTopic(run *schema.Run) string {
	if run.Owner != s.Owner {
		return duplicate.ResolveServiceTopic(s.View, run)
	}
	snapshot, err := s.Sinks.TakeSnapshot(run)
	if err != nil {
		return "" // the run fails when it starts
	}
	return snapshot.Sink.DescribeTarget(run.Spec.SinkName())
}

// SetPosition sets the offset of the next command.
func (s *Scheduler) SetPosition(position schema.ControlPosition) {
	s.position = position
	s.positionChanged = true
}

// Position returns the offset of the next command.
func (s *Scheduler) Position() schema.ControlPosition { return s.position }

// ActiveRuns returns the runs that have not ended, in queue order. The caller must not change them.
func (s *Scheduler) ActiveRuns() []*schema.Run { return s.active }

// IsIdle reports whether there is no active run and no attempt.
func (s *Scheduler) IsIdle() bool { return len(s.active)+len(s.attempts) == 0 }

// RecoverState loads the service's runs from the view, at the start of a leader term.
func (s *Scheduler) RecoverState() {
	for _, run := range s.View.ListRuns() {
		if run.Owner != schema.Service {
			continue
		}
		s.lastSequence = max(s.lastSequence, run.Sequence)
		if !run.State.IsEnded() {
			s.active = append(s.active, run)
		}
		if run.State == schema.Running || run.Stopping {
			s.attempts[run.ID] = &attemptStatus{phase: inherited}
		}
	}
	slices.SortFunc(s.active, compareSequence)
}

// RestoreRun continues a stored foreground run, whose earlier process is fenced.
func (s *Scheduler) RestoreRun(run *schema.Run, now time.Time) error {
	if !run.RunningSince.IsZero() { // it was not running after its last checkpoint
		lastCheckpoint := state.RunKeys(run.ID).Checkpoint(0).GetOrZero(s.View)
		run.Elapsed = run.RunningTime(lastCheckpoint.At)
		run.RunningSince = now
	}
	s.saveRun(run)
	if run.State == schema.Failed {
		return s.controlRun(run, &command.Command{Type: command.Resume}, now)
	}
	return nil
}

func compareSequence(a, b *schema.Run) int { return cmp.Compare(a.Sequence, b.Sequence) }

// findRun returns the run with this id, including uncommitted changes, or nil.
func (s *Scheduler) findRun(id string) *schema.Run {
	if run := s.changedRuns[id]; run != nil {
		return run
	}
	run := state.RunKeys(id).Record().Get(s.View)
	if run == nil || run.State.IsEnded() {
		return run
	}
	index, found := slices.BinarySearchFunc(s.active, run, compareSequence)
	if found && s.active[index].ID == id {
		return s.active[index]
	}
	return run
}

// saveRun marks run as changed, and adds it to or removes it from the queue.
func (s *Scheduler) saveRun(run *schema.Run) {
	s.changedRuns[run.ID] = run
	index, isListed := slices.BinarySearchFunc(s.active, run, compareSequence)
	switch {
	case isListed && run.State.IsEnded():
		s.active = slices.Delete(s.active, index, index+1)
	case !isListed && !run.State.IsEnded():
		s.active = slices.Insert(s.active, index, run)
	}
}

// recordChange saves a run whose state was previousState.
func (s *Scheduler) recordChange(run *schema.Run, previousState schema.State) {
	if run.State != previousState {
		s.updateStopStatus(run)
	}
	s.saveRun(run)
	s.changes.Runs = append(s.changes.Runs, RunChange{Run: *run, PreviousState: previousState})
}

// transition applies an action that the run's state is known to allow.
func (s *Scheduler) transition(run *schema.Run, action schema.Action, now time.Time) {
	previousState := run.State
	if run.Apply(action, now) == nil {
		s.recordChange(run, previousState)
	}
}

// AddEntry adds an entry to the next commit.
func (s *Scheduler) AddEntry(entry state.Entry) { s.changes.Entries = append(s.changes.Entries, entry) }

// TakeChanges returns and clears the uncommitted changes. The position is the last
// entry, so that a client that sees it also sees the effects of the commands before it.
//
// A foreground run is committed only once it has stopped: if its process died, nothing would confirm the stop.
func (s *Scheduler) TakeChanges() Changes {
	for _, run := range s.changedRuns {
		if s.Owner == schema.Foreground && run.Stopping {
			return Changes{}
		}
	}
	for id, history := range s.changedHistories {
		s.AddEntry(state.RunKeys(id).History(s.Owner).Set(history))
	}
	for _, id := range slices.Sorted(maps.Keys(s.changedRuns)) {
		keys := state.RunKeys(id)
		s.AddEntry(keys.Record().Set(s.changedRuns[id]))
		if s.Owner == schema.Foreground && s.positionChanged {
			s.AddEntry(keys.ControlPosition().Set(&s.position))
		}
	}
	if s.Owner == schema.Service && s.positionChanged {
		s.AddEntry(state.ControlPositionKey.Set(&s.position))
	}
	changes := s.changes
	s.changes = Changes{}
	s.positionChanged = false
	clear(s.changedRuns)
	clear(s.changedHistories)
	return changes
}
