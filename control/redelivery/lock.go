// Package redelivery lets one attempt at a time send the failed events of an integration, among the service and all foreground processes.
//
// An attempt writes a ticket to the state topic, and waits until no earlier ticket is in use. A ticket is not released
// explicitly: it is in use until the run's record shows that its attempt has stopped committing, or until that attempt is fenced.
// An attempt must therefore take a new ticket after a pause.
package redelivery

import (
	"context"
	"errors"
	"time"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
)

const (
	pollInterval = 50 * time.Millisecond
	// stallTimeout is how long a foreground run waits for a service run that commits nothing, as when no replica is up.
	// A live service run that is fenced restarts behind the foreground run.
	stallTimeout = 30 * time.Second
)

// Lock is one attempt's request for an integration.
type Lock struct {
	Writers state.WriterFactory
	// Writer is the attempt's connected writer.
	Writer        state.Writer
	Run           *schema.Run
	IntegrationID string
	// OnWait is called repeatedly with the run that the attempt waits for.
	OnWait func(runID string)
}

// Acquire returns nil once no other run's attempt can settle the integration's failures. That holds until the run
// is paused or Writer fails. After an error that matches [retry.ErrRetryable], the call can be repeated.
func (l *Lock) Acquire(ctx context.Context) error {
	view := l.Writers.View
	if err := view.TakeTicket(ctx, l.Writer, l.Run.ID, l.IntegrationID); err != nil {
		return err
	}
	return retry.Poll(ctx, pollInterval, func() (bool, error) {
		for _, runID := range view.ListEarlierTickets(l.Run.ID, l.IntegrationID) {
			switch l.getTicketStatus(runID, time.Now()) {
			case inUse:
				l.OnWait(runID)
				return false, l.Writer.Err()
			case abandoned:
				return false, l.revokeTicket(ctx, runID)
			case released:
			}
		}
		return true, l.Writer.Err()
	})
}

type ticketStatus int

const (
	inUse ticketStatus = iota
	released
	// abandoned means that the ticket's attempt seems to be gone, but may only be frozen or disconnected.
	abandoned
)

func (l *Lock) getTicketStatus(runID string, now time.Time) ticketStatus {
	view := l.Writers.View
	keys := state.RunKeys(runID)
	ticket := keys.Ticket().Get(view)
	if ticket == nil {
		return released
	}
	run := keys.Record().Get(view)
	if run == nil || run.Revision < ticket.Revision { // a foreground run's record is in another partition
		return inUse
	}
	hasStopped := run.State != schema.Running && !run.Stopping
	switch {
	case hasStopped || run.IsVerifying():
		return released
	case run.Owner == schema.Foreground && view.ReadProcessStatus(run, now).IsGone():
		return abandoned
	case run.Owner == schema.Foreground || l.Run.Owner == schema.Service:
		return inUse
	}
	idleTime := min(now.Sub(ticket.At), now.Sub(keys.Checkpoint(0).GetOrZero(view).At))
	if idleTime > stallTimeout {
		return abandoned
	}
	return inUse
}

// revokeTicket fences a run's attempt, which aborts its open transaction, and deletes its ticket.
func (l *Lock) revokeTicket(ctx context.Context, runID string) error {
	writer := l.Writers.NewForegroundWriter(runID)
	if state.RunKeys(runID).Record().GetOrZero(l.Writers.View).Owner == schema.Service {
		writer = l.Writers.NewRunWriter(runID, nil)
	}
	defer writer.Close()
	err := retry.Do(ctx, retry.Policy{}, func() error { return state.DeleteTicket(ctx, writer, runID) })
	if errors.Is(err, state.ErrFenced) { // the run has a new attempt, or another run revokes the ticket
		return retry.Sleep(ctx, state.RebalanceDelay)
	}
	return err
}
