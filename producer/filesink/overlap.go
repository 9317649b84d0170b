package filesink

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/glob"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/storeurl"
)

// checkLocation refuses a directory in which the run's files would mix with other data.
func (d *Destination) checkLocation() error {
	dir := d.Run.Snapshot.Sink.Dir
	source := &d.Run.Spec.SourceConfig
	if canMatchDirectory(source, dir) {
		return config.Invalid("output", "%s lies inside the source, %s", dir, source.URL())
	}
	if d.ArchiveURL != "" && isWithin(dir, d.ArchiveURL) {
		return config.Invalid("output", "%s lies inside the archive, %s", dir, d.ArchiveURL)
	}
	return nil
}

// canMatchDirectory reports whether the glob of a source of objects can match files in dir.
func canMatchDirectory(source *config.SourceConfig, dir string) bool {
	location := source.Source.Location()
	root := location.Bucket
	switch location.Kind {
	case "":
		return false
	case storeurl.Dir:
	default:
		root = string(location.Kind) + "://" + root
	}
	return slices.ContainsFunc(glob.Prefixes(source.GlobPattern), func(prefix glob.Prefix) bool {
		matchedDir := joinPath(root, prefix.Directory)
		return isWithin(dir, matchedDir) && (prefix.Recursive || isWithin(matchedDir, dir))
	})
}

// isWithin reports whether dir is parent or below it. Each is a local path or a URL.
func isWithin(dir, parent string) bool {
	if !storeurl.IsURL(dir) && !storeurl.IsURL(parent) {
		return config.IsWithin(dir, parent)
	}
	return strings.HasPrefix(strings.TrimRight(dir, "/")+"/", strings.TrimRight(parent, "/")+"/")
}

// joinPath appends name to a local path or a URL.
func joinPath(dir, name string) string {
	if storeurl.IsURL(dir) {
		return strings.TrimRight(dir, "/") + "/" + name
	}
	return filepath.Join(dir, name)
}

// checkOverlap refuses a directory in which one of runIDs has written events that current could write again.
func (d *directory) checkOverlap(ctx context.Context, runIDs []string, current *schema.Manifest) error {
	dir := d.url
	for _, runID := range runIDs {
		stored, err := d.readRun(ctx, runID)
		if err != nil {
			return err
		}
		other := stored.Manifest
		if other == nil || current.Run.RetryOf != "" {
			continue
		}
		if !other.Progress.Finished {
			return config.Invalid("output", "%s holds part of the unfinished replay %s; continue that with --replay-id, or choose another directory", dir, runID)
		}
		if current.Plan.Ranges != nil && !hasSameSource(other, current) {
			// A topic is selected by record timestamp or offset, so its late events can have any event time.
			return config.Invalid("output", "%s holds data of replay %s from another source, %s, which may have the same events; choose another directory",
				dir, runID, other.Run.Spec.SourceConfig.URL())
		}
		if end := describeOverlap(other, current); end != "" {
			return config.Invalid("output", "%s holds data of replay %s up to %s, which is at or after --from; start later, or choose another directory", dir, runID, end)
		}
	}
	return nil
}

func hasSameSource(a, b *schema.Manifest) bool {
	return a.Run.Spec.SourceConfig.URL() == b.Run.Spec.SourceConfig.URL()
}

// describeOverlap returns where the data of other ends, if that is within the range of current, or "".
// Exports of one topic are compared by record timestamp and offset, and others by event time.
func describeOverlap(other, current *schema.Manifest) string {
	bounds, _ := current.Run.Spec.TimeRange(current.Run.Submitted) // validated at submission
	if current.Plan.Ranges != nil {
		// Late records interleave the offsets of successive time ranges, which still have no record in common.
		otherBounds, _ := other.Run.Spec.TimeRange(other.Run.Submitted)
		if otherEnd := otherBounds.To.Time; !otherEnd.IsZero() && otherEnd.Before(bounds.From.Time) {
			return ""
		}
		for _, offsets := range current.Plan.Ranges {
			lastOffset, written := other.LastOffsets[offsets.Partition]
			if written && lastOffset >= offsets.From {
				return fmt.Sprintf("offset %d of partition %d", lastOffset, offsets.Partition)
			}
		}
		return ""
	}
	lastTime := other.Progress.EventTimes.Last
	if other.Progress.Events.Delivered > 0 && !lastTime.Before(bounds.From.Time) {
		return lastTime.Format(time.RFC3339Nano)
	}
	return ""
}
