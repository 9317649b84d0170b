package httpsink

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/eventreplay/replay/internal/record"
)

func generateEvents(random *rand.Rand) []record.Record {
	userCount := 1 + random.IntN(2000)
	maxValueBytes := []int{10, 2000, 600_000}[random.IntN(3)]
	value := make([]byte, maxValueBytes)
	events := make([]record.Record, random.IntN(6000))
	for i := range events {
		e := &events[i]
		e.WriteKey = fmt.Append(nil, "key", random.IntN(3))
		e.Value = value[:random.IntN(maxValueBytes)]
		if random.IntN(2) == 0 {
			e.UserID = fmt.Append(nil, "user", random.IntN(userCount))
		}
		if random.IntN(4) == 0 {
			e.AnonymousID = fmt.Append(nil, "anonymous", random.IntN(userCount))
		}
	}
	return events
}

func TestPlanSequences_KeepsOrderOfEachIDWithinRequestLimits(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		events := generateEvents(random)
		type location struct{ sequenceIndex, eventIndex int }
		lastByID := map[string]location{}
		planned := map[int]bool{}
		for sequenceIndex, s := range planSequences(events, 1+random.IntN(16), true) {
			for _, r := range s.requests {
				byteCount := 0
				for _, eventIndex := range r.eventIndexes {
					e := &events[eventIndex]
					if planned[eventIndex] || string(e.WriteKey) != r.writeKey {
						t.Fatalf("seed %d: event %d is planned twice, or under write key %s", seed, eventIndex, r.writeKey)
					}
					planned[eventIndex] = true
					byteCount += len(e.Value) + 1
					for _, id := range []string{string(e.UserID), string(e.AnonymousID)} {
						last, isKnown := lastByID[id]
						if id != "" && isKnown && (last.sequenceIndex != sequenceIndex || last.eventIndex > eventIndex) {
							t.Fatalf("seed %d: event %d of %s in sequence %d follows %+v", seed, eventIndex, id, sequenceIndex, last)
						}
						lastByID[id] = location{sequenceIndex, eventIndex}
					}
				}
				if count := len(r.eventIndexes); count > maxRequestEvents || (count > 1 && byteCount > maxRequestBytes) {
					t.Fatalf("seed %d: a request has %d events and %d bytes", seed, count, byteCount)
				}
			}
		}
		if len(planned) != len(events) {
			t.Fatalf("seed %d: %d events are planned, expected %d", seed, len(planned), len(events))
		}
	}
}
