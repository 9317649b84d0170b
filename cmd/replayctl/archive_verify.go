package main

import (
	"context"
	"fmt"

	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/verify"
)

func (a *app) verifyArchive(ctx context.Context, deps *control.Dependencies, opened *archive.Archive) error {
	result, err := verify.CheckArchive(ctx, opened, deps.Settings)
	if err != nil {
		return err
	}
	return a.printVerifyReport(result)
}

// printVerifyReport returns exitFailed if result has a problem.
func (a *app) printVerifyReport(result *verify.Report) error {
	var output table
	for _, problem := range result.Problems {
		output.addField("problem", problem.URL+": "+problem.Error)
	}
	output.addField("read", fmt.Sprintf("%d objects with %d lines; %d problems", result.ObjectCount, result.LineCount, len(result.Problems)))
	if err := a.print(result, output.String()); err != nil {
		return err
	}
	if len(result.Problems) > 0 {
		return exitFailed
	}
	return nil
}
