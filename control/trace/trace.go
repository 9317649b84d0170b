// Package trace finds events by id in the deployment's archive, with their failures and redeliveries.
package trace

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/suppression"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/lists"
	"github.com/eventreplay/replay/internal/store"
)

// DefaultLimit is the default of [Request.Limit].
const DefaultLimit = 10_000

// pingTimeout limits the wait for Kafka, without which a trace has only what is archived.
const pingTimeout = 2 * time.Second

// Request selects events as the scopes of a run do. It needs MessageIDs or UserIDs.
type Request struct {
	MessageIDs, UserIDs []string
	// From and To are time bounds as a spec has them, or "".
	From, To string
	// Limit is how many of the latest events to return, or zero for [DefaultLimit].
	Limit int
}

// Result is the answer to a [Request].
type Result struct {
	// Events is ordered by time, and is not nil. An event that was produced twice is in it twice.
	Events []*Event `json:"events"`
	// OmittedCount is the number of earlier events beyond the limit.
	OmittedCount int `json:"omitted"`
	// SuppressedCount is the number of events that the suppression lists or an erasure hide.
	SuppressedCount int `json:"suppressed"`
	// Gaps describes what could not be searched.
	Gaps []string `json:"gaps,omitempty"`
}

// Event is an element of the output of `trace --json`, whose members are only ever added. It has no payload.
type Event struct {
	MessageID   string `json:"message_id"`
	WriteKey    string `json:"write_key,omitempty"`
	Name        string `json:"event_name,omitempty"`
	UserID      string `json:"user_id,omitempty"`
	AnonymousID string `json:"anonymous_id,omitempty"`
	// ReceivedAt is the event's time, or else the timestamp of its record.
	ReceivedAt time.Time `json:"received_at"`

	Topic string `json:"topic,omitempty"`
	// Object and Line locate the event. Unless IsArchived is set, they are a partition of Topic and an offset.
	Object        string `json:"object"`
	Line          int64  `json:"line"`
	IsArchived    bool   `json:"archived"`
	IsQuarantined bool   `json:"quarantined"`
	// RejectReason is why a run without transforms would reject the event, or "".
	RejectReason string `json:"reject_reason,omitempty"`

	// These lists are in time order, and are not nil. Replays holds the redeliveries by failed-only runs.
	Failures   []ledger.FailureEntry    `json:"failures"`
	Replays    []ledger.SettlementEntry `json:"replays"`
	Dismissals []ledger.SettlementEntry `json:"dismissals"`
}

func compareEvents(a, b *Event) int {
	return cmp.Or(a.ReceivedAt.Compare(b.ReceivedAt), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Line, b.Line), cmp.Compare(a.MessageID, b.MessageID))
}

// Tracer is safe for concurrent use.
type Tracer struct {
	Settings *config.Settings
	Cluster  *kafka.Cluster
	Observer store.Observer
	// OpenLedger returns a ledger that the tracer closes. With a nil cluster, it has only what is archived.
	OpenLedger func(context.Context, *kafka.Cluster) (*ledger.Ledger, error)
}

// TraceEvents searches every archived topic, with its quarantined records and its unarchived tail. It opens only
// the objects whose id filters may hold a requested id. The suppression lists apply as they do to an export.
func (t *Tracer) TraceEvents(ctx context.Context, request Request) (*Result, error) {
	if len(request.MessageIDs)+len(request.UserIDs) == 0 {
		return nil, config.Invalid("--message-id", "is required, unless --user-id is set")
	}
	if request.Limit < 0 {
		return nil, config.Invalid("--limit", "is %d, and must not be negative", request.Limit)
	}
	opened, err := archive.Open(ctx, t.Settings.Archive.URL, t.Observer)
	if err != nil {
		return nil, err
	}
	defer opened.Close()

	found := newCollector(cmp.Or(request.Limit, DefaultLimit))
	tasks, taskCtx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return suppression.CheckArchive(taskCtx, t.Cluster, t.Settings) })
	tasks.Go(func() error { return t.searchTopics(taskCtx, opened, request, found) })
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	result := found.buildResult()
	if err := t.addHistories(ctx, result); err != nil {
		return nil, err
	}
	return result, nil
}

func (t *Tracer) searchTopics(ctx context.Context, opened *archive.Archive, request Request, found *collector) error {
	suppressed, err := lists.LoadSuppression(ctx, t.Settings.Suppress, t.Observer)
	if err != nil {
		return err
	}
	erasures, err := erasure.Load(ctx, opened)
	if err != nil {
		return err
	}
	indexes, err := index.ListEventIndexes(ctx, opened, t.Settings)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, logIndex := range indexes {
		search := topicSearch{Tracer: t, archive: logIndex.Archive, request: request, suppressedIDs: suppressed.IDs, erasedUsers: erasures.Users, found: found}
		if err := search.run(ctx, now); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tracer) addHistories(ctx context.Context, result *Result) error {
	if len(result.Events) == 0 {
		return nil
	}
	ids := make([]ledger.EventID, len(result.Events))
	for i, event := range result.Events {
		ids[i] = ledger.EventID{WriteKey: event.WriteKey, MessageID: event.MessageID}
	}
	cluster := t.Cluster
	pingCtx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if err := cluster.Ping(pingCtx); err != nil {
		cluster = nil
		result.Gaps = append(result.Gaps, "the failures and redeliveries that are not archived yet cannot be read: "+err.Error())
	}
	opened, err := t.OpenLedger(ctx, cluster)
	if err != nil {
		return err
	}
	defer opened.Close()
	histories, err := opened.FindHistories(ctx, ids)
	if err != nil {
		return err
	}
	for i, event := range result.Events {
		history := histories.ByEvent[ids[i]]
		event.Failures = history.Failures
		event.Replays = history.Redeliveries
		event.Dismissals = history.Dismissals
	}
	result.Gaps = slices.Concat(result.Gaps, histories.Gaps)
	return nil
}
