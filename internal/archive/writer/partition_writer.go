package writer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/reader/kafkalog"
)

// finalFlushTimeout limits the flush after a revocation. The next owner consumes any uncommitted records again.
const finalFlushTimeout = 5 * time.Second

// partitionWriter fills one batch of a partition while the previous batch is committed.
type partitionWriter struct {
	archiver   *Archiver
	topicID    string // the id in Kafka; see [index.ChainTopic] for that of partition
	partition  index.PartitionID
	assignment kafka.Assignment
	backlog    *backlogReporter
	// ctx is the context of commits. It outlives the assignment by up to finalFlushTimeout.
	ctx    context.Context
	cancel context.CancelCauseFunc

	erasures  *erasure.Record    // nil unless the log holds events
	inspector *erasure.Inspector // nil unless a user is erased
	// overdueOffset is the end of a batch that an erasure discarded. The writer flushes on reaching it, so
	// that frequent erasures cannot postpone every flush. discardedEnd is that offset for the next writer.
	overdueOffset, discardedEnd int64

	mu            sync.Mutex // release it with unlock
	batch         *Batch
	item          kafkalog.RecordItem
	isClosed      bool
	pendingCommit sync.WaitGroup
	hasCommitted  bool // accessed only by commitBatch

	// The memory of the batch's uncompressed text, of the whole batch, and of the batch being committed.
	uncompressedBytes, bufferedBytes, inFlightBytes atomic.Int64
}

// openPartitionWriter returns a writer that continues the partition's chain. It ignores the group's committed offset.
func (a *Archiver) openPartitionWriter(ctx context.Context, assignment kafka.Assignment, backlog *backlogReporter) (*partitionWriter, error) {
	topic, err := a.cluster.DescribeTopic(ctx, a.config.Topic)
	if err != nil {
		return nil, err
	}
	listEndOffsets := func() (map[int32]int64, error) { return a.cluster.ListOffsets(ctx, a.config.Topic, kafka.LogEnd) }
	chainTopic, err := a.index.FindChainTopic(ctx, topic.ID, listEndOffsets)
	if err != nil {
		return nil, err
	}
	if err := a.index.SaveChainTopic(ctx, chainTopic); err != nil {
		return nil, err
	}
	w := &partitionWriter{
		archiver:   a,
		topicID:    topic.ID,
		partition:  index.PartitionID{TopicID: chainTopic.ID, Number: assignment.Partition},
		assignment: assignment,
		backlog:    backlog,
	}
	var last *index.Entry
	err = a.index.WithChain(ctx, w.partition, func(chain *index.Chain) (err error) {
		last, err = a.index.ReadLastEntry(ctx, chain)
		if err != nil {
			return err
		}
		cleanupErr := compact.DeleteDrafts(ctx, a.index, chain, a.config.Retention)
		w.logCleanupError(ctx, cleanupErr)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := w.loadErasures(ctx); err != nil {
		return nil, err
	}
	w.batch = NewBatch(a.config.Log, last, a.codec)
	if w.erasures != nil {
		w.batch.ApplyErasures(w.erasures)
	}
	w.ctx, w.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	backlog.setChainEnd(last.To, time.Time{})
	return w, nil
}

// logCleanupError only logs err, because a store that denies deletes must not stop the archiver.
func (w *partitionWriter) logCleanupError(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		w.archiver.logger.Warn("cannot delete the objects of a failed flush",
			"topic", w.archiver.config.Topic, "partition", w.partition.Number, "error", err)
	}
}

// run flushes at FlushInterval until ctx ends or the writer fails. It always returns an error.
func (w *partitionWriter) run(ctx context.Context) error {
	stopTimeout := context.AfterFunc(ctx, func() {
		time.AfterFunc(finalFlushTimeout, func() { w.cancel(context.Canceled) })
	})
	defer stopTimeout()
	timer := time.NewTimer(w.archiver.config.FlushInterval)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			timer.Reset(w.flushIfDue())
		case <-ctx.Done():
			return w.close()
		case <-w.ctx.Done():
			return w.close()
		}
	}
}

// close commits the last batch, unless the writer has failed, and returns the reason that it stopped.
func (w *partitionWriter) close() error {
	w.withLock(func() {
		w.flushAndWait()
		w.isClosed = true
	})
	w.cancel(context.Canceled)
	return fmt.Errorf("partition %d: %w", w.partition.Number, context.Cause(w.ctx))
}

