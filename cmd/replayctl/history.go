package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/internal/schema"
)

func (a *app) newHistoryCommand() *cobra.Command {
	return a.newCommandForRun("history RUN", "List a run's commands, with who sent each and why", func(_ context.Context, c *client.Client, run *schema.Run) error {
		entries := c.ListHistory(run)
		var output table
		output.addRow("TIME", "COMMAND", "SENDER", "REASON")
		for _, entry := range entries {
			if entry.OmittedCount > 0 {
				output.addRow("", fmt.Sprintf("(%d omitted)", entry.OmittedCount), "", "")
			}
			output.addRow(display.FormatTime(entry.At), display.FormatHistoryCommand(&entry), cmp.Or(entry.Sender.String(), "unknown"), display.FormatHistoryReason(&entry))
		}
		return a.print(entries, output.String())
	})
}

// addReasonFlag adds --reason to a command that changes the state, and returns the command.
func (a *app) addReasonFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&a.reason, "reason", "", "the `TEXT` that the audit trail stores with the command")
	return cmd
}
