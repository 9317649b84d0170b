package pipeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/extsort"
	"github.com/eventreplay/replay/internal/schema"
)

// readOrder is the order in which a sorted run reads its objects: by the least sort key that each can hold,
// so that those without a bound come first. An object's rank is its position in that order. The order
// depends only on the plan, and is that of the plan if no object has times.
type readOrder struct {
	job *Job
	// usesTimes is set if the objects' times determine the order.
	usesTimes bool
	indexes   []int32 // by rank
}

func newReadOrder(job *Job) *readOrder {
	o := &readOrder{
		job:       job,
		usesTimes: job.Order == config.OrderReceived && !job.deduplicatesOnDisk(),
		indexes:   make([]int32, len(job.Objects)),
	}
	for i := range o.indexes {
		o.indexes[i] = int32(i)
	}
	slices.SortFunc(o.indexes, func(a, b int32) int {
		return cmp.Or(compareFirstTimes(o.getTimes(int(a)), o.getTimes(int(b))), cmp.Compare(a, b))
	})
	return o
}

// compareFirstTimes orders nil before any time.
func compareFirstTimes(a, b *schema.TimeBounds) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	return a.First.Compare(b.First)
}

func (o *readOrder) getIndex(rank int) int { return int(o.indexes[rank]) }

// getTimes returns the bounds that the run relies on for an object, or nil.
func (o *readOrder) getTimes(objectIndex int) *schema.TimeBounds {
	if !o.usesTimes {
		return nil
	}
	return o.job.Objects[objectIndex].Times
}

// computeWatermark returns the least sort key that the objects from rank on can hold. isKnown is false if any key is possible.
func (o *readOrder) computeWatermark(rank int) (watermark extsort.Key, isKnown bool) {
	objectIndex := o.getIndex(rank)
	if o.job.deduplicatesOnDisk() { // no record may leave the sort before every id is known
		return extsort.Key{}, false
	}
	if o.job.Order != config.OrderReceived {
		return encodeSortKey(time.Time{}, objectIndex, 0), true
	}
	times := o.getTimes(objectIndex)
	if times == nil {
		return extsort.Key{}, false
	}
	return encodeSortKey(times.First, objectIndex, 0), true
}

// hasWatermark reports whether records can be delivered before the last object is read.
func (o *readOrder) hasWatermark() bool {
	if len(o.indexes) == 0 {
		return false
	}
	_, isKnown := o.computeWatermark(len(o.indexes) - 1)
	return isKnown
}

// endsBefore reports whether every sort key of an object is known to precede key.
func (o *readOrder) endsBefore(objectIndex int, key schema.SortKey) bool {
	times := o.getTimes(objectIndex)
	if times == nil {
		return false
	}
	return cmp.Or(times.Last.Compare(key.Time), cmp.Compare(objectIndex, key.Position.Object)) < 0
}
