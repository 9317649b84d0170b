package schema

import (
	"cmp"
	"maps"
	"time"

	"github.com/eventreplay/replay/internal/record"
)

// Checkpoint is committed in the same transaction as the events that it counts.
type Checkpoint struct {
	Progress
	At time.Time `json:"at"`
}

// Progress is a run's cursor, and the counters of everything before the cursor.
type Progress struct {
	// Cursor is the next event to read. Its Object is a position in read order, which is archive order unless the run sorts by [Object.Times].
	Cursor record.Position `json:"cursor"`
	// SortedCount is the number of events that the scan put into the sort, and EmittedCount the number of
	// those that are in Events. LastEmitted is the sort key of the latest.
	SortedCount  int64   `json:"held,omitempty"`
	EmittedCount int64   `json:"released,omitempty"`
	LastEmitted  SortKey `json:"last,omitzero"`
	// LeadingGapEnds holds, by object index, the end of the gap at the object's start that a sorted run has
	// counted, because each repeated scan finds that gap again.
	LeadingGapEnds map[int]int64 `json:"leading_gap_ends,omitempty"`

	Events  EventCounters    `json:"events"`
	Reasons map[string]int64 `json:"reasons,omitempty"`
	Objects ObjectCounters   `json:"objects"`
	Pruned  PrunedCounters   `json:"pruned,omitzero"`
	Gaps    Examples         `json:"gaps,omitzero"`
	// NotFound holds the failed message ids that no event had.
	NotFound    Examples     `json:"not_found,omitzero"`
	EventTimes  TimeBounds   `json:"span,omitzero"`
	DryRunStats *DryRunStats `json:"survey,omitempty"`
	// ScopeMatches is nil if the run does not track them, or has not started.
	ScopeMatches *ScopeMatches `json:"scope_matches,omitempty"`
	// UndatedCount is the number of delivered events that had no time, and got that of the run's submission.
	UndatedCount int64 `json:"undated,omitempty"`
	// WithoutIDCount is the number of delivered events that had no message id for dedupe to compare,
	// and WithoutUserCount the number that had no user id for the suppression lists.
	WithoutIDCount   int64             `json:"without_id,omitempty"`
	WithoutUserCount int64             `json:"without_user,omitempty"`
	MissingField     *MissingFieldHint `json:"missing_field,omitempty"`
	// PayloadHint is the detail of the first reject that payload raw would avoid.
	PayloadHint string `json:"payload_hint,omitempty"`

	// SizeDone is the size of the objects before the cursor, and SizeAtCursor the size read of the cursor's object.
	SizeDone     int64 `json:"size_done"`
	SizeAtCursor int64 `json:"size_at_cursor,omitempty"`

	Finished bool `json:"finished,omitempty"`
}

// SortKey orders the events of a sorted run.
type SortKey struct {
	Time     time.Time       `json:"time"`
	Position record.Position `json:"position"`
}

// IsAfter reports whether k sorts after other.
func (k SortKey) IsAfter(other SortKey) bool {
	if k.Time.Equal(other.Time) {
		return other.Position.Before(k.Position)
	}
	return k.Time.After(other.Time)
}

// TimeBounds holds the earliest and latest time of a set of events.
type TimeBounds struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// Include extends the bounds to t.
func (b *TimeBounds) Include(t time.Time) {
	if t.Before(b.First) || b.First.IsZero() {
		b.First = t
	}
	if t.After(b.Last) {
		b.Last = t
	}
}

// Contains reports whether t is within the bounds, which are inclusive.
func (b *TimeBounds) Contains(t time.Time) bool { return !t.Before(b.First) && !t.After(b.Last) }

// Clone returns a copy whose counters do not change with those of p. DryRunStats is shared.
func (p *Progress) Clone() Progress {
	clone := *p
	clone.Reasons = maps.Clone(p.Reasons)
	clone.LeadingGapEnds = maps.Clone(p.LeadingGapEnds)
	clone.ScopeMatches = p.ScopeMatches.Clone()
	return clone
}

// Merge adds the counters of another slice of the same run.
func (p *Progress) Merge(other *Progress) {
	for outcome, count := range other.Events.byOutcome() {
		p.Events.Add(record.Outcome(outcome), *count)
	}
	for reason, count := range other.Reasons {
		p.AddReason(reason, count)
	}
	p.Objects.Done += other.Objects.Done
	p.Objects.Skipped += other.Objects.Skipped
	p.Objects.Failed += other.Objects.Failed
	p.Pruned.Add(other.Pruned)
	p.Gaps.Merge(other.Gaps)
	p.ScopeMatches = p.ScopeMatches.Intersect(other.ScopeMatches)
	p.UndatedCount += other.UndatedCount
	p.WithoutIDCount += other.WithoutIDCount
	p.WithoutUserCount += other.WithoutUserCount
	p.PayloadHint = cmp.Or(p.PayloadHint, other.PayloadHint)
	p.MissingField = cmp.Or(p.MissingField, other.MissingField)
	if !other.EventTimes.First.IsZero() {
		p.EventTimes.Include(other.EventTimes.First)
		p.EventTimes.Include(other.EventTimes.Last)
	}
	p.SizeDone += other.SizeDone + other.SizeAtCursor
	p.Finished = p.Finished && other.Finished
}

// AddReason adds count to the counter of a filter or reject reason.
func (p *Progress) AddReason(reason string, count int64) {
	if p.Reasons == nil {
		p.Reasons = map[string]int64{}
	}
	p.Reasons[reason] += count
}

// DryRunStats is what a dry run collects besides the counters. Its size is bounded.
type DryRunStats struct {
	// WriteKeys and Events count the events that would be delivered. Names past the first 200 count as "(other)", and absent ones as "(none)".
	WriteKeys map[string]int64 `json:"write_keys"`
	Events    map[string]int64 `json:"events"`
	// Unmatched lists the scope values that no event had.
	Unmatched []UnmatchedValue `json:"unmatched"`
}

// UnmatchedValue is a value of a scope, and the most similar values that events had, or else a field of a `where`.
type UnmatchedValue struct {
	Scope   string   `json:"scope"`
	Value   string   `json:"value"`
	Nearest []string `json:"nearest"`
}
