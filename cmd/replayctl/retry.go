package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/foreground"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/schema"
)

func (a *app) newRetryCommand() *cobra.Command {
	var local foregroundFlags
	var wait bool
	retryInForeground := func(ctx context.Context, runID string) error {
		return a.runInForeground(ctx, &local, os.Args, func(runner *foreground.Runner) (*report.Report, error) { return runner.Retry(ctx, runID) })
	}
	cmd := a.newCommandForRun("retry RUN", "Replay the unread parts of a partial run's failed objects", func(ctx context.Context, c *client.Client, run *schema.Run) error {
		if run.Owner == schema.Foreground && !run.IsExport {
			return retryInForeground(ctx, run.ID)
		}
		retryID := cmp.Or(run.RetriedBy, schema.DefaultRetryID(run.ID))
		isNew, err := c.RetryRun(ctx, run, retryID)
		if err != nil {
			return err
		}
		return a.printSubmittedRun(ctx, c, retryID, isNew, wait)
	})
	retryStoredRun := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if local.output.Dir != "" || a.hasLocalRun(cmd.Context(), args[0]) {
			return retryInForeground(cmd.Context(), args[0])
		}
		return retryStoredRun(cmd, args)
	}
	local.register(cmd)
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the new run to its end")
	return cmd
}

// hasLocalRun is false after an error, which the command then meets again and reports.
func (a *app) hasLocalRun(ctx context.Context, runID string) bool {
	settings, err := config.Load(a.settingsFile)
	if err != nil {
		return false
	}
	manifest, _ := (&foreground.Runner{Settings: settings}).FindLocalRun(ctx, runID)
	return manifest != nil
}
