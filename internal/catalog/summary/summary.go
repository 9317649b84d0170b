// Package summary describes the events of one object in a few bytes for each event, and decides from that
// description whether a run must read the object. The catalog and the archive's index store summaries.
package summary

import (
	"time"

	"github.com/eventreplay/replay/internal/schema"
)

// Summary describes the items of one object as the scopes see them, before any transform.
type Summary struct {
	// EventCount counts the items that are JSON objects, and MalformedCount the others.
	EventCount, MalformedCount int64
	// UndatedCount counts the events that have no valid time. MinTime and MaxTime bound the times of the others.
	UndatedCount     int64
	MinTime, MaxTime time.Time
	// AbsentPaths has bit N set if no event has a value at path N of the mapping.
	AbsentPaths uint64

	// Groups partitions the events by write key and name. It is nil if those are unknown.
	Groups []Group
	// HasUnlistedNames is set if a group has an empty WriteKey or Name in place of one that exceeded a limit.
	HasUnlistedNames bool

	IDs IDFilters
}

// Group counts the events with one write key and normalized name. An empty string is a missing or unlisted value.
type Group struct {
	WriteKey, Name string
	Count          int64
}

// Detail selects the parts of a stored summary to load. Each level includes the lower ones, so a store that keeps
// the parts in this order reads only a prefix. The numbers are stored.
type Detail int

// The levels.
const (
	// Totals is the counts, the times and [Summary.AbsentPaths].
	Totals Detail = iota
	// Names adds [Summary.Groups].
	Names
	// UserIDs adds [IDFilters.Users].
	UserIDs
	// MessageIDs adds [IDFilters.Messages], and is the whole summary.
	MessageIDs
)

func (s *Summary) hasTimes() bool { return s.EventCount > s.UndatedCount }

// listGroups returns one group of unknown names if Groups is nil.
func (s *Summary) listGroups() []Group {
	if s.Groups == nil {
		return []Group{{Count: s.EventCount}}
	}
	return s.Groups
}

// ComputeSortTimes returns [schema.Object.Times] for a run that was submitted at runTime, and whose transforms change no time.
func (s *Summary) ComputeSortTimes(runTime time.Time) *schema.TimeBounds {
	if !s.hasTimes() {
		return &schema.TimeBounds{First: runTime, Last: runTime}
	}
	bounds := &schema.TimeBounds{First: s.MinTime, Last: s.MaxTime}
	if s.UndatedCount > 0 && runTime.Before(bounds.First) {
		bounds.First = runTime
	}
	if s.UndatedCount > 0 && runTime.After(bounds.Last) {
		bounds.Last = runTime
	}
	return bounds
}
