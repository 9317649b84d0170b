package executor

import (
	"slices"

	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
)

// newPruner returns nil unless the attempt lists the source for a new plan, under rules that summaries describe.
func (x *execution) newPruner(plan *producer.Plan, rules *filter.Rules) *summary.Pruner {
	if !plan.IsNew || x.Run.RetryOf != "" || rules.Version() == record.RulesV0 {
		return nil
	}
	bounds, _ := x.Run.Spec.TimeRange(x.Run.Submitted) // validated at submission
	return summary.NewPruner(x.Run.Spec.SourceConfig.Scopes, bounds, rules.Mapping())
}

// recordPrunedMatches stores in a new plan which scope values its pruned objects match.
func (in *input) recordPrunedMatches() {
	hasPruned := slices.ContainsFunc(in.plan.Objects, func(object schema.Object) bool { return object.IsPruned() })
	if in.pruner == nil || !hasPruned {
		return
	}
	in.plan.ScopeMatches = in.rules.ListScopeValues()
	in.pruner.UpdateMatches(in.plan.ScopeMatches)
}

// applyPrunedMatches starts a progress that has no checkpoint from the matches of the plan's pruned objects.
func applyPrunedMatches(progress *schema.Progress, plan *schema.Plan) {
	if progress.ScopeMatches != nil || plan.ScopeMatches == nil {
		return
	}
	progress.ScopeMatches = plan.ScopeMatches.Clone()
	stats := progress.DryRunStats
	if stats == nil {
		return
	}
	remaining := []schema.UnmatchedValue{}
	for _, unmatched := range stats.Unmatched {
		if planned := plan.ScopeMatches.FindUnmatched(unmatched.Scope, unmatched.Value); planned != nil {
			remaining = append(remaining, *planned)
		}
	}
	stats.Unmatched = remaining
}
