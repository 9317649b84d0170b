package report

import (
	"fmt"
	"time"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// addProcessStatus shows an unfinished foreground run as failed if its process is gone.
func (r *Report) addProcessStatus(view *state.View, run *schema.Run) {
	if run.Owner != schema.Foreground || run.State.IsEnded() {
		return
	}
	process := view.ReadProcessStatus(run, time.Now())
	if !process.IsGone() {
		return
	}
	r.State = schema.Failed
	r.Abandoned = true
	r.FinishedAt = process.LastSeen
	r.RunningSeconds = run.RunningTime(process.LastSeen).Seconds()
	if process.Exited {
		r.Error = "`replayctl run` was interrupted"
	} else {
		r.Error = fmt.Sprintf("`replayctl run` was killed or cannot reach Kafka: its last heartbeat was at %s", process.LastSeen.UTC().Format(time.RFC3339))
	}
}

// addContinueCommand needs the final value of r.State.
func (r *Report) addContinueCommand(run *schema.Run) {
	isServiceRun := run.Owner == schema.Service
	switch {
	case run.Expired:
	case !isServiceRun && r.Topic == "" && r.Endpoint == "": // only its own command line finds the run's state
	case r.State == schema.Paused, r.State == schema.Failed && isServiceRun:
		r.ContinueCommand = "replayctl resume " + run.ID
	case r.State == schema.Failed && !r.DryRun:
		r.ContinueCommand = "replayctl run --replay-id " + run.ID
	case r.State == schema.Partial && r.Objects.Failed > 0 && !r.DryRun && !run.HasReachedLimit():
		r.ContinueCommand = "replayctl retry " + run.ID
	}
}
