// Package status summarizes the contents of an archive from its index.
package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/failurelog"
)

// Report is the output of `replayctl archive status`. JSON fields may be added, but never removed.
type Report struct {
	URL      string   `json:"url"`
	Events   Coverage `json:"events"`
	Failures Coverage `json:"failures"`
	// Topics covers the topics besides ingest.topic.
	Topics []TopicCoverage `json:"topics"`
}

// TopicCoverage summarizes the events of one topic.
type TopicCoverage struct {
	Topic string `json:"topic"`
	// IsListed is false if archive.topics does not list the topic, so that nothing is added or expired.
	IsListed bool `json:"listed"`
	Coverage
}

// Coverage summarizes one log.
type Coverage struct {
	// Count is the number of valid records.
	Count            int64 `json:"count"`
	QuarantinedCount int64 `json:"kept_aside"`
	TombstoneCount   int64 `json:"tombstones,omitempty"`
	ObjectCount      int   `json:"objects"`
	Bytes            int64 `json:"bytes"`
	// StaleObjectCount is the number of objects that are indexed under another payload or mapping than that of the settings.
	StaleObjectCount int `json:"stale_objects,omitempty"`
	// StreamCounts counts events by write key ("" for none), or failures by integration id.
	StreamCounts map[string]int64     `json:"streams"`
	FirstTime    time.Time            `json:"first,omitzero"`
	LastTime     time.Time            `json:"last,omitzero"`
	LastFlush    time.Time            `json:"last_flush,omitzero"`
	Gaps         []string             `json:"gaps"`
	Pending      []query.PendingRange `json:"pending"`

	eventTimes index.Interval
	digests    archive.FormatDigests
}

// ReadReport reads every index of a. liveTopics may be nil, and a log that it has no topic for reports no pending ranges.
func ReadReport(ctx context.Context, a *archive.Archive, settings *config.Settings, liveTopics *LiveTopics) (*Report, error) {
	liveTopics = cmp.Or(liveTopics, new(LiveTopics))
	indexes, err := index.ListEventIndexes(ctx, a, settings)
	if err != nil {
		return nil, err
	}
	report := &Report{URL: a.URL(), Topics: []TopicCoverage{}}
	for _, eventIndex := range indexes {
		topic := eventIndex.Archive.Topic
		coverage, err := readCoverage(ctx, eventIndex, liveTopics.Events[topic])
		if err != nil {
			return nil, err
		}
		if topic == "" {
			report.Events = coverage
			continue
		}
		report.Topics = append(report.Topics, TopicCoverage{Topic: topic, IsListed: settings.Archive.FindTopic(topic) != nil, Coverage: coverage})
	}
	report.Failures, err = readCoverage(ctx, index.New(a, failurelog.Log), liveTopics.Failures)
	if err != nil {
		return nil, err
	}
	return report, nil
}

// LiveTopics holds the topics that the logs are archived from. One that cannot be reached is nil.
type LiveTopics struct {
	// Events is by [archive.Archive.Topic].
	Events   map[string]*query.LiveTopic
	Failures *query.LiveTopic
}

func readCoverage(ctx context.Context, logIndex *index.Index, liveTopic *query.LiveTopic) (Coverage, error) {
	logIndex = logIndex.WithDetail(summary.Names)
	var coverage Coverage
	var chainEnds map[index.PartitionID]int64
	err := logIndex.WithChains(ctx, func(chains []*index.Chain) error {
		// Empty collections, unlike nil ones, are not encoded as null.
		coverage = Coverage{StreamCounts: map[string]int64{}, Gaps: []string{}, Pending: []query.PendingRange{}, eventTimes: index.Empty}
		coverage.digests = logIndex.Log.Format.Digests
		chainEnds = index.CollectEnds(chains)
		files := index.CollectFiles(chains)
		return logIndex.ScanEntries(ctx, files, func(i int, entry *index.Entry) error {
			coverage.addEntry(files[i].Partition.Number, entry)
			return nil
		})
	})
	if err != nil {
		return Coverage{}, err
	}
	slices.Sort(coverage.Gaps)
	pending, err := liveTopic.FindPendingRanges(ctx, logIndex, chainEnds)
	if err != nil {
		return Coverage{}, err
	}
	coverage.Pending = append(coverage.Pending, pending...)
	return coverage, nil
}

func (c *Coverage) addEntry(partition int32, entry *index.Entry) {
	for i := range entry.Objects {
		c.addObject(&entry.Objects[i])
	}
	for _, gap := range entry.Gaps {
		if gap.IsLoss() {
			c.Gaps = append(c.Gaps, gap.Describe(partition))
		}
	}
	if archivedAt := index.ToTime(entry.ArchivedAt); archivedAt.After(c.LastFlush) {
		c.LastFlush = archivedAt
	}
}

func (c *Coverage) addObject(object *index.Object) {
	c.ObjectCount++
	c.Bytes += object.Size
	if object.Digests != c.digests {
		c.StaleObjectCount++
	}
	if object.Replayed {
		return
	}
	if object.Quarantined {
		c.QuarantinedCount += object.LineCount - object.TombstoneCount - object.ErasedCount
		c.TombstoneCount += object.TombstoneCount
		return
	}
	c.Count += object.LineCount - object.ErasedCount
	c.StreamCounts[object.Stream] += object.LineCount - object.ErasedCount
	c.eventTimes = c.eventTimes.Union(object.EventTimes)
	c.FirstTime = index.ToTime(c.eventTimes[0])
	c.LastTime = index.ToTime(c.eventTimes[1])
}
