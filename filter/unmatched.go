package filter

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
)

// maxTrackedValues bounds the tracked values of each scope, and so the size of a checkpoint.
const maxTrackedValues = 200

// ListScopeValues returns the scope values, mapped paths and `where` fields of r, as the initial state of a [MatchTracker].
func (r *Rules) ListScopeValues() *schema.ScopeMatches {
	matches := new(schema.ScopeMatches)
	addScope := func(scope string, values []string) {
		slices.Sort(values)
		values = slices.Compact(values)
		for _, value := range values[:min(len(values), maxTrackedValues)] {
			matches.Unmatched = append(matches.Unmatched, schema.UnmatchedValue{Scope: scope, Value: value, Nearest: []string{}})
		}
	}
	addScope(schema.WriteKeysScope, r.writeKeys.listNames())
	addScope(schema.EventsScope, r.events.listNames())
	addScope(schema.ExcludeEventsScope, r.excludedEvents.listNames())
	addScope(schema.UserIDsScope, r.ids.userIDs.listNames())
	addScope(schema.MessageIDsScope, r.ids.messageIDs.listNames())
	for field := range eventjson.FieldCount {
		addScope(formatMappingScope(field), slices.Clone(r.source.Mapping.GetPaths(field)))
	}
	for _, s := range []*stage{&r.specStage, &r.sinkStage} {
		var fields []string
		for _, path := range s.listWherePaths() {
			fields = append(fields, formatPath(path))
		}
		if len(fields) > 0 {
			addScope(s.whereScope, fields)
			matches.UnevaluatedScopes = append(matches.UnevaluatedScopes, s.whereScope)
		}
	}
	return matches
}

func formatMappingScope(field eventjson.Field) string {
	return schema.MappingScopePrefix + field.String()
}

// formatPath is the inverse of parsePath, with the prefix that an expression uses.
func formatPath(path []string) string {
	formatted := "event"
	for _, name := range path {
		formatted += "." + strings.ReplaceAll(name, ".", `\.`)
	}
	return formatted
}

// MatchTracker records which scope values and `where` fields the evaluated events had. It sees events as
// the scopes do, before any later transform, rejection or suppression. It is safe for concurrent use.
type MatchTracker struct {
	// pending is immutable, and nil once everything has matched.
	pending atomic.Pointer[pendingMatches]

	rules *Rules
	mu    sync.Mutex // guards state, and serializes the updates of pending
	state *schema.ScopeMatches
}

// pendingMatches indexes a [schema.ScopeMatches] for lookups on each event.
type pendingMatches struct {
	writeKeys, eventNames nameSet
	ids                   idScopes
	specWhere, sinkWhere  pendingFields
	mappedPaths           []int // indexes into the mapping's paths
}

// pendingFields holds the fields of one `where` that no event has had.
type pendingFields struct {
	scope         string
	paths         [][]string
	isUnevaluated bool
}

// NewMatchTracker returns a tracker that continues from a copy of state.
func (r *Rules) NewMatchTracker(state *schema.ScopeMatches) *MatchTracker {
	t := &MatchTracker{rules: r, state: state.Clone()}
	t.updatePending()
	return t
}

// CopyTo removes from matches what has matched since the tracker was created.
func (t *MatchTracker) CopyTo(matches *schema.ScopeMatches) {
	t.mu.Lock()
	defer t.mu.Unlock()
	*matches = *matches.Intersect(t.state)
}

// loadPending returns nil if t is nil, or if everything has matched.
func (t *MatchTracker) loadPending() *pendingMatches {
	if t == nil {
		return nil
	}
	return t.pending.Load()
}

func (t *MatchTracker) updatePending() {
	if len(t.state.Unmatched) == 0 {
		t.pending.Store(nil)
		return
	}
	pending := &pendingMatches{
		writeKeys:  nameSet{},
		eventNames: nameSet{},
		ids:        newIDScopes(nil, nil),
		specWhere:  t.listPendingFields(&t.rules.specStage),
		sinkWhere:  t.listPendingFields(&t.rules.sinkStage),
	}
	for _, unmatched := range t.state.Unmatched {
		switch unmatched.Scope {
		case schema.WriteKeysScope:
			pending.writeKeys[unmatched.Value] = true
		case schema.EventsScope, schema.ExcludeEventsScope:
			pending.eventNames[unmatched.Value] = true
		case schema.UserIDsScope:
			pending.ids.userIDs[unmatched.Value] = true
		case schema.MessageIDsScope:
			pending.ids.messageIDs[unmatched.Value] = true
		}
	}
	for index, path := range t.rules.mapping.Paths() {
		if t.state.IsUnmatched(formatMappingScope(path.Field), path.Text) {
			pending.mappedPaths = append(pending.mappedPaths, index)
		}
	}
	t.pending.Store(pending)
}

func (t *MatchTracker) listPendingFields(s *stage) pendingFields {
	fields := pendingFields{scope: s.whereScope, isUnevaluated: slices.Contains(t.state.UnevaluatedScopes, s.whereScope)}
	for _, path := range s.listWherePaths() {
		if t.state.IsUnmatched(s.whereScope, formatPath(path)) {
			fields.paths = append(fields.paths, path)
		}
	}
	return fields
}

func (t *MatchTracker) markMatched(value string, scopes ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state.Unmatched = slices.DeleteFunc(t.state.Unmatched, func(unmatched schema.UnmatchedValue) bool {
		return unmatched.Value == value && slices.Contains(scopes, unmatched.Scope)
	})
	t.updatePending()
}

func (t *MatchTracker) markEvaluated(scope string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state.UnevaluatedScopes = slices.DeleteFunc(t.state.UnevaluatedScopes, func(other string) bool { return other == scope })
	t.updatePending()
}

// observeNames matches the item's write key, name and mapped paths.
func (t *MatchTracker) observeNames(pending *pendingMatches, item *record.Item) {
	for _, index := range pending.mappedPaths {
		if item.GetPathValue(index) != nil {
			path := t.rules.mapping.Paths()[index]
			t.markMatched(path.Text, formatMappingScope(path.Field))
		}
	}
	if len(pending.writeKeys) > 0 && pending.writeKeys[string(item.WriteKey())] {
		t.markMatched(string(item.WriteKey()), schema.WriteKeysScope)
	}
	if len(pending.eventNames) > 0 && pending.eventNames[string(item.Name())] {
		t.markMatched(string(item.Name()), schema.EventsScope, schema.ExcludeEventsScope)
	}
}

// observeFields matches the fields of an event that a `where` is evaluated on. A null field is absent.
func (t *MatchTracker) observeFields(pending *pendingFields, event *eventjson.Event) {
	if pending.isUnevaluated {
		t.markEvaluated(pending.scope)
	}
	for _, path := range pending.paths {
		if !eventjson.IsNull(event.Get(path...)) {
			t.markMatched(formatPath(path), pending.scope)
		}
	}
}
