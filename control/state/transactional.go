package state

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/producer"
)

// ErrFenced means that another writer has taken the transactional id, and has committed its barrier.
var ErrFenced = errors.New("the transactional id was fenced")

var errWriterClosed = errors.New("the transactional writer is closed")

// RebalanceDelay is the time in which a group member learns that it has lost its partition. A member
// waits that long before it fences a writer that may be its successor.
const RebalanceDelay = 3 * kafka.HeartbeatInterval

// TransactionalWriter is the [Writer] for the state topic. Of all writers with one transactional
// id, only the latest to connect can commit, and its view holds all that the others committed.
type TransactionalWriter struct {
	factory         WriterFactory
	transactionalID string
	writerID        string // identifies this writer's barriers
	partition       int32
	formatVersion   int
	leader          *TransactionalWriter // set for the writer of a service run

	alive context.Context // ends, with the cause, when the writer fails permanently
	fail  context.CancelCauseFunc

	batchLimits  sync.Map // int32 by topic
	compressor   *kafka.Compressor
	throttle     kafka.ThrottleTracker
	hasConnected atomic.Bool

	mu            sync.Mutex
	client        *kgo.Client     // nil while disconnected
	epoch         writerEpoch     // zero until the first connection
	timeout       adaptiveTimeout // a change takes effect in Kafka at the next connection
	maxBatchBytes int32
	lastOffset    int64 // of the latest entry in partition
	// lastCommitFailed makes the next commit wait for its records before it produces its entries,
	// so that a stalled sink does not block the readers of the state partition again.
	lastCommitFailed bool
	// mayHaveOpenTransaction is set from a failed transaction until the next fence aborts it.
	mayHaveOpenTransaction bool
}

var _ Writer = (*TransactionalWriter)(nil)

// Err implements [Writer].
func (w *TransactionalWriter) Err() error {
	if w.leader != nil {
		if err := w.leader.Err(); err != nil {
			return err
		}
	}
	if w.hasConnected.Load() && w.factory.View.currentEpoch(w.transactionalID).writerID != w.writerID {
		w.fail(ErrFenced)
	}
	return cmp.Or(context.Cause(w.alive), w.factory.View.Err())
}

// SetBatchLimit implements [Writer]. A client keeps the first limit that it used for a topic, so a change needs a new client.
func (w *TransactionalWriter) SetBatchLimit(topic string, bytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	limit := int32(bytes)
	previous, wasUsed := w.batchLimits.Swap(topic, limit)
	if (wasUsed && previous != limit) || limit > w.maxBatchBytes {
		w.maxBatchBytes = max(w.maxBatchBytes, limit)
		w.disconnect()
	}
}

// SetCompression implements [Writer]. The client stays connected.
func (w *TransactionalWriter) SetCompression(compression config.Compression) {
	w.compressor.SetCompression(compression)
}

// Commit implements [Writer]. At least one entry must be in the writer's own partition. It continues for a grace
// period after ctx ends. Only an error that is the cause of ctx, or that of Err, leaves the outcome unknown.
func (w *TransactionalWriter) Commit(ctx context.Context, records Records, entries ...Entry) error {
	ctx, endGracePeriod := producer.WithGracePeriod(ctx)
	defer endGracePeriod()
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.connect(ctx); err != nil {
		return err
	}
	stateRecords := w.encodeEntries(entries)
	start := time.Now()
	transactionCtx, cancel := context.WithTimeout(ctx, w.timeout.current)
	inDoubt, err := w.runTransaction(transactionCtx, records, stateRecords)
	cancel()
	duration := time.Since(start)
	w.lastCommitFailed = err != nil
	if err != nil {
		return w.recoverFromFailure(ctx, failedTransaction{cause: err, inDoubt: inDoubt, stateRecords: stateRecords, duration: duration})
	}
	w.factory.Metrics.CommitSeconds.Observe(duration.Seconds())
	if w.timeout.recordCommit(duration) {
		w.disconnect()
	}
	w.applyToView(stateRecords)
	return nil
}

