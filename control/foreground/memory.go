package foreground

import (
	"context"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/filesink"
)

// runWithoutKafka keeps the state in memory, starting from initialEntries. The sink stores what a later attempt needs.
func (r *Runner) runWithoutKafka(ctx context.Context, run *schema.Run, snapshot *schema.Snapshot, initialEntries []state.Entry) (*report.Report, error) {
	run.Snapshot = snapshot
	run.Submission = r.Attribution
	if err := r.checkLocalSuppression(ctx, run); err != nil {
		return nil, err
	}
	requestedAt := run.CreatedAt
	destination := r.Sinks.NewDestination(run)
	if restorer, ok := destination.(producer.RunRestorer); ok {
		if err := restorer.RestoreRun(ctx); err != nil {
			return nil, err
		}
	}
	view := state.NewView()
	if !run.CreatedAt.Equal(requestedAt) {
		r.OnExisting(run)
	} else if destination.Capabilities().NeedsConfirmation {
		var err error
		view, err = r.openLocalView(ctx, run.ID)
		if err != nil {
			return nil, err
		}
	}
	s := r.NewSupervisor(view)
	s.Writer = state.MemoryWriter{View: view}
	s.Commands = nil
	for _, entry := range initialEntries {
		s.Scheduler.AddEntry(entry)
	}
	if err := s.Scheduler.Enqueue(run, 0); err != nil {
		return nil, err
	}
	r.OnStart(view, run.ID)
	finishRecording := r.startExportRecorder(ctx, view, run, requestedAt)
	runErr := s.Run(ctx)
	finishRecording(runErr)
	return buildResult(view, run.ID, runErr)
}

// findManifest returns the manifest of a run in the directory that --output names, or else that of a local run, or nil.
func (r *Runner) findManifest(ctx context.Context, runID string) (*schema.Manifest, error) {
	dir := r.Sinks.Output.Dir
	if dir == "" {
		return r.FindLocalRun(ctx, runID)
	}
	manifest, err := filesink.ReadManifest(ctx, dir, runID)
	if err == nil && manifest == nil {
		return nil, config.Invalid("--output", "%s holds no run %q", dir, runID)
	}
	return manifest, err
}

// continueFromManifest continues a local run with its stored spec.
func (r *Runner) continueFromManifest(ctx context.Context, manifest *schema.Manifest) (*report.Report, error) {
	stored := &manifest.Run
	if stored.RetryOf != "" {
		return r.Retry(ctx, stored.RetryOf)
	}
	run := schema.NewRun(stored.ID, schema.Foreground, stored.Spec, time.Now().UTC())
	return r.runWithoutKafka(ctx, run, stored.Snapshot, nil)
}

// retryFromManifest retries a run whose state is only in its manifest.
func (r *Runner) retryFromManifest(ctx context.Context, manifest *schema.Manifest) (*report.Report, error) {
	originalID := manifest.Run.ID
	run, err := manifest.Run.NewRetry(schema.DefaultRetryID(originalID), time.Now().UTC())
	if err != nil {
		return nil, err
	}
	r.Sinks.Output.Format = manifest.Run.Snapshot.Sink.Format
	snapshot, err := r.Sinks.TakeSnapshot(run)
	if err != nil {
		return nil, err
	}
	var failures []state.Entry
	for _, failure := range manifest.Failures {
		failures = append(failures, state.RunKeys(originalID).Failure(failure.Index).Set(failure))
	}
	return r.runWithoutKafka(ctx, run, snapshot, failures)
}
