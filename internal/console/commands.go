package console

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/specflags"
	"github.com/eventreplay/replay/internal/schema"
)

// sendCommand pauses, resumes, throttles, cancels or retries a run. Each is idempotent.
func (c *Console) sendCommand(r *http.Request) (*page, error) {
	request, err := c.findRun(r)
	if err != nil {
		return nil, err
	}
	reason := strings.TrimSpace(r.PostFormValue("reason"))
	if err := client.CheckReason(reason); err != nil {
		return nil, err
	}
	sender := request.WithReason(reason)
	run := request.run
	ctx := c.tasks.ctx // a command continues if the browser leaves the page
	shownRunID := run.ID
	switch commandType := command.Type(r.PathValue("command")); commandType {
	case command.Pause, command.Resume, command.Cancel:
		err = sender.ControlRun(ctx, run, commandType, 0)
	case command.Throttle:
		var rate config.Rate
		rate, err = specflags.ParseRate("rate", strings.TrimSpace(r.PostFormValue("rate")))
		if err == nil {
			err = sender.ControlRun(ctx, run, commandType, rate)
		}
	case command.Retry:
		if run.Owner == schema.Foreground {
			return nil, config.Invalid("run "+run.ID, "belongs to `replayctl run`; retry it with `replayctl retry %s`", run.ID)
		}
		shownRunID = cmp.Or(run.RetriedBy, schema.DefaultRetryID(run.ID))
		_, err = sender.RetryRun(ctx, run, shownRunID)
	default:
		return reportUnknownPage(r)
	}
	return &page{redirect: formatRunPath(shownRunID)}, err
}
