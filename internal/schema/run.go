package schema

import (
	"cmp"
	"fmt"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

// WorkflowPrefix precedes a run id in its workflow name.
const WorkflowPrefix = "replay-"

// Owner is the program that executes a run. It never changes.
type Owner string

// The owners.
const (
	Service    Owner = "service"
	Foreground Owner = "foreground"
)

// Run is the record of one run, or of one refused command. Only its owner writes it.
type Run struct {
	ID    string `json:"id"`
	Owner Owner  `json:"owner"`
	State State  `json:"state"`
	// Sequence orders the queue. CommandOffset is the offset of the command that created the run.
	Sequence      int64 `json:"sequence"`
	CommandOffset int64 `json:"command"`
	// Revision increases with each change of State. Slices confirm it.
	Revision int `json:"revision"`
	// HasSlot is set while the run counts against maxConcurrentRuns.
	HasSlot bool `json:"has_slot,omitempty"`
	// Stopping is set from a pause, cancel or timeout until the attempt's last commit has returned.
	Stopping bool `json:"stopping,omitempty"`
	// CheckpointAt is the time of the last checkpoint of a run that is not running. The checkpoint is in
	// another partition, so a reader can see this record first.
	CheckpointAt time.Time `json:"checkpoint_at,omitzero"`
	// ProcessStartedAt identifies the process of a foreground run. It is zero if that process writes no [Heartbeat].
	ProcessStartedAt time.Time `json:"process_started_at,omitzero"`

	// Submission is the attribution of the command that created the run, or that was refused.
	Submission Attribution `json:"submission,omitzero"`
	// RefusedCommand is the type of a refused command.
	RefusedCommand string `json:"refused_command,omitempty"`
	// IsExport marks a value that a client derived from an [Export]. It has no spec, and is never stored.
	IsExport bool `json:"-"`

	Spec       *config.Spec `json:"spec,omitempty"`
	SpecDigest string       `json:"spec_digest,omitempty"`
	RetryOf    string       `json:"retry_of,omitempty"`
	// RetriedBy prevents a second retry from sending the same events again.
	RetriedBy string `json:"retried_by,omitempty"`
	// Submitted is the origin of the spec's relative times. A retry has that of the first run.
	Submitted time.Time `json:"submitted"`
	// RulesVersion is fixed when the run is created. A retry has that of the first run, whose ordinals it continues from.
	RulesVersion record.RulesVersion `json:"rules_version,omitempty"`
	// Snapshot is taken when the run first starts.
	Snapshot *Snapshot `json:"snapshot,omitempty"`
	// Rate is that of the latest throttle, else the spec's, else the sink's once the run has started.
	Rate config.Rate `json:"rate,omitempty"`

	CreatedAt  time.Time `json:"created_at"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// VerifyingSince is when the run committed its last event, if it then waited for verify.group.
	VerifyingSince time.Time `json:"verifying_since,omitzero"`
	// Elapsed is the running time before RunningSince.
	Elapsed      time.Duration `json:"spent_ns,omitempty"`
	RunningSince time.Time     `json:"running_since,omitzero"`
	// After a failed run is resumed, timeout and maxRejects count from these values.
	ElapsedAtResume  time.Duration `json:"spent_before_ns,omitempty"`
	RejectedAtResume int64         `json:"rejected_before,omitempty"`

	Error string `json:"error,omitempty"`
	Fault Fault  `json:"fault,omitempty"`
	// Counters are final. They are set when the run finishes, or else when it expires.
	Counters *RunCounters `json:"account,omitempty"`
	Expired  bool         `json:"expired,omitempty"`
}

// Snapshot holds the settings that determine what a run sends.
type Snapshot struct {
	Sink          config.Sink  `json:"sink"`
	Order         config.Order `json:"order"`
	MaxEventBytes int          `json:"max_event_bytes"`
	// Mapping is the spec's, with the defaults from the settings.
	Mapping config.Mapping `json:"mapping,omitzero"`
	// Payload is the spec's, or else that of the source's topic in the settings.
	Payload config.Payload `json:"payload,omitempty"`
	// BodyRouting is nil unless the run has a restriction that its sink writes into each event.
	BodyRouting *config.BodyRouting `json:"body_routing,omitempty"`
	// MaxSlices is the most slices that may share the run, or zero.
	MaxSlices int `json:"slices,omitempty"`
	// SinkName is the name of Sink, if that was selected by the topic of the source archive://TOPIC.
	SinkName string `json:"sink_name,omitempty"`
	// ArchivedTopic is the result of [config.Settings.ResolveArchivedTopic].
	ArchivedTopic string `json:"archived_topic,omitempty"`
}

// ResolveSpec returns a shallow copy of spec with the mapping, payload and sink that the snapshot has resolved.
func (s *Snapshot) ResolveSpec(spec *config.Spec) *config.Spec {
	resolved := spec.WithMapping(s.Mapping)
	resolved.SourceConfig.Source.SetPayload(s.Payload)
	resolved.Sink = cmp.Or(spec.Sink, s.SinkName)
	return resolved
}

// DescribeTarget is [config.Sink.DescribeTarget] for a run that has a snapshot.
func (r *Run) DescribeTarget() string { return r.Snapshot.Sink.DescribeTarget(r.Spec.SinkName()) }

// NewRun returns a queued run.
func NewRun(id string, owner Owner, spec *config.Spec, submitted time.Time) *Run {
	return &Run{
		ID:           id,
		Owner:        owner,
		State:        Queued,
		Spec:         spec,
		SpecDigest:   spec.Digest(),
		Rate:         spec.Rate,
		Submitted:    submitted,
		CreatedAt:    submitted,
		RulesVersion: record.LatestRules,
	}
}

// NewRetry returns a queued run over the unread parts of r's failed objects, or the reason that r cannot be retried.
// The retry's limit is what r has left of its own.
func (r *Run) NewRetry(id string, now time.Time) (*Run, error) {
	switch {
	case r.Expired:
		return nil, fmt.Errorf("cannot retry run %s: its details have expired", r.ID)
	case r.State == Failed:
		return nil, fmt.Errorf("cannot retry run %s: the run failed before its end, so resume it", r.ID)
	case r.State != Partial || r.Counters.Objects.Failed == 0:
		return nil, fmt.Errorf("cannot retry run %s: its state is %s, and only a partial run's failed objects can be retried", r.ID, r.State)
	case r.RetriedBy != "" && r.RetriedBy != id:
		return nil, fmt.Errorf("cannot retry run %s: run %s already retries its failed objects; resume or retry that run", r.ID, r.RetriedBy)
	case r.HasReachedLimit():
		return nil, fmt.Errorf("cannot retry run %s: the run has delivered its limit of %d events", r.ID, *r.Spec.Limit)
	}
	spec := *r.Spec
	if r.Snapshot != nil {
		spec.SourceConfig.Mapping = r.Snapshot.Mapping
		spec.SourceConfig.Source.SetPayload(r.Snapshot.Payload)
	}
	if spec.Limit != nil {
		spec.Limit = new(*spec.Limit - r.Counters.Events.Delivered)
	}
	retry := NewRun(id, r.Owner, &spec, now)
	retry.RetryOf = r.ID
	retry.SpecDigest = "retry of " + r.ID
	retry.Submitted = r.Submitted
	retry.Rate = r.Rate
	retry.RulesVersion = r.RulesVersion
	return retry, nil
}

// HasReachedLimit reports whether a finished run has delivered as many events as its spec's limit allows.
func (r *Run) HasReachedLimit() bool {
	if r.Spec == nil || r.Spec.Limit == nil || r.Counters == nil {
		return false
	}
	return r.Counters.Events.Delivered >= *r.Spec.Limit
}

// DefaultRetryID returns the id of a run's retry. It is deterministic, so that two requests start one run.
func DefaultRetryID(runID string) string {
	const suffix = "-retry"
	const maxRunIDLength = 100
	if len(runID)+len(suffix) > maxRunIDLength {
		return "retry-" + (&config.Spec{ID: runID}).Digest()
	}
	return runID + suffix
}

// CheckSameSpec returns a [*config.Error] if r was not created from a spec with this digest.
func (r *Run) CheckSameSpec(digest string) error {
	if r.SpecDigest == digest {
		return nil
	}
	return config.Invalid("run id", "%s is taken by a run with a different spec; choose another", r.ID)
}

// GetSinkName returns the name of the run's sink. It returns "" if that depends on a snapshot that the run lacks, or if there is no sink.
func (r *Run) GetSinkName() string {
	switch {
	case r.Spec.Sink != "" || r.Spec.SourceConfig.Source.GetArchivedTopic() == "":
		return r.Spec.SinkName()
	case r.Snapshot != nil:
		return r.Snapshot.SinkName
	}
	return ""
}

// RunningTime returns how long the run has been in the state [Running].
func (r *Run) RunningTime(now time.Time) time.Duration {
	if r.RunningSince.IsZero() {
		return r.Elapsed
	}
	return r.Elapsed + max(0, now.Sub(r.RunningSince))
}

// Deduplicates reports whether the run drops duplicate message ids, as a failed-only run always does.
func (r *Run) Deduplicates() bool {
	return r.Spec.Dedupe || r.Spec.SourceConfig.Scopes.Failed != nil
}
