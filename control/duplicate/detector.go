// Package duplicate refuses a run that would send the events of an earlier run to the same topic again.
package duplicate

import (
	"fmt"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

const (
	// Window is how long after its end a run that delivered events refuses its duplicates.
	Window = 24 * time.Hour
	// claimTimeout is how long a claim stands for a run that has no record.
	claimTimeout = 15 * time.Second
)

// Detector indexes runs by digest, so that a check reads only the runs with the same one. It is not safe for concurrent use.
type Detector struct {
	// FindRun returns the record of a run, or nil. The default reads the view.
	FindRun func(id string) *schema.Run
	// ResolveTopic returns the topic of a run that has no snapshot, or "". The default is [ResolveServiceTopic].
	ResolveTopic func(*schema.Run) string

	view         *state.View
	viewPosition int // see [state.View.ListRunIDsSince]
	indexedIDs   map[string]bool
	runsByDigest map[string][]indexEntry // oldest first
	claims       map[string]schema.Claim // by run id
}

type indexEntry struct {
	runID  string
	extent schema.Extent
}

// NewDetector returns a detector for the runs and claims that view has or receives later.
func NewDetector(view *state.View) *Detector {
	return &Detector{
		FindRun:      func(id string) *schema.Run { return state.RunKeys(id).Record().Get(view) },
		ResolveTopic: func(run *schema.Run) string { return ResolveServiceTopic(view, run) },
		view:         view,
		indexedIDs:   map[string]bool{},
		runsByDigest: map[string][]indexEntry{},
		claims:       map[string]schema.Claim{},
	}
}

// ResolveServiceTopic returns the topic of the service's sink that run names, or "".
func ResolveServiceTopic(view *state.View, run *schema.Run) string {
	sinkTopics := state.ServiceInfoKey.GetOrZero(view).Sinks
	name, _ := run.Spec.ResolveSinkName(sinkTopics) // after an error, no sink has that name
	return sinkTopics[name]
}

// computeRunDigest is computeDigest, with the source archive://TOPIC equal to archive if TOPIC is the service's ingest.topic.
func (d *Detector) computeRunDigest(run *schema.Run) string {
	spec := *run.Spec
	source := &spec.SourceConfig.Source
	ingestTopic := state.ServiceInfoKey.GetOrZero(d.view).Sinks[config.IngestSink]
	if source.Archive != nil && source.Archive.Topic == ingestTopic {
		source.Archive = new(config.ArchiveSource)
	}
	return computeDigest(&spec)
}

// isComparable is false for a run that sends nothing, or whose events depend on more than its spec.
func isComparable(run *schema.Run) bool {
	return run.Spec != nil && !run.Spec.DryRun && run.Spec.SourceConfig.Scopes.Failed == nil
}

func (d *Detector) getTopic(run *schema.Run) string {
	if run.Snapshot != nil {
		return run.DescribeTarget()
	}
	return d.ResolveTopic(run)
}

// ComputeFingerprint returns nil for a run that can neither be nor have a duplicate.
func (d *Detector) ComputeFingerprint(run *schema.Run) *schema.Fingerprint {
	if !isComparable(run) {
		return nil
	}
	topic := d.getTopic(run)
	if topic == "" {
		return nil
	}
	return &schema.Fingerprint{Digest: d.computeRunDigest(run), Topic: topic, Extent: resolveExtent(run)}
}

// AddRun indexes a run that FindRun returns. It is needed only for a run that is not in the view yet.
func (d *Detector) AddRun(run *schema.Run) {
	if d.indexedIDs[run.ID] {
		return
	}
	d.indexedIDs[run.ID] = true
	delete(d.claims, run.ID)
	if isComparable(run) && !isOutsideWindow(run) {
		digest := d.computeRunDigest(run)
		d.runsByDigest[digest] = append(d.runsByDigest[digest], indexEntry{runID: run.ID, extent: resolveExtent(run)})
	}
}

func isOutsideWindow(run *schema.Run) bool {
	return !run.CanContinue() && time.Since(run.FinishedAt) > Window
}

// AddClaim registers a run that is requested on the control topic, and has no record yet.
func (d *Detector) AddClaim(runID string, claim schema.Claim) {
	if claim.Fingerprint != nil && time.Since(claim.At) < claimTimeout {
		d.claims[runID] = claim
	}
}

// RemoveClaim undoes AddClaim.
func (d *Detector) RemoveClaim(runID string) { delete(d.claims, runID) }

func (d *Detector) indexNewRuns() {
	ids := d.view.ListRunIDsSince(d.viewPosition)
	d.viewPosition += len(ids)
	for _, id := range ids {
		if d.indexedIDs[id] {
			continue
		}
		if run := d.FindRun(id); run != nil {
			d.AddRun(run)
		} else if claim := state.RunKeys(id).Claim().Get(d.view); claim != nil {
			d.AddClaim(id, *claim)
		}
	}
}

// Check returns a [*config.Error] if run duplicates another run, or a claim before commandOffset.
// Of two concurrent requests, the control topic's order therefore admits the first.
func (d *Detector) Check(run *schema.Run, commandOffset int64) error {
	if run.Spec.Force || run.RetryOf != "" {
		return nil
	}
	fingerprint := d.ComputeFingerprint(run)
	if fingerprint == nil {
		return nil
	}
	d.indexNewRuns()
	if earlier := d.findEarlierRun(run.ID, fingerprint); earlier != nil {
		summary := fmt.Sprintf("%s, %d delivered", earlier.State, earlier.Events.Delivered)
		return newRefusal(earlier.RunID, summary, formatAdvice(earlier))
	}
	if earlierID := d.findEarlierClaim(run.ID, fingerprint, commandOffset); earlierID != "" {
		return newRefusal(earlierID, "starting", fmt.Sprintf("follow it with `replayctl wait %s`", earlierID))
	}
	return nil
}

// CheckResume is Check for a stored run. A run that failed before its first delivery has refused no duplicates since, so it may now be one.
func (d *Detector) CheckResume(run *schema.Run, commandOffset int64) error {
	if !run.CanContinue() || hasSentOrWillSend(report.Build(d.view, run, 0)) {
		return nil
	}
	return d.Check(run, commandOffset)
}

// findEarlierRun returns the latest run that has sent or will send events with this fingerprint, or nil.
func (d *Detector) findEarlierRun(runID string, fingerprint *schema.Fingerprint) *report.Report {
	entries := d.runsByDigest[fingerprint.Digest]
	defer func() { d.runsByDigest[fingerprint.Digest] = entries }()
	for i := len(entries) - 1; i >= 0; i-- {
		if entries[i].runID == runID || !intersects(&entries[i].extent, &fingerprint.Extent) {
			continue
		}
		earlier := d.FindRun(entries[i].runID)
		if earlier == nil {
			continue
		}
		status := report.Build(d.view, earlier, 0)
		sendsEvents := hasSentOrWillSend(status)
		if earlier.Expired || isOutsideWindow(earlier) || (!sendsEvents && !earlier.CanContinue()) {
			entries = slices.Delete(entries, i, i+1)
			continue
		}
		extent := resolvePlannedExtent(earlier, status)
		if sendsEvents && d.getTopic(earlier) == fingerprint.Topic && intersects(&extent, &fingerprint.Extent) {
			return status
		}
	}
	return nil
}

// hasSentOrWillSend relies on a report showing a stopped run as running until its counters are final.
func hasSentOrWillSend(status *report.Report) bool {
	return status.Events.Delivered > 0 || !status.State.IsEnded()
}

// findEarlierClaim returns the run id of the first matching claim before commandOffset, or "".
func (d *Detector) findEarlierClaim(runID string, fingerprint *schema.Fingerprint, commandOffset int64) (earlierID string) {
	for id, claim := range d.claims {
		if time.Since(claim.At) > claimTimeout || d.view.FindRun(id) != nil {
			delete(d.claims, id)
			continue
		}
		if id == runID || claim.CommandOffset >= commandOffset {
			continue
		}
		claimed := claim.Fingerprint
		if claimed.Digest == fingerprint.Digest && claimed.Topic == fingerprint.Topic && intersects(&claimed.Extent, &fingerprint.Extent) {
			earlierID = id
			commandOffset = claim.CommandOffset
		}
	}
	return earlierID
}

func formatAdvice(earlier *report.Report) string {
	switch {
	case earlier.ContinueCommand != "":
		return fmt.Sprintf("continue it with `%s`", earlier.ContinueCommand)
	case !earlier.State.IsEnded():
		return fmt.Sprintf("follow it with `replayctl wait %s`", earlier.RunID)
	}
	return fmt.Sprintf("see it with `replayctl status %s`", earlier.RunID)
}

func newRefusal(earlierID, summary, advice string) error {
	return &config.Error{Cause: fmt.Sprintf("run %s (%s) has the same source, scopes, routing, transform, limit and sink, and an intersecting time range; "+
		"%s, or to send the events again, start a run with --force (force: true in a spec)", earlierID, summary, advice)}
}
