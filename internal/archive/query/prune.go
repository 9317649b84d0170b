package query

import (
	"context"
	"slices"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/schema"
)

// WithPruner returns q with [SelectedObject.Pruned] set by pruner, which must have the scopes of q.
func (q Query) WithPruner(pruner *summary.Pruner) Query {
	q.pruner = pruner
	return q
}

// getDetail returns the parts of the index that q reads.
func (q Query) getDetail() summary.Detail {
	if q.pruner == nil {
		return summary.Names
	}
	return q.pruner.GetDetail()
}

// prune returns [SelectedObject.Pruned] for an object that matches the other criteria of q.
func (q Query) prune(object *index.Object) []schema.FilteredCount {
	hasFilters := object.GetKind() == schema.ArchivedEvents && object.IDs.Size() > 0
	// The filters identify their id paths, but not the payload under which the built-in ids were read.
	hasSameFormat := object.Digests.Scopes == q.format.Digests.Scopes
	if q.pruner == nil || !hasFilters || !hasSameFormat {
		return nil
	}
	return q.pruner.PruneByID(object.Summarize())
}

// FindCandidates returns the objects that may hold a record in scopes and bounds, in the order of [Selection.Objects].
// It reads only the index. Any id matches a quarantined object, and one without filters for the id paths of mapping, which may be nil.
func FindCandidates(ctx context.Context, logIndex *index.Index, scopes config.Scopes, bounds config.Range, mapping *eventjson.Mapping) ([]SelectedObject, error) {
	q := New(scopes, bounds).WithPruner(summary.NewPruner(scopes, bounds, mapping))
	q.format = archive.NewFormat(logIndex.Log.Format.IsRaw, mapping)
	q.includesNonEvents = true
	selection, err := Select(ctx, logIndex, q)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(selection.Objects, func(object SelectedObject) bool {
		return object.Pruned != nil || object.Replayed
	}), nil
}
