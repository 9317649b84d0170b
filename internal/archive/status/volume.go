package status

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/schema"
)

// mergeResolution is in milliseconds. The objects of a file whose bounds are the same at this resolution count as one.
const mergeResolution = 60_000

// Volume holds the archived events and the gaps of one topic, by time. It is immutable.
type Volume struct {
	// Topic is "" for ingest.topic.
	Topic     string
	LastFlush time.Time

	files []*fileVolume
}

// TimedGap is a loss of data, with the bounds of its times.
type TimedGap struct {
	Times       index.Interval
	Description string
}

// fileVolume summarizes one index file.
type fileVolume struct {
	counts     []timedCount
	gaps       []TimedGap
	archivedAt time.Time
}

type timedCount struct {
	times index.Interval
	count int64
}

// VolumeReader downloads each rollup of an index once. Its zero value is ready, and it is not safe for concurrent use.
type VolumeReader struct {
	filesByKey map[string]*fileVolume
}

// ReadVolumes returns the volume of ingest.topic, and then that of each other archived topic.
func (r *VolumeReader) ReadVolumes(ctx context.Context, a *archive.Archive, settings *config.Settings) ([]*Volume, error) {
	indexes, err := index.ListEventIndexes(ctx, a, settings)
	if err != nil {
		return nil, err
	}
	var volumes []*Volume
	currentFiles := map[string]*fileVolume{}
	for _, eventIndex := range indexes {
		volume, err := r.readVolume(ctx, eventIndex.WithDetail(summary.Totals), currentFiles)
		if err != nil {
			return nil, err
		}
		volumes = append(volumes, volume)
	}
	r.filesByKey = currentFiles
	return volumes, nil
}

// readVolume adds the files that it uses to currentFiles.
func (r *VolumeReader) readVolume(ctx context.Context, eventIndex *index.Index, currentFiles map[string]*fileVolume) (*Volume, error) {
	volume := &Volume{Topic: eventIndex.Archive.Topic}
	addFile := func(key string, file *fileVolume) {
		currentFiles[key] = file
		volume.files = append(volume.files, file)
		if file.archivedAt.After(volume.LastFlush) {
			volume.LastFlush = file.archivedAt
		}
	}
	err := eventIndex.WithChains(ctx, func(chains []*index.Chain) error {
		volume.files = nil
		var unknownFiles []index.ChainFile
		for _, file := range index.CollectFiles(chains) {
			if known := r.filesByKey[file.Key]; known != nil && file.Entry == nil {
				addFile(file.Key, known)
			} else {
				unknownFiles = append(unknownFiles, file)
			}
		}
		return eventIndex.ScanEntries(ctx, unknownFiles, func(i int, entry *index.Entry) error {
			addFile(unknownFiles[i].Key, summarizeEntry(unknownFiles[i].Partition.Number, entry))
			return nil
		})
	})
	return volume, err
}

func summarizeEntry(partition int32, entry *index.Entry) *fileVolume {
	merged := map[index.Interval]timedCount{}
	for i := range entry.Objects {
		object := &entry.Objects[i]
		if object.GetKind() != schema.ArchivedEvents {
			continue
		}
		times := object.EventTimes
		key := index.Interval{times[0] / mergeResolution, times[1] / mergeResolution}
		known, isKnown := merged[key]
		if isKnown {
			times = times.Union(known.times)
		}
		merged[key] = timedCount{times: times, count: known.count + object.LineCount}
	}
	file := &fileVolume{counts: slices.Collect(maps.Values(merged)), archivedAt: index.ToTime(entry.ArchivedAt)}
	for _, gap := range entry.Gaps {
		if gap.IsLoss() {
			file.gaps = append(file.gaps, TimedGap{Times: gap.Times, Description: gap.Describe(partition)})
		}
	}
	return file
}

// CountEvents returns the events in each of bucketCount intervals from start. The index has only an object's
// time bounds, so its events count as evenly spread between them.
func (v *Volume) CountEvents(start time.Time, bucketSize time.Duration, bucketCount int) []float64 {
	counts := make([]float64, bucketCount)
	size := bucketSize.Milliseconds()
	for _, file := range v.files {
		for _, timed := range file.counts {
			from := timed.times[0] - start.UnixMilli()
			to := timed.times[1] + 1 - start.UnixMilli()
			for bucket := max(0, from/size); bucket < int64(bucketCount) && bucket*size < to; bucket++ {
				overlap := min(to, (bucket+1)*size) - max(from, bucket*size)
				counts[bucket] += float64(timed.count) * float64(overlap) / float64(to-from)
			}
		}
	}
	return counts
}

// ListGaps returns the gaps that may have times between from and to, in no order.
func (v *Volume) ListGaps(from, to time.Time) (gaps []TimedGap) {
	window := index.Interval{from.UnixMilli(), to.UnixMilli()}
	for _, file := range v.files {
		for _, gap := range file.gaps {
			if gap.Times.Overlaps(window) {
				gaps = append(gaps, gap)
			}
		}
	}
	return gaps
}
