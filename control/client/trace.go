package client

import (
	"context"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/trace"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/metrics"
)

// TraceEvents is [trace.Tracer.TraceEvents] for a deployment. It needs no [Client], because it can work without Kafka.
func TraceEvents(ctx context.Context, cluster *kafka.Cluster, settings *config.Settings, m *metrics.Metrics, request trace.Request) (*trace.Result, error) {
	tracer := trace.Tracer{
		Settings: settings,
		Cluster:  cluster,
		Observer: m,
		OpenLedger: func(ctx context.Context, cluster *kafka.Cluster) (*ledger.Ledger, error) {
			return OpenLedger(ctx, cluster, settings, m)
		},
	}
	return tracer.TraceEvents(ctx, request)
}

// TraceEvents is [TraceEvents] for the client's deployment.
func (c *Client) TraceEvents(ctx context.Context, request trace.Request) (*trace.Result, error) {
	return TraceEvents(ctx, c.writers.Cluster, c.sinks.Settings, c.writers.Metrics, request)
}
