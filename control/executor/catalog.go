package executor

import (
	"context"

	"github.com/eventreplay/replay/internal/catalog"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
)

// openCatalog returns nil unless the run's source is a glob of objects, read under rules that summaries describe.
func (x *execution) openCatalog(ctx context.Context) *catalog.Catalog {
	run := x.Run
	sourceConfig := run.Snapshot.ResolveSpec(run.Spec).SourceConfig
	if sourceConfig.Source.Location().Kind == "" || run.RulesVersion == record.RulesV0 {
		return nil
	}
	source := catalog.Source{Config: sourceConfig, RulesVersion: run.RulesVersion, MaxEventBytes: run.Snapshot.MaxEventBytes}
	storeCtx := context.WithoutCancel(ctx) // as for the source's store
	return catalog.Open(storeCtx, x.Catalog, source, x.Logger.With("run_id", run.ID))
}

// applyCatalog sets, on each of a new plan's objects that has an entry, whether it is pruned, and its times.
func (x *execution) applyCatalog(ctx context.Context, in *input, objects []schema.Object) {
	if in.pruner == nil {
		return
	}
	in.catalog.LookUp(ctx, objects, in.pruner.GetDetail(), func(objectIndex int, objectSummary *summary.Summary) {
		object := &objects[objectIndex]
		object.Pruned = in.pruner.Prune(objectSummary)
		object.IsCataloged = !object.IsPruned()
		object.Times = objectSummary.ComputeSortTimes(x.Run.Submitted)
	})
}
