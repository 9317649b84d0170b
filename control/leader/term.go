package leader

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/control/supervisor"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/retry"
)

// serveTerm fences the previous leader, and supervises the service's runs until ctx ends or this leader is fenced.
func (c *Candidate) serveTerm(ctx context.Context, assignment kafka.Assignment) error {
	writer := c.Writers.NewLeaderWriter()
	defer writer.Close()
	if err := retry.Do(ctx, retry.Policy{}, func() error { return writer.Connect(ctx) }); err != nil {
		return err
	}
	s := c.NewSupervisor()
	gauges := newRunGauges(c.Writers.Metrics, c.Writers.View, s.Scheduler.Sinks.Delivers)
	expirer := newExpirer(c.Writers.View, writer, time.Duration(c.Settings.RunRetention))
	canceller := newCanceller(c.Writers, writer)
	defer canceller.wait()
	s.Writer = writer
	s.NewRunWriter = func(runID string) *state.TransactionalWriter { return c.Writers.NewRunWriter(runID, writer) }
	s.AfterCommit = func() { assignment.MarkOffset(s.Scheduler.Position().Offset) }
	s.OnTick = func(ctx context.Context) error {
		gauges.update(s.Scheduler.ActiveRuns())
		if err := canceller.handleRequests(ctx); err != nil {
			return err
		}
		if tombstones := c.Writers.View.BuildSharedLimitsTombstones(); len(tombstones) > 0 {
			if err := state.CommitWithRetries(ctx, writer, tombstones...); err != nil {
				return err
			}
		}
		return expirer.expireIfDue(ctx, s.Scheduler)
	}
	if err := c.recoverState(ctx, s, writer); err != nil {
		return err
	}

	c.Writers.Logger.Info("this replica leads", "unfinished_runs", len(s.Scheduler.ActiveRuns()))
	metrics := c.Writers.Metrics
	metrics.Terms.Inc()
	metrics.Leader.Set(1)
	defer metrics.Leader.Set(0)
	defer gauges.update(nil)
	ctx, cancel := context.WithCancel(ctx)
	var counting sync.WaitGroup
	defer counting.Wait()
	defer cancel()
	pendingFailures := &pendingFailureGauge{settings: c.Settings, cluster: c.Writers.Cluster, metrics: metrics, logger: c.Writers.Logger}
	counting.Go(func() { pendingFailures.run(ctx) })
	return s.Run(ctx)
}

// recoverState loads the queue, and applies the pending commands.
func (c *Candidate) recoverState(ctx context.Context, s *supervisor.Supervisor, writer *state.TransactionalWriter) error {
	stored := state.ControlPositionKey.Get(c.Writers.View)
	position, err := s.Commands.ResolvePosition(ctx, stored)
	if kafka.IsUnknownTopic(err) { // the next term uses the new topic
		return cmp.Or(state.EnsureTopics(ctx, c.Writers.Cluster, c.Settings, true), err)
	}
	if err != nil {
		return err
	}
	if stored == nil {
		if err := c.checkFirstStart(ctx, position.TopicID); err != nil {
			return err
		}
	}
	position.Offset, err = s.Commands.SkipDeletedCommands(ctx, position.Offset, c.Writers.Logger)
	if err != nil {
		return err
	}
	if err := retry.Do(ctx, retry.Policy{}, func() error { return writer.SaveMarker(ctx, position) }); err != nil {
		return err
	}
	s.Scheduler.SetPosition(position)
	s.Scheduler.RecoverState()
	s.Scheduler.AddEntry(state.ServiceInfoKey.Set(c.Info))
	return s.CatchUp(ctx)
}
