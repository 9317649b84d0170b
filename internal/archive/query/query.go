// Package query selects the archived objects that can hold a replay's events, and reads them.
package query

import (
	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/eventjson"
)

// Query is a predicate on the index's description of an object. Create it with [New].
type Query struct {
	// An empty set does not restrict the query.
	streams, names, excludedNames map[string]bool
	times                         index.Interval
	// bounds is the run's time range, which times rounds and a failed-only run narrows.
	bounds config.Range
	// includesNonEvents also selects quarantined records, and the placeholders of replayed ones.
	includesNonEvents bool
	// isFailedOnly also matches times against record timestamps, and allows an empty result.
	isFailedOnly bool
	// pruner is nil if the query does not use the id filters.
	pruner *summary.Pruner
	// format is the run's. An object that is indexed under another may match any times or scopes.
	format archive.Format
	// hasEnvelope means that the run decodes a configured envelope, so that the index describes records and not their events.
	hasEnvelope bool
}

// New returns the query for a replay's scopes and time bounds.
func New(scopes config.Scopes, bounds config.Range) Query {
	q := Query{
		streams:       map[string]bool{},
		names:         normalizeNames(scopes.Events),
		excludedNames: normalizeNames(scopes.ExcludeEvents),
		times:         index.NewTimeInterval(bounds),
		bounds:        bounds,
	}
	for _, writeKey := range scopes.WriteKeys {
		q.streams[writeKey] = true
	}
	return q
}

// WithFormat returns the query of a run that reads records with format.
func (q Query) WithFormat(format archive.Format) Query {
	q.format = format
	return q
}

// WithEnvelope returns the query of a run that has sourceConfig.envelope. Only its time bounds select objects.
func (q Query) WithEnvelope() Query {
	q.hasEnvelope = true
	q.pruner = nil
	return q
}

func normalizeNames(names []string) map[string]bool {
	normalized := map[string]bool{}
	for _, name := range names {
		normalized[eventjson.NormalizeName(name)] = true
	}
	return normalized
}

// NarrowToFailures returns the query of a failed-only run. writeKeys replaces the write keys of q,
// unless it is nil. times applies only if q has no time bound.
//
// The result ignores event names, so that an event that they exclude counts as filtered, not as missing.
func (q Query) NarrowToFailures(writeKeys map[string]bool, times index.Interval) Query {
	q.isFailedOnly = true
	q.names = nil
	q.excludedNames = nil
	if writeKeys != nil {
		q.streams = writeKeys
	}
	if q.times == index.Unbounded {
		q.times = times
	}
	return q
}

func (q Query) matchesFile(file *index.File) bool {
	if file.TimesDigest != q.format.Digests.Times || q.times.Overlaps(file.Times) {
		return true
	}
	return q.isFailedOnly && file.ArchivedAt >= q.times[0]
}

// hasIndexedTimes reports whether the EventTimes of object are the times that the run finds in it.
func (q Query) hasIndexedTimes(object *index.Object) bool {
	return object.Digests.Times == q.format.Digests.Times
}

func (q Query) matchesTime(object *index.Object) bool {
	// The run fails such an object, so its indexed times only have to show that it is unrelated.
	isUnreadable := q.format.NeedsRecord() && object.Metadata.Number == 0
	if !q.hasIndexedTimes(object) && !isUnreadable {
		return true
	}
	if q.times.Overlaps(object.EventTimes) {
		return true
	}
	return q.isFailedOnly && q.times.Overlaps(object.RecordTimes)
}

func (q Query) matchesScopes(object *index.Object) bool {
	if q.hasEnvelope || object.Digests.Scopes != q.format.Digests.Scopes {
		return true
	}
	isStreamKnown := object.Stream != ""
	if isStreamKnown && len(q.streams) > 0 && !q.streams[object.Stream] {
		return false
	}
	for name := range object.NameCounts {
		if q.matchesName(name) {
			return true
		}
	}
	return len(object.NameCounts) == 0
}

// hasScopes reports whether q restricts write keys or event names.
func (q Query) hasScopes() bool { return len(q.streams)+len(q.names) > 0 }

// matchesNonEvents is matchesScopes for quarantined and replayed records. The former match any
// scopes, because a run can supply the fields that they lack. The latter are always filtered, so
// they are read only by a run that counts every record in its time range.
func (q Query) matchesNonEvents(object *index.Object) bool {
	if !q.includesNonEvents {
		return false
	}
	if object.Quarantined {
		return true
	}
	return !q.hasScopes() && !q.isFailedOnly
}

func (q Query) matchesName(name string) bool {
	switch {
	case name == "": // represents the names that the index does not list
		return true
	case q.excludedNames[name]:
		return false
	default:
		return len(q.names) == 0 || q.names[name]
	}
}

func (q Query) matchesGap(gap *index.Gap) bool {
	if !q.times.Overlaps(gap.Times) {
		return false
	}
	// Without a start time, the replay starts wherever the archive does.
	return gap.IsLoss() || !q.bounds.From.Time.IsZero()
}
