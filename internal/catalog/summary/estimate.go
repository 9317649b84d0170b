package summary

import (
	"math"
	"time"

	"github.com/eventreplay/replay/internal/record"
)

// EstimateEventCount returns about how many of the object's events pass the write key, name and time scopes,
// if they are spread evenly between its first and last time.
func (s *Scopes) EstimateEventCount(summary *Summary) int64 {
	if !s.MayMatch(summary) {
		return 0
	}
	var count int64
	for _, group := range summary.listGroups() {
		if s.decideGroup(&group) == record.Accepted {
			count += group.Count
		}
	}
	return int64(math.Round(float64(count) * s.computeFractionInRange(summary)))
}

func (s *Scopes) computeFractionInRange(summary *Summary) float64 {
	toSeconds := func(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 } // a time.Duration overflows at 292 years
	first := toSeconds(summary.MinTime)
	last := toSeconds(summary.MaxTime)
	duration := last - first
	if from := s.timeRange.From.Time; !from.IsZero() {
		first = max(first, toSeconds(from))
	}
	if to := s.timeRange.To.Time; !to.IsZero() {
		last = min(last, toSeconds(to))
	}
	switch {
	case last < first:
		return 0
	case duration == 0:
		return 1
	}
	return (last - first) / duration
}
