package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/eventreplay/replay/control/executor"
	"github.com/eventreplay/replay/control/scheduler"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/pipeline"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/ratelimit"
)

// fenceTimeout limits how long the confirmation of a pause or cancel waits for the fencing of an earlier leader's
// attempt. Kafka refuses to fence a transactional id whose last transaction waits for an unavailable partition.
const fenceTimeout = time.Second

// attempt is the goroutine that executes one run.
type attempt struct {
	limiter ratelimit.RateLimiter
	cancel  context.CancelCauseFunc
	// done is closed when the goroutine has closed its writer, which can be after its exit was reported.
	done chan struct{}
}

func (a *attempt) stop() { a.cancel(producer.ErrRunStopped) }

// post calls handleEvent on the loop's goroutine, unless ctx ends first.
func (s *Supervisor) post(ctx context.Context, handleEvent func()) {
	select {
	case s.events <- handleEvent:
	case <-ctx.Done():
	}
}

// spawn calls work once the run's previous attempt has closed its writer. work must call reportExit once.
func (s *Supervisor) spawn(ctx context.Context, runID string, work func(ctx context.Context, a *attempt, reportExit func(error))) {
	attemptCtx, cancel := context.WithCancelCause(ctx)
	previous := s.attempts[runID]
	current := &attempt{cancel: cancel, done: make(chan struct{})}
	s.attempts[runID] = current
	s.goroutines.Go(func() {
		if previous != nil {
			<-previous.done
		}
		work(attemptCtx, current, func(err error) {
			s.post(ctx, func() { s.Scheduler.HandleExit(runID, err, time.Now().UTC()) })
		})
		cancel(nil)
		close(current.done)
		s.post(ctx, func() {
			if s.attempts[runID] == current {
				delete(s.attempts, runID)
			}
		})
	})
}

// startAttempt connects the run's writer at once, and executes the run when committed is closed.
func (s *Supervisor) startAttempt(ctx context.Context, start scheduler.Start, committed <-chan struct{}) {
	s.spawn(ctx, start.Run.ID, func(ctx context.Context, a *attempt, reportExit func(error)) {
		request := executor.Attempt{
			Run:        &start.Run,
			Writer:     s.Writer,
			WaitWriter: s.Writer,
			Limiter:    &a.limiter,
			Memory:     pipeline.DefaultMemory / start.MemoryDivisor,
			Ready:      committed,
		}
		if s.NewRunWriter == nil {
			reportExit(s.Executor.Execute(ctx, request))
			return
		}
		// A deposed leader can fence the writer, which is not a failure of the run.
		var writer *state.TransactionalWriter
		policy := retry.Policy{
			IsRetryable: func(error) bool { return errors.Is(writer.Err(), state.ErrFenced) && s.Writer.Err() == nil },
			OnRetry: func(err error) {
				s.Logger.Warn("restarting a run", "run_id", start.Run.ID, "error", err)
				writer.Close()
			},
			ExtraDelay: state.RebalanceDelay,
		}
		reportExit(retry.Do(ctx, policy, func() error {
			writer = s.NewRunWriter(start.Run.ID)
			request.Writer = writer
			return s.Executor.Execute(ctx, request)
		}))
		writer.Close()
	})
}

// startFence fences the attempt that an earlier leader had for a run that is no longer running.
func (s *Supervisor) startFence(ctx context.Context, runID string) {
	s.spawn(ctx, runID, func(ctx context.Context, _ *attempt, reportExit func(error)) {
		writer := s.NewRunWriter(runID)
		defer writer.Close()
		ctx, cancel := context.WithTimeout(ctx, fenceTimeout)
		defer cancel()
		err := writer.Connect(ctx)
		if err != nil { // the earlier leader still stops when it reads this leader's barrier
			s.Logger.Warn("cannot fence an earlier attempt", "run_id", runID, "error", err)
		}
		reportExit(err)
	})
}

// pauseAttempt blocks new commits, and tells the scheduler when the commit in progress has returned.
func (s *Supervisor) pauseAttempt(ctx context.Context, runID string, revision int) {
	limiter := &s.attempts[runID].limiter
	limiter.SetLimits(schema.Limits{Paused: true})
	idle := limiter.Idle()
	s.goroutines.Go(func() {
		select {
		case <-idle:
			s.post(ctx, func() { s.Scheduler.HandlePaused(runID, revision) })
		case <-ctx.Done():
		}
	})
}
