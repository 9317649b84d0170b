package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/control/takeover"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
)

// leaderTakeoverTimeout is how long a client leaves a takeover to the leader, which may not be running.
const leaderTakeoverTimeout = 2 * time.Second

// cancelForegroundRun publishes cmd for the run's process and the leader. If neither applies it, the client takes the run over.
func (c *Client) cancelForegroundRun(ctx context.Context, run *schema.Run, cmd *command.Command) error {
	if !run.CanContinue() {
		return nil
	}
	position, err := c.commands.Publish(ctx, cmd)
	if err != nil {
		return err
	}
	cause := &schema.HistoryEntry{At: time.Now().UTC(), Command: string(cmd.Type), Attribution: c.commands.Attribution, Position: &position}
	ctx, cancel := context.WithTimeoutCause(ctx, AcknowledgeTimeout, errNotAcknowledged)
	defer cancel()
	isFinal := func() bool { return !state.RunKeys(run.ID).Record().GetOrZero(c.View).CanContinue() }

	delay := takeover.ComputeDelay(c.View, run)
	if state.ServiceInfoKey.Exists(c.View) {
		delay += leaderTakeoverTimeout
	}
	if _, err := c.waitWithTimeout(ctx, delay, isFinal); err != nil {
		return err
	}
	err = takeover.CancelRun(ctx, c.writers, run.ID, cause)
	if kafka.IsAuthorizationError(err) && c.View.WaitUntil(ctx, isFinal) == nil {
		err = nil
	}
	if kafka.IsAuthorizationError(err) || errors.Is(err, errNotAcknowledged) {
		return fmt.Errorf("cannot store run %s as cancelled: %w; the command stands, and takes effect when replayd starts or the run is continued", run.ID, err)
	}
	if err != nil {
		return err
	}
	return cmd.ApplyTo(state.RunKeys(run.ID).Record().GetOrZero(c.View), time.Now()) // fails if the run finished first
}
