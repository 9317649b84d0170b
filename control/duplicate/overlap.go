package duplicate

import (
	"slices"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/schema"
)

// ListOverlaps returns the runs that may send or have sent some of run's events to its topic, oldest first.
// Unlike [Detector.Check], it ignores their age, source, routing, transform and limit.
func (d *Detector) ListOverlaps(run *schema.Run) (overlaps []*report.Report) {
	topic := d.getTopic(run)
	extent := resolveExtent(run)
	for _, earlier := range d.view.ListRuns() {
		if earlier.ID == run.ID || earlier.Spec == nil || earlier.Spec.DryRun {
			continue
		}
		if d.getTopic(earlier) != topic || !scopesIntersect(&earlier.Spec.SourceConfig.Scopes, &run.Spec.SourceConfig.Scopes) {
			continue
		}
		status := report.Build(d.view, earlier, 0)
		earlierExtent := resolvePlannedExtent(earlier, status)
		if !hasSentOrWillSend(status) || !timesIntersect(&earlierExtent, &extent) {
			continue
		}
		hasSameSource := formatSource(&earlier.Spec.SourceConfig) == formatSource(&run.Spec.SourceConfig)
		if !hasSameSource || offsetsIntersect(&earlierExtent, &extent) {
			overlaps = append(overlaps, status)
		}
	}
	return overlaps
}

func scopesIntersect(a, b *config.Scopes) bool {
	// User ids are not compared, because one event can have several.
	if !listsIntersect(a.MessageIDs, b.MessageIDs) {
		return false
	}
	return listsIntersect(a.WriteKeys, b.WriteKeys) && listsIntersect(normalizeNames(a.Events), normalizeNames(b.Events))
}

// listsIntersect treats an empty list as all values.
func listsIntersect(a, b []string) bool {
	if len(a) == 0 || len(b) == 0 {
		return true
	}
	return slices.ContainsFunc(a, func(value string) bool { return slices.Contains(b, value) })
}
