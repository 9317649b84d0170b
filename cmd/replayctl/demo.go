package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/internal/archive/status"
	"github.com/eventreplay/replay/internal/embedded"
	"github.com/eventreplay/replay/internal/embedded/s3server"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/retry"
)

const (
	demoEvents = 20_000
	demoBucket = "shop-archive"
	demoTopic  = "events.ingest"
	demoRunID  = "amplitude-outage"
)

func (a *app) newDemoCommand() *cobra.Command {
	var flags demoFlags
	cmd := &cobra.Command{
		Use: "demo", Short: "Show live traffic, an outage and its replay, on an in-memory broker and S3 server", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runDemo(cmd.Context(), &flags) },
	}
	cmd.Flags().BoolVar(&flags.servesConsole, "ui", false, "leave the outage open in the web console, for you to replay")
	flags.register(cmd)
	return cmd
}

// demoFlags are the flags of `demo`. Those of the console apply only with --ui.
type demoFlags struct {
	consoleFlags
	servesConsole bool
}

func (a *app) runDemo(ctx context.Context, flags *demoFlags) error {
	userBrowser := findBrowser() // before replaceEnvironment
	printStderr("Starting Kafka, S3 and the service on loopback.")
	broker, err := embedded.StartKafka(0)
	if err != nil {
		return err
	}
	defer broker.Close()
	s3, err := s3server.Start()
	if err != nil {
		return err
	}
	defer s3.Close()
	if err := cmp.Or(broker.CreateTopic(demoTopic, 6), s3.CreateBucket(demoBucket), replaceEnvironment(s3)); err != nil {
		return err
	}
	deps, err := newDependencies(newDemoSettings(broker.Addr()))
	if err != nil {
		return err
	}
	defer deps.Close()

	ctx, cancel := context.WithCancel(ctx)
	serveResult := make(chan error, 1)
	go func() {
		defer cancel()
		serveResult <- deps.Serve(ctx, func() {})
	}()
	shop := newDemoShop(deps)
	if flags.servesConsole {
		err = a.serveDemoConsole(ctx, shop, &flags.consoleFlags, userBrowser)
	} else {
		err = a.runDemoScenario(ctx, shop)
	}
	cancel()
	return cmp.Or(<-serveResult, err)
}

func newDemoSettings(brokerAddr string) *config.Settings {
	settings := config.Defaults()
	settings.Kafka.Brokers = []string{brokerAddr}
	settings.Ingest.Topic = demoTopic
	settings.Catalog.Enabled = false // the demo leaves no file
	settings.Archive.URL = "s3://" + demoBucket + "/events"
	settings.Archive.FlushInterval = config.Duration(500 * time.Millisecond)
	return settings
}

// replaceEnvironment makes the AWS SDK use s3, and none of the user's endpoints or credentials.
func replaceEnvironment(s3 *s3server.Server) error {
	os.Clearenv()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL":            s3.Endpoint(),
		"AWS_REGION":                  "us-east-1",
		"AWS_ACCESS_KEY_ID":           "demo",
		"AWS_SECRET_ACCESS_KEY":       "demo",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_EC2_METADATA_DISABLED":   "true",
	} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

// stageDemoOutage returns once the live events are archived, and their failures reported.
func stageDemoOutage(ctx context.Context, shop *demoShop) error {
	if err := shop.sendTraffic(ctx); err != nil {
		return err
	}
	if err := shop.deliver(ctx, io.Discard); err != nil {
		return err
	}
	printStderr("%d live events went out. Amplitude was down for a quarter of an hour, and its worker reported each failure.", demoEvents)
	printStderr("Received so far: %s", display.FormatPairs(shop.received))
	return waitForDemoArchive(ctx, shop.deps)
}

func (a *app) serveDemoConsole(ctx context.Context, shop *demoShop, flags *consoleFlags, userBrowser browser) error {
	c, err := shop.deps.ConnectClient(ctx, client.AcknowledgeTimeout) // waits until the service has created its topics
	if err != nil {
		return err
	}
	c.Close()
	if err := stageDemoOutage(ctx, shop); err != nil {
		return err
	}
	printStderr("\nIn the console, choose \"Replay pending events\" beside amplitude.")
	return a.serveConsole(ctx, shop.deps, flags, userBrowser, "/failures?from="+display.FormatTime(shop.startTime))
}

func (a *app) runDemoScenario(ctx context.Context, shop *demoShop) error {
	c, err := shop.deps.ConnectClient(ctx, client.AcknowledgeTimeout)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := stageDemoOutage(ctx, shop); err != nil {
		return err
	}
	if err := a.showDemoFailures(ctx, c); err != nil {
		return err
	}

	printStderr("\n$ replayctl create replay archive --failed-at amplitude --rate 2000 --wait")
	spec := &config.Spec{Rate: 2000, SourceConfig: config.SourceConfig{
		Source: config.Source{Archive: new(config.ArchiveSource)},
		Scopes: config.Scopes{Failed: &config.Failed{IntegrationID: "amplitude"}},
	}}
	if _, err := c.CreateRun(ctx, demoRunID, spec); err != nil {
		return err
	}
	if err := a.waitForOutcome(ctx, c, demoRunID); err != nil || a.json {
		return err
	}
	if err := shop.deliver(ctx, os.Stdout); err != nil {
		return err
	}
	fmt.Printf("\nReceived after the replay: %s\n", display.FormatPairs(shop.received))
	return a.showDemoFailures(ctx, c)
}

// showDemoFailures prints nothing under --json, whose only value is the run.
func (a *app) showDemoFailures(ctx context.Context, c *client.Client) error {
	if a.json {
		return nil
	}
	source, err := c.OpenLedger(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	printStderr("\n$ replayctl failures")
	return a.printFailureSummary(ctx, source, ledger.Query{})
}

func waitForDemoArchive(ctx context.Context, deps *control.Dependencies) error {
	opened, err := deps.OpenArchive(ctx)
	if err != nil {
		return err
	}
	defer opened.Close()
	return retry.Poll(ctx, 100*time.Millisecond, func() (done bool, err error) {
		report, err := status.ReadReport(ctx, opened, deps.Settings, nil)
		if err != nil || report.Events.Count < demoEvents {
			return false, err
		}
		printStderr("The service has archived them as %d objects in %s", report.Events.ObjectCount, report.URL)
		return true, nil
	})
}
