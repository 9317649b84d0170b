package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/preview"
)

func (a *app) newCreateReplayCommand() *cobra.Command {
	var flags specFlags
	var wait, example bool
	cmd := &cobra.Command{
		Use: "replay {-f FILE | SOURCE}", Short: "Submit a replay to the service", Args: cobra.MaximumNArgs(1),
		Example: "  replayctl create replay s3://shop-events/events/ --from -6h --integration amplitude --wait",
		RunE: func(cmd *cobra.Command, args []string) error {
			if example {
				return a.printExampleSpec()
			}
			spec, runID, err := flags.Build(cmd.Flags(), args, openInput)
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			return a.withClient(ctx, client.AcknowledgeTimeout, func(c *client.Client) error {
				loadPreview := func() (*preview.Preview, error) { return c.PreviewRun(ctx, runID, spec) }
				if err := flags.confirm(ctx, spec, c.DescribeTarget(spec), loadPreview); err != nil {
					return err
				}
				isNew, err := c.CreateRun(ctx, runID, spec)
				if err != nil {
					return err
				}
				return a.printSubmittedRun(ctx, c, runID, isNew, wait)
			})
		},
	}
	flags.register(cmd)
	flags.RegisterServiceFlags(cmd.Flags())
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the run to its end")
	cmd.Flags().BoolVar(&example, "example", false, "print an annotated spec file")
	return cmd
}

func (a *app) printExampleSpec() error {
	spec, _, err := config.ReadSpec("the example", strings.NewReader(config.ExampleSpec))
	if err != nil {
		return err
	}
	return a.print(spec, config.ExampleSpec)
}
