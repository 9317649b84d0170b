package state

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/eventreplay/replay/internal/schema"
)

// ticketGroup holds the latest ticket of each failed-only run. Every ticket is in the leader's partition, so their offsets order them.
const ticketGroup = "redelivery"

// Ticket is the key of a failed-only run's ticket.
func (id RunKeys) Ticket() TypedKey[schema.RedeliveryTicket] {
	return TypedKey[schema.RedeliveryTicket]{ticketGroup, string(id)}
}

// commitTickets stores entries in the leader's partition, whichever writer's they are.
func commitTickets(ctx context.Context, writer Writer, entries ...Entry) error {
	for i := range entries {
		entries[i].Partition = new(LeaderPartition)
	}
	entries = append(entries, reconnectBarrier) // a commit needs an entry in the writer's own partition
	return writer.Commit(ctx, nil, entries...)
}

// TakeTicket moves a run to the end of its integration's queue, and deletes the tickets of runs that
// cannot continue. When it returns nil, the view has every earlier ticket.
func (v *View) TakeTicket(ctx context.Context, writer Writer, runID, integrationID string) error {
	keys := RunKeys(runID)
	ticket := &schema.RedeliveryTicket{IntegrationID: integrationID, Revision: keys.Record().GetOrZero(v).Revision, At: time.Now().UTC()}
	entries := []Entry{keys.Ticket().Set(ticket)}
	for _, otherID := range v.listNames(ticketGroup) {
		other := RunKeys(otherID).Record().Get(v)
		if otherID != runID && other != nil && !other.CanContinue() && !other.Stopping {
			entries = append(entries, RunKeys(otherID).Ticket().Delete())
		}
	}
	if err := commitTickets(ctx, writer, entries...); err != nil {
		return err
	}
	return v.waitForOffset(ctx, LeaderPartition, v.getTicketOffset(runID)+1)
}

// DeleteTicket deletes a run's ticket. writer must have that run's transactional id, so that the attempt which took the ticket is fenced.
func DeleteTicket(ctx context.Context, writer Writer, runID string) error {
	return commitTickets(ctx, writer, RunKeys(runID).Ticket().Delete())
}

func (v *View) getTicketOffset(runID string) int64 {
	return v.lookUp(Key(RunKeys(runID).Ticket())).offset
}

// ListEarlierTickets returns the ids of the runs whose ticket for integrationID precedes that of runID, in queue order.
func (v *View) ListEarlierTickets(runID, integrationID string) (runIDs []string) {
	offsets := map[string]int64{}
	ownOffset := v.getTicketOffset(runID)
	for _, otherID := range v.listNames(ticketGroup) {
		offsets[otherID] = v.getTicketOffset(otherID)
		ticket := RunKeys(otherID).Ticket().GetOrZero(v)
		if ticket.IntegrationID == integrationID && offsets[otherID] < ownOffset {
			runIDs = append(runIDs, otherID)
		}
	}
	slices.SortFunc(runIDs, func(a, b string) int { return cmp.Compare(offsets[a], offsets[b]) })
	return runIDs
}
