package filter

import (
	"time"

	"github.com/eventreplay/replay/internal/record"
)

// derivedFields caches the fields of the current item that take work to compute, and that
// the summary, the scopes and the record all read. An edit of the item invalidates them.
type derivedFields struct {
	hasName, hasTime bool
	name             []byte
	time             time.Time
	timeErr          error
}

func (d *derivedFields) invalidate() {
	d.hasName = false
	d.hasTime = false
}

func (d *derivedFields) getName(item *record.Item) []byte {
	if !d.hasName {
		d.name = item.Name()
		d.hasName = true
	}
	return d.name
}

func (d *derivedFields) getEventTime(rules *Rules, item *record.Item) (time.Time, error) {
	if !d.hasTime {
		d.time, d.timeErr = rules.getEventTime(item)
		d.hasTime = true
	}
	return d.time, d.timeErr
}
