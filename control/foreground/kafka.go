package foreground

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/control/supervisor"
	"github.com/eventreplay/replay/control/suppression"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
)

// runWithKafka executes the run that newRun returns, with its state in the state topic.
func (r *Runner) runWithKafka(ctx context.Context, newRun func(*state.View) (*schema.Run, error)) (*report.Report, error) {
	if err := r.Cluster.Ping(ctx); err != nil {
		return nil, err
	}
	if err := state.EnsureTopics(ctx, r.Cluster, r.Settings, false); err != nil {
		return nil, err
	}
	view, err := state.OpenView(ctx, r.Cluster, r.Settings.Namespace)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	run, err := newRun(view)
	if err != nil {
		return nil, err
	}
	return buildResult(view, run.ID, r.startOrJoin(ctx, view, run))
}

// startOrJoin executes a new or unfinished foreground run, or follows a service run with the same id and spec.
func (r *Runner) startOrJoin(ctx context.Context, view *state.View, run *schema.Run) error {
	// The leader's position is read first, so that the effect of every command before it is in the view.
	applied := state.ControlPositionKey.GetOrZero(view)
	known := state.RunKeys(run.ID).Record().Get(view)
	if known != nil {
		if err := known.CheckSameSpec(run.SpecDigest); err != nil {
			return err
		}
		r.OnExisting(known)
		if known.Owner == schema.Service {
			r.OnStart(view, run.ID)
			return view.WaitUntil(ctx, func() bool { return report.Build(view, view.FindRun(run.ID), 0).State.IsEnded() })
		}
	}
	if err := suppression.CheckService(r.Settings, state.ServiceInfoKey.Get(view)); err != nil {
		return err
	}
	s := r.NewSupervisor(view)
	s.Commands.Attribution = r.Attribution
	var err error
	switch {
	case known == nil:
		run.Submission = r.Attribution
		err = admitNewRun(ctx, view, s, run, *applied)
	case !known.CanContinue():
		return nil
	case !run.Spec.Force:
		err = s.Scheduler.Duplicates.CheckResume(known, math.MaxInt64)
	}
	if err != nil {
		return err
	}
	return r.supervise(ctx, view, s, run)
}

// supervise fences any other process with this run, and executes the run.
func (r *Runner) supervise(ctx context.Context, view *state.View, s *supervisor.Supervisor, run *schema.Run) error {
	writers := state.WriterFactory{Cluster: r.Cluster, Namespace: r.Settings.Namespace, View: view, Metrics: r.Metrics, Logger: r.Logger}
	writer := writers.NewForegroundWriter(run.ID)
	defer writer.Close()
	if err := retry.Do(ctx, retry.Policy{}, func() error { return writer.Connect(ctx) }); err != nil {
		return err
	}
	s.Writer = writer
	run.ProcessStartedAt = time.Now().UTC()
	stopHeartbeats := r.startHeartbeats(ctx, run.ID, run.ProcessStartedAt)
	defer func() { stopHeartbeats(hasUnfinishedRecord(view, run)) }()
	if err := r.enqueueOrRestore(ctx, view, s, run); err != nil {
		return err
	}
	r.OnStart(view, run.ID)
	err := s.Run(ctx)
	if errors.Is(err, state.ErrFenced) {
		return fmt.Errorf("run %s: transactional id %s was fenced: another process opened it to continue or cancel the run", run.ID, writer.TransactionalID())
	}
	if err != nil {
		return err
	}
	return writer.WaitUntilVisible(ctx)
}

// hasUnfinishedRecord reports whether the stored run has not ended, and names the process of run.
func hasUnfinishedRecord(view *state.View, run *schema.Run) bool {
	stored := state.RunKeys(run.ID).Record().Get(view)
	return stored != nil && !stored.State.IsEnded() && stored.ProcessStartedAt.Equal(run.ProcessStartedAt)
}

// enqueueOrRestore queues a new run, or restores a stored one and applies the commands that it missed.
func (r *Runner) enqueueOrRestore(ctx context.Context, view *state.View, s *supervisor.Supervisor, run *schema.Run) error {
	keys := state.RunKeys(run.ID)
	known := keys.Record().Get(view)
	if known == nil {
		return s.Scheduler.Enqueue(run, s.Scheduler.Position().Offset)
	}
	if err := known.CheckSameSpec(run.SpecDigest); err != nil {
		return err
	}
	position, err := s.Commands.ResolvePosition(ctx, keys.ControlPosition().Get(view))
	if err != nil {
		return err
	}
	s.Scheduler.SetPosition(position)
	known.ProcessStartedAt = run.ProcessStartedAt
	if err := s.Scheduler.RestoreRun(known, time.Now().UTC()); err != nil {
		return err
	}
	if err := s.CatchUp(ctx); err != nil {
		return err
	}
	s.Scheduler.AppendHistory(run.ID, schema.HistoryEntry{At: run.ProcessStartedAt, Command: schema.ContinueCommand, Attribution: r.Attribution})
	return nil
}
