package display

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/eventreplay/replay/control/trace"
)

// DescribeTracedEvent returns the ids and location of event, and then its failures and settlements in time order.
func DescribeTracedEvent(event *trace.Event) (output Fields) {
	output.Add("message id", cmp.Or(event.MessageID, "none"))
	output.Add("event", event.Name)
	output.Add("write key", event.WriteKey)
	output.Add("user id", event.UserID)
	output.Add("anonymous id", event.AnonymousID)
	output.Add("received", FormatTime(event.ReceivedAt))
	switch {
	case !event.IsArchived:
		output.Add("not archived yet", fmt.Sprintf("%s, offset %d", event.Object, event.Line))
	case event.IsQuarantined:
		output.Add("quarantined", fmt.Sprintf("%s, line %d", event.Object, event.Line))
	default:
		output.Add("stored", fmt.Sprintf("%s, line %d", event.Object, event.Line))
	}
	output.Add("invalid", event.RejectReason)
	for _, step := range buildTimeline(event) {
		output.Add(step.label, FormatTime(step.at)+" "+step.description)
	}
	return output
}

// timelineStep is a failure, redelivery or dismissal of an event.
type timelineStep struct {
	at                 time.Time
	label, description string
}

func buildTimeline(event *trace.Event) (steps []timelineStep) {
	for _, failure := range event.Failures {
		description := fmt.Sprintf("at %s (%s)", failure.IntegrationID, failure.Status)
		steps = append(steps, timelineStep{failure.FailedAt, "failed", appendReason(description, failure.Reason)})
	}
	for _, replay := range event.Replays {
		steps = append(steps, timelineStep{replay.At, "replayed", fmt.Sprintf("to %s by run %s", replay.IntegrationID, replay.RunID)})
	}
	for _, dismissal := range event.Dismissals {
		steps = append(steps, timelineStep{dismissal.At, "dismissed", appendReason("at "+dismissal.IntegrationID, dismissal.Reason)})
	}
	slices.SortStableFunc(steps, func(a, b timelineStep) int { return a.at.Compare(b.at) })
	return steps
}

func appendReason(description, reason string) string {
	if reason == "" {
		return description
	}
	return description + ": " + reason
}

// ListTraceNotes says what result omits, apart from its gaps and the events beyond the limit.
func ListTraceNotes(result *trace.Result) (notes []string) {
	if len(result.Events)+result.SuppressedCount == 0 {
		notes = append(notes, "No event matches. `replayctl archive status` shows what the archive covers.")
	}
	if result.SuppressedCount > 0 {
		notes = append(notes, fmt.Sprintf("Not shown because the suppression lists name their user: %d.", result.SuppressedCount))
	}
	return notes
}
