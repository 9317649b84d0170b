package report

import (
	"strings"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/schema"
)

// HiddenText replaces a text that can quote an event.
const HiddenText = "(hidden: it can quote an event)"

// HideText returns [HiddenText], or "" if text is empty.
func HideText(text string) string {
	if text == "" {
		return ""
	}
	return HiddenText
}

// OmitEventData returns a copy of r with nothing that is read from an event or names a user or a message.
// It lists the members to keep, so that a new member is omitted by default.
func (r *Report) OmitEventData() *Report {
	waitCause, _, _ := strings.Cut(r.WaitingOn, ":")
	redacted := &Report{
		RunID:            r.RunID,
		WorkflowName:     r.WorkflowName,
		State:            r.State,
		Events:           r.Events,
		Objects:          r.Objects,
		Pruned:           r.Pruned,
		Gaps:             r.Gaps,
		Reasons:          r.Reasons,
		PendingFailures:  r.PendingFailures,
		Error:            HideText(r.Error),
		Fault:            r.Fault,
		WaitingOn:        waitCause,
		BlockedBy:        r.BlockedBy,
		NoEventsCause:    r.NoEventsCause,
		Abandoned:        r.Abandoned,
		ContinueCommand:  r.ContinueCommand,
		SubmittedBy:      r.SubmittedBy,
		Reason:           r.Reason,
		IsExport:         r.IsExport,
		Owner:            r.Owner,
		DryRun:           r.DryRun,
		RetryOf:          r.RetryOf,
		Expired:          r.Expired,
		Source:           r.Source,
		Sink:             r.Sink,
		Topic:            r.Topic,
		Output:           r.Output,
		Endpoint:         r.Endpoint,
		Order:            r.Order,
		Rate:             r.Rate,
		From:             r.From,
		To:               r.To,
		Mapping:          r.Mapping,
		Payload:          r.Payload,
		Producing:        r.Producing,
		Progress:         r.Progress,
		InSortCount:      r.InSortCount,
		Bytes:            r.Bytes,
		RunningSeconds:   r.RunningSeconds,
		EventsPerSecond:  r.EventsPerSecond,
		SecondsLeft:      r.SecondsLeft,
		EstimatedSeconds: r.EstimatedSeconds,
		CreatedAt:        r.CreatedAt,
		StartedAt:        r.StartedAt,
		UpdatedAt:        r.UpdatedAt,
		FinishedAt:       r.FinishedAt,
		ColdObjects:      r.ColdObjects,
		Ranges:           r.Ranges,
		EventTimes:       r.EventTimes,
		UndatedCount:     r.UndatedCount,
		WithoutIDCount:   r.WithoutIDCount,
		WithoutUserCount: r.WithoutUserCount,
		Slices:           r.Slices,
		NotFound:         schema.Examples{Count: r.NotFound.Count, First: hideList(r.NotFound.First)},
		GapDetails:       hideList(r.GapDetails),
	}
	for _, failed := range r.FailedObjects {
		redacted.FailedObjects = append(redacted.FailedObjects, FailedObject{Object: failed.Object, Error: HiddenText})
	}
	if r.Verification != nil {
		redacted.Verification = new(*r.Verification)
		redacted.Verification.FailedAgainIDs = hideList(r.Verification.FailedAgainIDs)
		redacted.Verification.Error = HideText(r.Verification.Error)
	}
	if r.Spec != nil {
		redacted.Spec = hideSpecValues(*r.Spec)
	}
	return redacted
}

func hideList(values []string) []string {
	if len(values) == 0 {
		return nil
	}
	return []string{HiddenText}
}

// hideSpecValues hides the ids, and the expressions, whose literals can be ids or values of events.
func hideSpecValues(spec config.Spec) *config.Spec {
	scopes := &spec.SourceConfig.Scopes
	scopes.UserIDs = hideList(scopes.UserIDs)
	scopes.MessageIDs = hideList(scopes.MessageIDs)
	scopes.Where = HideText(scopes.Where)
	steps := spec.Transform
	spec.Transform = nil
	for _, step := range steps {
		hidden := config.Step{Set: map[string]string{}, Unset: step.Unset}
		for path := range step.Set {
			hidden.Set[path] = HiddenText
		}
		spec.Transform = append(spec.Transform, hidden)
	}
	return &spec
}
