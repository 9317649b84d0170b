// Package httpsink delivers events to a tracking API or a webhook, at least once and in order for each user.
package httpsink

import (
	"context"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
)

// Destination is the HTTP sink of one run.
type Destination struct {
	// Destination stores the plan, the checkpoints and the rejects, and ignores a batch's events.
	producer.Destination
	Run *schema.Run
	// Settings are the current ones, so that a run continues with a corrected URL or credential.
	// They are zero if the settings no longer have the sink.
	Settings config.HTTPSink
	Metrics  *metrics.Metrics
}

// Capabilities implements [producer.Destination].
func (d *Destination) Capabilities() producer.Capabilities {
	return producer.Capabilities{
		Delivers:             true,
		NeedsKafka:           d.Destination.Capabilities().NeedsKafka,
		NeedsConfirmation:    true,
		NeedsOrder:           true,
		NeedsFields:          true,
		DefaultOrder:         config.OrderReceived,
		TargetCommitDuration: time.Second,
		NewAdapter:           d.newAdapter,
	}
}

func (d *Destination) newAdapter() record.Adapter {
	snapshot := d.Run.Snapshot
	if snapshot.Sink.HTTP.Protocol == config.Webhook {
		return newWebhookAdapter(snapshot.BodyRouting)
	}
	return newTrackingAdapter(d.Run.ID, snapshot)
}

// RestoreRun implements [producer.RunRestorer].
func (d *Destination) RestoreRun(ctx context.Context) error {
	if restorer, ok := d.Destination.(producer.RunRestorer); ok {
		return restorer.RestoreRun(ctx)
	}
	return nil
}

// Open implements [producer.Destination].
func (d *Destination) Open(ctx context.Context, attempt producer.Attempt) (producer.Sink, producer.Checkpoint, error) {
	name := d.Run.Spec.SinkName()
	protocol := d.Run.Snapshot.Sink.HTTP.Protocol
	if d.Settings.Protocol != protocol {
		return nil, producer.Checkpoint{}, config.Invalid("sinks."+name+".http.protocol", "must be %s, as when run %s started", protocol, d.Run.ID)
	}
	endpoint, err := newEndpoint(name, &d.Settings, attempt.LookUpSecret)
	if err != nil {
		return nil, producer.Checkpoint{}, err
	}
	endpoint.addRunHeaders(d.Run)
	checkpoints, checkpoint, err := d.Destination.Open(ctx, attempt)
	if err != nil {
		return nil, producer.Checkpoint{}, err
	}
	s := &sink{
		sender:      newSender(d.Run.ID, endpoint, d.Metrics),
		concurrency: d.Settings.Concurrency,
		checkpoints: checkpoints,
		store:       attempt.Store,
	}
	s.sender.hasDelivered.Store(checkpoint.Progress.Events.Delivered > 0)
	return s, checkpoint, nil
}
