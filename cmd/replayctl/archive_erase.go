package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/erase"
)

type eraseFlags struct {
	userIDs     []string
	file        string
	dryRun, yes bool
}

func (a *app) newArchiveEraseCommand() *cobra.Command {
	var f eraseFlags
	cmd := a.newCommandForArchive("erase", "Remove users' events from the archive, and from every later run",
		func(ctx context.Context, deps *control.Dependencies, opened *archive.Archive) error {
			return a.eraseUsers(ctx, deps, opened, &f)
		})
	flags := cmd.Flags()
	flags.StringArrayVar(&f.userIDs, "user-id", nil, "the `ID` of a user to erase (repeatable)")
	flags.StringVarP(&f.file, "file", "f", "", "a `FILE` with one user id per line, as in a suppression list, or - for stdin")
	flags.BoolVar(&f.dryRun, "dry-run", false, "count what would be erased, and change nothing")
	flags.BoolVarP(&f.yes, "yes", "y", false, "skip the confirmation prompt")
	return cmd
}

func (f *eraseFlags) readUserIDs() ([]string, error) {
	if f.file == "" {
		if len(f.userIDs) == 0 {
			return nil, config.Invalid("--user-id", "or --file is required")
		}
		return f.userIDs, nil
	}
	name, input, err := openInput("--file", f.file)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	var fileIDs []string
	if err := filter.ReadIDs(input, func(id []byte) { fileIDs = append(fileIDs, string(id)) }); err != nil {
		return nil, config.Invalid("--file", "%s: %v", name, err)
	}
	if len(fileIDs) == 0 {
		return nil, config.Invalid("--file", "%s holds no id", name)
	}
	return append(fileIDs, f.userIDs...), nil
}

func (a *app) eraseUsers(ctx context.Context, deps *control.Dependencies, opened *archive.Archive, f *eraseFlags) error {
	userIDs, err := f.readUserIDs()
	if err != nil {
		return err
	}
	needsPrompt := !f.dryRun && !f.yes
	canPrompt := f.file != "-" && term.IsTerminal(int(os.Stdin.Fd()))
	if needsPrompt && !canPrompt {
		return config.Invalid("--yes", "is required to erase when there is no terminal to prompt on")
	}
	eraser, err := erase.Prepare(ctx, opened, erase.Request{UserIDs: userIDs, Settings: deps.Settings, LiveTopics: deps.ProbeLiveTopics(ctx).Events})
	if err != nil {
		return err
	}
	if f.dryRun {
		return a.printReceipt(eraser.Preview())
	}
	if needsPrompt {
		if err := confirmErasure(ctx, eraser.Preview(), opened.URL()); err != nil {
			return err
		}
	}
	receipt, err := eraser.Erase(ctx)
	if err != nil {
		printStderr("The erasure is not complete. Repeat the command to finish it.")
		return err
	}
	return a.printReceipt(receipt)
}

func confirmErasure(ctx context.Context, preview *erase.Receipt, archiveURL string) error {
	var output table
	addErasureCounts(&output, preview)
	fmt.Fprintf(os.Stderr, "%sErase these events from %s, and all later events of these users? This cannot be undone. [y/N] ", output.String(), archiveURL)
	isConfirmed, err := readConfirmation(ctx)
	if err != nil || isConfirmed {
		return err
	}
	printStderr("Nothing was erased.")
	return exitFailed
}

// printReceipt returns exitPartial if receipt has a problem.
func (a *app) printReceipt(receipt *erase.Receipt) error {
	var output table
	switch {
	case receipt.IsDryRun:
		output.addField("erasure", "dry run: nothing was changed")
	case receipt.IsComplete:
		output.addField("erasure", "complete")
	default:
		output.addField("erasure", "incomplete: fix the problems, with `replayctl archive rebuild` if they concern the index, and repeat the command")
	}
	addErasureCounts(&output, receipt)
	output.addField("time", fmt.Sprintf("%s, after %s", display.FormatTime(receipt.FinishedAt), display.FormatSeconds(receipt.FinishedAt.Sub(receipt.StartedAt).Seconds())))
	for _, location := range receipt.Unreachable {
		output.addField("cannot reach", location)
	}
	if err := a.print(receipt, output.String()); err != nil {
		return err
	}
	if len(receipt.Problems) > 0 {
		return exitPartial
	}
	return nil
}

func addErasureCounts(output *table, receipt *erase.Receipt) {
	output.addField("users", strconv.Itoa(receipt.UserCount))
	output.addField("linked ids", fmt.Sprintf("%d, of which %d are shared with other users, whose events stay", receipt.LinkedIDCount, receipt.SharedIDCount))
	output.addField("events", fmt.Sprintf("%d in the archive, %d not archived yet", receipt.EventCount, receipt.UnarchivedCount))
	if len(receipt.EventsByTopic) > 1 {
		for _, topic := range slices.Sorted(maps.Keys(receipt.EventsByTopic)) {
			output.addField("topic", fmt.Sprintf("%s: %d events", topic, receipt.EventsByTopic[topic]))
		}
	}
	output.addField("objects", fmt.Sprintf("%d with such events, of %d opened", receipt.RewrittenObjectCount, receipt.OpenedObjectCount))
	for _, problem := range receipt.Problems {
		output.addField("problem", problem.URL+": "+problem.Error)
	}
}
