// Package retention finds the parts of the archive that unfinished runs may still read, and that retention must keep.
package retention

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/glob"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/storeurl"
)

// Pins lists the time ranges in use. An empty range is all times.
type Pins struct {
	View     *state.View
	Settings *config.Settings
}

// Pin is a run for which retention keeps objects.
type Pin struct {
	RunID string       `json:"run_id"`
	State schema.State `json:"state"`
	// Events and Failures are the pinned ranges of each log, or nil.
	Events   *TimeRange `json:"events,omitempty"`
	Failures *TimeRange `json:"failures,omitempty"`
	// Topic is set if Events concerns one of archive.topics, and not ingest.topic.
	Topic string `json:"topic,omitempty"`

	// isGlob extends Events to every topic.
	isGlob bool
}

// TimeRange has inclusive bounds. A zero time is no bound.
type TimeRange struct {
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

func newTimeRange(bounds config.Range) *TimeRange {
	return &TimeRange{From: bounds.From.Time, To: bounds.To.Time}
}

func (r *TimeRange) toBounds() config.Range {
	return config.Range{From: config.Bound{Time: r.From}, To: config.Bound{Time: r.To}}
}

// List returns the runs that pin retention, oldest first. The result is not nil.
func (p Pins) List() []Pin {
	pins := []Pin{}
	for _, run := range p.View.ListRuns() {
		if !p.mayRead(run) {
			continue
		}
		pin := Pin{RunID: run.ID, Events: p.findEventRange(run), Failures: findFailureRange(run)}
		if pin.Events != nil || pin.Failures != nil {
			pin.Topic = p.findTopic(run)
			pin.isGlob = run.Spec.SourceConfig.Source.Archive == nil
			pin.State = report.Build(p.View, run, 0).State
			pins = append(pins, pin)
		}
	}
	return pins
}

// ListEventRanges returns the ranges of event time that unfinished runs may read. topic is one of archive.topics, or "" for ingest.topic.
func (p Pins) ListEventRanges(topic string) (ranges []config.Range) {
	for _, pin := range p.List() {
		if pin.Events != nil && (pin.isGlob || pin.Topic == topic) {
			ranges = append(ranges, pin.Events.toBounds())
		}
	}
	return ranges
}

// ListFailureRanges returns the ranges of failure time that unfinished runs may read.
func (p Pins) ListFailureRanges() (ranges []config.Range) {
	for _, pin := range p.List() {
		if pin.Failures != nil {
			ranges = append(ranges, pin.Failures.toBounds())
		}
	}
	return ranges
}

// findTopic returns the value of [Pin.Topic] for run.
func (p Pins) findTopic(run *schema.Run) string {
	if run.Snapshot != nil {
		return run.Snapshot.ArchivedTopic
	}
	topic := run.Spec.SourceConfig.Source.GetArchivedTopic()
	if topic == p.Settings.Ingest.Topic {
		return ""
	}
	return topic
}

func (p Pins) findEventRange(run *schema.Run) *TimeRange {
	source := &run.Spec.SourceConfig
	switch {
	case source.Source.Archive != nil && source.Scopes.Failed == nil && p.usesIndexedTimes(run):
		bounds, _ := run.Spec.TimeRange(run.Submitted) // validated at submission
		return newTimeRange(bounds)
	case ReadsArchive(source, p.Settings.Archive.URL):
		return new(TimeRange)
	}
	return nil
}

// usesIndexedTimes reports whether a run of the archive reads event times as the archiver of its topic does.
func (p Pins) usesIndexedTimes(run *schema.Run) bool {
	source := &run.Spec.SourceConfig
	runFormat := config.RecordFormat{Payload: p.Settings.ResolvePayload(&source.Source), Mapping: p.Settings.ResolveMapping(source)}
	if run.Snapshot != nil {
		runFormat = config.RecordFormat{Payload: run.Snapshot.Payload, Mapping: run.Snapshot.Mapping}
	}
	topicFormat := p.Settings.FindTopicFormat(p.findTopic(run))
	return archive.CompileFormat(runFormat).Digests.Times == archive.CompileFormat(topicFormat).Digests.Times
}

func findFailureRange(run *schema.Run) *TimeRange {
	failed := run.Spec.SourceConfig.Scopes.Failed
	if failed == nil || failed.File != "" {
		return nil
	}
	window, _ := failed.ResolveTimeRange(run.Submitted) // validated at submission
	return newTimeRange(window)
}

// mayRead is true for runRetention after a run has failed or its foreground process has exited, because nothing else ends such a run.
func (p Pins) mayRead(run *schema.Run) bool {
	switch {
	case run.Spec == nil || !run.CanContinue():
		return false
	case run.State == schema.Failed:
		return state.RunKeys(run.ID).Plan().Exists(p.View)
	case run.Owner == schema.Foreground:
		process := p.View.ReadProcessStatus(run, time.Now())
		writesHeartbeats := !run.ProcessStartedAt.IsZero()
		return (writesHeartbeats && !process.IsGone()) || time.Since(process.LastSeen) < time.Duration(p.Settings.RunRetention)
	}
	return true
}

// ReadsArchive reports whether source is the archive at archiveURL, or a glob that can match its objects.
func ReadsArchive(source *config.SourceConfig, archiveURL string) bool {
	return source.Source.Archive != nil || canMatchArchive(source, archiveURL)
}

// canMatchArchive reports whether a source's glob can match the objects of the archive at archiveURL.
func canMatchArchive(source *config.SourceConfig, archiveURL string) bool {
	archiveLocation, root, _ := archive.Locate(archiveURL) // validated at startup
	sourceLocation := source.Source.Location()
	if archiveLocation.Kind != sourceLocation.Kind {
		return false
	}
	return slices.ContainsFunc(glob.Prefixes(source.GlobPattern), func(prefix glob.Prefix) bool {
		if archiveLocation.Kind == storeurl.Dir {
			dir := filepath.Join(sourceLocation.Bucket, prefix.Directory)
			return config.IsWithin(dir, archiveLocation.Bucket) || (prefix.Recursive && config.IsWithin(archiveLocation.Bucket, dir))
		}
		fixed := prefix.Directory + prefix.Name
		overlaps := strings.HasPrefix(fixed, root) || (prefix.Recursive && strings.HasPrefix(root, fixed))
		return overlaps && archiveLocation.Bucket == sourceLocation.Bucket
	})
}
