package client

import (
	"time"

	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/schema"
)

// ListCommands returns the commands that would change run, for [Client.ControlRun] and [Client.RetryRun].
func (c *Client) ListCommands(run *schema.Run) (types []command.Type) {
	if run.IsExport {
		return nil
	}
	candidates := []command.Type{command.Pause, command.Resume, command.Throttle, command.Cancel}
	isForeground := run.Owner == schema.Foreground
	if isForeground && report.Build(c.View, run, 0).State == schema.Failed { // no process would apply the others
		candidates = []command.Type{command.Cancel}
	}
	for _, candidate := range candidates {
		changed := *run
		err := (&command.Command{Type: candidate}).ApplyTo(&changed, time.Now())
		if err == nil && (candidate == command.Throttle || changed.State != run.State) {
			types = append(types, candidate)
		}
	}
	if isForeground || run.RetriedBy != "" {
		return types
	}
	if _, err := run.NewRetry(schema.DefaultRetryID(run.ID), time.Now()); err == nil {
		types = append(types, command.Retry)
	}
	return types
}
