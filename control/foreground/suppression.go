package foreground

import (
	"context"
	"time"

	"github.com/eventreplay/replay/control/retention"
	"github.com/eventreplay/replay/control/suppression"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
)

const uncheckedListsWarning = "no suppression list applies, and the service's cannot be checked"

// checkLocalSuppression is [suppression.CheckService] for a run that keeps no state in Kafka. It applies if the run
// writes or prints events of a topic or of the deployment's archive, or sends any events to live consumers.
func (r *Runner) checkLocalSuppression(ctx context.Context, run *schema.Run) error {
	exposesEvents := r.Sinks.Delivers(run) || r.Sinks.Sampler.Count > 0
	if !exposesEvents || len(r.Settings.Suppress) > 0 {
		return nil
	}
	source := &run.Spec.SourceConfig
	switch {
	case source.Source.Kafka != nil:
		return r.checkTopicSuppression(ctx)
	case r.Settings.Archive.URL != "" && retention.ReadsArchive(source, r.Settings.Archive.URL):
		return suppression.CheckArchive(ctx, r.Cluster, r.Settings)
	case r.Sinks.NewDestination(run).Capabilities().NeedsConfirmation && r.hasCluster(run):
		return r.checkReachableSuppression(ctx)
	}
	return nil
}

// checkReachableSuppression is checkTopicSuppression for a run that must work while Kafka is down.
func (r *Runner) checkReachableSuppression(ctx context.Context) error {
	const pingTimeout = 2 * time.Second
	pingCtx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if err := r.Cluster.Ping(pingCtx); err != nil {
		r.Logger.Warn(uncheckedListsWarning, "error", err)
		return ctx.Err()
	}
	return r.checkTopicSuppression(ctx)
}

// checkTopicSuppression needs no service, and no ACL but Read on the source topic.
func (r *Runner) checkTopicSuppression(ctx context.Context) error {
	service, err := suppression.FetchServiceInfo(ctx, r.Cluster, r.Settings.Namespace)
	if kafka.IsAuthorizationError(err) {
		r.Logger.Warn(uncheckedListsWarning, "error", err)
		return nil
	}
	if err != nil {
		return err
	}
	return suppression.CheckService(r.Settings, service)
}
