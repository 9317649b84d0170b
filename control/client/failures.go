package client

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/schema"
)

// ReportFailures publishes reports to the namespace's failures topic. It does not read the state.
func ReportFailures(ctx context.Context, cluster *kafka.Cluster, namespace config.Namespace, failures []failurelog.Failure) error {
	if err := cluster.Ping(ctx); err != nil {
		return err
	}
	records := make([]*kgo.Record, len(failures))
	for i, failure := range failures {
		records[i] = &kgo.Record{Value: schema.Encode(failure)}
	}
	_, err := cluster.ProduceToFirstPartition(ctx, namespace.Name(state.FailuresTopic), records...)
	return err
}

// OpenLedger returns the failure log and the redelivery ledger of a deployment, which the caller closes. It does not read
// the state. With a nil cluster, it has only what is archived.
func OpenLedger(ctx context.Context, cluster *kafka.Cluster, settings *config.Settings, m *metrics.Metrics) (*ledger.Ledger, error) {
	if cluster != nil {
		if err := cluster.Ping(ctx); err != nil {
			return nil, err
		}
	}
	return ledger.Open(ctx, state.NewLedgerConfig(settings, cluster, m))
}

// OpenLedger is [OpenLedger] for the client's deployment.
func (c *Client) OpenLedger(ctx context.Context) (*ledger.Ledger, error) {
	return OpenLedger(ctx, c.writers.Cluster, c.sinks.Settings, c.writers.Metrics)
}
