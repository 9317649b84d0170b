package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/schema"
)

// recordsPerRequest keeps a large dismissal within the timeout of a produce call.
const recordsPerRequest = 64

// DismissRequest selects the pending reports to dismiss. It needs IntegrationID or OnlyUnreadable.
type DismissRequest struct {
	Query
	// MessageIDs, unless it is empty, selects only the reports of these events.
	MessageIDs []string
	// OnlyUnreadable selects only malformed reports, including those that name no integration.
	// Otherwise a malformed report is selected if it names IntegrationID.
	OnlyUnreadable bool
	Attribution    schema.Attribution
}

func (r *DismissRequest) validate() error {
	switch {
	case r.IntegrationID == "" && !r.OnlyUnreadable:
		return config.Invalid("--integration-id", "is required, unless --unreadable is set")
	case r.OnlyUnreadable && len(r.MessageIDs) > 0:
		return config.Invalid("--message-id", "cannot be combined with --unreadable, because an unreadable report names no event")
	case len(r.Attribution.Reason) > schema.MaxReasonBytes:
		return config.Invalid("--reason", "has %d bytes, and the limit is %d", len(r.Attribution.Reason), schema.MaxReasonBytes)
	}
	return nil
}

// Dismissal is a prepared dismissal. It covers no report that arrives after it was prepared.
type Dismissal struct {
	// EventCount and UnreadableCount count the events and the malformed reports that it settles.
	EventCount      int `json:"dismissed"`
	UnreadableCount int `json:"unreadable"`

	records []*kgo.Record
}

// PrepareDismissal finds the pending reports that request selects. It writes nothing.
func (l *Ledger) PrepareDismissal(ctx context.Context, request DismissRequest) (*Dismissal, error) {
	if err := request.validate(); err != nil {
		return nil, err
	}
	requestedIDs := map[string]bool{}
	for _, messageID := range request.MessageIDs {
		requestedIDs[messageID] = true
	}
	dismissal := new(Dismissal)
	header := Header{Status: Dismissed, At: time.Now().UTC(), Attribution: request.Attribution}
	unreadable := NewEncoder(l.config.LedgerTopic, header)
	events := map[EventID]bool{}
	result, err := l.scanReports(ctx, request.Query, reportVisitor{
		visitFailure: func(failure *failurelog.Failure, status Status) {
			isRequested := len(requestedIDs) == 0 || requestedIDs[failure.MessageID]
			if status == Pending && isRequested && !request.OnlyUnreadable {
				events[EventID{WriteKey: failure.WriteKey, MessageID: failure.MessageID}] = true
			}
		},
		visitUnreadable: func(report *failurelog.MalformedReport, status Status) {
			isRequested := request.OnlyUnreadable || (report.IntegrationID != "" && len(requestedIDs) == 0)
			if status == Pending && isRequested {
				unreadable.AddUnreadable(report.Position)
				dismissal.UnreadableCount++
			}
		},
	})
	if err != nil {
		return nil, err
	}
	header.IntegrationID = request.IntegrationID
	header.Covers = result.EndOffsets
	header.FailedFrom = request.From
	header.FailedTo = request.To
	encoder := NewEncoder(l.config.LedgerTopic, header)
	for event := range events {
		encoder.AddEvent(event.WriteKey, event.MessageID)
	}
	dismissal.EventCount = len(events)
	dismissal.records = slices.Concat(encoder.Finish(), unreadable.Finish())
	return dismissal, nil
}

// Dismiss writes dismissal to the ledger topic, which must exist. After an error a part may be
// written, and the same request dismisses the rest.
func (l *Ledger) Dismiss(ctx context.Context, dismissal *Dismissal) error {
	for records := range slices.Chunk(dismissal.records, recordsPerRequest) {
		if _, err := l.config.Cluster.ProduceToFirstPartition(ctx, l.config.LedgerTopic, records...); err != nil {
			return err
		}
	}
	return nil
}
