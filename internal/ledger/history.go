package ledger

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/schema"
)

// EventID identifies an event. WriteKey is empty if the event has none.
type EventID struct{ WriteKey, MessageID string }

// History holds what the failure log and the ledger say about one event. Each list is in time order.
type History struct {
	Failures     []FailureEntry    `json:"failures"`
	Redeliveries []SettlementEntry `json:"redeliveries"`
	Dismissals   []SettlementEntry `json:"dismissals"`
}

// FailureEntry is one report of an event.
type FailureEntry struct {
	IntegrationID string    `json:"integration_id"`
	FailedAt      time.Time `json:"failed_at"`
	Reason        string    `json:"reason,omitempty"`
	Status        Status    `json:"status"`
}

// SettlementEntry is one redelivery or dismissal of an event.
type SettlementEntry struct {
	IntegrationID string    `json:"integration_id"`
	At            time.Time `json:"at"`
	RunID         string    `json:"run_id,omitempty"`
	schema.Attribution
}

// Histories is the result of [Ledger.FindHistories].
type Histories struct {
	// ByEvent has every requested event, with lists that are not nil.
	ByEvent map[EventID]*History
	// Gaps is as in [Summary].
	Gaps []string

	byMessageID map[string][]EventID
}

// FindHistories returns the failures and settlements of events, at every integration. It reads both logs once.
// A write key that is empty, in an event or in a report, matches any.
func (l *Ledger) FindHistories(ctx context.Context, events []EventID) (*Histories, error) {
	histories := newHistories(events)
	settled := new(Index)
	settlements, err := l.ReadSettlements(ctx, "", time.Time{}, func(settlement *Settlement) {
		histories.addSettlement(settlement)
		settled.Add(settlement)
	})
	if err != nil {
		return nil, err
	}
	failures, err := l.ReadFailures(ctx, failurelog.Scope{}, nil, func(failure *failurelog.Failure) {
		for history := range histories.findMatches(failure.WriteKey, failure.MessageID) {
			entry := FailureEntry{IntegrationID: failure.IntegrationID, FailedAt: failure.FailedAt.UTC(), Reason: failure.Reason, Status: settled.GetStatus(failure)}
			history.Failures = append(history.Failures, entry)
		}
	})
	if err != nil {
		return nil, err
	}
	for _, history := range histories.ByEvent {
		history.sortByTime()
	}
	histories.Gaps = slices.Concat(failures.Gaps, settlements.Gaps)
	return histories, nil
}

func newHistories(events []EventID) *Histories {
	h := &Histories{ByEvent: map[EventID]*History{}, byMessageID: map[string][]EventID{}}
	for _, event := range events {
		if h.ByEvent[event] == nil {
			h.ByEvent[event] = &History{Failures: []FailureEntry{}, Redeliveries: []SettlementEntry{}, Dismissals: []SettlementEntry{}}
			h.byMessageID[event.MessageID] = append(h.byMessageID[event.MessageID], event)
		}
	}
	return h
}

func (h *Histories) findMatches(writeKey, messageID string) iter.Seq[*History] {
	return func(yield func(*History) bool) {
		for _, event := range h.byMessageID[messageID] {
			if mayBeEqual(event.WriteKey, writeKey) && !yield(h.ByEvent[event]) {
				return
			}
		}
	}
}

// addSettlement also removes the message ids that were not requested from settlement.
func (h *Histories) addSettlement(settlement *Settlement) {
	entry := SettlementEntry{IntegrationID: settlement.IntegrationID, At: settlement.At, RunID: settlement.RunID, Attribution: settlement.Attribution}
	for writeKey, messageIDs := range settlement.MessageIDs {
		messageIDs = slices.DeleteFunc(messageIDs, func(messageID string) bool { return h.byMessageID[messageID] == nil })
		settlement.MessageIDs[writeKey] = messageIDs
		for _, messageID := range messageIDs {
			for history := range h.findMatches(writeKey, messageID) {
				history.addSettlement(settlement.Status, entry)
			}
		}
	}
}

func (h *History) addSettlement(status Status, entry SettlementEntry) {
	if status == Dismissed {
		h.Dismissals = append(h.Dismissals, entry)
	} else {
		h.Redeliveries = append(h.Redeliveries, entry)
	}
}

func (h *History) sortByTime() {
	slices.SortFunc(h.Failures, func(a, b FailureEntry) int {
		return cmp.Or(a.FailedAt.Compare(b.FailedAt), cmp.Compare(a.IntegrationID, b.IntegrationID))
	})
	compareTimes := func(a, b SettlementEntry) int { return a.At.Compare(b.At) }
	slices.SortFunc(h.Redeliveries, compareTimes)
	slices.SortFunc(h.Dismissals, compareTimes)
}
