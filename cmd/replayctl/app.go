package main

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/program"
	"github.com/eventreplay/replay/internal/schema"
)

// app holds the flags that every command takes.
type app struct {
	settingsFile string
	json         bool
	// reason is the value of --reason, for the commands that have it.
	reason string
	// parsed is set once the command line has been accepted.
	parsed bool
	// hasEventsOnStdout moves results to stderr.
	hasEventsOnStdout bool
}

func (a *app) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "replayctl", Short: "Send archived events through Kafka again, exactly once and in order",
		Long: `Send archived events through Kafka again, exactly once and in order.

Exit codes: 0 succeeded, 1 failed or cancelled, 2 invalid input, 3 unreadable source, 4 partial, 130 interrupted.`,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			a.parsed = true
			return cmp.Or(rejectEmptyFlags(cmd.Flags()), client.CheckReason(a.reason))
		},
	}
	root.PersistentFlags().StringVar(&a.settingsFile, "config", "", "the settings `FILE` (default $REPLAY_CONFIG)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	root.AddCommand(
		newGroupCommand("create", "Submit a replay or store a secret", a.addReasonFlag(a.newCreateReplayCommand()), a.addReasonFlag(a.newCreateSecretCommand())),
		newGroupCommand("delete", "Remove a stored secret", a.addReasonFlag(a.newDeleteSecretCommand())),
		a.addReasonFlag(a.newRunCommand()),
		a.newListCommand(),
		a.newStatusCommand(),
		a.newWaitCommand(),
		a.newRejectsCommand(),
		a.newTailCommand(),
		a.newHistoryCommand(),
		a.newTraceCommand(),
		a.newControlCommand(command.Pause, "Pause a run, which keeps its concurrency slot"),
		a.newControlCommand(command.Resume, "Continue a paused or failed run"),
		a.newControlCommand(command.Cancel, "Stop a run permanently"),
		a.addReasonFlag(a.newThrottleCommand()),
		a.addReasonFlag(a.newRetryCommand()),
		a.newArchiveCommand(),
		a.newReportFailureCommand(),
		a.newFailuresCommand(),
		a.newUICommand(),
		a.newDoctorCommand(),
		a.newDemoCommand(),
		a.newVersionCommand(),
	)
	return root
}

func newGroupCommand(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		return config.Invalid(name, "needs a subcommand; see `replayctl %s --help`", name)
	}}
	cmd.AddCommand(commands...)
	return cmd
}

// rejectEmptyFlags prevents an unset shell variable from widening a replay.
func rejectEmptyFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }) {
			err = config.Invalid("--"+flag.Name, "is empty")
		}
	})
	return err
}

// openInput opens the file that a flag names, or stdin for "-", and returns its name for messages.
func openInput(flag, path string) (name string, r io.ReadCloser, err error) {
	if path == "-" {
		return "stdin", io.NopCloser(os.Stdin), nil
	}
	r, err = os.Open(path)
	if err != nil {
		return "", nil, config.Invalid(flag, "%v", err)
	}
	return path, r, nil
}

func (a *app) loadDependencies() (*control.Dependencies, error) {
	settings, err := config.Load(a.settingsFile)
	if err != nil {
		return nil, err
	}
	return newDependencies(settings)
}

func newDependencies(settings *config.Settings) (*control.Dependencies, error) {
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return control.NewDependencies(settings, metrics.New(nil, program.Version()), logger)
}

// withClient connects for the duration of use. startupTimeout is as for [client.Connect].
func (a *app) withClient(ctx context.Context, startupTimeout time.Duration, use func(*client.Client) error) error {
	deps, err := a.loadDependencies()
	if err != nil {
		return err
	}
	defer deps.Close()
	c, err := deps.ConnectClient(ctx, startupTimeout)
	if err != nil {
		return err
	}
	defer c.Close()
	return use(c.WithReason(a.reason))
}

// newCommandForRun returns a command whose first argument names a run.
func (a *app) newCommandForRun(use, short string, action func(context.Context, *client.Client, *schema.Run) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		return a.withClient(cmd.Context(), 0, func(c *client.Client) error {
			run, err := c.FindRun(args[0])
			if err != nil {
				return err
			}
			return action(cmd.Context(), c, run)
		})
	}}
}
