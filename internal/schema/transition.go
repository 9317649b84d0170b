package schema

import (
	"fmt"
	"time"

	"github.com/eventreplay/replay/config"
)

// State is a state of the run state machine.
type State string

// The states.
const (
	Queued    State = "queued"
	Running   State = "running"
	Paused    State = "paused"
	Succeeded State = "succeeded"
	Partial   State = "partial"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Invalid   State = "invalid"
)

// IsEnded reports whether a run in this state does nothing more without a command.
func (s State) IsEnded() bool { return s != Queued && s != Running && s != Paused }

// Action is an input of the run state machine.
type Action string

// The actions.
const (
	Start         Action = "start"
	Pause         Action = "pause"
	Resume        Action = "resume"
	Cancel        Action = "cancel"
	Succeed       Action = "succeed"
	FinishPartial Action = "finish"
	Fail          Action = "fail"
)

// transitions is the whole state machine. An action that leads to the current state is allowed, and changes nothing.
var transitions = map[Action]map[State]State{
	Start:         {Queued: Running},
	Pause:         {Queued: Paused, Running: Paused, Paused: Paused},
	Resume:        {Paused: Queued, Failed: Queued, Queued: Queued, Running: Running},
	Cancel:        {Queued: Cancelled, Running: Cancelled, Paused: Cancelled, Failed: Cancelled, Cancelled: Cancelled},
	Succeed:       {Running: Succeeded, Paused: Succeeded},
	FinishPartial: {Running: Partial, Paused: Partial},
	Fail:          {Queued: Failed, Running: Failed, Paused: Failed},
}

// Apply performs action, or returns why the run's state forbids it.
func (r *Run) Apply(action Action, now time.Time) error {
	next, allowed := transitions[action][r.State]
	switch {
	case !allowed:
		return fmt.Errorf("cannot %s run %s: its state is %s", action, r.ID, r.State)
	case next == r.State:
		return nil
	case r.Expired:
		return fmt.Errorf("cannot %s run %s: its details have expired", action, r.ID)
	case next == Paused && r.IsVerifying():
		return fmt.Errorf("cannot %s run %s: it has sent every event, and waits for verify.group; cancel it to end the wait", action, r.ID)
	case next == Queued && r.HasSlot:
		next = Running
	}
	r.Elapsed = r.RunningTime(now)
	r.RunningSince = time.Time{}
	r.FinishedAt = time.Time{}
	if r.State == Failed && next == Queued {
		r.ElapsedAtResume = r.Elapsed
		r.Error = ""
		r.Fault = ""
	}
	if next == Queued && r.IsVerifying() { // the wait needs no slot
		next = Running
	} else if next == Running {
		r.RunningSince = now
		r.HasSlot = true
		if r.StartedAt.IsZero() {
			r.StartedAt = now
		}
	}
	if next.IsEnded() {
		r.FinishedAt = now
		r.HasSlot = false
	}
	r.State = next
	r.Revision++
	return nil
}

// CanContinue reports whether the run is unfinished, or failed and can be resumed.
func (r *Run) CanContinue() bool {
	return !r.State.IsEnded() || (r.State == Failed && !r.Expired)
}

// Throttle changes the rate of a run that can continue.
func (r *Run) Throttle(rate config.Rate) error {
	if !r.CanContinue() {
		return fmt.Errorf("cannot throttle run %s: its state is %s", r.ID, r.State)
	}
	r.Rate = rate
	return nil
}
