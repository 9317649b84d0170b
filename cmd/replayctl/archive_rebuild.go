package main

import (
	"context"

	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/verify"
)

func (a *app) rebuildArchive(ctx context.Context, deps *control.Dependencies, opened *archive.Archive) error {
	if err := verify.WaitForNoArchiver(ctx, deps.Cluster, deps.Settings.Namespace.Name(state.ArchiveGroup), deps.Logger); err != nil {
		return err
	}
	result, err := verify.RebuildIndex(ctx, opened, deps.Settings)
	if err != nil {
		return err
	}
	return a.printVerifyReport(result)
}
