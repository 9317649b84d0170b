package httpsink

import (
	"slices"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/producer"
)

const (
	// Segment's limits, 500 KB and 2,500 events, apply to every protocol. One larger event has a request of its own.
	maxRequestBytes  = 500_000 - len(batchPrefix+batchSuffix)
	maxRequestEvents = 2500
	// minSequenceEvents prevents a small batch from becoming many small requests.
	minSequenceEvents = 100
)

// request is one POST. Its events have one write key, if the protocol needs that.
type request struct {
	writeKey     string
	eventIndexes []int // in the batch, ascending
	byteCount    int
}

func (r *request) hasCapacity(eventBytes int) bool {
	return len(r.eventIndexes) < maxRequestEvents && r.byteCount+eventBytes <= maxRequestBytes
}

// sequence is a list of requests that are sent one at a time. It holds all of a batch's events of its users.
type sequence struct {
	requests []*request // not yet acknowledged
	refusals []producer.Refusal

	eventCount int
	// indexesByWriteKey holds indexes into requests, ascending. Only planning uses it.
	indexesByWriteKey map[string][]int
}

// addEvent adds an event to the first request at or after minIndex that can take it, and returns that request's index.
func (s *sequence) addEvent(eventIndex, eventBytes int, writeKey []byte, minIndex int) int {
	index := s.findRequest(eventBytes, writeKey, minIndex)
	if index < 0 {
		index = len(s.requests)
		added := &request{writeKey: string(writeKey)}
		s.requests = append(s.requests, added)
		s.indexesByWriteKey[added.writeKey] = append(s.indexesByWriteKey[added.writeKey], index)
	}
	selected := s.requests[index]
	selected.eventIndexes = append(selected.eventIndexes, eventIndex)
	selected.byteCount += eventBytes
	return index
}

func (s *sequence) findRequest(eventBytes int, writeKey []byte, minIndex int) int {
	indexes := s.indexesByWriteKey[string(writeKey)]
	start, _ := slices.BinarySearch(indexes, minIndex)
	for _, index := range indexes[start:] {
		if s.requests[index].hasCapacity(eventBytes) {
			return index
		}
	}
	return -1
}

// splitFirstRequest replaces the first request, which has several events, with its two halves.
func (s *sequence) splitFirstRequest() {
	first := s.requests[0]
	middle := len(first.eventIndexes) / 2
	s.requests = slices.Replace(s.requests, 0, 1,
		&request{writeKey: first.writeKey, eventIndexes: first.eventIndexes[:middle]},
		&request{writeKey: first.writeKey, eventIndexes: first.eventIndexes[middle:]})
}

// planSequences distributes events over sequences that can be sent concurrently, and keeps each user's events in order.
// The result is not nil. Users whose first events have one write key share a sequence, so that requests are large.
func planSequences(events []record.Record, concurrency int, separatesWriteKeys bool) []*sequence {
	sequences := []*sequence{}
	targetEventCount := max(minSequenceEvents, (len(events)+concurrency-1)/concurrency)
	openSequences := map[string]*sequence{} // by write key
	for eventIndex, owner := range groupByUser(events) {
		var writeKey []byte
		if separatesWriteKeys {
			writeKey = events[eventIndex].WriteKey
		}
		if owner.sequence == nil {
			open := openSequences[string(writeKey)]
			if open == nil || open.eventCount >= targetEventCount {
				open = &sequence{indexesByWriteKey: map[string][]int{}}
				openSequences[string(writeKey)] = open
				sequences = append(sequences, open)
			}
			open.eventCount += owner.eventCount
			owner.sequence = open
		}
		eventBytes := len(events[eventIndex].Value) + 1 // with its separator
		owner.requestIndex = owner.sequence.addEvent(eventIndex, eventBytes, writeKey, owner.requestIndex)
	}
	return sequences
}
