// Package control wires its subpackages into the service, a foreground run and a client. It has no logic of its own.
package control

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"filippo.io/age"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/admission"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/executor"
	"github.com/eventreplay/replay/control/foreground"
	"github.com/eventreplay/replay/control/preview"
	"github.com/eventreplay/replay/control/scheduler"
	"github.com/eventreplay/replay/control/sinks"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/control/supervisor"
	"github.com/eventreplay/replay/internal/catalog"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/secrets"
	"github.com/eventreplay/replay/producer/dryrun"
	"github.com/eventreplay/replay/producer/filesink"
)

// Dependencies are the process-wide values from which the components are built.
type Dependencies struct {
	Settings *config.Settings
	Cluster  *kafka.Cluster
	Scratch  *scratch.Directory
	Metrics  *metrics.Metrics
	Logger   *slog.Logger
	// Identity decrypts stored secrets. It may be nil.
	Identity *age.HybridIdentity
}

// NewDependencies validates the Kafka settings. It makes no connection.
func NewDependencies(settings *config.Settings, m *metrics.Metrics, logger *slog.Logger) (*Dependencies, error) {
	cluster, err := kafka.New(settings.Kafka, m)
	if err != nil {
		return nil, err
	}
	directory := &scratch.Directory{Path: settings.ScratchDir, LimitBytes: int64(settings.ScratchLimit)}
	return &Dependencies{Settings: settings, Cluster: cluster, Scratch: directory, Metrics: m, Logger: logger}, nil
}

// Close closes the connections to Kafka.
func (d *Dependencies) Close() { d.Cluster.Close() }

// NewSinkRegistry returns the registry of the sinks in the settings.
func (d *Dependencies) NewSinkRegistry() *sinks.Registry {
	return &sinks.Registry{Settings: d.Settings, Cluster: d.Cluster, Scratch: d.Scratch, Metrics: d.Metrics, Logger: d.Logger}
}

// ConnectClient is [client.Connect] for the namespace in the settings.
func (d *Dependencies) ConnectClient(ctx context.Context, startupTimeout time.Duration) (*client.Client, error) {
	config := client.Config{Cluster: d.Cluster, Namespace: d.Settings.Namespace, Sinks: d.NewSinkRegistry(), Metrics: d.Metrics, Logger: d.Logger}
	config.Estimate = d.newEstimator(nil)
	return client.Connect(ctx, config, startupTimeout)
}

// ForegroundOptions are the inputs that only a foreground run has.
type ForegroundOptions struct {
	Secret  *config.Secret
	Output  filesink.Output
	Sampler dryrun.Sampler
	// Reason is stored in the run's history.
	Reason string
}

// NewForegroundRunner returns a runner whose OnStart the caller sets.
func (d *Dependencies) NewForegroundRunner(options ForegroundOptions) *foreground.Runner {
	registry := d.NewSinkRegistry()
	registry.Output = options.Output
	registry.Sampler = options.Sampler
	return &foreground.Runner{
		Settings:    d.Settings,
		Cluster:     d.Cluster,
		Sinks:       registry,
		Metrics:     d.Metrics,
		Logger:      d.Logger,
		Estimate:    d.newEstimator(options.Secret),
		Attribution: schema.Attribution{Sender: command.IdentifySender(d.Cluster), Reason: options.Reason},
		NewSupervisor: func(view *state.View) *supervisor.Supervisor {
			return d.newSupervisor(schema.Foreground, d.newExecutor(view, registry, options.Secret, catalog.NewClientConfig(d.Settings)))
		},
	}
}

// newEstimator returns an estimator that uses replayctl's catalog. It can use no stored secret, and givenSecret may be nil.
func (d *Dependencies) newEstimator(givenSecret *config.Secret) preview.Estimator {
	estimator := d.newExecutor(state.NewView(), d.NewSinkRegistry(), givenSecret, catalog.NewClientConfig(d.Settings))
	estimator.Logger = slog.New(slog.DiscardHandler) // the run reports the same problems
	return estimator.Estimate
}

func (d *Dependencies) newExecutor(view *state.View, registry *sinks.Registry, givenSecret *config.Secret, catalogConfig catalog.Config) *executor.Executor {
	resolver := &secrets.Resolver{Given: givenSecret, Identity: d.Identity, FindStored: view.FindSecret, Files: d.Settings.Secrets}
	return &executor.Executor{
		Settings:  d.Settings,
		Cluster:   d.Cluster,
		View:      view,
		Validator: &admission.Validator{Settings: d.Settings, Sinks: registry, Secrets: resolver},
		Sinks:     registry,
		Scratch:   d.Scratch,
		Catalog:   catalogConfig,
		Metrics:   d.Metrics,
		Logger:    d.Logger,
		Replica:   formatReplicaName(),
	}
}

func (d *Dependencies) newSupervisor(owner schema.Owner, e *executor.Executor) *supervisor.Supervisor {
	return &supervisor.Supervisor{
		Scheduler: scheduler.New(scheduler.Config{
			Owner:             owner,
			MaxConcurrentRuns: d.Settings.MaxConcurrentRuns,
			DefaultTimeout:    time.Duration(d.Settings.RunTimeout),
			View:              e.View,
			Validator:         e.Validator,
			Sinks:             e.Sinks,
		}),
		Executor: e,
		Commands: &command.Topic{Cluster: d.Cluster, Name: d.Settings.Namespace.Name(state.ControlTopic)},
		Metrics:  d.Metrics,
		Logger:   d.Logger,
	}
}

func formatReplicaName() string {
	host, _ := os.Hostname() // the name is only displayed
	return fmt.Sprintf("%s/%d", host, os.Getpid())
}
