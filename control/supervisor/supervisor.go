// Package supervisor is the event loop around a scheduler, for the leader and for `replayctl run`. It feeds in
// commands and the results of attempts, commits the changes, and starts and stops attempts. It never waits for an attempt's sink.
package supervisor

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/executor"
	"github.com/eventreplay/replay/control/scheduler"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/schema"
)

const tickInterval = 500 * time.Millisecond

// Supervisor runs one scheduler. Its methods must be called from one goroutine.
type Supervisor struct {
	Scheduler *scheduler.Scheduler
	Executor  *executor.Executor
	Metrics   *metrics.Metrics
	Logger    *slog.Logger

	// Writer commits the scheduler's changes.
	Writer state.Writer
	// NewRunWriter returns a writer for one attempt. If it is nil, attempts use Writer.
	NewRunWriter func(runID string) *state.TransactionalWriter
	// Commands is nil for a run without Kafka.
	Commands *command.Topic
	// AfterCommit and OnTick are optional.
	AfterCommit func()
	OnTick      func(context.Context) error

	attempts   map[string]*attempt // by run id, until its goroutine has returned
	events     chan func()         // from other goroutines, to be called on the loop
	goroutines sync.WaitGroup
}

// CatchUp applies the commands from the scheduler's position to the end of the control topic. It starts
// no attempt, so a run that was paused or cancelled in the meantime sends nothing more.
func (s *Supervisor) CatchUp(ctx context.Context) error {
	for received, err := range s.Commands.ReadToEnd(ctx, s.Scheduler.Position().Offset) {
		if err != nil {
			return err
		}
		if err := s.handleCommands(ctx, received); err != nil {
			return err
		}
	}
	return nil
}

// Run returns when ctx ends or Writer fails, or when a foreground run has ended. All attempts have exited by then.
func (s *Supervisor) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer s.goroutines.Wait()
	defer cancel(nil)
	s.attempts = map[string]*attempt{}
	s.events = make(chan func())
	batches := make(chan []command.Received)
	if s.Commands != nil {
		offset := s.Scheduler.Position().Offset
		s.goroutines.Go(func() { cancel(s.Commands.Tail(ctx, offset, batches, s.Logger)) })
	}
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		if err := s.reconcile(ctx); err != nil {
			return err
		}
		if s.Scheduler.Owner == schema.Foreground && s.Scheduler.IsIdle() {
			return nil
		}
		var err error
		select {
		case <-ctx.Done():
		case batch := <-batches:
			err = s.handleCommands(ctx, batch...)
		case handleEvent := <-s.events:
			// An attempt that failed because this process lost the lead must not fail its run.
			if s.checkAlive(ctx) == nil {
				handleEvent()
			}
		case <-ticker.C:
			if s.OnTick != nil {
				err = s.OnTick(ctx)
			}
		}
		if err := cmp.Or(s.checkAlive(ctx), err); err != nil {
			return err
		}
	}
}

func (s *Supervisor) checkAlive(ctx context.Context) error {
	return cmp.Or(context.Cause(ctx), s.Writer.Err())
}

func (s *Supervisor) handleCommands(ctx context.Context, commands ...command.Received) error {
	for _, received := range commands {
		if !s.Scheduler.HandleCommand(received, time.Now().UTC()) {
			continue
		}
		if err := s.commitChanges(ctx); err != nil {
			return err
		}
	}
	return nil
}

// reconcile carries out one decision. A stop or a pause takes effect before it is committed, and a start or a resume after.
func (s *Supervisor) reconcile(ctx context.Context) error {
	decision := s.Scheduler.Schedule(time.Now().UTC())
	for _, runID := range decision.Stop {
		s.attempts[runID].stop()
	}
	for _, run := range decision.ConfirmPause {
		s.pauseAttempt(ctx, run.ID, run.Revision)
	}
	committed := make(chan struct{})
	for _, start := range decision.Start {
		s.startAttempt(ctx, start, committed)
	}
	if err := s.commitChanges(ctx); err != nil {
		return err
	}
	for runID, limits := range decision.Limits {
		if attempt := s.attempts[runID]; attempt != nil {
			attempt.limiter.SetLimits(limits)
		}
	}
	close(committed)
	for _, runID := range decision.Fence {
		s.startFence(ctx, runID)
	}
	return nil
}

func (s *Supervisor) commitChanges(ctx context.Context) error {
	changes := s.Scheduler.TakeChanges()
	if len(changes.Entries) == 0 {
		return nil
	}
	if err := state.CommitWithRetries(ctx, s.Writer, changes.Entries...); err != nil {
		return err
	}
	s.logChanges(changes)
	if s.AfterCommit != nil {
		s.AfterCommit()
	}
	return nil
}

func (s *Supervisor) logCommand(applied command.Received) {
	if applied.Type == command.RecordExport { // an export repeats it while it runs
		return
	}
	subject := slog.String("run_id", applied.RunID)
	if applied.Secret != nil {
		subject = slog.String("secret_id", applied.Secret.ID)
	}
	attribution := applied.Attribution
	s.Logger.Info("applied a command", "offset", applied.Offset, "type", applied.Type, subject, "sender", attribution.Sender.String(), "reason", attribution.Reason)
}

// logChanges also updates the metrics.
func (s *Supervisor) logChanges(changes scheduler.Changes) {
	s.Metrics.Commands.WithLabelValues("applied").Add(float64(len(changes.Applied)))
	s.Metrics.Commands.WithLabelValues("refused").Add(float64(len(changes.Refusals)))
	for _, applied := range changes.Applied {
		s.logCommand(applied)
	}
	for _, refusal := range changes.Refusals {
		s.Logger.Warn("refused a command", "offset", refusal.CommandOffset, "run_id", refusal.ID, "sender", refusal.Submission.Sender.String(), "error", refusal.Error)
	}
	for _, change := range changes.Runs {
		run := &change.Run
		switch run.State {
		case change.PreviousState:
			s.Logger.Info("run is throttled", "run_id", run.ID, "rate", run.Rate.String())
			continue
		case schema.Failed:
			s.Logger.Info("run failed", "run_id", run.ID, "error", run.Error)
		default:
			s.Logger.Info("run is "+string(run.State), "run_id", run.ID)
		}
		if run.State.IsEnded() && s.Scheduler.Sinks.Delivers(run) {
			s.Metrics.RunsFinished.WithLabelValues(string(run.State)).Inc()
		}
	}
}
