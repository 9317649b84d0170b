package sinks

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/schema"
)

// FindLocalRunsDir returns the directory that holds a subdirectory for each of the namespace's local runs. A local run is
// a foreground run from objects to an HTTP sink. The user's cache directory is unsuitable, because deleting it must be safe.
func FindLocalRunsDir(namespace config.Namespace) (string, error) {
	stateHome := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(stateHome) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot store the run's checkpoint: %w; set XDG_STATE_HOME", err)
		}
		stateHome = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(stateHome, "replay", string(namespace)+".runs"), nil
}

// isLocalRun is false for a run that reads Kafka or the archive, whose state belongs to the deployment.
func isLocalRun(run *schema.Run, sink *config.Sink) bool {
	source := &run.Spec.SourceConfig
	readsDeployment := source.Source.Kafka != nil || source.Source.Archive != nil || source.Scopes.Failed != nil
	return sink.HTTP.IsSet() && run.Owner == schema.Foreground && !run.Spec.DryRun && !readsDeployment
}

// resolveHTTPSink returns sink as a snapshot stores it: without its connection settings, and with the directory of a local run.
func (r *Registry) resolveHTTPSink(run *schema.Run, sink config.Sink) (config.Sink, error) {
	sink.HTTP = sink.HTTP.OmitConnection()
	if !isLocalRun(run, &sink) {
		return sink, nil
	}
	runsDir, err := FindLocalRunsDir(r.Settings.Namespace)
	sink.Dir = filepath.Join(runsDir, run.ID)
	return sink, err
}
