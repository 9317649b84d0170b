package schema

import "slices"

// The values of [UnmatchedValue.Scope].
const (
	WriteKeysScope     = "writeKeys"
	EventsScope        = "events"
	ExcludeEventsScope = "excludeEvents"
	UserIDsScope       = "userIds"
	MessageIDsScope    = "messageIds"
	WhereScope         = "where"
	SinkWhereScope     = "sink.where"
	// MappingScopePrefix precedes the field of a mapped path.
	MappingScopePrefix = "mapping."
)

// MaxNearestValues limits [UnmatchedValue.Nearest].
const MaxNearestValues = 3

// ScopeMatches holds the scope values and `where` fields that no event has had so far. Both lists only shrink.
type ScopeMatches struct {
	Unmatched []UnmatchedValue `json:"unmatched,omitempty"`
	// UnevaluatedScopes names each `where` that no event has reached, so that nothing is known about its fields.
	UnevaluatedScopes []string `json:"unevaluated,omitempty"`
}

// Clone returns a copy with lists of its own, or nil if m is nil.
func (m *ScopeMatches) Clone() *ScopeMatches {
	if m == nil {
		return nil
	}
	return &ScopeMatches{Unmatched: slices.Clone(m.Unmatched), UnevaluatedScopes: slices.Clone(m.UnevaluatedScopes)}
}

// IsUnmatched reports whether m lists value under scope.
func (m *ScopeMatches) IsUnmatched(scope, value string) bool {
	return m.FindUnmatched(scope, value) != nil
}

// FindUnmatched returns the element of m.Unmatched for value under scope, or nil.
func (m *ScopeMatches) FindUnmatched(scope, value string) *UnmatchedValue {
	index := slices.IndexFunc(m.Unmatched, func(unmatched UnmatchedValue) bool {
		return unmatched.Scope == scope && unmatched.Value == value
	})
	if index < 0 {
		return nil
	}
	return &m.Unmatched[index]
}

// Intersect returns what is unmatched in both m and other, and changes neither. Nil, as in a slice
// that has no checkpoint, has matched nothing.
func (m *ScopeMatches) Intersect(other *ScopeMatches) *ScopeMatches {
	if m == nil {
		return other.Clone()
	}
	result := m.Clone()
	if other == nil {
		return result
	}
	result.Unmatched = slices.DeleteFunc(result.Unmatched, func(unmatched UnmatchedValue) bool {
		return !other.IsUnmatched(unmatched.Scope, unmatched.Value)
	})
	result.UnevaluatedScopes = slices.DeleteFunc(result.UnevaluatedScopes, func(scope string) bool {
		return !slices.Contains(other.UnevaluatedScopes, scope)
	})
	return result
}

// ListUnmatched returns the unmatched values, except the fields of a `where` that no event has reached. m may be nil.
func (m *ScopeMatches) ListUnmatched() []UnmatchedValue {
	if m == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(m.Unmatched), func(unmatched UnmatchedValue) bool {
		return slices.Contains(m.UnevaluatedScopes, unmatched.Scope)
	})
}
