package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/eventreplay/replay/internal/failurelog"
)

// PendingEvent is an event's earliest pending report at one integration.
// It is an element of the output of `failures --pending --json`, whose members are only ever added.
type PendingEvent struct {
	IntegrationID string    `json:"integration_id"`
	WriteKey      string    `json:"write_key,omitempty"`
	MessageID     string    `json:"message_id"`
	FailedAt      time.Time `json:"failed_at"`
	Reason        string    `json:"reason,omitempty"`
}

func compareIdentity(a, b *PendingEvent) int {
	return cmp.Or(cmp.Compare(a.MessageID, b.MessageID), cmp.Compare(a.WriteKey, b.WriteKey), cmp.Compare(a.IntegrationID, b.IntegrationID))
}

// PendingList is the result of [Ledger.ListPending].
type PendingList struct {
	// Events is ordered by time of failure, and is not nil.
	Events []*PendingEvent `json:"events"`
	// UnreadableCount is the number of pending malformed reports, which name no event.
	UnreadableCount int `json:"unreadable"`
	// Gaps is as in [Summary].
	Gaps []string `json:"gaps,omitempty"`

	// latestKept is set once the list has reached its limit.
	latestKept *PendingEvent
}

// ListPending returns the pending events among the reports that q selects. With a limit above zero, it
// returns only that many of the oldest, and its memory does not grow with the number of others.
func (l *Ledger) ListPending(ctx context.Context, q Query, limit int) (*PendingList, error) {
	list := &PendingList{Events: []*PendingEvent{}}
	result, err := l.scanReports(ctx, q, reportVisitor{
		visitFailure: func(failure *failurelog.Failure, status Status) {
			if status == Pending {
				list.add(failure, limit)
			}
		},
		visitUnreadable: func(_ *failurelog.MalformedReport, status Status) {
			if status == Pending {
				list.UnreadableCount++
			}
		},
	})
	if err != nil {
		return nil, err
	}
	list.normalize(limit)
	list.Gaps = result.Gaps
	return list, nil
}

func (p *PendingList) add(failure *failurelog.Failure, limit int) {
	if limit > 0 && len(p.Events)/2 >= limit {
		p.normalize(limit)
	}
	if p.latestKept != nil && failure.FailedAt.After(p.latestKept.FailedAt) {
		return
	}
	p.Events = append(p.Events, &PendingEvent{
		IntegrationID: failure.IntegrationID,
		WriteKey:      failure.WriteKey,
		MessageID:     failure.MessageID,
		FailedAt:      failure.FailedAt.UTC(),
		Reason:        failure.Reason,
	})
}

// normalize keeps the earliest report of each event, sorts them by time, and applies limit.
func (p *PendingList) normalize(limit int) {
	slices.SortFunc(p.Events, func(a, b *PendingEvent) int {
		return cmp.Or(compareIdentity(a, b), a.FailedAt.Compare(b.FailedAt))
	})
	p.Events = slices.CompactFunc(p.Events, func(a, b *PendingEvent) bool { return compareIdentity(a, b) == 0 })
	slices.SortFunc(p.Events, func(a, b *PendingEvent) int {
		return cmp.Or(a.FailedAt.Compare(b.FailedAt), compareIdentity(a, b))
	})
	if limit > 0 && len(p.Events) >= limit {
		p.Events = p.Events[:limit]
		p.latestKept = p.Events[limit-1]
	}
}
