package pipeline

import (
	"slices"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
)

const maxComparedPairs = 2000

// nearestFinder finds the write keys and event names that are most similar to unmatched scope values.
// The zero value is ready.
type nearestFinder struct {
	comparedPairs map[string]bool // of write key and event name
}

// observe updates the Nearest of each of unmatched. It compares each pair of write key and event name once.
func (f *nearestFinder) observe(unmatched []schema.UnmatchedValue, r *record.Record) {
	if len(f.comparedPairs) >= maxComparedPairs || !hasComparableValue(unmatched, r) {
		return
	}
	pair := make([]byte, 0, 2*maxNameBytes)
	pair = append(pair, r.WriteKey...)
	pair = append(pair, 0)
	pair = append(pair, r.Name...)
	if f.comparedPairs[string(pair)] || len(pair) > 2*maxNameBytes {
		return
	}
	if f.comparedPairs == nil {
		f.comparedPairs = map[string]bool{}
	}
	f.comparedPairs[string(pair)] = true
	for i := range unmatched {
		value := &unmatched[i]
		field := string(getScopeField(value.Scope, r))
		if field != "" && field != value.Value {
			candidates := append(slices.Clip(value.Nearest), field) // a clone of the progress shares Nearest
			value.Nearest = text.FindNearest(value.Value, candidates, schema.MaxNearestValues)
		}
	}
}

// hasComparableValue reports whether r has a value for the scope of any of unmatched.
func hasComparableValue(unmatched []schema.UnmatchedValue, r *record.Record) bool {
	for i := range unmatched {
		if getScopeField(unmatched[i].Scope, r) != nil {
			return true
		}
	}
	return false
}

// getScopeField returns nil for a `where` or a mapped path.
func getScopeField(scope string, r *record.Record) []byte {
	switch scope {
	case schema.WriteKeysScope:
		return r.WriteKey
	case schema.EventsScope, schema.ExcludeEventsScope:
		return r.Name
	}
	return nil
}
