package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/internal/schema"
)

// newControlCommand returns the command pause, resume or cancel.
func (a *app) newControlCommand(commandType command.Type, short string) *cobra.Command {
	cmd := a.newCommandForRun(string(commandType)+" RUN", short, func(ctx context.Context, c *client.Client, run *schema.Run) error {
		return a.controlRun(ctx, c, run, commandType, 0)
	})
	return a.addReasonFlag(cmd)
}

func (a *app) controlRun(ctx context.Context, c *client.Client, run *schema.Run, commandType command.Type, rate config.Rate) error {
	if err := c.ControlRun(ctx, run, commandType, rate); err != nil {
		return err
	}
	return a.printReport(c.GetReport(run.ID))
}
