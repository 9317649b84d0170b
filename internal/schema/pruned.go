package schema

// FilteredCount is the number of events that one reason filters.
type FilteredCount struct {
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
}

// PrunedCounters counts what a run did not read, because a summary showed that the scopes filter all of it.
// The objects also count as done, and the events as read and filtered.
type PrunedCounters struct {
	Objects int   `json:"objects"`
	Bytes   int64 `json:"bytes"`
	Events  int64 `json:"events"`
}

// Add adds other to c.
func (c *PrunedCounters) Add(other PrunedCounters) {
	c.Objects += other.Objects
	c.Bytes += other.Bytes
	c.Events += other.Events
}
