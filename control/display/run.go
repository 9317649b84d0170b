package display

import (
	"fmt"
	"strings"

	"github.com/eventreplay/replay/control/report"
)

// DescribeDefinition returns who submitted a run, what it selects, and where it sends.
func DescribeDefinition(r *report.Report) (s Fields) {
	s.Add("submitted by", r.SubmittedBy.String())
	s.Add("reason", r.Reason)
	s.Add("source", r.Source)
	s.Add("from", FormatTime(r.From))
	s.Add("to", FormatTime(r.To))
	for _, offsets := range r.Ranges {
		offsetRange := fmt.Sprintf("offsets %d to %d", offsets.From, offsets.To)
		if offsets.To < offsets.From {
			offsetRange = "no offsets"
		}
		s.Add(fmt.Sprint("partition ", offsets.Partition), offsetRange)
	}
	if r.Spec != nil {
		mapping := r.Mapping.WithDefaults(r.Spec.SourceConfig.Mapping) // a queued run has only the spec's
		resolved := r.Spec.WithMapping(mapping)
		if r.Payload != "" {
			resolved.SourceConfig.Source.SetPayload(r.Payload)
		}
		addSelectionFields(&s, resolved)
	}
	s.Add("sink", r.Sink)
	s.Add("topic", r.Topic)
	addProducingFields(&s, r.Producing)
	s.Add("output", r.Output)
	s.Add("endpoint", r.Endpoint)
	s.Add("state directory", r.StateDir)
	s.Add("order", string(r.Order))
	return s
}

// DescribeResults returns what a run has found besides its event counters: objects, gaps, verification and hints.
func DescribeResults(r *report.Report) (s Fields) {
	o := r.Objects
	s.Add("objects", fmt.Sprintf("%d matched: %d done, %d skipped, %d failed, %d remaining", o.Matched, o.Done, o.Skipped, o.Failed, o.Remaining))
	if pruned := r.Pruned; pruned.Events > 0 {
		s.Add("not read", fmt.Sprintf("%d objects and %d bytes, whose %d events are all out of scope", pruned.Objects, pruned.Bytes, pruned.Events))
	}
	if !r.EventTimes.First.IsZero() {
		s.Add("event times", FormatTime(r.EventTimes.First)+" to "+FormatTime(r.EventTimes.Last))
	}
	addRedeliveryFields(&s, r)
	addMissingFields(&s, r)
	addUnmatchedFields(&s, r)
	for _, failed := range r.FailedObjects {
		s.Add("failed", failed.Object+": "+failed.Error)
	}
	for _, gap := range r.GapDetails {
		s.Add("gap", gap)
	}
	if notFound := r.NotFound; notFound.Count > 0 {
		s.Add("not found", fmt.Sprintf("%d events that failed, such as %s", notFound.Count, strings.Join(notFound.First, ", ")))
	}
	if cold := r.ColdObjects; cold.Count > 0 {
		s.Add("need restoring", fmt.Sprintf("%d, such as %s", cold.Count, strings.Join(cold.First, ", ")))
	}
	return s
}

func addUnmatchedFields(s *Fields, r *report.Report) {
	label := "matched nothing"
	if !r.State.IsEnded() {
		label = "no match yet"
	}
	for _, unmatched := range r.Unmatched {
		description := fmt.Sprintf("%s %q", unmatched.Scope, unmatched.Value)
		if len(unmatched.Nearest) > 0 {
			description += "; nearest seen: " + strings.Join(unmatched.Nearest, ", ")
		}
		s.Add(label, description)
	}
}

// FormatWait returns what a run waits on, with the runs that block it.
func FormatWait(r *report.Report) string {
	switch len(r.BlockedBy) {
	case 0:
		return r.WaitingOn
	case 1:
		return r.WaitingOn + ", behind run " + r.BlockedBy[0]
	}
	return r.WaitingOn + ", behind runs " + strings.Join(r.BlockedBy, ", ")
}
