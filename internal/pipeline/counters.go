package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/eventreplay/replay/internal/hint"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/reader"
)

// maxInitialRejects consecutive rejects at the start of a run mean that the spec is wrong.
const maxInitialRejects = 1000

func (l *commitLoop) advanceCursor(last record.Position) {
	l.progress.Cursor = last.Next()
}

// addRecord counts a record, and adds it to the batch if it is delivered or rejected.
func (l *commitLoop) addRecord(r *record.Record) error {
	l.countDecision(r.Decision, 1)
	if l.stats != nil {
		l.stats.observe(r)
	}
	if matches := l.progress.ScopeMatches; matches != nil && len(matches.Unmatched) > 0 {
		l.nearestFinder.observe(matches.Unmatched, r)
	}
	switch r.Decision.Outcome() {
	case record.Delivered:
		l.batch.Events = append(l.batch.Events, *r)
		l.batchEventBytes += len(r.Value)
		l.progress.EventTimes.Include(r.Time)
		l.countAbsentFields(r, 1)
	case record.Rejected:
		l.appendReject(r)
		if r.MissingField != nil && l.progress.MissingField == nil {
			l.progress.MissingField = hint.Describe(r.Value, string(r.MissingField), l.job.Rules.Mapping())
		}
		if r.NeedsRawPayload && l.progress.PayloadHint == "" {
			l.progress.PayloadHint = string(r.Detail)
		}
		return l.checkRejectLimits(r)
	}
	return nil
}

// countAbsentFields adds count to the counter of each field that the delivered event r lacks.
func (l *commitLoop) countAbsentFields(r *record.Record, count int64) {
	if r.HasRunTime {
		l.progress.UndatedCount += count
	}
	if l.job.Dedupe && r.MessageID == nil {
		l.progress.WithoutIDCount += count
	}
	if r.LacksUser {
		l.progress.WithoutUserCount += count
	}
}

func (l *commitLoop) countDecision(decision record.Decision, count int64) {
	l.progress.Events.Add(decision.Outcome(), count)
	l.batchDecisions[decision] += count
	if reason := decision.Reason(); reason != "" {
		l.progress.AddReason(reason, count)
	}
}

func (l *commitLoop) objectName(r *record.Record) string {
	return l.job.Source.Name(l.job.Objects[r.Position.Object])
}

func (l *commitLoop) appendReject(r *record.Record) {
	l.batch.Rejects = append(l.batch.Rejects, producer.Reject{Record: *r, Object: l.objectName(r)})
}

// rejectRefusedEvents moves events from the batch's events to its rejects, and corrects the counters.
func (l *commitLoop) rejectRefusedEvents(refusals []producer.Refusal) {
	accepted := l.batch.Events[:0]
	for i, r := range l.batch.Events {
		if len(refusals) == 0 || refusals[0].Index != i {
			accepted = append(accepted, r)
			continue
		}
		r.Decision = refusals[0].Decision
		r.Detail = []byte(refusals[0].Detail)
		refusals = refusals[1:]
		l.countDecision(record.Accepted, -1)
		l.countDecision(r.Decision, 1)
		l.batchEventBytes -= len(r.Value)
		l.countAbsentFields(&r, -1)
		l.appendReject(&r)
	}
	l.batch.Events = accepted
	l.progress.Finished = false // the loop decides again, with the corrected counters
}

func (l *commitLoop) checkRejectLimits(last *record.Record) error {
	events := l.progress.Events
	if err := l.job.checkMaxRejects(l.progress); err != nil {
		return fmt.Errorf("%w; the last was %s, at %s line %d", err, last.Decision.Reason(), l.objectName(last), last.Line)
	}
	allRejected := events.Rejected == events.Read+l.progress.SortedCount
	if allRejected && events.Rejected-l.earlyRejectCount == maxInitialRejects && l.job.includes(0) {
		reason := findMostFrequent(l.progress.Reasons)
		fix := cmp.Or(l.progress.PayloadHint, suggestFix(reason, l.progress.MissingField, last))
		return fmt.Errorf("the first %d events were all rejected, most as %s: %s", maxInitialRejects, reason, fix)
	}
	return nil
}

func findMostFrequent(counts map[string]int64) (mostFrequent string) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > counts[mostFrequent] {
			mostFrequent = name
		}
	}
	return mostFrequent
}

func suggestFix(reason string, missing *schema.MissingFieldHint, last *record.Record) string {
	isMissingField := reason == record.MissingField.Reason() || reason == record.InvalidTime.Reason()
	if isMissingField && missing != nil {
		return fmt.Sprintf("no %s; %s", missing.DescribeEvent(), missing.Fix)
	}
	switch reason {
	case record.MissingField.Reason():
		return string(last.Detail) // the sink or the suppression check gave it
	case record.InvalidTime.Reason():
		return "the time must be RFC 3339 or an epoch time; name another member with --map time=PATH, or omit the time range and set one with a transform"
	case record.TooLarge.Reason():
		return "raise maxEventBytes or the topic's max.message.bytes"
	case record.ExpressionError.Reason():
		return "check where and transform against the errors in the rejects"
	}
	return "the objects do not hold JSON events; check the glob, and any --envelope and --envelope-encoding"
}

// finishStreamedChunk counts the chunk's gap, and finishes the chunk.
func (l *commitLoop) finishStreamedChunk(c *chunk) error {
	if c.gap != nil {
		l.progress.Gaps.Add(reader.DescribeGap(l.job.Objects[c.objectIndex].Key, c.gap.from, c.gap.to))
	}
	return l.finishChunk(c)
}

// finishChunk advances the cursor past what follows a chunk's records: a gap, skipped records, or the end of its object.
func (l *commitLoop) finishChunk(c *chunk) error {
	progress := l.progress
	object := l.job.Objects[c.objectIndex]
	progress.SizeAtCursor = min(c.consumedSize, object.Size)
	// The repeated scan of a sorted run starts before the cursor.
	skippedTo := record.Position{Object: c.rank, Ordinal: c.skippedTo}
	if c.skippedTo > 0 && progress.Cursor.Before(skippedTo) {
		progress.Cursor = skippedTo
	}
	if !c.endsObject {
		return nil
	}
	progress.Cursor = record.Position{Object: c.rank + 1}
	progress.SizeDone += object.Size
	progress.SizeAtCursor = 0
	switch {
	case c.failure != nil:
		progress.Objects.Failed++
		l.batch.Failures = append(l.batch.Failures, c.failure)
	case object.Skip:
		progress.Objects.Skipped++
	default:
		progress.Objects.Done++
		l.countPruned(&object)
	}
	return nil
}

// updateMetrics adds a committed batch to the metrics, which exclude dry runs.
func (l *commitLoop) updateMetrics() {
	if l.job.IsDryRun {
		return
	}
	m := l.job.Metrics
	for decision, count := range l.batchDecisions {
		m.Events[decision].Add(float64(count))
	}
	m.DeliveredBytes.Add(float64(l.batchEventBytes))
	current, previous := l.progress.Objects, l.committedObjects
	m.Objects.WithLabelValues("done").Add(float64(current.Done - previous.Done))
	m.Objects.WithLabelValues("skipped").Add(float64(current.Skipped - previous.Skipped))
	m.Objects.WithLabelValues("failed").Add(float64(current.Failed - previous.Failed))
}
