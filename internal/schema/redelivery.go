package schema

import "time"

// RedeliveryTicket is an attempt's position in the queue of failed-only runs for one integration.
type RedeliveryTicket struct {
	IntegrationID string `json:"integration_id"`
	// Revision is the run's revision when the ticket was written.
	Revision int       `json:"revision"`
	At       time.Time `json:"at"`
}

// VerificationStart holds end offsets by partition, from before a run with verify.group sent anything.
type VerificationStart struct {
	SinkOffsets    map[int32]int64 `json:"sink"`
	FailureOffsets map[int32]int64 `json:"failures"`
}

// Verification is the status of a run's wait for verify.group. It is final once the run has ended.
type Verification struct {
	Group string `json:"group"`
	// IsConsumed is set once the group has committed past every record of the run.
	IsConsumed bool `json:"consumed"`
	// UnconsumedPartitions lists the partitions on which it has not.
	UnconsumedPartitions []int32 `json:"unconsumed_partitions,omitempty"`
	// FailedAgainCount counts the run's events that were reported as failed after it was planned, and FailedAgainIDs names the first few.
	FailedAgainCount int      `json:"failed_again"`
	FailedAgainIDs   []string `json:"failed_again_ids,omitempty"`
	HasTimedOut      bool     `json:"timed_out,omitempty"`
	// Error is why the latest check did not complete.
	Error string `json:"error,omitempty"`
}

// HasPassed reports whether the group has consumed every event, with no failure.
func (v *Verification) HasPassed() bool {
	return v.IsConsumed && v.FailedAgainCount == 0 && v.Error == ""
}

// IsVerifying reports whether the run has committed all its events, and has begun to wait for verify.group.
func (r *Run) IsVerifying() bool { return !r.VerifyingSince.IsZero() }

// StartVerifying releases the slot of a running or paused run. The wait does not count as running time.
func (r *Run) StartVerifying(now time.Time) {
	r.Elapsed = r.RunningTime(now)
	r.RunningSince = time.Time{}
	r.VerifyingSince = now
	r.HasSlot = false
	r.State = Running
	r.Revision++
}
