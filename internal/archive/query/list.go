package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
)

// maxGapsInError limits the gaps that the error for an empty selection lists.
const maxGapsInError = 3

// errMatchFound ends a read, which [reader.Request] allows only through an error.
var errMatchFound = errors.New("a record matches the query")

// List returns the objects that match the query, and the gaps that it overlaps. The objects of
// a partition are in offset order, partitions are interleaved by time, and their tails come last.
//
// It is an error if no record can match, except in a failed-only run. Such a run also gets no gaps,
// because it reports each missing event as not found.
func (s *Source) List(ctx context.Context) (reader.Listing, error) {
	selection, err := Select(ctx, index.New(s.archive, archive.Events), s.query)
	if err != nil {
		return reader.Listing{}, err
	}
	tails, err := s.listTails(ctx, selection.ChainEnds)
	if err != nil {
		return reader.Listing{}, err
	}
	objects := append(s.orderObjects(selection.Objects), tails.Objects...)
	moveEventsToFront(objects)
	if s.query.isFailedOnly {
		return reader.Listing{Objects: objects}, nil
	}
	selection.Gaps = append(selection.Gaps, tails.Gaps...)
	hasMatch, err := s.findMatch(ctx, objects, selection)
	if err != nil {
		return reader.Listing{}, err
	}
	if !hasMatch {
		return reader.Listing{}, s.newEmptySelectionError(selection)
	}
	return reader.Listing{Objects: objects, Gaps: selection.Gaps}, nil
}

// orderObjects sorts selected by first record time. It overwrites that time with a value that
// never decreases within a partition, so that the sort preserves offset order.
func (s *Source) orderObjects(selected []SelectedObject) []reader.Object {
	now := time.Now().UnixMilli()
	previousTimes := map[index.PartitionID]int64{}
	for i := range selected {
		object := &selected[i]
		sortTime := object.RecordTimes[0]
		if sortTime == 0 { // a rebuilt index has no record times for an object without metadata
			sortTime = object.EventTimes[0]
		}
		sortTime = min(sortTime, now)
		sortTime = max(sortTime, previousTimes[object.Partition])
		previousTimes[object.Partition] = sortTime
		object.RecordTimes[0] = sortTime
	}
	slices.SortStableFunc(selected, func(a, b SelectedObject) int {
		return cmp.Compare(a.RecordTimes[0], b.RecordTimes[0])
	})
	ordered := make([]reader.Object, len(selected))
	for i := range selected {
		ordered[i] = selected[i].Resolve(s.archive)
		ordered[i].Pruned = selected[i].Pruned
		switch {
		case !s.query.hasIndexedTimes(&selected[i].Object):
			ordered[i].Archived.HasOtherTimes = true
		case !s.query.hasEnvelope:
			ordered[i].Times = computeSortTimes(&selected[i].Object)
		}
	}
	return ordered
}

// moveEventsToFront moves the first object of events, or else the first tail, to index 0. A run
// fails if it starts with many consecutive rejects, and quarantining makes rejects consecutive.
func moveEventsToFront(objects []reader.Object) {
	i := slices.IndexFunc(objects, func(object reader.Object) bool {
		return object.Archived.Kind == schema.ArchivedEvents || isTail(&object)
	})
	if i > 0 {
		first := objects[i]
		copy(objects[1:], objects[:i])
		objects[0] = first
	}
}

// findMatch reports whether objects may hold a record that is in scope. The index answers that
// for objects of events; any others are read up to the first such record.
func (s *Source) findMatch(ctx context.Context, objects []reader.Object, selection *Selection) (bool, error) {
	for _, object := range objects {
		if object.Archived.Kind == schema.ArchivedEvents {
			return true, nil
		}
		err := s.Read(ctx, reader.Request{
			Object:        object,
			From:          object.Start,
			IsRaw:         s.query.format.IsRaw,
			ReserveMemory: func(int) error { return nil },
			ReportGap:     func(int64, int64) error { return errMatchFound },
			Visit: func(item *record.Item) error {
				if selection.matchItem(item) {
					return errMatchFound
				}
				return nil
			},
		})
		// The run itself reports an object that fails, and retries one that is unavailable.
		_, isObjectErr := errors.AsType[*reader.ObjectError](err)
		if isObjectErr || errors.Is(err, errMatchFound) || errors.Is(err, reader.ErrTransient) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

func (s *Source) newEmptySelectionError(selection *Selection) error {
	reasons := []string{"the archive holds no events in that time range; `replayctl archive status` shows what it covers"}
	if len(selection.candidateStreams) > 0 {
		reasons = []string{
			"write keys at that time: " + selection.SuggestStreams(),
			"event names: " + formatSuggestions(s.query.names, selection.candidateNames),
		}
	}
	gapCount := min(len(selection.Gaps), maxGapsInError)
	reasons = append(reasons, selection.Gaps[:gapCount]...)
	return fmt.Errorf("nothing in %s is in scope: %s", s.archive.URL(), strings.Join(reasons, "; "))
}
