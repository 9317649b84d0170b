package query

import (
	"context"
	"slices"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/reader"
)

// ListCandidates is [Source.List] for a lookup, which counts no records. It omits pruned objects and
// the placeholders of replayed records, reads no record, and accepts an empty result.
func (s *Source) ListCandidates(ctx context.Context) (reader.Listing, error) {
	selection, err := Select(ctx, index.New(s.archive, archive.Events), s.query)
	if err != nil {
		return reader.Listing{}, err
	}
	tails, err := s.listTails(ctx, selection.ChainEnds)
	if err != nil {
		return reader.Listing{}, err
	}
	candidates := slices.DeleteFunc(selection.Objects, func(object SelectedObject) bool { return object.Pruned != nil || object.Replayed })
	return reader.Listing{Objects: append(s.orderObjects(candidates), tails.Objects...), Gaps: append(selection.Gaps, tails.Gaps...)}, nil
}