func (w *TransactionalWriter) encodeEntries(entries []Entry) []*kgo.Record {
	topic := w.factory.Namespace.Name(StateTopic)
	records := make([]*kgo.Record, len(entries))
	for i, entry := range entries {
		records[i] = newVersionedRecord(topic, entry.Key.String(), entry.Value, w.formatVersion)
		records[i].Partition = *cmp.Or(entry.Partition, &w.partition)
	}
	return records
}

// runTransaction also reports whether a failed transaction may have committed.
func (w *TransactionalWriter) runTransaction(ctx context.Context, records Records, stateRecords []*kgo.Record) (inDoubt bool, err error) {
	cluster := w.factory.Cluster
	if err := w.client.BeginTransaction(); err != nil {
		return false, err
	}
	w.mayHaveOpenTransaction = true
	if w.lastCommitFailed && len(records) > 0 {
		if err := cluster.ProduceAll(ctx, w.client, records...); err != nil {
			return false, err
		}
		records = nil
	}
	records = append(slices.Clip(records), slices.Values(stateRecords))
	if err := cluster.ProduceAll(ctx, w.client, records...); err != nil {
		return false, err
	}
	err = w.client.EndTransaction(ctx, kgo.TryCommit)
	if kafka.IsUnknownTopic(err) {
		return true, errors.New("a topic was deleted during the transaction")
	}
	if err != nil {
		return true, kafka.WrapError(err, "Write", "transactional id", w.transactionalID)
	}
	w.mayHaveOpenTransaction = false
	return false, nil
}

// applyToView makes committed records visible in this process before they arrive from the topic.
func (w *TransactionalWriter) applyToView(stateRecords []*kgo.Record) {
	view := w.factory.View
	view.update(func() {
		for _, record := range stateRecords {
			view.put(parseKey(record.Key), storedValue{value: record.Value, partition: record.Partition, offset: record.Offset})
			if record.Partition == w.partition {
				w.lastOffset = record.Offset
			}
		}
	})
}

type failedTransaction struct {
	cause        error
	inDoubt      bool
	stateRecords []*kgo.Record
	duration     time.Duration
}

// recoverFromFailure ends a failed transaction by fencing it. It returns nil if the transaction had committed.
func (w *TransactionalWriter) recoverFromFailure(ctx context.Context, failed failedTransaction) error {
	w.factory.Metrics.CommitErrors.Inc()
	w.disconnect()
	cause := failed.cause
	wasFrozen := failed.duration > w.timeout.current+time.Second
	if wasFrozen || kafka.IsFenced(cause) {
		w.waitForSuccessor(ctx)
	}
	if err := cmp.Or(w.Err(), context.Cause(ctx)); err != nil {
		return err
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		cause = w.throttle.DescribeTimeout(w.timeout.current)
	}
	if failed.duration >= w.timeout.current || kafka.IsFenced(cause) {
		w.timeout.recordExpiry()
	}
	w.factory.Logger.Warn("a transaction failed", "transactional_id", w.transactionalID, "error", cause)

	if !failed.inDoubt {
		_ = w.connect(ctx) // the next commit repeats a failed connect
		return cmp.Or(w.Err(), kafka.ClassifyError(cause))
	}
	if err := retry.Do(ctx, retry.Policy{}, func() error { return w.connect(ctx) }); err != nil {
		return err
	}
	if slices.ContainsFunc(failed.stateRecords, w.isInView) {
		return nil
	}
	return kafka.ClassifyError(cause)
}

// waitForSuccessor gives a writer that may have fenced this one the time to commit its barrier, which a
// reconnect would abort. It returns early once the view has that barrier.
func (w *TransactionalWriter) waitForSuccessor(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, max(RebalanceDelay, w.timeout.current))
	defer cancel()
	_ = w.factory.View.WaitUntil(ctx, func() bool { return w.Err() != nil }) // the caller checks Err
}

func (w *TransactionalWriter) isInView(record *kgo.Record) bool {
	stored := w.factory.View.lookUp(parseKey(record.Key))
	return stored.partition == record.Partition && stored.offset == record.Offset
}

// WaitUntilVisible waits until other readers can see all that the writer has committed.
func (w *TransactionalWriter) WaitUntilVisible(ctx context.Context) error {
	w.mu.Lock()
	lastOffset := w.lastOffset
	w.mu.Unlock()
	return w.factory.View.waitForOffset(ctx, w.partition, lastOffset+1)
}
