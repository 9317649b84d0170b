package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// Decision is what must happen to the attempts. The caller reports each attempt's end with [Scheduler.HandleExit].
type Decision struct {
	// Limits holds, by run id, the limits of each run that has a slot.
	Limits map[string]schema.Limits
	// Stop lists the run ids whose attempts must end.
	Stop []string
	// ConfirmPause lists the runs for which the caller calls [Scheduler.HandlePaused].
	ConfirmPause []*schema.Run

	// Start and Fence list new attempts. They must not produce before the scheduler's changes are committed.
	Start []Start
	// Fence lists the run ids whose attempt only fences that of an earlier leader.
	Fence []string
}

// Start is a new attempt.
type Start struct {
	Run schema.Run
	// MemoryDivisor is the memory budget of the process, divided by that of the attempt.
	MemoryDivisor int
}

// Schedule enforces timeouts, starts queued runs, and returns what must change about the attempts.
func (s *Scheduler) Schedule(now time.Time) Decision {
	for _, run := range slices.Clone(s.active) {
		if run.State == schema.Running && !run.IsVerifying() {
			s.enforceTimeout(run, now)
		}
	}
	s.fillSlots(now)
	decision := Decision{Limits: s.computeLimits()}
	for _, run := range s.active {
		if run.State == schema.Running {
			s.saveSharedLimits(run, decision.Limits[run.ID])
			s.ensureAttempt(run, &decision)
		}
	}
	for runID, attempt := range s.attempts {
		s.stopAttemptIfNeeded(runID, attempt, &decision)
	}
	return decision
}

func (s *Scheduler) startRun(run *schema.Run, now time.Time) {
	if run.Snapshot == nil {
		snapshot, err := s.Sinks.TakeSnapshot(run)
		if err != nil {
			s.failRun(run, err, now)
			return
		}
		run.Snapshot = snapshot
	}
	run.Rate = cmp.Or(run.Rate, run.Snapshot.Sink.Rate)
	s.transition(run, schema.Start, now)
}

// ensureAttempt starts an attempt at a running run, once any earlier one has exited. A new attempt fences an inherited one.
func (s *Scheduler) ensureAttempt(run *schema.Run, decision *Decision) {
	if attempt := s.attempts[run.ID]; attempt != nil && attempt.phase != inherited {
		return
	}
	s.attempts[run.ID] = &attemptStatus{phase: executing}
	decision.Start = append(decision.Start, Start{Run: *run, MemoryDivisor: s.computeMemoryDivisor(run)})
}

func (s *Scheduler) stopAttemptIfNeeded(runID string, attempt *attemptStatus, decision *Decision) {
	switch {
	case attempt.phase == exiting:
	case attempt.phase == inherited:
		attempt.phase = exiting
		decision.Fence = append(decision.Fence, runID)
	case attempt.mustStop:
		attempt.phase = exiting
		decision.Stop = append(decision.Stop, runID)
	case decision.Limits[runID].Paused:
		run := s.findRun(runID)
		if run != nil && attempt.pauseRevision != run.Revision {
			attempt.pauseRevision = run.Revision
			decision.ConfirmPause = append(decision.ConfirmPause, run)
		}
	}
}

func (s *Scheduler) saveSharedLimits(run *schema.Run, limits schema.Limits) {
	if run.Snapshot.MaxSlices == 0 || run.IsVerifying() {
		return
	}
	key := state.RunKeys(run.ID).SharedLimits()
	if stored := key.Get(s.View); stored == nil || *stored != limits {
		s.AddEntry(key.Set(&limits))
	}
}

// computeLimits divides each sink's maxRate and lag quota among its running runs.
func (s *Scheduler) computeLimits() map[string]schema.Limits {
	limits := map[string]schema.Limits{}
	runsBySink := map[string][]*schema.Run{}
	for _, run := range s.active {
		if !run.HasSlot {
			continue
		}
		limits[run.ID] = schema.Limits{Paused: run.State == schema.Paused}
		if run.State == schema.Running && s.Sinks.Delivers(run) {
			sinkName := run.GetSinkName()
			runsBySink[sinkName] = append(runsBySink[sinkName], run)
		}
	}
	for _, runs := range runsBySink {
		// In order of rate, so that the share that a slow run does not use goes to the others.
		slices.SortStableFunc(runs, func(a, b *schema.Run) int { return cmp.Compare(a.Rate, b.Rate) })
		maxRate := cmp.Or(s.Sinks.CurrentSink(runs[0]).MaxRate, config.Unlimited)
		remainingRate := float64(maxRate)
		for i, run := range runs {
			runLimits := schema.Limits{LagShare: 1 / float64(len(runs))}
			if run.Rate != config.Unlimited || maxRate != config.Unlimited {
				equalShare := remainingRate / float64(len(runs)-i)
				runLimits.Rate = min(float64(run.Rate), equalShare)
			}
			limits[run.ID] = runLimits
			remainingRate -= runLimits.Rate
		}
	}
	return limits
}
