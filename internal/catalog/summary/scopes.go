package summary

import (
	"slices"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
)

// Limits on the ids that are looked up in a filter. Beyond them, reading the object is cheaper or likely anyway.
const (
	maxLookupIDs = 50_000
	// lookupsPerEvent is the cost of reading an event, and lookupsPerObject that of opening an object, in lookups.
	lookupsPerEvent  = 500
	lookupsPerObject = 10_000
)

// Scopes is the part of a run's scopes that a [Summary] can answer. It excludes an event only if
// filter.Evaluator filters that event. After the last AddFailedID, it is safe for concurrent use.
type Scopes struct {
	// An empty set or list does not restrict the events.
	writeKeys, events, excludedEvents map[string]bool
	userIDs, messageIDs, failedIDs    []uint64
	timeRange                         config.Range
	pathDigests                       pathDigests
}

// NewScopes returns the predicate for scopes, whose time range resolves to timeRange. mapping is the run's, or nil.
func NewScopes(scopes config.Scopes, timeRange config.Range, mapping *eventjson.Mapping) *Scopes {
	// A failed-only run must see each failed event, even one that another scope excludes, or it reports that event as missing.
	if scopes.Failed != nil {
		return &Scopes{pathDigests: computePathDigests(mapping)}
	}
	s := &Scopes{
		writeKeys:      map[string]bool{},
		events:         normalizeNames(scopes.Events),
		excludedEvents: normalizeNames(scopes.ExcludeEvents),
		userIDs:        hashIDs(scopes.UserIDs),
		messageIDs:     hashIDs(scopes.MessageIDs),
		timeRange:      timeRange,
		pathDigests:    computePathDigests(mapping),
	}
	for _, writeKey := range scopes.WriteKeys {
		s.writeKeys[writeKey] = true
	}
	return s
}

func normalizeNames(names []string) map[string]bool {
	normalized := map[string]bool{}
	for _, name := range names {
		normalized[eventjson.NormalizeName(name)] = true
	}
	return normalized
}

func hashIDs(ids []string) (hashes []uint64) {
	for _, id := range ids {
		hashes = append(hashes, hashID([]byte(id)))
	}
	return hashes
}

// AddFailedID adds the message id of an event that a failed-only run selects. The caller must add all of them, or none.
func (s *Scopes) AddFailedID(messageID string) {
	if len(s.failedIDs) <= maxLookupIDs { // one more than the limit disables the lookup
		s.failedIDs = append(s.failedIDs, hashID([]byte(messageID)))
	}
}

// GetDetail returns the parts of a summary that s reads.
func (s *Scopes) GetDetail() Detail {
	switch {
	case isLookupSize(s.messageIDs) || isLookupSize(s.failedIDs):
		return MessageIDs
	case isLookupSize(s.userIDs):
		return UserIDs
	case len(s.writeKeys)+len(s.events)+len(s.excludedEvents) > 0:
		return Names
	}
	return Totals
}

func isLookupSize(hashes []uint64) bool { return len(hashes) > 0 && len(hashes) <= maxLookupIDs }

// MayMatch is false only if the scopes filter every item of the summarized object, so that it has no event to deliver and no reject.
func (s *Scopes) MayMatch(summary *Summary) bool { return s.CountFiltered(summary) == nil }

// CountFiltered returns the object's events by the reason that filters them, or nil if the object [Scopes.MayMatch].
// If several scopes exclude an event, its reason is the first of them that excludes its whole [Group].
func (s *Scopes) CountFiltered(summary *Summary) []schema.FilteredCount {
	if summary.MalformedCount > 0 || summary.EventCount == 0 {
		return nil
	}
	if s.excludesTimes(summary) {
		return s.countGroups(summary, record.OutsideTimeRange)
	}
	return s.countGroups(summary, s.decideIDs(summary))
}

// countGroups completes CountFiltered. objectDecision filters every event, or else is [record.Accepted].
func (s *Scopes) countGroups(summary *Summary, objectDecision record.Decision) (counts []schema.FilteredCount) {
	for _, group := range summary.listGroups() {
		decision := s.decideGroup(&group)
		if decision == record.Accepted {
			decision = objectDecision
		}
		if decision == record.Accepted {
			return nil
		}
		counts = addCount(counts, decision, group.Count)
	}
	return counts
}

func addCount(counts []schema.FilteredCount, decision record.Decision, count int64) []schema.FilteredCount {
	reason := decision.Reason()
	index := slices.IndexFunc(counts, func(other schema.FilteredCount) bool { return other.Reason == reason })
	if index < 0 {
		return append(counts, schema.FilteredCount{Reason: reason, Count: count})
	}
	counts[index].Count += count
	return counts
}

// decideGroup returns the decision that filters every event of group, or else [record.Accepted].
func (s *Scopes) decideGroup(group *Group) record.Decision {
	switch {
	case excludesName(s.writeKeys, group.WriteKey):
		return record.OtherWriteKey
	case excludesName(s.events, group.Name):
		return record.OtherEvent
	case group.Name != "" && s.excludedEvents[group.Name]:
		return record.ExcludedEvent
	}
	return record.Accepted
}

func excludesName(allowed map[string]bool, name string) bool {
	return len(allowed) > 0 && name != "" && !allowed[name]
}

// decideIDs returns the decision that filters every event by its ids, or else [record.Accepted].
func (s *Scopes) decideIDs(summary *Summary) record.Decision {
	excludes := func(filter IDFilter, hashes []uint64, pathDigest uint64) bool {
		isWorthwhile := int64(len(hashes)) <= lookupsPerObject+lookupsPerEvent*summary.EventCount
		return isLookupSize(hashes) && isWorthwhile && !filter.mayContainAny(hashes, pathDigest)
	}
	switch {
	case excludes(summary.IDs.Messages, s.failedIDs, s.pathDigests.messages):
		return record.NotInFailureSet
	case excludes(summary.IDs.Users, s.userIDs, s.pathDigests.users):
		return record.OtherUser
	case excludes(summary.IDs.Messages, s.messageIDs, s.pathDigests.messages):
		return record.OtherMessage
	}
	return record.Accepted
}

// excludesTimes is false if an event has no valid time, because the time range rejects that event.
func (s *Scopes) excludesTimes(summary *Summary) bool {
	if summary.UndatedCount > 0 {
		return false
	}
	from := s.timeRange.From.Time
	if !from.IsZero() && summary.MaxTime.Before(from) {
		return true
	}
	to := s.timeRange.To.Time
	return !to.IsZero() && summary.MinTime.After(to)
}
