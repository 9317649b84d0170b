package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/schema"
)

// dismissFlags are the flags of `failures dismiss`.
type dismissFlags struct {
	failureFlags
	request       ledger.DismissRequest
	isDryRun, yes bool
}

func (a *app) newDismissCommand() *cobra.Command {
	var f dismissFlags
	cmd := &cobra.Command{
		Use: "dismiss", Short: "Settle pending failures without sending their events", Args: cobra.NoArgs,
		Long: `Settle pending failures without sending their events.

A failed-only run then skips them, unless it has --force. A newer report makes an event pending again.`,
		Example: "  replayctl failures dismiss --integration-id amplitude-eu --message-id m-1042 --reason 'deleted user'\n  replayctl failures dismiss --unreadable",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			f.request.Query, err = f.buildQuery()
			if err != nil {
				return err
			}
			return a.withLedger(cmd.Context(), func(target *ledger.Ledger, cluster *kafka.Cluster) error {
				f.request.Attribution = schema.Attribution{Sender: command.IdentifySender(cluster), Reason: a.reason}
				return a.dismissFailures(cmd.Context(), target, &f)
			})
		}}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.request.MessageIDs, "message-id", nil, "dismiss only the event with this message `ID` (repeatable)")
	flags.BoolVar(&f.request.OnlyUnreadable, "unreadable", false, "dismiss only unreadable reports, including those that name no integration")
	flags.BoolVar(&f.isDryRun, "dry-run", false, "count what would be dismissed, and change nothing")
	flags.BoolVarP(&f.yes, "yes", "y", false, "skip the confirmation prompt")
	return a.addReasonFlag(cmd)
}

func (a *app) dismissFailures(ctx context.Context, target *ledger.Ledger, f *dismissFlags) error {
	dismissal, err := target.PrepareDismissal(ctx, f.request)
	if err != nil {
		return err
	}
	counts := fmt.Sprintf("%d events and %d unreadable reports", dismissal.EventCount, dismissal.UnreadableCount)
	if f.isDryRun {
		return a.print(dismissal, fmt.Sprintln("would dismiss", counts))
	}
	if !f.yes && dismissal.EventCount+dismissal.UnreadableCount > 0 {
		if err := confirmDismissal(ctx, counts); err != nil {
			return err
		}
	}
	if err := target.Dismiss(ctx, dismissal); err != nil {
		return err
	}
	return a.print(dismissal, fmt.Sprintln("dismissed", counts))
}

func confirmDismissal(ctx context.Context, counts string) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return config.Invalid("--yes", "is required to dismiss %s when there is no terminal to prompt on", counts)
	}
	fmt.Fprintf(os.Stderr, "Dismiss %s? [y/N] ", counts)
	isConfirmed, err := readConfirmation(ctx)
	if err != nil || isConfirmed {
		return err
	}
	printStderr("Nothing was dismissed.")
	return exitFailed
}
