package duplicate

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/schema"
)

// computeDigest is the same for two specs that differ only in notation, credentials, time range, or keys that do not select events.
func computeDigest(spec *config.Spec) string {
	scopes := spec.SourceConfig.Scopes
	normalized := config.Spec{ID: formatSource(&spec.SourceConfig), Transform: spec.Transform, Limit: spec.Limit}
	normalized.SourceConfig.Scopes = config.Scopes{
		WriteKeys:      sortUnique(scopes.WriteKeys),
		Events:         normalizeNames(scopes.Events),
		ExcludeEvents:  normalizeNames(scopes.ExcludeEvents),
		UserIDs:        sortUnique(scopes.UserIDs),
		MessageIDs:     sortUnique(scopes.MessageIDs),
		Integrations:   normalizeNames(scopes.Integrations),
		IntegrationIDs: sortUnique(scopes.IntegrationIDs),
		Where:          strings.TrimSpace(scopes.Where),
	}
	normalized.SourceConfig.Mapping = selectScopedFields(&spec.SourceConfig)
	normalized.SourceConfig.Envelope = spec.SourceConfig.Envelope
	return normalized.Digest()
}

// selectScopedFields returns the mapped fields that the scopes compare with their values. The others do not change which events are sent.
func selectScopedFields(source *config.SourceConfig) (mapping config.Mapping) {
	scopes := &source.Scopes
	if len(scopes.WriteKeys) > 0 {
		mapping.WriteKey = source.Mapping.WriteKey
	}
	if len(scopes.Events)+len(scopes.ExcludeEvents) > 0 {
		mapping.Name = source.Mapping.Name
	}
	if len(scopes.MessageIDs) > 0 {
		mapping.MessageID = source.Mapping.MessageID
	}
	if len(scopes.UserIDs) > 0 {
		mapping.UserID = source.Mapping.UserID
		mapping.AnonymousID = source.Mapping.AnonymousID
	}
	return mapping
}

// formatSource returns the same text for a prefix with and without a final "/" or "/**". It omits the
// endpoint, because a spec and the environment can name the same one.
func formatSource(source *config.SourceConfig) string {
	url := strings.TrimSuffix(source.URL(), "/**")
	return strings.TrimSuffix(url, "/")
}

func sortUnique(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

func normalizeNames(names []string) []string {
	normalized := make([]string, len(names))
	for i, name := range names {
		normalized[i] = eventjson.NormalizeName(name)
	}
	return sortUnique(normalized)
}

// resolveExtent returns the range that the run's spec requests.
func resolveExtent(run *schema.Run) schema.Extent {
	bounds, _ := run.Spec.TimeRange(run.Submitted) // validated at submission
	return schema.Extent{From: bounds.From.Time, To: bounds.To.Time, FromOffsets: bounds.From.Offsets, ToOffsets: bounds.To.Offsets}
}

// resolvePlannedExtent also closes an open end: at the planned offsets, and at the last event that a finished run can have read.
func resolvePlannedExtent(run *schema.Run, status *report.Report) schema.Extent {
	extent := resolveExtent(run)
	if extent.To.IsZero() && !run.CanContinue() {
		extent.To = slices.MaxFunc([]time.Time{run.FinishedAt, status.EventTimes.Last, extent.From}, time.Time.Compare)
	}
	if len(status.Ranges) > 0 {
		extent.FromOffsets = map[int32]int64{}
		extent.ToOffsets = map[int32]int64{}
		for _, offsets := range status.Ranges {
			extent.FromOffsets[offsets.Partition] = offsets.From
			extent.ToOffsets[offsets.Partition] = offsets.To
		}
	}
	return extent
}

// intersects is false only if a and b have no time, or no offset, in common.
func intersects(a, b *schema.Extent) bool { return timesIntersect(a, b) && offsetsIntersect(a, b) }

func timesIntersect(a, b *schema.Extent) bool { return !endsBefore(a, b) && !endsBefore(b, a) }

func endsBefore(a, b *schema.Extent) bool { return !a.To.IsZero() && a.To.Before(b.From) }

func offsetsIntersect(a, b *schema.Extent) bool {
	partitions := []int32{config.AllPartitions} // stands for the partitions that no bound lists
	partitions = slices.AppendSeq(partitions, maps.Keys(a.FromOffsets))
	partitions = slices.AppendSeq(partitions, maps.Keys(b.FromOffsets))
	return slices.ContainsFunc(partitions, func(partition int32) bool {
		firstOfA, lastOfA := resolveOffsets(a, partition)
		firstOfB, lastOfB := resolveOffsets(b, partition)
		return max(firstOfA, firstOfB) <= min(lastOfA, lastOfB)
	})
}

// resolveOffsets returns last < first for a partition that extent does not read.
func resolveOffsets(extent *schema.Extent, partition int32) (first, last int64) {
	first, hasFirst := lookUpOffset(extent.FromOffsets, partition)
	if !hasFirst && extent.FromOffsets != nil {
		return 0, -1
	}
	last, hasLast := lookUpOffset(extent.ToOffsets, partition)
	if !hasLast {
		last = math.MaxInt64
	}
	return first, last
}

func lookUpOffset(offsets map[int32]int64, partition int32) (offset int64, found bool) {
	if offset, found := offsets[partition]; found {
		return offset, true
	}
	offset, found = offsets[config.AllPartitions]
	return offset, found
}