// flushIfDue flushes a batch that is FlushInterval old, and returns the delay until the next check.
func (w *partitionWriter) flushIfDue() time.Duration {
	w.mu.Lock()
	defer w.unlock()
	interval := w.archiver.config.FlushInterval
	remaining := interval - time.Since(w.batch.startedAt)
	if remaining > 0 && !w.batch.isEmpty() {
		return remaining
	}
	w.flush()
	return interval
}

// resolveStartOffset returns the next offset to consume. If logStart is beyond the batch's end, it records a gap.
func (w *partitionWriter) resolveStartOffset(logStart int64) int64 {
	w.mu.Lock()
	defer w.unlock()
	next := w.batch.entry.To
	if logStart <= next {
		return next
	}
	if next > 0 {
		w.archiver.logger.Error("records left the topic before they were archived",
			"topic", w.archiver.config.Topic, "partition", w.partition.Number, "from", next, "to", logStart-1)
	}
	w.flush()
	w.batch.SkipTo(logStart)
	return logStart
}

// addRecords adds fetched records, which include transaction markers. The caller holds w.mu.
func (w *partitionWriter) addRecords(records []*kgo.Record) {
	if w.isClosed {
		return
	}
	config := &w.archiver.config
	now := time.Now()
	for _, record := range records {
		batch := w.batch
		batch.AdvanceTo(record.Offset + 1)
		if record.Attrs.IsControl() {
			continue
		}
		arrivalTime := record.Timestamp
		if arrivalTime.UnixMilli() <= 0 || arrivalTime.After(now) { // a producer may set any timestamp, or none
			arrivalTime = now
		}
		if !config.Log.HasMetadata { // metadata keeps the exact timestamp
			record.Timestamp = arrivalTime
		}
		line := config.Log.EncodeLine(&w.item, record)
		if w.inspector != nil && !w.applyErasures(record, &line) {
			continue
		}
		record.Timestamp = arrivalTime
		batch.AddLine(record, &line)
		if batch.lineCount >= config.FlushEvents || len(batch.objects) >= maxBatchObjects {
			w.flush()
		}
	}
	if w.batch.entry.From < w.overdueOffset && w.overdueOffset <= w.batch.entry.To {
		w.flush()
	}
}

// flush waits for the previous commit, and starts to commit the batch. A closed or failed writer
// discards the batch instead. The caller holds w.mu.
func (w *partitionWriter) flush() {
	batch := w.batch
	if batch.isEmpty() {
		return
	}
	w.pendingCommit.Wait()
	w.batch = batch.newSuccessor()
	w.backlog.setBufferedLines(0)
	if w.isClosed || w.ctx.Err() != nil {
		return
	}
	flushedAt := time.Now()
	w.inFlightBytes.Store(int64(batch.totalBytes))
	w.pendingCommit.Go(func() {
		defer w.inFlightBytes.Store(0)
		w.commitBatch(batch, flushedAt)
	})
}

// flushAndWait flushes, and waits until no commit is in progress. The caller holds w.mu.
func (w *partitionWriter) flushAndWait() {
	w.flush()
	w.pendingCommit.Wait()
}

// commitBatch commits batch, and cancels the writer if that fails.
func (w *partitionWriter) commitBatch(batch *Batch, flushedAt time.Time) {
	a := w.archiver
	entry, err := batch.Commit(w.ctx, a.index, w.partition)
	if errors.Is(err, erasure.ErrChanged) {
		w.discardedEnd = batch.entry.To
		w.cancel(err)
		return
	}
	if err != nil {
		a.countUploadError(w.ctx, err)
		w.cancel(err)
		return
	}
	if !w.hasCommitted {
		w.hasCommitted = true
		// The chain has passed the start of any draft of a previous owner, so that draft can be deleted.
		cleanupErr := a.index.WithChain(w.ctx, w.partition, func(chain *index.Chain) error {
			return compact.DeleteDrafts(w.ctx, a.index, chain, a.config.Retention)
		})
		w.logCleanupError(w.ctx, cleanupErr)
	}
	w.assignment.MarkOffset(entry.To)
	w.backlog.setChainEnd(entry.To, flushedAt)
	a.reportCommit(entry, batch.advice)
}

// unlock publishes the batch's size for lock-free readers, and releases w.mu.
func (w *partitionWriter) unlock() {
	w.uncompressedBytes.Store(int64(w.batch.uncompressedBytes))
	w.bufferedBytes.Store(int64(w.batch.totalBytes))
	w.backlog.setBufferedLines(w.batch.lineCount)
	w.mu.Unlock()
}

func (w *partitionWriter) withLock(action func()) {
	w.mu.Lock()
	defer w.unlock()
	action()
}
