package executor

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/control/redelivery"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
)

// errLockReleased restarts an attempt from its checkpoint, so that it takes the lock again and reads what others have settled.
var errLockReleased = errors.New("the run released its integration's lock while it was paused")

// readsFailureLog reports whether the run is failed-only, and no file replaces the failure log.
func (x *execution) readsFailureLog() bool {
	failed := x.Run.Spec.SourceConfig.Scopes.Failed
	return failed != nil && failed.File == ""
}

// settlesFailures reports whether the run writes to the ledger. That needs a transaction, which a dry run and an export lack.
func (x *execution) settlesFailures() bool {
	capabilities := x.destination.Capabilities()
	return x.readsFailureLog() && capabilities.Delivers && capabilities.NeedsKafka
}

func (x *execution) lockIntegration(ctx context.Context) error {
	lock := redelivery.Lock{
		Writers:       state.WriterFactory{Cluster: x.Cluster, Namespace: x.Settings.Namespace, View: x.View, Metrics: x.Metrics, Logger: x.Logger},
		Writer:        x.Writer,
		Run:           x.Run,
		IntegrationID: x.Run.Spec.SourceConfig.Scopes.Failed.IntegrationID,
		OnWait: func(runID string) {
			x.watchdog.SetWait(metrics.WaitLedger, "run "+runID+" is sending the failures of the same integration")
		},
	}
	return x.retrySink(ctx, func() error { return lock.Acquire(ctx) })
}

// openLedger omits the topics if the run does not need Kafka and cannot reach them.
func (x *execution) openLedger(ctx context.Context) (*ledger.Ledger, error) {
	cluster := x.Cluster
	_, isInMemory := x.Writer.(state.MemoryWriter)
	if isInMemory && query.ProbeLiveTopic(ctx, cluster, x.Settings.Namespace.Name(state.FailuresTopic), x.Logger) == nil {
		cluster = nil
	}
	return ledger.Open(ctx, state.NewLedgerConfig(x.Settings, cluster, x.Metrics))
}

// settlements holds the ledger, split at a run's plan.
type settlements struct {
	// beforePlan decides which failures the run selects, identically in every attempt.
	beforePlan ledger.Index
	// sincePlan holds what others settled while the run was stopped.
	sincePlan ledger.Index
}

// readSettlements also records the ledger's end and gaps in a new plan.
func (x *execution) readSettlements(ctx context.Context, source *ledger.Ledger, scope failurelog.Scope, plan *producer.Plan) (*settlements, error) {
	settled := new(settlements)
	settlesFailures := x.settlesFailures()
	result, err := source.ReadSettlements(ctx, scope.IntegrationID, scope.Window.From.Time, func(settlement *ledger.Settlement) {
		if plan.IsNew || failurelog.EndOffsets(plan.LedgerEnd).Covers(settlement.Position) {
			settled.beforePlan.Add(settlement)
		} else if settlesFailures && settlement.RunID != x.Run.ID {
			settled.sincePlan.Add(settlement)
		}
	})
	if err != nil {
		return nil, err
	}
	if plan.IsNew {
		plan.LedgerEnd = result.EndOffsets
		plan.Gaps.Add(result.Gaps...)
	}
	return settled, nil
}

// newSettler returns nil unless the run writes to the ledger.
func (x *execution) newSettler(plan *schema.Plan) producer.Settler {
	if !x.settlesFailures() {
		return nil
	}
	return &settler{
		topic: x.Settings.Namespace.Name(state.LedgerTopic),
		header: ledger.Header{
			Status:        ledger.Redelivered,
			IntegrationID: x.Run.Spec.SourceConfig.Scopes.Failed.IntegrationID,
			RunID:         x.Run.ID,
			SourceTopic:   x.findSourceTopic(),
			Covers:        plan.FailureLogEnd,
		},
	}
}

type settler struct {
	topic  string
	header ledger.Header
}

func (s *settler) EncodeSettlements(events []record.Record) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) { // the brokers append the events in the meantime
		s.header.At = time.Now().UTC()
		encoder := ledger.NewEncoder(s.topic, s.header)
		for i := range events {
			writeKey, messageID := events[i].SplitFailureKey()
			encoder.AddEvent(string(writeKey), string(messageID))
		}
		slices.Values(encoder.Finish())(yield)
	}
}
