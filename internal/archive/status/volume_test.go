package status

import (
	"slices"
	"testing"
	"time"

	"github.com/eventreplay/replay/internal/archive/index"
)

func TestVolume_SpreadsEventsOverTheirBoundsAndListsLosses(t *testing.T) {
	const minute = 60_000
	entry := &index.Entry{
		Objects: []index.Object{
			{LineCount: 40, EventTimes: index.Interval{0, 4*minute - 1}},
			{LineCount: 7, EventTimes: index.Interval{2 * minute, 2 * minute}},
			{LineCount: 5, EventTimes: index.Interval{minute - 1, minute - 1}},
			{LineCount: 1000, EventTimes: index.Interval{minute, minute}, Replayed: true},
		},
		Gaps: []index.Gap{
			{Cause: index.GapTruncated, Times: index.Interval{3 * minute, index.NoUpperBound}},
			{Cause: index.GapBeforeArchive, Times: index.Unbounded},
		},
	}
	volume := &Volume{files: []*fileVolume{summarizeEntry(0, entry)}}
	start := index.ToTime(minute)
	if counts, expected := volume.CountEvents(start, time.Minute, 4), []float64{10, 17, 10, 0}; !slices.Equal(counts, expected) {
		t.Errorf("the counts are %v, expected %v", counts, expected)
	}
	for length, expectedCount := range map[time.Duration]int{time.Minute: 0, time.Hour: 1} {
		if gaps := volume.ListGaps(start, start.Add(length)); len(gaps) != expectedCount {
			t.Errorf("the first %v have the gaps %v, expected %d", length, gaps, expectedCount)
		}
	}
}
