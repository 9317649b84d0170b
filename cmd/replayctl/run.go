package main

import (
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eventreplay/replay/control/foreground"
	"github.com/eventreplay/replay/control/preview"
	"github.com/eventreplay/replay/control/report"
)

// continueFlags are the flags of `run` that apply when it takes its spec from a stored run.
var continueFlags = []string{"replay-id", "force", "reason", "yes", "secret-file", "config", "json"}

func (a *app) newRunCommand() *cobra.Command {
	var flags specFlags
	var local foregroundFlags
	cmd := &cobra.Command{
		Use: "run {-f FILE | SOURCE | --replay-id ID}", Short: "Run or continue a replay in the foreground, with no service", Args: cobra.MaximumNArgs(1),
		Example: "  replayctl run ./archive --event order_completed --dry-run --sample 3\n  replayctl run kafka://events.ingest --from -2h --output ./export",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if len(args) == 0 && flags.RunID != "" && hasOnlyFlags(cmd.Flags(), continueFlags) {
				return a.runInForeground(ctx, &local, os.Args, func(runner *foreground.Runner) (*report.Report, error) {
					return runner.Continue(ctx, flags.RunID, flags.IsForced())
				})
			}
			spec, runID, err := flags.Build(cmd.Flags(), args, openInput)
			if err != nil {
				return err
			}
			if err := local.validate(spec); err != nil {
				return err
			}
			continueArgs := slices.Clone(os.Args)
			if flags.RunID == "" {
				continueArgs = append(continueArgs, "--replay-id", runID)
			}
			return a.runInForeground(ctx, &local, continueArgs, func(runner *foreground.Runner) (*report.Report, error) {
				loadPreview := func() (*preview.Preview, error) { return runner.PreviewRun(ctx, runID, spec) }
				if err := flags.confirm(ctx, spec, runner.DescribeTarget(runID, spec), loadPreview); err != nil {
					return nil, err
				}
				return runner.Run(ctx, runID, spec)
			})
		},
	}
	flags.register(cmd)
	local.register(cmd)
	cmd.Flags().StringVar((*string)(&local.output.Format), "format", "", "the `FORMAT` of --output: parquet (the default) or ndjson")
	cmd.Flags().IntVar(&local.sampleCount, "sample", 0, "print the first `N` records of a dry run")
	return cmd
}

// hasOnlyFlags reports whether every flag on the command line is in names.
func hasOnlyFlags(flags *pflag.FlagSet, names []string) bool {
	hasOther := false
	flags.Visit(func(flag *pflag.Flag) { hasOther = hasOther || !slices.Contains(names, flag.Name) })
	return !hasOther
}
