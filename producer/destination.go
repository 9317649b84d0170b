// Package producer defines the interface between a run and its sink.
// Each kind of sink is a subpackage that implements [Destination].
package producer

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer/ratelimit"
)

// Destination is the sink of one run. An attempt calls LoadPlan; without a plan, PreparePlan and, after listing
// the source, SavePlan; and then Open. It repeats a call after an error that matches retry.ErrRetryable.
type Destination interface {
	Capabilities() Capabilities
	// LoadPlan returns the plan of an earlier attempt, or nil.
	LoadPlan(ctx context.Context, store CheckpointStore) (*Plan, error)
	// PreparePlan validates the sink, and adds the values that later attempts must share to a new plan.
	PreparePlan(ctx context.Context, plan *Plan) error
	// SavePlan stores a new plan, at the latest by the time that Open returns.
	SavePlan(ctx context.Context, store CheckpointStore, plan *Plan) error
	// Open returns a sink, and the checkpoint to continue from.
	Open(ctx context.Context, attempt Attempt) (Sink, Checkpoint, error)
	// ReadRejects yields the first count rejects of the run, in order. An error is the last value.
	ReadRejects(ctx context.Context, plan *schema.Plan, count int64) iter.Seq2[RejectEntry, error]
}

// ErrStaleState means that what the sink has stored may differ from what the attempt loaded,
// as when another process stored a plan first. The attempt restarts with LoadPlan.
var ErrStaleState = errors.New("the run's stored state must be read again")

// RunRestorer is a [Destination] that stores the run itself, for a foreground run without Kafka.
type RunRestorer interface {
	// RestoreRun copies what an earlier attempt stored, if there was one, into the destination's run.
	RestoreRun(ctx context.Context) error
}

// Capabilities is all that code outside a sink's package knows about its kind.
type Capabilities struct {
	// Delivers is false if events are only counted. Such a run has its own concurrency slots, no rate
	// limit and no metrics, and it collects statistics.
	Delivers bool
	// NeedsKafka is set if events go to a topic, so that a foreground run stores its state in Kafka too.
	NeedsKafka bool
	// NeedsConfirmation is set if live consumers receive the events.
	NeedsConfirmation bool
	// NeedsOrder is false if the order of events has no visible effect.
	NeedsOrder bool
	// NeedsFields is set if the sink reads the Type, MessageID, UserID and AnonymousID of records.
	NeedsFields bool
	// Shareable is set if slices on several replicas can write to the sink concurrently.
	Shareable bool
	// DefaultOrder applies to a source of objects if the spec has no order.
	DefaultOrder config.Order
	// TargetCommitDuration, if set, lets batches grow until a commit takes that long. It suits a sink
	// whose commit blocks no live consumer, and takes several round trips.
	TargetCommitDuration time.Duration
	// NewAdapter is nil if the sink takes events as they are. A dry run applies it too, so that it predicts the rejects.
	NewAdapter func() record.Adapter
}

// Plan is a stored plan with its object list.
type Plan struct {
	schema.Plan
	Objects []schema.Object
	// IsNew is set if the current attempt created the plan.
	IsNew bool
}

// Checkpoint is the state that the last commit of a slice stored.
type Checkpoint struct {
	Progress schema.Progress
	Failures []*schema.ObjectFailure
}

// Attempt is what a sink can use during one attempt at a run, or at a slice of it.
type Attempt struct {
	Plan    *Plan
	Store   CheckpointStore
	Limiter *ratelimit.RateLimiter
	// Settler is nil unless the run settles failures, which needs a sink with the capability NeedsKafka.
	Settler Settler
	// LookUpSecret resolves the references in the sink's settings.
	LookUpSecret config.SecretLookup
}

// Settler records which failed events a run has sent again.
type Settler interface {
	// EncodeSettlements yields the records that the sink commits with the checkpoint after events.
	EncodeSettlements(events []record.Record) iter.Seq[*kgo.Record]
}

// CheckpointStore is the state of one slice of a run: in the state topic, or in memory for a run without Kafka.
type CheckpointStore interface {
	// LoadPlan returns nil if no plan is stored.
	LoadPlan(ctx context.Context) (*Plan, error)
	SavePlan(ctx context.Context, plan *Plan) error
	LoadCheckpoint() Checkpoint
	// SaveCheckpoint stores progress, adds newFailures and produces records, in one transaction.
	SaveCheckpoint(ctx context.Context, progress *schema.Progress, newFailures []*schema.ObjectFailure, records ...iter.Seq[*kgo.Record]) error
	// SetBatchLimit sets the largest record batch that SaveCheckpoint produces to topic.
	SetBatchLimit(topic string, bytes int)
	// SetCompression sets the codec of the record batches that SaveCheckpoint produces.
	SetCompression(config.Compression)
	// Err returns why the store can commit no more, or nil.
	Err() error
}
