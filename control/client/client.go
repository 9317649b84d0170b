// Package client is the API behind the commands of replayctl. It reads the state topic and publishes commands.
package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/preview"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/sinks"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
	"github.com/eventreplay/replay/producer"
)

// Client follows the state of one namespace until Close.
type Client struct {
	View *state.View

	namespace config.Namespace
	commands  command.Topic
	sinks     *sinks.Registry
	writers   state.WriterFactory
	estimate  preview.Estimator
}

// Config holds what a client uses.
type Config struct {
	Cluster   *kafka.Cluster
	Namespace config.Namespace
	Sinks     *sinks.Registry
	Metrics   *metrics.Metrics
	Logger    *slog.Logger
	Estimate  preview.Estimator
}

// Connect reads the state. If the state topic does not exist, it waits up to startupTimeout for a
// service to create it; with a startupTimeout of zero, the client then sees no runs.
func Connect(ctx context.Context, config Config, startupTimeout time.Duration) (*Client, error) {
	if err := config.Cluster.Ping(ctx); err != nil {
		return nil, err
	}
	c := &Client{
		namespace: config.Namespace,
		commands:  command.Topic{Cluster: config.Cluster, Name: config.Namespace.Name(state.ControlTopic)},
		sinks:     config.Sinks,
		estimate:  config.Estimate,
	}
	c.commands.Attribution.Sender = command.IdentifySender(config.Cluster)
	deadline := time.Now().Add(startupTimeout)
	err := retry.Poll(ctx, 100*time.Millisecond, func() (done bool, err error) {
		c.View, err = state.OpenView(ctx, config.Cluster, config.Namespace)
		switch {
		case !kafka.IsUnknownTopic(err):
			return true, err
		case startupTimeout == 0:
			config.Logger.Warn("nothing has run in this namespace yet", "namespace", config.Namespace)
			c.View = state.NewView()
			return true, nil
		case time.Now().After(deadline):
			return true, fmt.Errorf("no leader: replayd has never started in namespace %s (%w); start it, or use `replayctl run`", config.Namespace, err)
		}
		return false, nil
	})
	if err != nil {
		return nil, err
	}
	c.writers = state.WriterFactory{Cluster: config.Cluster, Namespace: config.Namespace, View: c.View, Metrics: config.Metrics, Logger: config.Logger}
	return c, nil
}

// Close stops following the state.
func (c *Client) Close() { c.View.Close() }

// WithReason returns a client that sends reason with its commands. It shares the view of c, so only one of them is closed.
func (c *Client) WithReason(reason string) *Client {
	derived := *c
	derived.commands.Attribution.Reason = reason
	return &derived
}

// CheckReason returns a [*config.Error] if reason is too long for [Client.WithReason].
func CheckReason(reason string) error {
	if len(reason) > schema.MaxReasonBytes {
		return config.Invalid("--reason", "has %d bytes, and the limit is %d", len(reason), schema.MaxReasonBytes)
	}
	return nil
}

// FindRun returns the run with this id or workflow name, or else the latest such export.
func (c *Client) FindRun(name string) (*schema.Run, error) {
	if run := cmp.Or(c.findRunByID(name), c.findRunByID(strings.TrimPrefix(name, schema.WorkflowPrefix))); run != nil {
		return run, nil
	}
	hint := ""
	if nearest := text.FindNearest(name, c.View.ListRunIDs(), 1); len(nearest) > 0 {
		hint = fmt.Sprintf("; did you mean %q?", nearest[0])
	}
	return nil, config.Invalid("RUN", "there is no run %q in namespace %s%s", name, c.namespace, hint)
}

// GetReport returns the current report of a run that [Client.FindRun] has found.
func (c *Client) GetReport(runID string) *report.Report {
	run := c.View.FindRun(runID)
	if run == nil {
		if export := c.findLatestExport(runID); export != nil {
			return report.BuildFromExport(export)
		}
		run = &schema.Run{ID: runID, State: schema.Invalid}
	}
	return report.Build(c.View, run, report.MaxFailedObjects)
}

// ListReports returns a report for each run and export, oldest first, without its failed objects.
func (c *Client) ListReports() []*report.Report {
	reports := []*report.Report{}
	for _, run := range c.View.ListRuns() {
		reports = append(reports, report.Build(c.View, run, 0))
	}
	reports = append(reports, c.listExportReports()...)
	slices.SortStableFunc(reports, func(a, b *report.Report) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return reports
}

// DescribeTarget returns the topic or endpoint to which the service would send spec's events, or "" if the run needs no confirmation.
func (c *Client) DescribeTarget(spec *config.Spec) string {
	if !c.sinks.GetCapabilities(spec, config.Sink{}).NeedsConfirmation {
		return ""
	}
	sinkTopics := state.ServiceInfoKey.GetOrZero(c.View).Sinks
	name, err := spec.ResolveSinkName(sinkTopics)
	if err != nil { // the service refuses the run, unless its settings have changed
		return spec.SourceConfig.Source.GetArchivedTopic()
	}
	topic, isKnown := sinkTopics[name]
	if !isKnown {
		return "the sink " + name
	}
	return topic
}

// PreviewRun describes the run that CreateRun would submit, or returns why the service would refuse it.
func (c *Client) PreviewRun(ctx context.Context, runID string, spec *config.Spec) (*preview.Preview, error) {
	p, err := preview.Build(c.View, c.namespace, schema.NewRun(runID, schema.Service, spec, time.Now().UTC()))
	if err != nil {
		return nil, err
	}
	service := state.ServiceInfoKey.GetOrZero(c.View)
	sinkName, err := spec.ResolveSinkName(service.Sinks)
	if err != nil && service.Sinks != nil {
		return nil, err
	}
	p.Rate = service.SinkRates[sinkName].Resolve(spec.Rate)
	p.Suppresses = service.Suppresses
	p.SuppressionLists = service.SuppressionLists
	p.AddEstimate(ctx, spec, c.estimate)
	return p, nil
}

// ReadRejects yields a run's rejects in order. An error is the last value.
func (c *Client) ReadRejects(ctx context.Context, run *schema.Run) iter.Seq2[producer.RejectEntry, error] {
	if run.IsExport {
		return producer.YieldError(c.newExportError("read the rejects of", run.ID))
	}
	rejectedCount := c.View.ReadCounters(run).Events.Rejected
	if rejectedCount == 0 {
		return func(func(producer.RejectEntry, error) bool) {}
	}
	plan := state.RunKeys(run.ID).Plan().Get(c.View)
	if plan == nil || run.Expired {
		return producer.YieldError(fmt.Errorf("the rejects of run %s have expired", run.ID))
	}
	return c.sinks.NewDestination(run).ReadRejects(ctx, plan, rejectedCount)
}
