package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/text"
)

// maxReasonsShown and maxShownReasonBytes keep a row of the table short.
const (
	maxReasonsShown     = 3
	maxShownReasonBytes = 40
)

// failureFlags are the flags that `failures` and `failures dismiss` share.
type failureFlags struct {
	query    ledger.Query
	from, to string
}

func (f *failureFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.query.IntegrationID, "integration-id", "", "select the failures at the integration with this `ID`")
	flags.StringArrayVar(&f.query.WriteKeys, "write-key", nil, "select the failures with this write `KEY`, or with none (repeatable)")
	flags.StringVar(&f.from, "from", "", "the first `TIME` of failure: a time, a date or a duration such as -2h")
	flags.StringVar(&f.to, "to", "", "the last `TIME` of failure, inclusive")
}

func (f *failureFlags) buildQuery() (ledger.Query, error) {
	window, err := config.ResolveTimeFlags(f.from, f.to, time.Now())
	query := f.query
	query.From = window.From.Time
	query.To = window.To.Time
	return query, err
}

// withLedger opens the deployment's ledger for the duration of use.
func (a *app) withLedger(ctx context.Context, use func(*ledger.Ledger, *kafka.Cluster) error) error {
	deps, err := a.loadDependencies()
	if err != nil {
		return err
	}
	defer deps.Close()
	opened, err := client.OpenLedger(ctx, deps.Cluster, deps.Settings, deps.Metrics)
	if err != nil {
		return err
	}
	defer opened.Close()
	return use(opened, deps.Cluster)
}

func (a *app) newFailuresCommand() *cobra.Command {
	var selection failureFlags
	var listsPending bool
	cmd := &cobra.Command{
		Use: "failures", Short: "Show which failed events each integration has not been sent again", Args: cobra.NoArgs,
		Example: "  replayctl failures --from -2d\n  replayctl failures --integration-id amplitude-eu --pending",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			query, err := selection.buildQuery()
			if err != nil {
				return err
			}
			return a.withLedger(ctx, func(source *ledger.Ledger, _ *kafka.Cluster) error {
				if listsPending {
					return a.printPendingEvents(ctx, source, query)
				}
				return a.printFailureSummary(ctx, source, query)
			})
		}}
	selection.register(cmd)
	cmd.Flags().BoolVar(&listsPending, "pending", false, "list the pending events, oldest first, in place of the counts")
	cmd.AddCommand(a.newDismissCommand())
	return cmd
}

func (a *app) printFailureSummary(ctx context.Context, source *ledger.Ledger, query ledger.Query) error {
	summary, err := source.Summarize(ctx, query, 0)
	if err != nil {
		return err
	}
	printGapWarnings(summary.Gaps)
	if len(summary.Integrations) == 0 {
		return a.print(summary.Integrations, "No failure that is in scope was reported.\n")
	}
	var output table
	output.addRow("INTEGRATION", "FAILED", "REDELIVERED", "DISMISSED", "PENDING", "OLDEST PENDING", "REASONS")
	formatCount := func(count int64) string { return strconv.FormatInt(count, 10) }
	for _, row := range summary.Integrations {
		pending := formatCount(row.Pending)
		if row.Unreadable > 0 {
			pending += fmt.Sprintf(" (%d unreadable)", row.Unreadable)
		}
		output.addRow(cmp.Or(row.IntegrationID, "(unknown)"), formatCount(row.Failed), formatCount(row.Redelivered), formatCount(row.Dismissed),
			pending, cmp.Or(display.FormatTime(row.OldestPending), "-"), formatReasons(row.Reasons))
	}
	return a.print(summary.Integrations, output.String())
}

func formatReasons(reasons []ledger.ReasonCount) string {
	var parts []string
	for _, reason := range reasons[:min(len(reasons), maxReasonsShown)] {
		parts = append(parts, fmt.Sprintf("%s (%d)", text.Truncate(reason.Reason, maxShownReasonBytes), reason.Count))
	}
	return strings.Join(parts, ", ")
}

func (a *app) printPendingEvents(ctx context.Context, source *ledger.Ledger, query ledger.Query) error {
	list, err := source.ListPending(ctx, query, 0)
	if err != nil {
		return err
	}
	printGapWarnings(list.Gaps)
	if list.UnreadableCount > 0 {
		printStderr("%d unreadable reports are pending too, and name no event.", list.UnreadableCount)
	}
	if a.json || len(list.Events) == 0 {
		return a.print(list.Events, "No event that is in scope is pending.\n")
	}
	var output table
	output.addRow("MESSAGE ID", "WRITE KEY", "INTEGRATION", "FAILED AT", "REASON")
	for _, event := range list.Events {
		output.addRow(event.MessageID, cmp.Or(event.WriteKey, "-"), event.IntegrationID, display.FormatTime(event.FailedAt), event.Reason)
	}
	return a.print(list.Events, output.String())
}

func printGapWarnings(gaps []string) {
	for _, gap := range gaps {
		printStderr("warning: %s", text.EscapeNonPrintable(gap))
	}
}
