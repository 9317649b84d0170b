//go:build integration

package cluster

import (
	"slices"
	"testing"
	"time"
)

// logFigures logs the count, median and maximum of durations. No test asserts them, because they depend on the machine's load.
func logFigures(t *testing.T, name string, durations []time.Duration) {
	t.Helper()
	if len(durations) == 0 { // -run has excluded the trials, or they have failed
		return
	}
	sorted := slices.Sorted(slices.Values(durations))
	median := sorted[len(sorted)/2].Round(time.Millisecond)
	maximum := slices.Max(sorted).Round(time.Millisecond)
	t.Logf("%s: %d trials, median %v, maximum %v", name, len(sorted), median, maximum)
}
