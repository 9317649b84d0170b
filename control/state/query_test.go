package state

import (
	"slices"
	"testing"

	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/internal/schema"
)

func TestListFailures_ReturnsFirstFailuresWithoutVisitingOthers(t *testing.T) {
	view := NewView()
	writer := MemoryWriter{View: view}
	keys := RunKeys("a")
	addFailures := func(objectIndexes ...int) {
		for _, index := range objectIndexes {
			kafkatest.RequireNoError(t, writer.Commit(t.Context(), nil, keys.Failure(index).Set(&schema.ObjectFailure{Index: index})))
		}
	}
	addFailures(700, 64, 3, 63, 5)
	kafkatest.RequireNoError(t, writer.Commit(t.Context(), nil, keys.Failure(5).Delete()))
	var objectIndexes []int
	for _, failure := range view.ListFailures("a", 3) {
		objectIndexes = append(objectIndexes, failure.Index)
	}
	if expected := []int{3, 63, 64}; !slices.Equal(objectIndexes, expected) {
		t.Errorf("got the objects %v, expected %v", objectIndexes, expected)
	}

	countAllocations := func() float64 { return testing.AllocsPerRun(100, func() { view.ListFailures("a", 3) }) }
	allocationsBefore := countAllocations()
	for index := range 5000 {
		addFailures(1000 + index)
	}
	const tolerance = 5 // the race detector discards pooled buffers at random
	if allocations := countAllocations(); allocations > allocationsBefore+tolerance {
		t.Errorf("5000 later failures raise the allocations from %v to %v", allocationsBefore, allocations)
	}
}

func TestBuildSharedLimitsTombstones_WaitsForCancelledRunsSlices(t *testing.T) {
	const revision = 2
	for _, test := range []struct {
		name            string
		run             schema.Run
		sliceRevisions  []int
		expectsDeletion bool
	}{
		{name: "confirmed", run: schema.Run{State: schema.Cancelled}, sliceRevisions: []int{revision, revision}, expectsDeletion: true},
		{name: "no plan", run: schema.Run{State: schema.Cancelled}, expectsDeletion: true},
		{name: "unconfirmed", run: schema.Run{State: schema.Cancelled}, sliceRevisions: []int{revision, revision - 1}},
		{name: "still planning", run: schema.Run{State: schema.Cancelled, Stopping: true}},
		{name: "failed", run: schema.Run{State: schema.Failed}, sliceRevisions: []int{revision, revision}},
	} {
		keys := RunKeys("a")
		test.run.Revision = revision
		entries := []Entry{keys.Record().Set(&test.run), keys.SharedLimits().Set(new(schema.Limits))}
		for slice, sliceRevision := range test.sliceRevisions {
			entries = append(entries, keys.Plan().Set(&schema.Plan{SliceCount: slice + 1}), keys.Activity(slice).Set(&schema.Activity{Revision: sliceRevision}))
		}
		view := NewView()
		kafkatest.RequireNoError(t, MemoryWriter{View: view}.Commit(t.Context(), nil, entries...))
		if tombstones := view.BuildSharedLimitsTombstones(); (len(tombstones) > 0) != test.expectsDeletion {
			t.Errorf("%s: got the tombstones %v, expected a deletion: %t", test.name, tombstones, test.expectsDeletion)
		}
	}
}
