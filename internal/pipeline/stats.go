package pipeline

import (
	"cmp"
	"slices"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
)

// Bounds on the size of the statistics.
const (
	maxCountedNames = 200
	maxNameBytes    = 100
)

// NewDryRunStats returns the initial statistics of a run with these scopes. A job collects statistics if its progress has them.
func NewDryRunStats(scopes config.Scopes) *schema.DryRunStats {
	stats := &schema.DryRunStats{WriteKeys: map[string]int64{}, Events: map[string]int64{}, Unmatched: []schema.UnmatchedValue{}}
	addScope := func(scope string, values []string) {
		for _, value := range values[:min(len(values), maxCountedNames)] {
			if scope != schema.WriteKeysScope {
				value = eventjson.NormalizeName(value)
			}
			stats.Unmatched = append(stats.Unmatched, schema.UnmatchedValue{Scope: scope, Value: value, Nearest: []string{}})
		}
	}
	addScope(schema.WriteKeysScope, scopes.WriteKeys)
	addScope(schema.EventsScope, scopes.Events)
	addScope(schema.ExcludeEventsScope, scopes.ExcludeEvents)
	return stats
}

type statsCollector struct {
	*schema.DryRunStats
	nearestFinder nearestFinder
}

func newStatsCollector(stats *schema.DryRunStats) *statsCollector {
	return &statsCollector{DryRunStats: stats}
}

func (c *statsCollector) observe(r *record.Record) {
	if r.Decision == record.Accepted {
		countName(c.WriteKeys, r.WriteKey)
		countName(c.Events, r.Name)
	}
	for i := len(c.Unmatched) - 1; i >= 0; i-- {
		if unmatched := &c.Unmatched[i]; string(getScopeField(unmatched.Scope, r)) == unmatched.Value {
			c.Unmatched = slices.Delete(c.Unmatched, i, i+1)
		}
	}
	if len(c.Unmatched) > 0 {
		c.nearestFinder.observe(c.Unmatched, r)
	}
}

func countName(counts map[string]int64, name []byte) {
	key := cmp.Or(text.Truncate(string(name), maxNameBytes), "(none)")
	if _, known := counts[key]; !known && len(counts) >= maxCountedNames {
		key = "(other)"
	}
	counts[key]++
}
