package ledger

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/schema"
)

// FormatVersion is the version of a [Settlement].
const FormatVersion = 1

// Status is the state of a report, or of an event's reports.
type Status string

// The statuses. All but Pending are stored values.
const (
	Pending     Status = "pending"
	Redelivered Status = "redelivered"
	Dismissed   Status = "dismissed"
)

// Header is what the events of a [Settlement] have in common.
type Header struct {
	Version int    `json:"version"`
	Status  Status `json:"status"`
	// IntegrationID is empty in a settlement of unreadable reports.
	IntegrationID string    `json:"integration_id,omitempty"`
	At            time.Time `json:"at"`
	// RunID is set for a redelivery. A dismissal has an attribution.
	RunID string `json:"run_id,omitempty"`
	schema.Attribution
	// SourceTopic is set for a redelivery from a topic or its archive. It covers no report that names another.
	SourceTopic string `json:"source_topic,omitempty"`
	// Covers is the end of the failure log that the writer had read.
	Covers failurelog.EndOffsets `json:"covers,omitempty"`
	// A dismissal covers only the failures from FailedFrom to FailedTo. A zero time is no bound.
	FailedFrom time.Time `json:"failed_from,omitzero"`
	FailedTo   time.Time `json:"failed_to,omitzero"`
}

// Settlement is the stored format of a record of the ledger topic, and of a line of its log.
type Settlement struct {
	Header
	// MessageIDs is by write key, which is empty for an event or a report that has none.
	MessageIDs map[string][]string `json:"message_ids,omitempty"`
	// Unreadable holds the offsets of malformed reports, by partition.
	Unreadable map[string][]int64 `json:"unreadable,omitempty"`
	// Position locates the settlement in the ledger. It is set by [Ledger.ReadSettlements].
	Position failurelog.Position `json:"-"`
}

// coversFailure reports whether a settlement under settledKey applies to a report of the same message id. A redelivery
// names an event, whose write key a report may omit, or which may lack one. A dismissal names the report.
func (h *Header) coversFailure(settledKey string, failure *failurelog.Failure) bool {
	if !h.Covers.Covers(failure.Position) {
		return false
	}
	if h.Status == Redelivered {
		return mayBeEqual(settledKey, failure.WriteKey) && mayBeEqual(h.SourceTopic, failure.SourceTopic)
	}
	return settledKey == failure.WriteKey && newWindow(h.FailedFrom, h.FailedTo).Contains(failure.FailedAt)
}

// mayBeEqual compares two values, either of which is empty if unknown.
func mayBeEqual(a, b string) bool { return a == b || a == "" || b == "" }

// decodeSettlement returns a [*config.Error] for a later format.
func decodeSettlement(encoded []byte) (*Settlement, error) {
	settlement := new(Settlement)
	decodeErr := json.Unmarshal(encoded, settlement)
	if err := schema.CheckVersion("the redelivery ledger", settlement.Version, FormatVersion); err != nil {
		return nil, err
	}
	if decodeErr != nil {
		return nil, fmt.Errorf("the settlement is corrupt: %w", decodeErr)
	}
	if settlement.Status != Redelivered && settlement.Status != Dismissed {
		return nil, fmt.Errorf("the settlement is corrupt: its status is %q", settlement.Status)
	}
	return settlement, nil
}
