package control

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/control/admission"
	"github.com/eventreplay/replay/control/leader"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/control/supervisor"
	"github.com/eventreplay/replay/control/txmonitor"
	"github.com/eventreplay/replay/control/worker"
	"github.com/eventreplay/replay/internal/catalog"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/pipeline"
	"github.com/eventreplay/replay/internal/program"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
)

// Serve runs one replica of the service. It calls onReady once it has read the state,
// and returns nil after ctx ends and the replica has handed over its work.
func (d *Dependencies) Serve(ctx context.Context, onReady func()) error {
	if err := cmp.Or(admission.ValidateSinks(d.Settings), prepareArchive(d.Settings)); err != nil {
		return err
	}
	view, err := d.openState(ctx)
	if err == nil {
		defer view.Close()
		d.warnAboutIngestTopic(ctx)
		onReady()
		err = d.runComponents(ctx, view)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// runComponents returns the first error of a component, after all have stopped.
func (d *Dependencies) runComponents(ctx context.Context, view *state.View) error {
	writers := state.WriterFactory{Cluster: d.Cluster, Namespace: d.Settings.Namespace, View: view, Metrics: d.Metrics, Logger: d.Logger}
	executor := d.newExecutor(view, d.NewSinkRegistry(), nil, catalog.NewServiceConfig(d.Settings))
	candidate := &leader.Candidate{
		Settings:      d.Settings,
		Writers:       writers,
		Info:          d.describeService(),
		NewSupervisor: func() *supervisor.Supervisor { return d.newSupervisor(schema.Service, executor) },
	}
	sliceWorker := worker.New(writers, executor, pipeline.DefaultMemory/d.Settings.MaxConcurrentRuns)
	transactionMonitor := &txmonitor.Monitor{Cluster: d.Cluster, Namespace: d.Settings.Namespace, View: view, Metrics: d.Metrics, Logger: d.Logger}

	components, ctx := errgroup.WithContext(ctx)
	components.Go(func() error { return candidate.Run(ctx) })
	components.Go(func() error { return sliceWorker.Run(ctx) })
	components.Go(func() error {
		transactionMonitor.Run(ctx)
		return nil
	})
	if d.Settings.Archive.URL != "" {
		components.Go(func() error { return d.runArchivers(ctx, view) })
	}
	components.Go(func() error { return view.WaitUntil(ctx, func() bool { return false }) }) // returns when the view fails
	return components.Wait()
}

// openState waits for Kafka, creates the replayer's topics and reads the state.
func (d *Dependencies) openState(ctx context.Context) (*state.View, error) {
	policy := retry.Policy{
		IsRetryable: func(err error) bool { return !kafka.IsFatal(err) },
		OnRetry:     func(err error) { d.Logger.Warn("waiting for Kafka", "error", err) },
	}
	return retry.DoValue(ctx, policy, func() (*state.View, error) {
		if err := d.Cluster.Ping(ctx); err != nil {
			return nil, err
		}
		if err := state.EnsureTopics(ctx, d.Cluster, d.Settings, true); err != nil {
			return nil, err
		}
		view, err := state.OpenView(ctx, d.Cluster, d.Settings.Namespace)
		if err != nil {
			return nil, err
		}
		if err := view.LoadTombstoneRetention(ctx, d.Cluster, d.Settings.Namespace); err != nil {
			view.Close()
			return nil, err
		}
		return view, nil
	})
}

func (d *Dependencies) warnAboutIngestTopic(ctx context.Context) {
	topic := d.Settings.Ingest.Topic
	if topic == "" {
		d.Logger.Warn("ingest.topic is not set, so runs must name another sink")
	} else if _, err := d.Cluster.DescribeTopic(ctx, topic); err != nil {
		d.Logger.Warn("runs onto ingest.topic will fail", "error", err)
	}
}

func (d *Dependencies) describeService() *schema.ServiceInfo {
	info := &schema.ServiceInfo{
		Leader:           formatReplicaName(),
		Version:          program.Version(),
		Sinks:            d.Settings.ListSinkTopics(),
		Suppresses:       len(d.Settings.Suppress) > 0,
		SuppressionLists: d.Settings.Suppress,
		SinkRates:        map[string]schema.SinkRate{},
	}
	for _, name := range d.Settings.SinkNames() {
		sink, _ := d.Settings.Sink(name) // it exists
		info.SinkRates[name] = schema.SinkRate{Default: sink.Rate, Max: sink.MaxRate}
	}
	if d.Identity != nil {
		info.PublicKey = d.Identity.Recipient().String()
	}
	return info
}
