package foreground

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/eventreplay/replay/control/sinks"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer/filesink"
)

// FindLocalRun returns the manifest of a local run, or nil. See [sinks.FindLocalRunsDir].
func (r *Runner) FindLocalRun(ctx context.Context, runID string) (*schema.Manifest, error) {
	runsDir, err := sinks.FindLocalRunsDir(r.Settings.Namespace)
	if err != nil || filepath.Base(runID) != runID {
		return nil, nil // no local run can be stored there
	}
	return filesink.ReadManifest(ctx, filepath.Join(runsDir, runID), runID)
}

// openLocalView returns a view of the local runs other than runID, for the duplicate check.
// It deletes the runs that finished more than runRetention ago.
func (r *Runner) openLocalView(ctx context.Context, runID string) (*state.View, error) {
	runsDir, err := sinks.FindLocalRunsDir(r.Settings.Namespace)
	if err != nil {
		return nil, err
	}
	dirs, err := os.ReadDir(runsDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var entries []state.Entry
	for _, dir := range dirs {
		if !dir.IsDir() || dir.Name() == runID {
			continue
		}
		manifest, err := r.FindLocalRun(ctx, dir.Name())
		switch {
		case err != nil || manifest == nil:
		case manifest.Run.State.IsEnded() && time.Since(manifest.Run.FinishedAt) > time.Duration(r.Settings.RunRetention):
			err = os.RemoveAll(filepath.Join(runsDir, dir.Name()))
		default:
			entries = append(entries, convertManifest(manifest)...)
		}
		if err != nil {
			return nil, err
		}
	}
	view := state.NewView()
	return view, state.MemoryWriter{View: view}.Commit(ctx, nil, entries...)
}

// convertManifest shows an unfinished run as failed, because a manifest does not say whether its process is alive.
func convertManifest(manifest *schema.Manifest) []state.Entry {
	run := &manifest.Run
	if !run.State.IsEnded() {
		run.State = schema.Failed
	}
	keys := state.RunKeys(run.ID)
	return []state.Entry{
		keys.Record().Set(run),
		keys.Plan().Set(&manifest.Plan),
		keys.Checkpoint(0).Set(&schema.Checkpoint{Progress: manifest.Progress}),
	}
}
