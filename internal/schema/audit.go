package schema

import (
	"cmp"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
)

// Limits on what the audit trail stores. Together they keep a [History] below Kafka's default record size.
const (
	MaxReasonBytes     = 500
	MaxSenderNameBytes = 128
	// MaxHistoryEntries is how many of a run's latest commands are stored, besides the one that created it.
	MaxHistoryEntries = 100
)

// Sender is who sent a command, as the sender reports it. Kafka does not verify it.
type Sender struct {
	// Principal is the SASL user name, or the subject of the TLS client certificate.
	Principal string `json:"principal,omitempty"`
	// User is the operating system's user name.
	User string `json:"user,omitempty"`
	Host string `json:"host,omitempty"`
}

// String returns a form such as "alice@laptop (Kafka principal ops)", or "" for the zero value.
func (s Sender) String() string {
	name := cmp.Or(s.User, s.Principal)
	if s.Host != "" {
		name += "@" + s.Host
	}
	if s.User != "" && s.Principal != "" {
		name += " (Kafka principal " + s.Principal + ")"
	}
	return name
}

// Attribution says who sent a command, and why. A command from another Kafka client may have neither.
type Attribution struct {
	Sender Sender `json:"sender,omitzero"`
	Reason string `json:"reason,omitempty"`
}

// The values of [HistoryEntry.Command] that are not types of the control topic.
const (
	// RunCommand is the `replayctl run` that created a run.
	RunCommand = "run"
	// ContinueCommand is a later `replayctl run` with the run's id.
	ContinueCommand = "continue"
)

// HistoryEntry is one command for a run.
type HistoryEntry struct {
	At      time.Time `json:"at"`
	Command string    `json:"command"`
	Attribution
	Rate     config.Rate `json:"rate,omitempty"`
	NewRunID string      `json:"new_run_id,omitempty"`
	// Error is why the command was refused.
	Error string `json:"error,omitempty"`
	// OmittedCount is the number of commands directly before this one that are no longer stored.
	OmittedCount int `json:"omitted_before,omitempty"`
	// Position locates a command of the control topic.
	Position *ControlPosition `json:"position,omitempty"`
}

// IsSameCommand reports whether e and other describe one record of the control topic.
func (e *HistoryEntry) IsSameCommand(other *HistoryEntry) bool {
	if e.Position == nil || other.Position == nil {
		return false
	}
	return e.Position.Offset == other.Position.Offset && MayBeSameTopic(e.Position.TopicID, other.Position.TopicID)
}

// History holds the latest commands that one writer has seen for a run, oldest first.
type History struct {
	Entries []HistoryEntry `json:"entries"`
	// TotalCount includes the entries that were dropped.
	TotalCount int `json:"total"`
}

// Append adds entry, and drops the oldest entry if there are more than [MaxHistoryEntries].
func (h *History) Append(entry HistoryEntry) {
	h.Entries = append(h.Entries, entry)
	h.TotalCount++
	h.dropOldest()
}

func (h *History) dropOldest() {
	h.Entries = h.Entries[max(0, len(h.Entries)-MaxHistoryEntries):]
}

// Merge adds the entries of other that h lacks, and then orders the entries by time if it added any.
func (h *History) Merge(other *History) {
	ownCount := len(h.Entries)
	for _, entry := range other.Entries {
		isKnown := slices.ContainsFunc(h.Entries[:ownCount], func(own HistoryEntry) bool { return own.IsSameCommand(&entry) })
		if !isKnown {
			h.Entries = append(h.Entries, entry)
		}
	}
	addedCount := len(h.Entries) - ownCount
	h.TotalCount = max(h.TotalCount+addedCount, other.TotalCount)
	if ownCount > 0 && addedCount > 0 {
		slices.SortStableFunc(h.Entries, func(a, b HistoryEntry) int { return a.At.Compare(b.At) })
	}
	h.dropOldest()
}
