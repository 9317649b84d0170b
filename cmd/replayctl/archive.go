package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/text"
)

func (a *app) newArchiveCommand() *cobra.Command {
	return newGroupCommand("archive", "Inspect and maintain the deployment's own archive",
		a.newCommandForArchive("status", "Show what the archive covers, its last flush, its gaps, and the runs that pin retention", a.printArchiveStatus),
		a.newCommandForArchive("verify", "Read every object, and compare it with the index", a.verifyArchive),
		a.newArchiveEraseCommand(),
		a.newCommandForArchive("rebuild", "Replace the index with one built from the objects", a.rebuildArchive))
}

type archiveAction func(context.Context, *control.Dependencies, *archive.Archive) error

// newCommandForArchive returns a command that exits with exitSource if the archive's store fails.
func (a *app) newCommandForArchive(use, short string, action archiveAction) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		err := a.withArchive(cmd.Context(), action)
		if errors.As(err, new(*store.Error)) {
			printStderr("replayctl: %s", text.EscapeNonPrintable(err.Error()))
			return exitSource
		}
		return err
	}}
}

func (a *app) withArchive(ctx context.Context, action archiveAction) error {
	deps, err := a.loadDependencies()
	if err != nil {
		return err
	}
	defer deps.Close()
	opened, err := deps.OpenArchive(ctx)
	if err != nil {
		return err
	}
	defer opened.Close()
	return action(ctx, deps, opened)
}
