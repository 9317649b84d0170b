package main

import (
	"context"
	"log/slog"
	"os"
	"slices"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/foreground"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/secrets"
	"github.com/eventreplay/replay/producer/dryrun"
	"github.com/eventreplay/replay/producer/filesink"
)

// foregroundFlags are the flags of a run in this process.
type foregroundFlags struct {
	output      filesink.Output
	secretFile  string
	sampleCount int
}

func (f *foregroundFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.secretFile, "secret-file", "", "the secret `FILE` that the credentials of the spec or the sink come from")
	cmd.Flags().StringVar(&f.output.Dir, "output", "", "write to this `DIR`, bucket URL or, with -, stdout, and not to Kafka")
}

func (f *foregroundFlags) validate(spec *config.Spec) error {
	if !slices.Contains([]config.Format{"", config.Parquet, config.NDJSON}, f.output.Format) {
		return config.Invalid("--format", "takes parquet or ndjson")
	}
	if f.sampleCount < 0 || (f.sampleCount > 0 && !spec.DryRun) {
		return config.Invalid("--sample", "takes a count, and needs --dry-run")
	}
	return nil
}

// runInForeground calls execute, and prints its progress and result. continueArgs is the command line that continues the run.
func (a *app) runInForeground(ctx context.Context, flags *foregroundFlags, continueArgs []string, execute func(*foreground.Runner) (*report.Report, error)) error {
	deps, err := a.loadDependencies()
	if err != nil {
		return err
	}
	defer deps.Close()
	a.hasEventsOnStdout = flags.output.Dir == config.Stdout
	var samples []display.Record
	addSample := func(record *kgo.Record) { samples = append(samples, display.NewRecord(record)) }
	options := control.ForegroundOptions{Output: flags.output, Sampler: dryrun.Sampler{Count: flags.sampleCount, Receive: addSample}}
	options.Secret, err = loadSecretOrIdentity(deps, flags.secretFile)
	if err != nil {
		return err
	}
	options.Reason = a.reason
	runner := deps.NewForegroundRunner(options)
	var stopProgress func()
	runner.OnStart = func(view *state.View, runID string) { stopProgress = showProgress(view, runID) }
	runner.OnExisting = printExistingForegroundRunNotice
	result, err := execute(runner)
	hasStarted := stopProgress != nil
	if hasStarted {
		stopProgress()
	}

	isInterrupted := ctx.Err() != nil
	hasOutcome := result != nil && result.State.IsEnded() && !result.Abandoned
	switch {
	case err == nil, isInterrupted && hasOutcome:
		return a.printOutcome(result, samples...)
	case isInterrupted && a.hasEventsOnStdout:
		printStderr("Interrupted. A run with --output - cannot be continued.")
		return exitInterrupted
	case isInterrupted:
		printStderr("Interrupted. To continue:\n  %s", display.FormatShellCommand(continueArgs))
		return exitInterrupted
	case hasStarted && result != nil && hasDelivered(result):
		return &startedError{cause: err}
	}
	return err
}

// loadSecretOrIdentity returns the secret in secretFile. If secretFile is "", it sets deps.Identity, for stored secrets.
func loadSecretOrIdentity(deps *control.Dependencies, secretFile string) (*config.Secret, error) {
	if secretFile != "" {
		return readSecret("--secret-file", secretFile)
	}
	deps.Identity = loadOptionalIdentity(deps.Settings.Secrets.IdentityFile, deps.Logger)
	return nil, nil
}

// loadOptionalIdentity returns nil if path does not exist, as when the settings are shared with the service and the key is not.
func loadOptionalIdentity(path string, logger *slog.Logger) *age.HybridIdentity {
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	identity, err := secrets.LoadIdentity(path)
	if err != nil {
		logger.Warn("stored secrets cannot be used", "error", err)
	}
	return identity
}
