package pipeline

import (
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
)

// countPruned counts the events of object as filtered, if the plan pruned it.
func (l *commitLoop) countPruned(object *schema.Object) {
	if !object.IsPruned() {
		return
	}
	pruned := schema.PrunedCounters{Objects: 1, Bytes: object.Size}
	for _, filtered := range object.Pruned {
		l.countDecision(record.ParseFilterReason(filtered.Reason), filtered.Count)
		pruned.Events += filtered.Count
	}
	l.progress.Pruned.Add(pruned)
}
