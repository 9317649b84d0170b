package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/specflags"
	"github.com/eventreplay/replay/internal/schema"
)

func (a *app) newThrottleCommand() *cobra.Command {
	var rate config.Rate
	cmd := a.newCommandForRun("throttle RUN RATE", "Change a run's rate: events per second, or unlimited", func(ctx context.Context, c *client.Client, run *schema.Run) error {
		return a.controlRun(ctx, c, run, command.Throttle, rate)
	})
	cmd.Args = cobra.ExactArgs(2)
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		rate, err = specflags.ParseRate("RATE", args[1])
		return err
	}
	return cmd
}
