package foreground

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
)

const (
	// exportConnectTimeout is the time from an export's start during which its end waits for a first response from Kafka.
	exportConnectTimeout = 500 * time.Millisecond
	// exportWriteTimeout limits each write of an export's record, and the wait for the last one.
	exportWriteTimeout = 5 * time.Second
	// maxExportErrorBytes limits [schema.Export.Error].
	maxExportErrorBytes = 2000
)

var errKafkaUnreachable = errors.New("no broker has responded")

// exportRecorder stores the [schema.Export] of a run without Kafka, concurrently with the run. It never fails the run.
type exportRecorder struct {
	*Runner
	view *state.View
	// initialRun stands for the run until view has its record.
	initialRun       schema.Run
	processStartedAt time.Time

	// connected is closed once a broker has responded, and finished when the run has returned runErr.
	connected, finished chan struct{}
	runErr              error
	// usesControlTopic is set once a write to the state topic has been denied.
	usesControlTopic bool
}

// shouldRecordExport is false for a dry run, and if neither the settings nor the source indicate that there is a cluster.
func (r *Runner) shouldRecordExport(run *schema.Run) bool {
	return r.hasCluster(run) && r.Sinks.Delivers(run)
}

// hasCluster reports whether the settings or the run show that the user has a Kafka cluster.
func (r *Runner) hasCluster(run *schema.Run) bool {
	hasBrokerSetting := !slices.Equal(r.Settings.Kafka.Brokers, config.Defaults().Kafka.Brokers)
	return hasBrokerSetting || r.Settings.Ingest.Topic != "" || run.Spec.SourceConfig.Source.Kafka != nil
}

// startExportRecorder records run until finish is called with the error that ended it. view holds the run's progress.
func (r *Runner) startExportRecorder(ctx context.Context, view *state.View, run *schema.Run, processStartedAt time.Time) (finish func(runErr error)) {
	if !r.shouldRecordExport(run) {
		return func(error) {}
	}
	recorder := &exportRecorder{
		Runner:           r,
		view:             view,
		initialRun:       *run,
		processStartedAt: processStartedAt,
		connected:        make(chan struct{}),
		finished:         make(chan struct{}),
	}
	if run.Spec.SourceConfig.Source.Kafka != nil { // the source has been reached already
		close(recorder.connected)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // an interruption is recorded too
	result := make(chan error, 1)
	go func() { result <- recorder.recordUntilFinished(ctx) }()
	connectDeadline := time.Now().Add(exportConnectTimeout)

	return func(runErr error) {
		defer cancel()
		recorder.runErr = runErr
		close(recorder.finished)
		connectTimer := time.AfterFunc(time.Until(connectDeadline), func() {
			if !isClosed(recorder.connected) {
				cancel()
			}
		})
		defer connectTimer.Stop()
		writeTimer := time.AfterFunc(exportWriteTimeout, cancel)
		defer writeTimer.Stop()
		err := <-result
		if err != nil && !errors.Is(err, errKafkaUnreachable) {
			r.Logger.Warn("the run is not recorded in Kafka, so `replayctl list` does not show its outcome", "run_id", run.ID, "error", err)
		}
	}
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// recordUntilFinished returns the result of the last write. It stops at a permanent error, such as a missing ACL.
func (e *exportRecorder) recordUntilFinished(ctx context.Context) error {
	ticker := time.NewTicker(state.ExportUpdateInterval)
	defer ticker.Stop()
	for {
		isFinal := isClosed(e.finished)
		err := e.writeRecord(ctx, isFinal)
		if isFinal || kafka.IsPermanent(err) {
			return err
		}
		select {
		case <-e.finished:
		case <-ticker.C:
		}
	}
}

func (e *exportRecorder) writeRecord(ctx context.Context, isFinal bool) error {
	ctx, cancel := context.WithTimeout(ctx, exportWriteTimeout)
	defer cancel()
	if !isClosed(e.connected) {
		if e.Cluster.Ping(ctx) != nil {
			return errKafkaUnreachable
		}
		close(e.connected)
	}
	export := e.buildRecord(isFinal)
	err := e.sendRecord(ctx, export)
	if !kafka.IsUnknownTopic(err) {
		return err
	}
	if err := state.EnsureTopics(ctx, e.Cluster, e.Settings, false); err != nil {
		return err
	}
	return e.sendRecord(ctx, export)
}

// sendRecord prefers the state topic, which needs no service. An admin may write only the control topic.
func (e *exportRecorder) sendRecord(ctx context.Context, export *schema.Export) error {
	if !e.usesControlTopic {
		err := state.WriteExport(ctx, e.Cluster, e.Settings.Namespace, export)
		if !kafka.IsAuthorizationError(err) {
			return err
		}
		e.usesControlTopic = true
	}
	commands := command.Topic{Cluster: e.Cluster, Name: e.Settings.Namespace.Name(state.ControlTopic), Attribution: e.Attribution}
	return commands.PublishExport(ctx, export)
}

func (e *exportRecorder) buildRecord(isFinal bool) *schema.Export {
	run := state.RunKeys(e.initialRun.ID).Record().Get(e.view)
	if run == nil {
		run = &e.initialRun
	}
	status := report.Build(e.view, run, 0)
	export := &schema.Export{
		RunID:            run.ID,
		CreatedAt:        run.CreatedAt,
		ProcessStartedAt: e.processStartedAt,
		UpdatedAt:        time.Now().UTC(),
		Attribution:      e.Attribution,
		Submission:       run.Submission,
		State:            schema.Running,
		Fault:            run.Fault,
		Error:            run.Error,
		Counters:         status.RunCounters,
		Progress:         status.Progress,
		RunningSeconds:   status.RunningSeconds,
		RetryOf:          run.RetryOf,
		Source:           status.Source,
		Output:           status.Output,
		Endpoint:         status.Endpoint,
		Spec:             run.Spec,
	}
	switch {
	case run.State.IsEnded():
		export.State = run.State
	case isFinal:
		export.State = schema.Failed
		export.Error = "`replayctl run` was interrupted"
		if e.runErr != nil && !errors.Is(e.runErr, context.Canceled) {
			export.Error = e.runErr.Error()
		}
	}
	export.Error = text.Truncate(export.Error, maxExportErrorBytes)
	return export
}
