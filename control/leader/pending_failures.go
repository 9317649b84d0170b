package leader

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/retry"
)

const (
	// maxPendingSeries limits the cardinality that reports with arbitrary integration ids can cause.
	maxPendingSeries = 100
	// recountDelayFactor times the duration of a count passes before the next, so that a large log takes little of the leader's time.
	recountDelayFactor = 30
	maxRecountDelay    = 10 * time.Minute
	// maxCountAge causes a count without new records, because retention also changes the result.
	maxCountAge = time.Hour
)

// pendingFailureGauge exports the pending failures of each integration.
type pendingFailureGauge struct {
	settings *config.Settings
	cluster  *kafka.Cluster
	metrics  *metrics.Metrics
	logger   *slog.Logger

	// countedEnds is the sum of the end offsets of the failures and ledger topics at countedAt.
	countedEnds   int64
	countedAt     time.Time
	countsByLabel map[string]float64
}

// run updates the gauge until ctx ends, and then deletes its series.
func (g *pendingFailureGauge) run(ctx context.Context) {
	defer g.metrics.PendingFailures.Reset()
	interval := max(time.Second, min(time.Duration(g.settings.Archive.FlushInterval), failurelog.MaxFlushInterval))
	for {
		start := time.Now()
		if err := g.update(ctx); err != nil && ctx.Err() == nil {
			g.logger.Warn("cannot count pending failures", "error", err)
		}
		delay := min(maxRecountDelay, max(interval, recountDelayFactor*time.Since(start)))
		if retry.Sleep(ctx, delay) != nil {
			return
		}
	}
}

func (g *pendingFailureGauge) update(ctx context.Context) error {
	ledgerConfig := state.NewLedgerConfig(g.settings, g.cluster, g.metrics)
	ends, err := g.sumEndOffsets(ctx, ledgerConfig.FailuresTopic, ledgerConfig.LedgerTopic)
	isCurrent := ends == g.countedEnds && time.Since(g.countedAt) < maxCountAge
	if err != nil || isCurrent {
		return err
	}
	source, err := ledger.Open(ctx, ledgerConfig)
	if err != nil {
		return err
	}
	defer source.Close()
	summary, err := source.Summarize(ctx, ledger.Query{}, 0)
	if err != nil {
		return err
	}
	g.export(summary.Integrations)
	g.countedEnds = ends
	g.countedAt = time.Now()
	return nil
}

func (g *pendingFailureGauge) sumEndOffsets(ctx context.Context, topics ...string) (sum int64, err error) {
	for _, topic := range topics {
		ends, err := g.cluster.ListOffsets(ctx, topic, kafka.LastStableOffset)
		if err != nil {
			return 0, err
		}
		for end := range maps.Values(ends) {
			sum += end
		}
	}
	return sum, nil
}

func (g *pendingFailureGauge) export(integrations []*ledger.IntegrationSummary) {
	slices.SortStableFunc(integrations, func(a, b *ledger.IntegrationSummary) int { return cmp.Compare(b.Pending, a.Pending) })
	previous := g.countsByLabel
	g.countsByLabel = map[string]float64{}
	for i, integration := range integrations {
		label := cmp.Or(integration.IntegrationID, "unknown")
		if i >= maxPendingSeries {
			label = "other"
		}
		g.countsByLabel[label] += float64(integration.Pending)
	}
	for label, count := range g.countsByLabel {
		g.metrics.PendingFailures.WithLabelValues(label).Set(count)
		delete(previous, label)
	}
	for label := range previous {
		g.metrics.PendingFailures.DeleteLabelValues(label)
	}
}
