package executor

import (
	"context"
	"fmt"
	"math"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/catalog"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/lists"
	"github.com/eventreplay/replay/internal/pipeline"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/reader"
)

// input is what a run reads, and the rules that it applies.
type input struct {
	plan          *producer.Plan
	source        reader.Source
	rules         *filter.Rules
	suppression   lists.Suppression
	failedEvents  *failedEvents    // nil without scopes.failed
	pruner        *summary.Pruner  // nil unless the attempt decides which objects are pruned
	catalog       *catalog.Catalog // nil unless the source has one
	sliceByObject []int            // nil unless the run is shared
}

func (in *input) close() {
	in.catalog.Close()
	_ = in.source.Close() // it was only read
}

// loadInput opens the source, and loads the run's plan or creates and stores it.
func (x *execution) loadInput(ctx context.Context) (*input, error) {
	// This also authorizes the files that scopes.failed names, so it comes first.
	location, err := x.Validator.ResolveSource(x.Run)
	if err != nil {
		return nil, err
	}
	in := new(input)
	in.suppression, err = lists.LoadSuppression(ctx, x.Settings.Suppress, x.Metrics)
	if err != nil {
		return nil, err
	}
	in.rules, err = x.compileRules(in.suppression)
	if err != nil {
		return nil, err
	}
	in.plan, err = x.loadOrPreparePlan(ctx)
	if err != nil {
		return nil, err
	}
	in.pruner = x.newPruner(in.plan, in.rules)
	if x.Run.Spec.SourceConfig.Scopes.Failed != nil {
		in.failedEvents, err = x.loadFailedEvents(ctx, in.plan, in.pruner)
		if err != nil {
			return nil, err
		}
		in.rules.FailedEvents = &in.failedEvents.set
	}
	in.source, err = x.openSource(ctx, location, in)
	if err != nil {
		return nil, &pipeline.SourceError{Err: err}
	}
	in.catalog = x.openCatalog(ctx)
	if in.plan.IsNew {
		if err := x.completePlan(ctx, in); err != nil {
			in.close()
			return nil, err
		}
	} else if in.plan.SliceCount > 0 {
		in.sliceByObject = assignSlices(in.plan.Objects, in.plan.SliceCount)
	}
	x.watchdog.RecordProgress()
	return in, nil
}

func (x *execution) compileRules(suppression lists.Suppression) (*filter.Rules, error) {
	version := x.Run.RulesVersion
	if err := schema.CheckVersion("run "+x.Run.ID, int(version), int(record.LatestRules)); err != nil {
		return nil, err
	}
	snapshot := x.Run.Snapshot
	spec := snapshot.ResolveSpec(x.Run.Spec)
	if err := x.Settings.CheckMapping(spec, snapshot.Mapping); err != nil { // suppress may be newer than the run
		return nil, err
	}
	rules, err := filter.CompileVersion(version, spec, snapshot.Sink, x.Run.Submitted, snapshot.MaxEventBytes)
	if err != nil {
		return nil, err
	}
	rules.SuppressedIDs = suppression.IDs
	return rules, nil
}

// loadOrPreparePlan returns the stored plan, or a new one that has only the sink's part.
func (x *execution) loadOrPreparePlan(ctx context.Context) (plan *producer.Plan, err error) {
	err = x.retrySink(ctx, func() (err error) {
		plan, err = x.destination.LoadPlan(ctx, x.store)
		if err != nil || plan != nil {
			return err
		}
		plan = &producer.Plan{IsNew: true}
		if err := x.destination.PreparePlan(ctx, plan); err != nil {
			return err
		}
		return x.planVerification(ctx, plan)
	})
	return plan, err
}

// completePlan lists the source into a new plan, and stores the plan.
func (x *execution) completePlan(ctx context.Context, in *input) error {
	plan := in.plan
	source := in.source
	if plan.HasNoPendingFailure() {
		return x.retrySink(ctx, func() error { return x.destination.SavePlan(ctx, x.store, plan) })
	}
	listing, err := x.listSource(ctx, source)
	if err != nil {
		return &pipeline.SourceError{Err: err}
	}
	x.applyCatalog(ctx, in, listing.Objects)
	if x.Run.Snapshot.Order != config.OrderReceived || in.rules.CanChangeEventTimes() {
		for i := range listing.Objects {
			listing.Objects[i].Times = nil
		}
	}
	plan.Objects = listing.Objects
	plan.ObjectCount = len(listing.Objects)
	plan.SliceCount = min(x.Run.Snapshot.MaxSlices, len(listing.Objects))
	plan.Ranges = listing.Ranges
	plan.Gaps.Add(listing.Gaps...)
	in.recordPrunedMatches()
	for _, object := range listing.Objects {
		plan.Size += object.Size
		if object.Cold && !object.Skip {
			plan.ColdObjects.Add(source.Name(object))
		}
	}
	if cold := plan.ColdObjects; cold.Count > 0 {
		x.Logger.Warn("some objects need restoring, and will fail", "run_id", x.Run.ID, "count", cold.Count, "first", cold.First)
	}
	return x.retrySink(ctx, func() error { return x.destination.SavePlan(ctx, x.store, plan) })
}

// listSource returns, for a retry, the current version of each object that failed in the original run.
func (x *execution) listSource(ctx context.Context, source reader.Source) (listing reader.Listing, err error) {
	if x.Run.RetryOf == "" {
		return source.List(ctx)
	}
	for _, failure := range x.View.ListFailures(x.Run.RetryOf, math.MaxInt) {
		listing.Objects = append(listing.Objects, failure.Unread)
	}
	refresher, canRefresh := source.(reader.Refresher)
	if !canRefresh || len(listing.Objects) == 0 {
		return listing, fmt.Errorf("run %s has left nothing that can be read again", x.Run.RetryOf)
	}
	return listing, refresher.Refresh(ctx, listing.Objects)
}
