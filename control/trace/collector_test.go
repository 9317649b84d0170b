package trace

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestCollector_RetainsLatestEventsInOrder(t *testing.T) {
	const limit, eventCount = 7, 100
	found := newCollector(limit)
	for _, second := range rand.Perm(eventCount) {
		found.addEvent(&Event{ReceivedAt: time.Unix(int64(second), 0)})
		if count := len(found.result.Events); count > 2*limit {
			t.Fatalf("the collector holds %d events, expected at most %d", count, 2*limit)
		}
	}
	result := found.buildResult()
	if len(result.Events) != limit || result.OmittedCount != eventCount-limit {
		t.Fatalf("got %d events and %d omitted, expected %d and %d", len(result.Events), result.OmittedCount, limit, eventCount-limit)
	}
	for i, event := range result.Events {
		if expected := int64(eventCount - limit + i); event.ReceivedAt.Unix() != expected {
			t.Errorf("event %d has time %d, expected %d", i, event.ReceivedAt.Unix(), expected)
		}
	}
}
