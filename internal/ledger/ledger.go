// Package ledger records which failure reports are settled, and joins that with the failure log.
//
// A settlement names events of one integration, and the end of the failure log that its writer had read.
// It covers the earlier reports of those events. A report that no settlement covers is pending.
// Settlements have their own topic and archived log, because an archiver that predates them would
// quarantine them in the failures topic, and drop their content.
package ledger

import (
	"context"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/store"
)

// Config locates a [Ledger].
type Config struct {
	// ArchiveURL is empty for a deployment without an archive. Observer may be nil.
	ArchiveURL string
	Observer   store.Observer
	// Cluster is nil to read only what is archived.
	Cluster                    *kafka.Cluster
	FailuresTopic, LedgerTopic string
}

// Ledger reads a deployment's failures and settlements. Each call reads their current state. It is safe for concurrent use.
type Ledger struct {
	config  Config
	archive *archive.Archive // nil without an archive
}

// Open returns a ledger that the caller closes.
func Open(ctx context.Context, config Config) (l *Ledger, err error) {
	l = &Ledger{config: config}
	if config.ArchiveURL != "" {
		l.archive, err = archive.Open(ctx, config.ArchiveURL, config.Observer)
	}
	return l, err
}

// Close releases the archive.
func (l *Ledger) Close() {
	if l.archive != nil {
		_ = l.archive.Close() // it was only read
	}
}

// findTopic returns nil without a cluster, or if the topic has not been created yet.
func (l *Ledger) findTopic(ctx context.Context, name string) (*query.LiveTopic, error) {
	cluster := l.config.Cluster
	if cluster == nil {
		return nil, nil
	}
	_, err := cluster.DescribeTopicFor(ctx, kafka.OpRead, name)
	if kafka.IsUnknownTopic(err) {
		return nil, nil
	}
	return &query.LiveTopic{Cluster: cluster, Name: name}, err
}

// ReadFailures is [failurelog.Reader.Read] on the deployment's failure log.
func (l *Ledger) ReadFailures(ctx context.Context, scope failurelog.Scope, endOffsets failurelog.EndOffsets, visit func(*failurelog.Failure)) (*failurelog.ReadResult, error) {
	liveTopic, err := l.findTopic(ctx, l.config.FailuresTopic)
	if err != nil {
		return nil, err
	}
	return failurelog.NewReader(l.archive, liveTopic).Read(ctx, scope, endOffsets, visit)
}

// Query selects reports. An empty field does not restrict it.
type Query struct {
	IntegrationID string
	// From and To bound the time of the failure, and are inclusive.
	From, To time.Time
	// WriteKeys also selects the reports that have no write key.
	WriteKeys []string
}

func newWindow(from, to time.Time) config.Range {
	return config.Range{From: config.Bound{Time: from}, To: config.Bound{Time: to}}
}

func (q Query) toScope() failurelog.Scope {
	return failurelog.Scope{IntegrationID: q.IntegrationID, WriteKeys: q.WriteKeys, Window: newWindow(q.From, q.To)}
}

// reportVisitor receives the reports that a query selects, each with its status.
type reportVisitor struct {
	visitFailure    func(*failurelog.Failure, Status)
	visitUnreadable func(*failurelog.MalformedReport, Status)
}

// scanReports calls visitor, never concurrently. The result's Gaps include the ledger's. The failure of an erased event counts as dismissed.
func (l *Ledger) scanReports(ctx context.Context, q Query, visitor reportVisitor) (*failurelog.ReadResult, error) {
	scope := q.toScope()
	settled := new(Index)
	settlements, err := l.ReadSettlements(ctx, q.IntegrationID, q.From, settled.Add)
	if err != nil {
		return nil, err
	}
	erasedEvents, err := erasure.LoadEvents(ctx, l.archive)
	if err != nil {
		return nil, err
	}
	scope.FilterMalformed = func(report *failurelog.MalformedReport) bool {
		visitor.visitUnreadable(report, settled.GetUnreadableStatus(report))
		return false
	}
	result, err := l.ReadFailures(ctx, scope, nil, func(failure *failurelog.Failure) {
		status := settled.GetStatus(failure)
		if status == Pending && erasedEvents.Contains(failure.WriteKey, failure.MessageID) {
			status = Dismissed
		}
		visitor.visitFailure(failure, status)
	})
	if err != nil {
		return nil, err
	}
	result.Gaps = append(result.Gaps, settlements.Gaps...)
	return result, nil
}
