// Package preview describes a run onto a topic before it is submitted, for a confirmation.
package preview

import (
	"math"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/duplicate"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// Preview is what the settings and the state add to a run's spec.
type Preview struct {
	Namespace config.Namespace
	// IsNewNamespace is set if the namespace has no run, as after a typing error in its name.
	IsNewNamespace bool
	// Rate is in events per second, or zero if the service has not published it.
	Rate config.Rate
	// Suppresses is set if suppression lists apply. SuppressionLists names them, unless the service has not published them.
	Suppresses       bool
	SuppressionLists []string
	// Overlaps holds the earlier runs that may have events in common with the run, oldest first.
	Overlaps []*report.Report
	// Estimate is nil if no summary of the source is known.
	Estimate *Estimate
	// Existing is the run that already has the id, or nil.
	Existing *schema.Run
}

// Build fills in the fields that depend on the state. It returns the error with which the state would refuse run.
func Build(view *state.View, namespace config.Namespace, run *schema.Run) (*Preview, error) {
	detector := duplicate.NewDetector(view)
	p := &Preview{
		Namespace:      namespace,
		IsNewNamespace: len(view.ListRunIDs()) == 0,
		Overlaps:       detector.ListOverlaps(run),
		Existing:       state.RunKeys(run.ID).Record().Get(view),
	}
	if p.Existing != nil {
		return p, p.Existing.CheckSameSpec(run.SpecDigest)
	}
	return p, detector.Check(run, math.MaxInt64)
}
