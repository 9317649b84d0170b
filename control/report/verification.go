package report

import (
	"fmt"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/schema"
)

// addVerification shows the latest status of a run that waits for verify.group. It replaces WaitingOn.
func (r *Report) addVerification(view *state.View, run *schema.Run) {
	if !run.IsVerifying() || run.Counters != nil {
		return
	}
	r.Verification = state.RunKeys(run.ID).Verification().Get(view)
	if run.State != schema.Running || r.Abandoned {
		return
	}
	r.WaitingOn = metrics.WaitVerify
	if r.Verification != nil && !r.Verification.IsConsumed {
		r.WaitingOn += ": " + DescribeVerificationWait(r.Verification)
	}
}

// DescribeVerificationWait says why a verification is not complete.
func DescribeVerificationWait(status *schema.Verification) string {
	if status.Error != "" {
		return status.Error
	}
	return fmt.Sprintf("group %s has not committed past the run's records on partitions %v", status.Group, status.UnconsumedPartitions)
}
