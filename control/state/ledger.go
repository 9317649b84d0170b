package state

import (
	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/metrics"
)

// NewLedgerConfig locates a deployment's failure log and redelivery ledger. With a nil cluster, they have only what is archived.
func NewLedgerConfig(settings *config.Settings, cluster *kafka.Cluster, m *metrics.Metrics) ledger.Config {
	return ledger.Config{
		ArchiveURL:    settings.Archive.URL,
		Observer:      m,
		Cluster:       cluster,
		FailuresTopic: settings.Namespace.Name(FailuresTopic),
		LedgerTopic:   settings.Namespace.Name(LedgerTopic),
	}
}
