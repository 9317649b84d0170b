package state

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/retry"
)

// abortTimeout limits the abort in Close. After that, a successor or the broker's timeout ends the transaction.
const abortTimeout = time.Second

// Connect implements [Writer]. It fences all other writers with the same transactional id.
func (w *TransactionalWriter) Connect(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.connect(ctx)
}

// connect makes one attempt, unless the writer is connected. It needs the lock.
func (w *TransactionalWriter) connect(ctx context.Context) error {
	if err := w.Err(); err != nil || w.client != nil {
		return err
	}
	err := w.fenceAndReadBarrier(ctx)
	if err == nil {
		err = w.confirmEpoch(ctx)
	}
	if err == nil {
		return nil
	}
	w.disconnect()
	if kafka.IsPermanent(err) {
		w.fail(err)
	}
	if err := cmp.Or(w.Err(), context.Cause(ctx)); err != nil {
		return err
	}
	w.factory.Logger.Warn("cannot start a transaction; retrying", "transactional_id", w.transactionalID, "error", err)
	return retry.MarkRetryable(err)
}

// fenceAndReadBarrier commits a barrier and waits until the view has read it. The last stable offset alone
// would hide the latest checkpoint while another transaction is open in the partition.
func (w *TransactionalWriter) fenceAndReadBarrier(ctx context.Context) error {
	fenceCtx, cancel := context.WithTimeout(ctx, w.factory.Cluster.SessionTimeout())
	defer cancel()
	if err := w.fence(fenceCtx); err != nil {
		return err
	}
	entry := w.newBarrier()
	if w.hasConnected.Load() {
		entry = reconnectBarrier
	}
	barrier := w.encodeEntries([]Entry{entry})
	start := time.Now()
	if _, err := w.runTransaction(fenceCtx, nil, barrier); err != nil {
		if time.Since(start) >= w.timeout.current {
			w.timeout.recordExpiry()
		}
		return err
	}
	return w.factory.View.waitForOffset(ctx, w.partition, barrier[0].Offset+1)
}

// reconnectBarrier names no writer. A writer that reconnects after a takeover therefore finds its successor's barrier
// and fails, while the successor finds only its own, and continues.
var reconnectBarrier = Entry{Key: Key{Group: reconnectGroup}}

// newBarrier returns the entry that claims the transactional id. It is a tombstone, so that compaction removes it.
func (w *TransactionalWriter) newBarrier() Entry {
	return Entry{Key: Key{barrierPrefix + w.transactionalID, w.writerID}}
}

// fence creates a client with a new producer epoch, which aborts any open transaction of the id.
func (w *TransactionalWriter) fence(ctx context.Context) (err error) {
	cluster := w.factory.Cluster
	getBatchLimit := func(topic string) int32 {
		limit, _ := w.batchLimits.LoadOrStore(topic, int32(kafka.OwnBatchLimit))
		return limit.(int32)
	}
	w.client, err = cluster.NewProducer(getBatchLimit, w.maxBatchBytes,
		kgo.WithHooks(&w.throttle),
		kgo.WithCompressor(w.compressor),
		kgo.TransactionalID(w.transactionalID),
		kgo.TransactionTimeout(w.timeout.current),
		kgo.ConcurrentTransactionsBackoff(2*time.Millisecond))
	if err != nil {
		return err
	}
	if err := kafka.Fence(ctx, w.client, w.transactionalID); err != nil {
		return err
	}
	w.mayHaveOpenTransaction = false
	return nil
}

// confirmEpoch fails the writer if another one has connected since its first connection.
func (w *TransactionalWriter) confirmEpoch(ctx context.Context) error {
	current := w.factory.View.currentEpoch(w.transactionalID)
	isReconnect := w.hasConnected.Load()
	if current.writerID != w.writerID || (isReconnect && current != w.epoch) {
		w.fail(ErrFenced)
		return ErrFenced
	}
	w.epoch = current
	w.hasConnected.Store(true)
	if w.leader == nil || (!isReconnect && !current.hasPredecessor) {
		return nil
	}
	// The fenced writer may have been that of a new leader, which this process has not noticed yet.
	// A commit with the leader's transactional id succeeds only if there is no new leader.
	return w.leader.Commit(ctx, nil, w.leader.newBarrier())
}

func (w *TransactionalWriter) disconnect() {
	if w.client != nil {
		w.client.Close()
		w.client = nil
	}
}

// Close waits for the commit in progress. It aborts an abandoned transaction, which would block live consumers.
func (w *TransactionalWriter) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.disconnect()
	if w.mayHaveOpenTransaction && w.Err() == nil {
		ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
		defer cancel()
		_ = w.fence(ctx) // see abortTimeout
		w.disconnect()
	}
	w.fail(errWriterClosed)
}
