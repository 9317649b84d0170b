package filter

// EventSet holds events by write key and message id, in memory.
type EventSet map[Fingerprint]struct{}

// Add adds an event, and reports whether the set already had it. An event with a nil messageID is never in the set.
func (s EventSet) Add(writeKey, messageID []byte) (wasPresent bool) {
	if messageID == nil {
		return false
	}
	previousCount := len(s)
	s[ComputeEventKey(writeKey, messageID)] = struct{}{}
	return len(s) == previousCount
}
