package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// AcknowledgeTimeout is how long a client waits for a command to be applied.
const AcknowledgeTimeout = 30 * time.Second

var errNotAcknowledged = fmt.Errorf("no acknowledgement within %v", AcknowledgeTimeout)

func (c *Client) waitForAcknowledgement(ctx context.Context, condition func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, AcknowledgeTimeout, errNotAcknowledged)
	defer cancel()
	return c.View.WaitUntil(ctx, condition)
}

// sendCommand publishes a command, waits until the position at positionKey has passed it, and returns any refusal.
func (c *Client) sendCommand(ctx context.Context, cmd *command.Command, positionKey state.TypedKey[schema.ControlPosition]) error {
	position, err := c.commands.Publish(ctx, cmd)
	if err != nil {
		return err
	}
	return c.waitForResult(ctx, cmd, position, positionKey)
}

// waitForResult is sendCommand for a command that is published at position.
func (c *Client) waitForResult(ctx context.Context, cmd *command.Command, position schema.ControlPosition, positionKey state.TypedKey[schema.ControlPosition]) error {
	var applied *schema.ControlPosition
	err := c.waitForAcknowledgement(ctx, func() bool {
		applied = positionKey.GetOrZero(c.View)
		return schema.MayBeSameTopic(applied.TopicID, position.TopicID) && applied.Offset > position.Offset
	})
	if err != nil {
		return err
	}
	position.TopicID = applied.TopicID // a refusal's id contains the topic id that the leader knows
	for _, id := range []string{command.FormatRefusalID(position), cmd.RunID} {
		refusal := state.RunKeys(id).Refusal().Get(c.View)
		if refusal == nil || refusal.CommandOffset != position.Offset {
			continue
		}
		if refusal.Fault == schema.SettingsFault {
			return &config.Error{Cause: refusal.Error}
		}
		return errors.New(refusal.Error)
	}
	return nil
}

// submitRun sends a command that creates a run. If no leader applies it, the run is
// cancelled, so that it cannot start unexpectedly later.
func (c *Client) submitRun(ctx context.Context, cmd *command.Command, specDigest string) (isNew bool, err error) {
	id := cmd.RequestedRunID()
	recordKey := state.RunKeys(id).Record()
	if known := recordKey.Get(c.View); known != nil {
		return false, known.CheckSameSpec(specDigest)
	}
	position, err := c.commands.Publish(ctx, cmd)
	if err != nil {
		return false, err
	}
	err = c.waitForResult(ctx, cmd, position, state.ControlPositionKey)
	if !errors.Is(err, errNotAcknowledged) {
		return recordKey.GetOrZero(c.View).CommandOffset == position.Offset, err
	}
	canceller := c.WithReason("no leader acknowledged the run")
	if _, cancelErr := canceller.commands.Publish(ctx, &command.Command{Type: command.Cancel, RunID: id}); cancelErr != nil {
		return false, fmt.Errorf("no leader: %w, and run %s could not be cancelled, so it may yet start: %w", err, id, cancelErr)
	}
	return false, fmt.Errorf("no leader: %w, so run %s is cancelled; check that replayd is running in namespace %s", err, id, c.namespace)
}

// CreateRun submits a run. isNew is false if the run exists already.
func (c *Client) CreateRun(ctx context.Context, runID string, spec *config.Spec) (isNew bool, err error) {
	return c.submitRun(ctx, &command.Command{Type: command.Create, RunID: runID, Replay: spec}, spec.Digest())
}

// RetryRun is CreateRun for a run with the id retryID, over the failed objects of original.
func (c *Client) RetryRun(ctx context.Context, original *schema.Run, retryID string) (isNew bool, err error) {
	if original.IsExport {
		return false, c.newExportError("retry", original.ID)
	}
	retry, err := original.NewRetry(retryID, time.Now())
	if err != nil {
		return false, err
	}
	return c.submitRun(ctx, &command.Command{Type: command.Retry, RunID: original.ID, NewRunID: retryID}, retry.SpecDigest)
}

// ControlRun pauses, resumes, cancels or throttles a run, and returns once that is in effect. Only a throttle has a rate.
func (c *Client) ControlRun(ctx context.Context, run *schema.Run, commandType command.Type, rate config.Rate) error {
	if run.IsExport {
		return c.newExportError(string(commandType), run.ID)
	}
	cmd := &command.Command{Type: commandType, RunID: run.ID, Rate: rate}
	// A refusal that can be predicted is not published, because it would appear in the list of runs.
	if err := cmd.ApplyTo(new(*run), time.Now()); err != nil {
		return err
	}
	positionKey := state.ControlPositionKey
	owner := "replayd"
	if run.Owner == schema.Foreground {
		if commandType == command.Cancel {
			return c.cancelForegroundRun(ctx, run, cmd)
		}
		if status := report.Build(c.View, run, 0); status.State == schema.Failed {
			return fmt.Errorf("cannot %s run %s: its state is failed, and it belongs to `replayctl run`; continue it with `%s`", commandType, run.ID, status.ContinueCommand)
		}
		positionKey = state.RunKeys(run.ID).ControlPosition()
		owner = fmt.Sprintf("`replayctl run --replay-id %s`", run.ID)
	}
	err := c.sendCommand(ctx, cmd, positionKey)
	if err == nil {
		err = c.waitForAcknowledgement(ctx, func() bool { return c.isStateInEffect(run.ID) })
	}
	if errors.Is(err, errNotAcknowledged) {
		return fmt.Errorf("%w; the command stands, and takes effect once %s is running and the run's last commit has returned", err, owner)
	}
	return err
}

// isStateInEffect is false while a pause or cancel waits for the run's last commit, or for its slices.
func (c *Client) isStateInEffect(runID string) bool {
	run := c.View.FindRun(runID)
	return run == nil || report.Build(c.View, run, 0).State == run.State
}
