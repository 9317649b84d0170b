package display

import (
	"fmt"
	"strings"

	"github.com/eventreplay/replay/control/report"
)

// addRedeliveryFields shows how many failures were pending, and the result of verify.group.
func addRedeliveryFields(s *Fields, r *report.Report) {
	if count := r.PendingFailures; count != nil {
		description := fmt.Sprintf("%d failed events when the run was planned", *count)
		if r.State.IsEnded() && r.Events.Delivered < int64(*count) {
			description += "; `replayctl failures --pending` lists what remains"
		}
		s.Add("pending", description)
	}
	status := r.Verification
	if status == nil {
		return
	}
	switch {
	case status.HasPassed() && r.Events.Delivered == 0:
		s.Add("not verified", fmt.Sprintf("this run sent no event, so it does not show that group %s has consumed those of earlier runs", status.Group))
	case status.HasPassed():
		s.Add("verified", fmt.Sprintf("group %s has consumed every event, and none was reported as failed", status.Group))
	case status.HasTimedOut:
		s.Add("not verified", "verify.timeout expired: "+report.DescribeVerificationWait(status))
	case status.FailedAgainCount > 0:
		s.Add("not verified", fmt.Sprintf("group %s has consumed every event, but not all were delivered", status.Group))
	}
	if status.FailedAgainCount > 0 {
		s.Add("failed again", fmt.Sprintf("%d events, such as %s", status.FailedAgainCount, strings.Join(status.FailedAgainIDs, ", ")))
	}
}
