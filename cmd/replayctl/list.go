package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/text"
)

const maxNoteBytes = 160

func (a *app) newListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the runs, oldest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.withClient(cmd.Context(), 0, a.printRuns) },
	}
	cmd.AddCommand(a.newListSecretsCommand())
	return cmd
}

func (a *app) printRuns(c *client.Client) error {
	var output table
	output.addRow("RUN", "STATE", "CREATED", "DELIVERED", "REJECTED", "SUBMITTED BY", "NOTE")
	reports := c.ListReports()
	for _, r := range reports {
		delivered := strconv.FormatInt(r.Events.Delivered, 10)
		rejected := strconv.FormatInt(r.Events.Rejected, 10)
		output.addRow(r.RunID, string(r.State), display.FormatTime(r.CreatedAt), delivered, rejected, display.FormatSubmitter(r.SubmittedBy), formatNote(r))
	}
	return a.print(reports, output.String())
}

func formatNote(r *report.Report) string {
	note := text.Truncate(r.Error+display.FormatWait(r), maxNoteBytes)
	switch {
	case r.IsExport:
		return strings.TrimSuffix("export to "+r.Output+r.Endpoint+"; "+note, "; ")
	case r.Abandoned:
		return fmt.Sprintf("%s; continue with `%s`", note, r.ContinueCommand)
	case r.DryRun && note != "":
		return "dry run; " + note
	case r.DryRun:
		return "dry run"
	}
	return note
}
