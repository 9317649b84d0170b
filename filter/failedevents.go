package filter

import "sync/atomic"

// FailedEventSet holds the events that a replay of failures selects, and tracks which have been seen.
// After the last Add, it is safe for concurrent use. The zero value is empty.
type FailedEventSet struct {
	// HasOptionalWriteKeys makes an event without a write key match its message id under any write key. Set it before the first Add.
	HasOptionalWriteKeys bool

	indexes map[Fingerprint]int32 // into seen
	seen    []atomic.Bool
	// indexesByID holds, with HasOptionalWriteKeys, the indexes of the events that have a write key.
	indexesByID map[Fingerprint][]int32
}

// ComputeEventKey distinguishes the same messageID under different write keys. Its result is valid only within this process.
func ComputeEventKey(writeKey, messageID []byte) Fingerprint {
	key := computeFingerprint(messageID)
	if len(writeKey) > 0 {
		other := computeFingerprint(writeKey)
		key = Fingerprint{key[0] ^ other[1], key[1] ^ other[0]}
	}
	return key
}

// Add adds an event. If writeKey is empty, messageID matches under any write key.
func (s *FailedEventSet) Add(writeKey, messageID []byte) {
	if s.indexes == nil {
		s.indexes = map[Fingerprint]int32{}
		s.indexesByID = map[Fingerprint][]int32{}
	}
	key := ComputeEventKey(writeKey, messageID)
	if _, exists := s.indexes[key]; exists {
		return
	}
	index := int32(len(s.seen))
	s.indexes[key] = index
	s.seen = append(s.seen, atomic.Bool{})
	if s.HasOptionalWriteKeys && len(writeKey) > 0 {
		idKey := ComputeEventKey(nil, messageID)
		s.indexesByID[idKey] = append(s.indexesByID[idKey], index)
	}
}

// Len returns the number of distinct events in the set.
func (s *FailedEventSet) Len() int { return len(s.seen) }

// MarkSeen marks an event as seen. It reports whether the event is in the set, and whether it was unseen before the call.
func (s *FailedEventSet) MarkSeen(writeKey, messageID []byte) (found, wasUnseen bool) {
	if messageID == nil {
		return false, false
	}
	markIndex := func(index int32) {
		found = true
		if !s.seen[index].Swap(true) {
			wasUnseen = true
		}
	}
	idKey := ComputeEventKey(nil, messageID)
	if index, ok := s.indexes[idKey]; ok {
		markIndex(index)
	}
	if len(writeKey) == 0 {
		for _, index := range s.indexesByID[idKey] {
			markIndex(index)
		}
	} else if index, ok := s.indexes[ComputeEventKey(writeKey, messageID)]; ok {
		markIndex(index)
	}
	return found, wasUnseen
}

// CountUnseen returns the number of events that MarkSeen has not marked.
func (s *FailedEventSet) CountUnseen() (count int) {
	for i := range s.seen {
		if !s.seen[i].Load() {
			count++
		}
	}
	return count
}
