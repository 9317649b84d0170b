package query

import (
	"time"

	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/schema"
)

// maxJSONYear is the last year that a plan can store.
const maxJSONYear = 9999

// computeSortTimes returns [schema.Object.Times] for object, or nil if the index does not determine them.
func computeSortTimes(object *index.Object) *schema.TimeBounds {
	// A run can accept the events of such an object with other times, such as those inside an envelope.
	if object.Quarantined {
		return nil
	}
	times := object.EventTimes
	if times[0] > times[1] || times[0] == index.NoLowerBound || times[1] == index.NoUpperBound {
		return nil
	}
	bounds := &schema.TimeBounds{
		First: index.ToTime(times[0]),
		Last:  index.ToTime(times[1]).Add(time.Millisecond - time.Nanosecond), // the index rounds down
	}
	if bounds.First.Year() < 0 || bounds.Last.Year() > maxJSONYear {
		return nil
	}
	return bounds
}
