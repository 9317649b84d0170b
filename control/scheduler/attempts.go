package scheduler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// attemptPhase is the state of the one attempt that a run can have at a time.
type attemptPhase int

const (
	// inherited means that an attempt of an earlier leader may still be able to commit.
	inherited attemptPhase = iota
	executing
	// exiting means that the attempt was stopped, or only fences an inherited one. Its result does not end the run.
	exiting
)

type attemptStatus struct {
	phase attemptPhase
	// mustStop is set when the run ends, and remains set if the run is resumed before the attempt has exited.
	mustStop bool
	// pauseRevision is the latest revision for which [Decision.ConfirmPause] listed the run.
	pauseRevision int
}

// updateStopStatus sets the fields from which a client learns whether a run that is not running can still commit.
func (s *Scheduler) updateStopStatus(run *schema.Run) {
	attempt := s.attempts[run.ID]
	if attempt != nil && run.State.IsEnded() {
		attempt.mustStop = true
	}
	run.Stopping = attempt != nil && isStopped(run.State)
	s.updateCheckpointTime(run)
}

func isStopped(state schema.State) bool { return state == schema.Paused || state.IsEnded() }

func (s *Scheduler) updateCheckpointTime(run *schema.Run) {
	run.CheckpointAt = time.Time{}
	if isStopped(run.State) && !run.Stopping {
		run.CheckpointAt = state.RunKeys(run.ID).Checkpoint(0).GetOrZero(s.View).At
	}
}

func (s *Scheduler) confirmStop(run *schema.Run) {
	if run.Stopping {
		run.Stopping = false
		s.updateCheckpointTime(run)
		s.saveRun(run)
	}
}

// HandlePaused reports that the run's attempt has had no commit in progress since the pause with this revision.
func (s *Scheduler) HandlePaused(runID string, revision int) {
	if run := s.findRun(runID); run != nil && run.Revision == revision {
		s.confirmStop(run)
	}
}

// HandleExit reports that the run's attempt has returned err, and will commit nothing more.
func (s *Scheduler) HandleExit(runID string, err error, now time.Time) {
	attempt := s.attempts[runID]
	delete(s.attempts, runID)
	run := s.findRun(runID)
	switch {
	case run == nil: // the view has failed, which ends the supervisor
	case attempt.phase == exiting || attempt.mustStop:
		s.confirmStop(run)
	case err != nil:
		s.failRun(run, err, now)
	case !run.IsVerifying() && state.RunKeys(runID).Plan().GetOrZero(s.View).Verification != nil:
		s.startVerifying(run, now)
	default:
		s.finishRun(run, now)
	}
}

// startVerifying leaves the run running without a slot, so that its next attempt waits for verify.group.
func (s *Scheduler) startVerifying(run *schema.Run, now time.Time) {
	s.deleteSharedLimits(run)
	run.StartVerifying(now)
	s.updateStopStatus(run)
	s.saveRun(run)
}

func (s *Scheduler) deleteSharedLimits(run *schema.Run) {
	if run.Snapshot.MaxSlices > 0 {
		s.AddEntry(state.RunKeys(run.ID).SharedLimits().Delete())
	}
}

func (s *Scheduler) finishRun(run *schema.Run, now time.Time) {
	run.Counters = new(s.View.ReadCounters(run))
	run.Counters.Verification = state.RunKeys(run.ID).Verification().Get(s.View)
	s.deleteSharedLimits(run)
	s.transition(run, run.Counters.FinalAction(), now)
}

func (s *Scheduler) failRun(run *schema.Run, cause error, now time.Time) {
	run.Error, run.Fault = schema.DescribeError(cause)
	s.transition(run, schema.Fail, now)
}

// enforceTimeout fails a running run that has exceeded its timeout.
func (s *Scheduler) enforceTimeout(run *schema.Run, now time.Time) {
	timeout := cmp.Or(time.Duration(run.Spec.Timeout), s.DefaultTimeout)
	if timeout > 0 && run.RunningTime(now)-run.ElapsedAtResume > timeout {
		s.failRun(run, fmt.Errorf("run %s reached its timeout of %v", run.ID, timeout), now)
	}
}
