package report

import (
	"fmt"
	"time"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// BuildFromExport describes a run whose checkpoint is not in Kafka, from the record of its latest process.
func BuildFromExport(export *schema.Export) *Report {
	r := &Report{
		RunID:          export.RunID,
		WorkflowName:   schema.WorkflowPrefix + export.RunID,
		State:          export.State,
		RunCounters:    export.Counters,
		Error:          export.Error,
		Fault:          export.Fault,
		Owner:          schema.Foreground,
		IsExport:       true,
		SubmittedBy:    export.Submission.Sender,
		Reason:         export.Submission.Reason,
		RetryOf:        export.RetryOf,
		Expired:        export.Spec == nil,
		Source:         export.Source,
		Output:         export.Output,
		Endpoint:       export.Endpoint,
		Progress:       export.Progress,
		RunningSeconds: export.RunningSeconds,
		CreatedAt:      export.CreatedAt,
		StartedAt:      export.CreatedAt,
		UpdatedAt:      export.UpdatedAt,
		FailedObjects:  []FailedObject{},
		Spec:           export.Spec,
	}
	if r.Reasons == nil {
		r.Reasons = map[string]int64{}
	}
	if export.Spec != nil {
		bounds, _ := export.Spec.TimeRange(export.CreatedAt) // validated by the export's process
		r.From = bounds.From.Time
		r.To = bounds.To.Time
	}
	if export.RunningSeconds > 0 {
		r.EventsPerSecond = float64(r.Events.Delivered) / export.RunningSeconds
	}
	if !r.State.IsEnded() && time.Since(export.UpdatedAt) > state.ExportTimeout {
		r.State = schema.Failed
		r.Abandoned = true
		r.Error = fmt.Sprintf("`replayctl run` was killed or cannot reach Kafka: its last record was at %s", export.UpdatedAt.UTC().Format(time.RFC3339))
	}
	if r.State.IsEnded() {
		r.FinishedAt = export.UpdatedAt
	}
	return r
}
