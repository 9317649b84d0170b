package executor

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/admission"
	"github.com/eventreplay/replay/control/sinks"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/pipeline"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/secrets"
	"github.com/eventreplay/replay/internal/watchdog"
	"github.com/eventreplay/replay/producer/filesink"
	"github.com/eventreplay/replay/producer/ratelimit"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newExport returns an executor, and an attempt at a service run from one directory into another.
func newExport(t *testing.T) (*Executor, Attempt) {
	sourceDir := t.TempDir()
	requireNoError(t, os.WriteFile(filepath.Join(sourceDir, "a.json"), []byte(`{"type":"page","writeKey":"web","userId":"u"}`), 0o600))
	settings := config.Defaults()
	settings.Sources.Dirs = []string{sourceDir}
	view := state.NewView()
	m := metrics.New(nil, "")
	registry := &sinks.Registry{Settings: settings, Metrics: m, Output: filesink.Output{Dir: t.TempDir(), Format: config.NDJSON}}
	executor := &Executor{
		Scratch:   &scratch.Directory{Path: t.TempDir()},
		Settings:  settings,
		View:      view,
		Validator: &admission.Validator{Settings: settings, Sinks: registry, Secrets: new(secrets.Resolver)},
		Sinks:     registry,
		Metrics:   m,
		Logger:    slog.New(slog.DiscardHandler),
	}
	spec := &config.Spec{SourceConfig: config.SourceConfig{Source: config.Source{Dir: &config.Dir{Path: sourceDir}}}}
	run := schema.NewRun("a", schema.Service, spec, time.Now())
	run.State = schema.Running
	var err error
	run.Snapshot, err = registry.TakeSnapshot(run)
	requireNoError(t, err)
	writer := state.MemoryWriter{View: view}
	return executor, Attempt{Run: run, Writer: writer, WaitWriter: writer, Limiter: new(ratelimit.RateLimiter), Memory: pipeline.DefaultMemory}
}

// unavailableWriter cannot store a plan.
type unavailableWriter struct{ state.MemoryWriter }

func (unavailableWriter) SavePlan(context.Context, string, *schema.Plan, []schema.Object) error {
	return retry.MarkRetryable(errors.New("the plans topic is unavailable"))
}

func TestExecute_StalledPlanningIsReportedAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		executor, attempt := newExport(t)
		attempt.Writer = unavailableWriter{state.MemoryWriter{View: executor.View}}
		err := executor.Execute(t.Context(), attempt)
		const waitingOn = "sink: the plans topic is unavailable"
		if err == nil || !strings.Contains(err.Error(), "no progress for 30m0s, waiting on "+waitingOn) {
			t.Errorf("got %v, expected a stall that names its cause", err)
		}
		if activity := state.RunKeys("a").Activity(0).GetOrZero(executor.View); activity.WaitingOn != waitingOn {
			t.Errorf("the run reported %q, expected %q", activity.WaitingOn, waitingOn)
		}
	})
}

func TestExecute_SharedRunStallsUnlessPausedOrThrottled(t *testing.T) {
	keys := state.RunKeys("a")
	running := keys.Record().Set(&schema.Run{ID: "a", State: schema.Running})
	for name, c := range map[string]struct{ block, unblock state.Entry }{
		"pause": {keys.Record().Set(&schema.Run{ID: "a", State: schema.Paused}), running},
		"protect": {
			keys.Activity(1).Set(&schema.Activity{WaitingOn: metrics.WaitProtect + ": the group lags"}),
			keys.Activity(1).Set(&schema.Activity{WaitingOn: metrics.WaitSource}),
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			executor, attempt := newExport(t)
			requireNoError(t, attempt.Writer.Commit(t.Context(), nil, keys.Plan().Set(&schema.Plan{SliceCount: 2})))
			result := make(chan error, 1)
			go func() { result <- executor.Execute(t.Context(), attempt) }()
			isRunningAfter := func(entry state.Entry, delay time.Duration) bool {
				requireNoError(t, attempt.Writer.Commit(t.Context(), nil, entry))
				time.Sleep(delay)
				return len(result) == 0
			}
			for range 3 {
				if !isRunningAfter(keys.Checkpoint(0).Set(&schema.Checkpoint{At: time.Now()}), watchdog.StallTimeout/2) {
					t.Fatalf("a run that makes progress ended with %v", <-result)
				}
			}
			if !isRunningAfter(c.block, 3*time.Hour) || !isRunningAfter(c.unblock, watchdog.StallTimeout/2) {
				t.Fatalf("under %s, the run ended with %v", name, <-result)
			}
			if isRunningAfter(state.RunKeys("another").Record().Set(new(schema.Run)), watchdog.StallTimeout) {
				t.Fatalf("after %s, the stalled run did not end", name)
			}
			if err := <-result; err == nil || !strings.Contains(err.Error(), "no progress") {
				t.Errorf("got %v, expected a stall", err)
			}
		})
	}
}
