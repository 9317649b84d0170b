package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/trace"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/text"
)

func (a *app) newTraceCommand() *cobra.Command {
	var request trace.Request
	cmd := &cobra.Command{
		Use: "trace {--message-id ID | --user-id ID}", Short: "Show when events arrived, where they are stored, and their failures and redeliveries", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.traceEvents(cmd.Context(), request) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&request.MessageIDs, "message-id", nil, "find events with this message `ID` (repeatable)")
	flags.StringArrayVar(&request.UserIDs, "user-id", nil, "find events with this user or anonymous `ID` (repeatable)")
	flags.StringVar(&request.From, "from", "", "the first `BOUND`: a time, a date, or a duration such as -2h")
	flags.StringVar(&request.To, "to", "", "the last `BOUND`, inclusive")
	flags.IntVar(&request.Limit, "limit", trace.DefaultLimit, "show only the latest `N` events")
	return cmd
}

func (a *app) traceEvents(ctx context.Context, request trace.Request) error {
	deps, err := a.loadDependencies()
	if err != nil {
		return err
	}
	defer deps.Close()
	result, err := client.TraceEvents(ctx, deps.Cluster, deps.Settings, deps.Metrics, request)
	if errors.As(err, new(*store.Error)) {
		printStderr("replayctl: %s", text.EscapeNonPrintable(err.Error()))
		return exitSource
	}
	if err != nil {
		return err
	}
	var blocks []string
	for _, event := range result.Events {
		blocks = append(blocks, formatFields(display.DescribeTracedEvent(event)))
	}
	if err := a.print(result.Events, strings.Join(blocks, "\n")); err != nil {
		return err
	}
	printTraceNotes(result)
	if len(result.Gaps) > 0 {
		return exitPartial
	}
	return nil
}

func printTraceNotes(result *trace.Result) {
	for _, note := range display.ListTraceNotes(result) {
		printStderr("%s", note)
	}
	if result.OmittedCount > 0 {
		printStderr("Earlier events that are not shown: %d. Raise --limit, or set --to.", result.OmittedCount)
	}
	for _, gap := range result.Gaps {
		printStderr("gap: %s", text.EscapeNonPrintable(gap))
	}
}
