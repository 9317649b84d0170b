package executor

import (
	"context"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/preview"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/lists"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
)

// Estimate is a [preview.Estimator]. It lists the source with this process's credentials, and returns nil after any error.
func (e *Executor) Estimate(ctx context.Context, spec *config.Spec) *preview.Estimate {
	if spec.SourceConfig.Source.Kafka != nil || spec.SourceConfig.Scopes.Failed != nil {
		return nil
	}
	dryRun := *spec // needs no sink, which only the service's settings may have
	dryRun.DryRun = true
	dryRun.Sink = ""
	run := schema.NewRun("estimate", schema.Foreground, &dryRun, time.Now().UTC())
	var err error
	run.Snapshot, err = e.Sinks.TakeSnapshot(run)
	if err != nil {
		return nil
	}
	x := &execution{Executor: e, Attempt: Attempt{Run: run, Writer: state.MemoryWriter{}}}
	estimate, err := x.countKnownEvents(ctx)
	if err != nil || estimate.KnownObjectCount == 0 {
		return nil
	}
	scopes := &spec.SourceConfig.Scopes
	hasIDScope := len(scopes.UserIDs)+len(scopes.MessageIDs) > 0
	// An archived object is selected if any of its names is.
	hasUncountedNames := spec.SourceConfig.Source.Archive != nil && len(scopes.Events)+len(scopes.ExcludeEvents) > 0
	estimate.IsUpperBound = hasIDScope || hasUncountedNames || scopes.Where != "" || spec.Dedupe
	if spec.Limit != nil {
		estimate.EventCount = min(estimate.EventCount, *spec.Limit)
	}
	return &estimate
}

// countKnownEvents returns the counts of an estimate.
func (x *execution) countKnownEvents(ctx context.Context) (estimate preview.Estimate, err error) {
	sourceCatalog := x.openCatalog(ctx)
	defer sourceCatalog.Close()
	if x.Run.Spec.SourceConfig.Source.Archive == nil && !sourceCatalog.HasEntries(ctx) {
		return estimate, nil
	}
	rules, err := x.compileRules(lists.Suppression{})
	if err != nil {
		return estimate, err
	}
	pruner := x.newPruner(&producer.Plan{IsNew: true}, rules)
	objects, err := x.listObjects(ctx, &input{rules: rules, pruner: pruner})
	if err != nil {
		return estimate, err
	}
	addSummary := func(_ int, objectSummary *summary.Summary) {
		estimate.KnownObjectCount++
		estimate.EventCount += pruner.EstimateEventCount(objectSummary)
	}
	sourceCatalog.LookUp(ctx, objects, pruner.GetDetail(), addSummary)
	for i, object := range objects {
		isArchivedEvents := object.Archived != nil && object.Archived.Kind == schema.ArchivedEvents
		isOtherArchived := object.Archived != nil && !isArchivedEvents && object.Archived.Kind != schema.ArchivedTail
		if object.Skip || isOtherArchived {
			continue
		}
		estimate.ObjectCount++
		switch {
		case object.IsPruned():
			estimate.KnownObjectCount++
		case isArchivedEvents && object.Times != nil:
			addSummary(i, &summary.Summary{EventCount: object.Archived.LineCount, MinTime: object.Times.First, MaxTime: object.Times.Last})
		}
	}
	return estimate, nil
}

func (x *execution) listObjects(ctx context.Context, in *input) ([]schema.Object, error) {
	location, err := x.Validator.ResolveSource(x.Run)
	if err != nil {
		return nil, err
	}
	source, err := x.openSource(ctx, location, in)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	listing, err := source.List(ctx)
	return listing.Objects, err
}
