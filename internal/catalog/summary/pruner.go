package summary

import (
	"maps"
	"slices"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
)

// maxCandidates limits the write keys, and the event names, among which the nearest to an unmatched value are found.
const maxCandidates = 2000

// Pruner decides which objects a new run does not read. It also tracks the scope values and mapped paths that
// those objects match, which the run would otherwise report as unmatched. It is not safe for concurrent use.
type Pruner struct {
	*Scopes
	scopeValues map[string]bool // the write keys and event names that the scopes list
	// seenWriteKeys and seenNames hold values of pruned objects: all that a scope lists, and up to maxCandidates others.
	seenWriteKeys, seenNames map[string]bool
	hasUnlistedNames         bool
	mapping                  *eventjson.Mapping
	presentPaths             uint64 // the complement of every pruned object's AbsentPaths
}

// NewPruner takes the arguments of [NewScopes].
func NewPruner(scopes config.Scopes, timeRange config.Range, mapping *eventjson.Mapping) *Pruner {
	p := &Pruner{
		Scopes:        NewScopes(scopes, timeRange, mapping),
		scopeValues:   normalizeNames(slices.Concat(scopes.Events, scopes.ExcludeEvents)),
		mapping:       mapping,
		seenWriteKeys: map[string]bool{},
		seenNames:     map[string]bool{},
	}
	for _, writeKey := range scopes.WriteKeys {
		p.scopeValues[writeKey] = true
	}
	return p
}

// Prune returns [schema.Object.Pruned] for the summarized object.
func (p *Pruner) Prune(summary *Summary) []schema.FilteredCount {
	counts := p.CountFiltered(summary)
	if counts != nil {
		p.recordMatches(summary)
	}
	return counts
}

// PruneByID is [Pruner.Prune] for an object without malformed items, whose names and times may be those of another
// mapping than the run's. Only its id filters, which identify their mapping, can exclude it.
func (p *Pruner) PruneByID(summary *Summary) []schema.FilteredCount {
	decision := p.decideIDs(summary)
	if decision == record.Accepted {
		return nil
	}
	p.recordMatches(summary)
	return p.countGroups(summary, decision)
}

func (p *Pruner) recordMatches(summary *Summary) {
	p.presentPaths |= ^summary.AbsentPaths
	if summary.HasUnlistedNames {
		p.hasUnlistedNames = true
	}
	for _, group := range summary.Groups {
		p.recordValue(p.seenWriteKeys, group.WriteKey)
		p.recordValue(p.seenNames, group.Name)
	}
}

func (p *Pruner) recordValue(seen map[string]bool, value string) {
	if value != "" && (len(seen) < maxCandidates || p.scopeValues[value]) {
		seen[value] = true
	}
}

// UpdateMatches removes from matches the values that a pruned object has or may have, and sets the Nearest of the others.
func (p *Pruner) UpdateMatches(matches *schema.ScopeMatches) {
	var remaining []schema.UnmatchedValue
	for _, unmatched := range matches.Unmatched {
		seen := p.getSeenValues(unmatched.Scope)
		if seen != nil && (p.hasUnlistedNames || seen[unmatched.Value]) {
			continue
		}
		if p.isPresentPath(&unmatched) {
			continue
		}
		if len(seen) > 0 {
			unmatched.Nearest = text.FindNearest(unmatched.Value, slices.Collect(maps.Keys(seen)), schema.MaxNearestValues)
		}
		remaining = append(remaining, unmatched)
	}
	matches.Unmatched = remaining
}

// isPresentPath reports whether unmatched is a mapped path at which a pruned object has or may have a value.
func (p *Pruner) isPresentPath(unmatched *schema.UnmatchedValue) bool {
	for index, path := range p.mapping.Paths() {
		if unmatched.Scope == schema.MappingScopePrefix+path.Field.String() && unmatched.Value == path.Text {
			return p.presentPaths&(1<<index) != 0
		}
	}
	return false
}

// getSeenValues returns nil for a scope other than those of write keys and names.
func (p *Pruner) getSeenValues(scope string) map[string]bool {
	switch scope {
	case schema.WriteKeysScope:
		return p.seenWriteKeys
	case schema.EventsScope, schema.ExcludeEventsScope:
		return p.seenNames
	}
	return nil
}
