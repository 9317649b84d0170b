package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/envelope"
)

// Limits on the streams and event names that an error message suggests.
const (
	maxCandidates       = 1000
	maxSuggestions      = 8
	maxSuggestionsBytes = 500
)

// Selection is the result of a query.
type Selection struct {
	// Objects is ordered by partition, then by offset.
	Objects []SelectedObject
	// Gaps describes the missing offsets that the query overlaps.
	Gaps []string
	// ChainEnds holds the first offset of each partition that is not archived.
	ChainEnds map[index.PartitionID]int64

	query Query
	// candidateStreams and candidateNames occur within the query's time bounds.
	candidateStreams, candidateNames map[string]bool
}

// SelectedObject is an object that matches a query. Its NameCounts and IDs are zero.
type SelectedObject struct {
	index.Object
	Partition index.PartitionID
	// Pruned is [schema.Object.Pruned].
	Pruned []schema.FilteredCount
}

// NewSelection returns an empty result of q.
func NewSelection(q Query) *Selection {
	return &Selection{query: q, candidateStreams: map[string]bool{}, candidateNames: map[string]bool{}}
}

// Select runs q against logIndex. It fails if more than [reader.MaxObjects] objects match.
func Select(ctx context.Context, logIndex *index.Index, q Query) (*Selection, error) {
	logIndex = logIndex.WithDetail(q.getDetail())
	var selection *Selection
	err := logIndex.WithChains(ctx, func(chains []*index.Chain) error {
		selection = NewSelection(q)
		return selection.scanChains(ctx, logIndex, chains)
	})
	if err != nil {
		return nil, err
	}
	return selection, nil
}

func (s *Selection) scanChains(ctx context.Context, logIndex *index.Index, chains []*index.Chain) error {
	files := slices.DeleteFunc(index.CollectFiles(chains), func(file index.ChainFile) bool {
		return !s.query.matchesFile(file.File)
	})
	objectsByFile := make([][]SelectedObject, len(files))
	objectCount := 0
	err := logIndex.ScanEntries(ctx, files, func(i int, entry *index.Entry) error {
		objectsByFile[i] = s.scanEntry(files[i].Partition, entry)
		objectCount += len(objectsByFile[i])
		if objectCount > reader.MaxObjects {
			return fmt.Errorf("more than %d objects of the archive are in scope; replay a shorter time range or fewer write keys", reader.MaxObjects)
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.Objects = slices.Concat(objectsByFile...)
	s.ChainEnds = index.CollectEnds(chains)
	slices.Sort(s.Gaps)
	return nil
}

// scanEntry returns the matching objects of entry, and records its gaps and candidates.
func (s *Selection) scanEntry(partition index.PartitionID, entry *index.Entry) []SelectedObject {
	var objects []SelectedObject
	for _, object := range entry.Objects {
		if s.query.matchesTime(&object) && s.matchObject(&object) {
			pruned := s.query.prune(&object)
			object.NameCounts = nil
			object.IDs = summary.IDFilters{}
			objects = append(objects, SelectedObject{Object: object, Partition: partition, Pruned: pruned})
		}
	}
	for _, gap := range entry.Gaps {
		if s.query.matchesGap(&gap) {
			s.Gaps = append(s.Gaps, gap.Describe(partition.Number))
		}
	}
	return objects
}

// matchObject applies the query's scopes to object, and records its candidates.
func (s *Selection) matchObject(object *index.Object) bool {
	if object.GetKind() != schema.ArchivedEvents {
		return s.query.matchesNonEvents(object)
	}
	s.addCandidates(object)
	return s.query.matchesScopes(object)
}

// matchItem reports whether item may be in scope, and records its candidates. A field that item lacks may match.
func (s *Selection) matchItem(item *record.Item) bool {
	q := &s.query
	item.ApplyMapping(q.format.Mapping)
	if eventTime, _ := archive.ResolveEventTime(item); !q.bounds.Contains(eventTime) {
		return false
	}
	if q.hasEnvelope || envelope.MayHoldEvents(item) {
		return true
	}
	if !archive.HasFields(item) {
		return !q.hasScopes()
	}
	stream := string(item.WriteKey())
	name := string(item.Name())
	if stream == "" {
		return q.matchesName(name)
	}
	object := &index.Object{Stream: stream, NameCounts: map[string]int64{name: 1}, Digests: q.format.Digests}
	return s.matchObject(object)
}

func (s *Selection) addCandidates(object *index.Object) {
	if len(s.candidateStreams)+len(s.candidateNames) >= maxCandidates {
		return
	}
	s.candidateStreams[cmp.Or(object.Stream, "(none)")] = true
	for name := range object.NameCounts {
		s.candidateNames[name] = true
	}
}

// AddCandidateStream offers stream to [Selection.SuggestStreams].
func (s *Selection) AddCandidateStream(stream string) {
	if len(s.candidateStreams) < maxCandidates {
		s.candidateStreams[stream] = true
	}
}

// SuggestStreams lists a few of the streams within the query's time bounds, for an error message.
func (s *Selection) SuggestStreams() string {
	return formatSuggestions(s.query.streams, s.candidateStreams)
}

// formatSuggestions lists the candidates that are most similar to the first requested value.
func formatSuggestions(requested, candidates map[string]bool) string {
	var target string
	if len(requested) > 0 {
		target = slices.Min(slices.Collect(maps.Keys(requested)))
	}
	nearest := text.FindNearest(target, slices.Sorted(maps.Keys(candidates)), maxSuggestions)
	return text.Truncate(strings.Join(nearest, ", "), maxSuggestionsBytes)
}
