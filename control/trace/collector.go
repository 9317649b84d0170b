package trace

import (
	"slices"
	"sync"
)

// collector accumulates a [Result] in memory that is proportional to its limit. It is safe for concurrent use.
type collector struct {
	limit int

	mu     sync.Mutex
	result Result
}

func newCollector(limit int) *collector {
	return &collector{limit: limit, result: Result{Events: []*Event{}}}
}

func (c *collector) addEvent(event *Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.result.Events = append(c.result.Events, event)
	if len(c.result.Events)/2 >= c.limit {
		c.dropEarliest()
	}
}

// dropEarliest sorts the events, and drops those beyond the limit. It needs the lock.
func (c *collector) dropEarliest() {
	slices.SortFunc(c.result.Events, compareEvents)
	excessCount := max(0, len(c.result.Events)-c.limit)
	c.result.Events = slices.Delete(c.result.Events, 0, excessCount)
	c.result.OmittedCount += excessCount
}

func (c *collector) countSuppressed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.result.SuppressedCount++
}

func (c *collector) addGap(description string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.result.Gaps = append(c.result.Gaps, description)
}

func (c *collector) buildResult() *Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropEarliest()
	slices.Sort(c.result.Gaps)
	return &c.result
}
