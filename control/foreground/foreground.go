// Package foreground implements `replayctl run`: one run in the user's own process, with no service.
package foreground

import (
	"context"
	"log/slog"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/preview"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/sinks"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/control/supervisor"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/schema"
)

// Runner executes or continues a foreground run until it ends. Its methods return a
// report whenever a run with the id exists, and an error if the run was refused or interrupted.
type Runner struct {
	Settings *config.Settings
	Cluster  *kafka.Cluster
	Sinks    *sinks.Registry
	Metrics  *metrics.Metrics
	Logger   *slog.Logger
	Estimate preview.Estimator
	// Attribution says who started this process, and why.
	Attribution schema.Attribution
	// NewSupervisor returns a supervisor with a new scheduler on view, and no writer.
	NewSupervisor func(view *state.View) *supervisor.Supervisor
	// OnStart receives the view in which the run's progress will appear.
	OnStart func(view *state.View, runID string)
	// OnExisting is called before OnStart if the run id is known, with the stored run.
	OnExisting func(run *schema.Run)
}

// DescribeTarget returns the topic or endpoint to which the run would send spec's events, or "" if it needs no confirmation.
func (r *Runner) DescribeTarget(runID string, spec *config.Spec) string {
	snapshot, err := r.Sinks.TakeSnapshot(schema.NewRun(runID, schema.Foreground, spec, time.Now()))
	if err != nil || !r.Sinks.GetCapabilities(spec, snapshot.Sink).NeedsConfirmation {
		return "" // Run returns the error
	}
	return snapshot.Sink.DescribeTarget(spec.SinkName())
}

// PreviewRun describes the run that Run would execute, or returns why Run would refuse it. It creates no topic.
func (r *Runner) PreviewRun(ctx context.Context, runID string, spec *config.Spec) (*preview.Preview, error) {
	run := schema.NewRun(runID, schema.Foreground, spec, time.Now().UTC())
	snapshot, err := r.Sinks.TakeSnapshot(run)
	if err != nil {
		return nil, err
	}
	run.Snapshot = snapshot
	var view *state.View
	if r.Sinks.NewDestination(run).Capabilities().NeedsKafka {
		view, err = state.OpenViewIfExists(ctx, r.Cluster, r.Settings.Namespace)
	} else {
		view, err = r.openLocalView(ctx, runID)
	}
	if err != nil {
		return nil, err
	}
	defer view.Close()
	p, err := preview.Build(view, r.Settings.Namespace, run)
	if err != nil {
		return nil, err
	}
	p.Rate = schema.SinkRate{Default: snapshot.Sink.Rate, Max: snapshot.Sink.MaxRate}.Resolve(spec.Rate)
	p.Suppresses = len(r.Settings.Suppress) > 0
	p.SuppressionLists = r.Settings.Suppress
	p.AddEstimate(ctx, spec, r.Estimate)
	return p, nil
}

// Continue is Run with the stored spec of a run onto a topic or an HTTP sink. force is as the spec's key.
func (r *Runner) Continue(ctx context.Context, runID string, force bool) (*report.Report, error) {
	manifest, err := r.FindLocalRun(ctx, runID)
	if err != nil {
		return nil, err
	}
	if manifest != nil {
		return r.continueFromManifest(ctx, manifest)
	}
	return r.runWithKafka(ctx, func(view *state.View) (*schema.Run, error) {
		run := state.RunKeys(runID).Record().Get(view)
		if run == nil {
			return nil, config.Invalid("SOURCE", "is required, because namespace %s has no run %q to continue", r.Settings.Namespace, runID)
		}
		if run.Spec != nil {
			run.Spec.Force = force
		}
		return run, nil
	})
}

// Run executes spec under runID.
func (r *Runner) Run(ctx context.Context, runID string, spec *config.Spec) (*report.Report, error) {
	run := schema.NewRun(runID, schema.Foreground, spec, time.Now().UTC())
	snapshot, err := r.Sinks.TakeSnapshot(run)
	if err != nil {
		return nil, err
	}
	capabilities := r.Sinks.GetCapabilities(spec, snapshot.Sink)
	if capabilities.NeedsKafka {
		return r.runWithKafka(ctx, func(*state.View) (*schema.Run, error) { return run, nil })
	}
	if spec.SourceConfig.Source.Kafka != nil {
		if err := r.Cluster.Ping(ctx); err != nil {
			return nil, err
		}
	}
	return r.runWithoutKafka(ctx, run, snapshot, nil)
}

// Retry executes the retry of a partial foreground run. A run has one retry id, so a second call sends nothing again.
func (r *Runner) Retry(ctx context.Context, originalID string) (*report.Report, error) {
	manifest, err := r.findManifest(ctx, originalID)
	if err != nil {
		return nil, err
	}
	if manifest != nil {
		return r.retryFromManifest(ctx, manifest)
	}
	return r.runWithKafka(ctx, func(view *state.View) (*schema.Run, error) {
		original := state.RunKeys(originalID).Record().Get(view)
		if original == nil {
			return nil, config.Invalid("RUN", "there is no run %q", originalID)
		}
		return original.NewRetry(schema.DefaultRetryID(originalID), time.Now().UTC())
	})
}

func buildResult(view *state.View, runID string, err error) (*report.Report, error) {
	run := state.RunKeys(runID).Record().Get(view)
	if run == nil {
		return nil, err
	}
	return report.Build(view, run, report.MaxFailedObjects), err
}
