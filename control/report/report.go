// Package report describes a run as users see it.
package report

import (
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// MaxFailedObjects is how many failed objects a full report names.
const MaxFailedObjects = 1000

// Report is the output of --json for a run. Members are only ever added.
type Report struct {
	RunID        string       `json:"run_id"`
	WorkflowName string       `json:"workflow_name"`
	State        schema.State `json:"state"`
	schema.RunCounters
	Error     string       `json:"error,omitempty"`
	Fault     schema.Fault `json:"fault,omitempty"`
	WaitingOn string       `json:"waiting_on,omitempty"`
	// BlockedBy lists the runs that occupy the slots for which a queued run waits.
	BlockedBy []string `json:"blocked_by,omitempty"`
	// NoEventsCause says why a finished run read no event.
	NoEventsCause string `json:"no_events,omitempty"`
	// Abandoned is set for a foreground run that shows as failed because its process is gone.
	Abandoned bool `json:"abandoned,omitempty"`
	// ContinueCommand is the command line that sends what the run has not sent.
	ContinueCommand string `json:"continue_command,omitempty"`

	// SubmittedBy and Reason are those of the command that created the run.
	SubmittedBy schema.Sender `json:"submitted_by,omitzero"`
	Reason      string        `json:"reason,omitempty"`
	// IsExport is set in the report of a [schema.Export].
	IsExport bool `json:"export,omitempty"`

	Owner   schema.Owner `json:"owner"`
	DryRun  bool         `json:"dry_run"`
	RetryOf string       `json:"retry_of,omitempty"`
	Expired bool         `json:"expired,omitempty"`

	Source string `json:"source,omitempty"`
	Sink   string `json:"sink,omitempty"`
	Topic  string `json:"topic,omitempty"`
	Output string `json:"output,omitempty"`
	// Endpoint is the origin of an HTTP sink. StateDir holds the checkpoint and the rejects of a run to it that uses no Kafka.
	Endpoint string       `json:"endpoint,omitempty"`
	StateDir string       `json:"state_dir,omitempty"`
	Order    config.Order `json:"order,omitempty"`
	Rate     config.Rate  `json:"rate,omitempty"`
	From     time.Time    `json:"from,omitzero"`
	To       time.Time    `json:"to,omitzero"`

	Mapping   config.Mapping   `json:"mapping,omitzero"`
	Payload   config.Payload   `json:"payload,omitempty"`
	Producing schema.Producing `json:"producing,omitzero"`

	Progress float64 `json:"progress"`
	// InSortCount is the number of events that are in the sort, and not yet in Events.
	InSortCount     int64   `json:"held,omitempty"`
	Bytes           int64   `json:"bytes"`
	RunningSeconds  float64 `json:"running_seconds"`
	EventsPerSecond float64 `json:"events_per_second"`
	SecondsLeft     float64 `json:"seconds_left,omitempty"`
	// EstimatedSeconds is how long a dry run's events would take at its rate.
	EstimatedSeconds float64 `json:"estimated_seconds,omitempty"`

	CreatedAt  time.Time `json:"created_at"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	UpdatedAt  time.Time `json:"updated_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`

	FailedObjects    []FailedObject           `json:"failed_objects"`
	ColdObjects      schema.Examples          `json:"need_restoring,omitzero"`
	GapDetails       []string                 `json:"gap_details,omitempty"`
	NotFound         schema.Examples          `json:"not_found,omitzero"`
	Ranges           []schema.OffsetRange     `json:"ranges,omitempty"`
	EventTimes       schema.TimeBounds        `json:"span,omitzero"`
	UndatedCount     int64                    `json:"undated,omitempty"`
	WithoutIDCount   int64                    `json:"without_id,omitempty"`
	WithoutUserCount int64                    `json:"without_user,omitempty"`
	MissingField     *schema.MissingFieldHint `json:"missing_field,omitempty"`
	PayloadHint      string                   `json:"payload_hint,omitempty"`
	Unmatched        []schema.UnmatchedValue  `json:"unmatched,omitempty"`
	DryRunStats      *schema.DryRunStats      `json:"survey,omitempty"`
	Slices           []Slice                  `json:"slices,omitempty"`
	Spec             *config.Spec             `json:"spec,omitempty"`
}

// FailedObject names an object and why it failed.
type FailedObject struct {
	Object string `json:"object"`
	Error  string `json:"error"`
}

// Slice is one slice of a shared run.
type Slice struct {
	Slice     int    `json:"slice"`
	Replica   string `json:"replica"`
	Finished  bool   `json:"finished"`
	Delivered int64  `json:"delivered"`
}

// Build describes a run, with up to maxFailedObjects of its failed objects.
func Build(view *state.View, run *schema.Run, maxFailedObjects int) *Report {
	plan := state.RunKeys(run.ID).Plan().GetOrZero(view)
	total, statuses := view.ReadSlices(run.ID, plan)
	r := &Report{
		RunID:          run.ID,
		WorkflowName:   schema.WorkflowPrefix + run.ID,
		State:          run.State,
		Error:          run.Error,
		Fault:          run.Fault,
		Owner:          run.Owner,
		SubmittedBy:    run.Submission.Sender,
		Reason:         run.Submission.Reason,
		RetryOf:        run.RetryOf,
		Expired:        run.Expired,
		Rate:           run.Rate,
		Spec:           run.Spec,
		RunningSeconds: run.RunningTime(time.Now()).Seconds(),
		CreatedAt:      run.CreatedAt,
		StartedAt:      run.StartedAt,
		FinishedAt:     run.FinishedAt,
		FailedObjects:  []FailedObject{},
	}
	r.addProcessStatus(view, run)
	r.addSpec(run)
	r.addProgress(run, plan, &total)
	for _, failure := range view.ListFailures(run.ID, maxFailedObjects) {
		r.FailedObjects = append(r.FailedObjects, FailedObject{Object: failure.Name, Error: failure.Error})
	}
	if plan.SliceCount > 0 {
		for index, status := range statuses {
			r.Slices = append(r.Slices, Slice{Slice: index, Replica: status.Replica, Finished: status.Finished, Delivered: status.DeliveredCount})
		}
	}
	r.NoEventsCause = r.describeNoEvents()
	r.addEstimates(run, plan, &total.Progress)
	r.addWait(run, plan, &total, statuses)
	r.addBlockers(view, run)
	r.addVerification(view, run)
	r.addContinueCommand(run)
	return r
}

func (r *Report) addSpec(run *schema.Run) {
	if spec := run.Spec; spec != nil {
		bounds, _ := spec.TimeRange(run.Submitted) // validated at submission
		r.From = bounds.From.Time
		r.To = bounds.To.Time
		r.DryRun = spec.DryRun
		r.Source = spec.SourceConfig.URL()
		r.Sink = run.GetSinkName()
	}
	if snapshot := run.Snapshot; snapshot != nil {
		r.Topic = snapshot.Sink.Topic
		r.Endpoint = snapshot.Sink.HTTP.URL
		if r.Endpoint != "" {
			r.StateDir = snapshot.Sink.Dir
		} else {
			r.Output = snapshot.Sink.Dir
		}
		r.Order = snapshot.Order
		r.Mapping = snapshot.Mapping
		r.Payload = snapshot.Payload
		if r.Output != "" { // --output does not use the default sink
			r.Sink = run.Spec.Sink
		}
	}
}

func (r *Report) addProgress(run *schema.Run, plan *schema.Plan, total *schema.Checkpoint) {
	r.RunCounters = schema.NewRunCounters(plan, &total.Progress)
	if run.Counters != nil {
		r.RunCounters = *run.Counters
	}
	if r.Reasons == nil {
		r.Reasons = map[string]int64{}
	}
	if plan.Ranges == nil { // otherwise Size counts offsets
		r.Bytes = plan.Size
	}
	gaps := plan.Gaps
	gaps.Merge(total.Gaps)
	r.GapDetails = gaps.First
	r.ColdObjects = plan.ColdObjects
	r.Ranges = plan.Ranges
	r.Producing = plan.Producing
	r.InSortCount = total.SortedCount - total.EmittedCount
	if total.Finished && total.Gaps.Count > 0 { // the difference includes sorted records that retention deleted before a resume
		r.InSortCount = 0
	}
	r.UpdatedAt = total.At
	r.NotFound = total.NotFound
	r.EventTimes = total.EventTimes
	r.UndatedCount = total.UndatedCount
	r.WithoutIDCount = total.WithoutIDCount
	r.WithoutUserCount = total.WithoutUserCount
	r.MissingField = total.MissingField
	r.PayloadHint = total.PayloadHint
	r.Unmatched = total.ScopeMatches.ListUnmatched()
	if total.ScopeMatches == nil && total.DryRunStats != nil { // a dry run under record.RulesV0
		r.Unmatched = total.DryRunStats.Unmatched
	}
	r.DryRunStats = total.DryRunStats
}
