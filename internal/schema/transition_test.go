package schema

import (
	"errors"
	"testing"
	"time"
)

func TestApply_AllowsOnlyListedTransitions(t *testing.T) {
	for _, c := range []struct {
		actions  []Action
		expected State
		refused  bool // the last action
	}{
		{[]Action{Start, Succeed}, Succeeded, false},
		{[]Action{Pause, Resume}, Queued, false},
		{[]Action{Start, Pause, Resume}, Running, false},
		{[]Action{Start, Fail, Resume}, Queued, false},
		{[]Action{Start, Fail, Cancel}, Cancelled, false},
		{[]Action{Cancel, Resume}, Cancelled, true},
		{[]Action{Start, FinishPartial, Resume}, Partial, true},
		{[]Action{Start, Succeed, Cancel}, Succeeded, true},
		{[]Action{Pause, Start}, Paused, true},
	} {
		run := Run{State: Queued}
		var err error
		for _, action := range c.actions {
			err = run.Apply(action, time.Now())
		}
		if run.State != c.expected || (err != nil) != c.refused {
			t.Errorf("%v: got %s and %v, expected %s", c.actions, run.State, err, c.expected)
		}
	}
}

func TestRunningTime_ExcludesPauses(t *testing.T) {
	run, now := Run{State: Queued}, time.Now()
	for _, action := range []Action{Start, Pause, Resume, Succeed} {
		if err := run.Apply(action, now); err != nil {
			t.Fatal(err)
		}
		now = now.Add(time.Minute)
	}
	if got := run.RunningTime(now); got != 2*time.Minute {
		t.Errorf("ran for %v, expected 2m", got)
	}
}

func TestResume_QueuesFailedRunAndRestartsTimeout(t *testing.T) {
	now := time.Now()
	run := Run{State: Running, HasSlot: true, RunningSince: now.Add(-time.Hour), Error: "timeout"}
	if err := errors.Join(run.Apply(Fail, now), run.Apply(Resume, now.Add(time.Hour))); err != nil {
		t.Fatal(err)
	}
	if run.HasSlot || run.Error != "" || !run.FinishedAt.IsZero() || run.ElapsedAtResume != time.Hour || run.Revision != 2 {
		t.Errorf("got %+v", run)
	}
}

func TestResume_RefusesExpiredRun(t *testing.T) {
	run := Run{State: Failed, Expired: true}
	if run.Apply(Resume, time.Now()) == nil || run.Throttle(1) == nil || run.State != Failed {
		t.Errorf("got %+v, expected both refused", run)
	}
}

func TestApply_VerifyingRunNeedsNoSlot(t *testing.T) {
	now := time.Now()
	run := &Run{ID: "a", State: Running, HasSlot: true, RunningSince: now.Add(-time.Minute)}
	run.StartVerifying(now)
	if err := run.Apply(Pause, now); err == nil {
		t.Error("the pause succeeded, expected a refusal")
	}
	for _, action := range []Action{Fail, Resume} {
		if err := run.Apply(action, now); err != nil {
			t.Fatal(err)
		}
	}
	if runningTime := run.RunningTime(now.Add(time.Hour)); run.State != Running || run.HasSlot || runningTime != time.Minute {
		t.Errorf("got state %s, HasSlot %v and %v of running time; expected running, no slot and a minute", run.State, run.HasSlot, runningTime)
	}
}
