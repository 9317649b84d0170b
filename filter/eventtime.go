package filter

import (
	"slices"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

// CanChangeEventTimes reports whether the sort time of an accepted event can differ from the
// [record.Item.EventTime] of its item as read. If so, no summary of an object bounds its sort times.
// Under any rules, an event that has no time gets that of the run's submission.
func (r *Rules) CanChangeEventTimes() bool {
	if r.version == record.RulesV0 {
		return true
	}
	for _, edits := range slices.Concat(r.specStage.steps, r.sinkStage.steps) {
		for _, edit := range edits {
			if affectsEventTime(edit.path) || r.affectsMappedTime(edit.path) {
				return true
			}
		}
	}
	return false
}

// affectsMappedTime reports whether path is, contains or lies within a member that the mapping names as the time.
func (r *Rules) affectsMappedTime(path []string) bool {
	return slices.ContainsFunc(r.mapping.Paths(), func(mapped eventjson.Path) bool {
		commonLength := min(len(path), len(mapped.Names))
		return mapped.Field == eventjson.FieldTime && commonLength > 0 && slices.Equal(path[:commonLength], mapped.Names[:commonLength])
	})
}

// affectsEventTime reports whether path is, contains or lies within a member that [record.Item.EventTime] reads.
func affectsEventTime(path []string) bool {
	switch path[0] {
	case "receivedAt", "timestamp", "sentAt", "originalTimestamp":
		return true
	case "_metarouter":
		return len(path) == 1 || path[1] == "timestamp"
	}
	return false
}
