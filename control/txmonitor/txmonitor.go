// Package txmonitor aborts the transactions of a namespace that exceed their timeout. An open transaction blocks
// live consumers, and Kafka checks timeouts only every 10 s by default.
//
// An abort is always safe: a writer that is still alive reconnects, and reads the state to learn whether it committed.
package txmonitor

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/retry"
)

const (
	pollInterval = 200 * time.Millisecond
	// requestTimeout limits how long an unresponsive coordinator delays the checks of the other coordinators' transactions.
	requestTimeout = time.Second
	// permanentErrorDelay is the time between checks while the brokers refuse them.
	permanentErrorDelay = time.Minute
)

// Monitor checks the transactions of one namespace. Every replica runs one.
type Monitor struct {
	Cluster   *kafka.Cluster
	Namespace config.Namespace
	// View must follow the namespace's state topic.
	View    *state.View
	Metrics *metrics.Metrics
	Logger  *slog.Logger

	// firstSeenAt is on this process's clock, so a transaction's age does not depend on the coordinator's.
	firstSeenAt map[kafka.OpenTransaction]time.Time
}

// Run returns when ctx ends. It sends no request while no run is active.
func (m *Monitor) Run(ctx context.Context) {
	m.firstSeenAt = map[kafka.OpenTransaction]time.Time{}
	writers := state.NewActiveWriters(m.View, m.Namespace, m.Cluster.SessionTimeout())
	hasWarned := false
	for retry.Sleep(ctx, pollInterval) == nil {
		err := m.abortExpiredTransactions(ctx, writers.ListTransactionalIDs(time.Now()))
		if !kafka.IsPermanent(err) { // the next poll repeats a request that failed
			continue
		}
		if !hasWarned {
			m.Logger.Warn("cannot abort expired transactions; a dead sender blocks live consumers until the broker aborts its transaction", "error", err)
			hasWarned = true
		}
		_ = retry.Sleep(ctx, permanentErrorDelay) // checked next
	}
}

func (m *Monitor) abortExpiredTransactions(ctx context.Context, transactionalIDs []string) error {
	if len(transactionalIDs) == 0 {
		return nil
	}
	listCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	requestedAt := time.Now()
	open, listErr := m.Cluster.ListOpenTransactions(listCtx, transactionalIDs)
	maps.DeleteFunc(m.firstSeenAt, func(transaction kafka.OpenTransaction, _ time.Time) bool { return !slices.Contains(open, transaction) })
	for _, transaction := range open {
		firstSeenAt, isKnown := m.firstSeenAt[transaction]
		if !isKnown {
			m.firstSeenAt[transaction] = time.Now()
			continue
		}
		if requestedAt.Sub(firstSeenAt) < transaction.Timeout {
			continue
		}
		if err := m.abortTransaction(ctx, transaction); kafka.IsPermanent(err) {
			return err
		}
	}
	return listErr
}

func (m *Monitor) abortTransaction(ctx context.Context, transaction kafka.OpenTransaction) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := m.Cluster.AbortTransaction(ctx, transaction); err != nil {
		return err
	}
	m.Metrics.ExpiredTransactions.Inc()
	m.Logger.Warn("aborted a transaction that exceeded its timeout", "transactional_id", transaction.TransactionalID, "timeout", transaction.Timeout.String())
	return nil
}
