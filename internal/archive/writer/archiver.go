// Package writer consumes a Kafka topic and commits its records to an archive, exactly once.
package writer

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/retry"
)

const (
	minCompactionInterval = time.Second
	maxCompactionInterval = 10 * time.Minute
	// backoffResetDuration is how long a task must run for its failure to reset the backoff.
	backoffResetDuration = time.Minute
)

// Config defines what an [Archiver] consumes and when it flushes.
type Config struct {
	// Log is a log of events, or failurelog.Log.
	Log          *archive.Log
	Topic, Group string

	// A partition is flushed when its batch has FlushEvents lines or is FlushInterval old, or
	// when all partitions together approach the limit of Memory.
	FlushEvents   int
	FlushInterval time.Duration
	Memory        *MemoryBudget
	// Compression is "gzip", "zstd", or empty for none.
	Compression string
	Retention   compact.Retention
}

// Archiver archives the partitions of one topic that a consumer group assigns to this replica.
// The owner of partition 0 also compacts the log's index.
type Archiver struct {
	config  Config
	index   *index.Index
	cluster *kafka.Cluster
	metrics *metrics.Metrics
	logger  *slog.Logger
	codec   *Codec

	endOffsets endOffsetCache

	mu              sync.Mutex
	writers         map[int32]*partitionWriter
	restartConsumer context.CancelFunc
	// labeledIntegrations holds the integration ids that have a metric series.
	labeledIntegrations map[string]bool
}

// NewArchiver returns an archiver that writes to destination, which the caller closes after Run returns.
func NewArchiver(destination *archive.Archive, cluster *kafka.Cluster, config Config, metrics *metrics.Metrics, logger *slog.Logger) *Archiver {
	return &Archiver{
		config:              config,
		index:               index.New(destination, config.Log),
		cluster:             cluster,
		metrics:             metrics,
		logger:              logger,
		codec:               NewCodec(config.Compression),
		writers:             map[int32]*partitionWriter{},
		restartConsumer:     func() {},
		labeledIntegrations: map[string]bool{},
	}
}

// Run archives until ctx ends, then flushes its partitions and returns nil. After an error, it may be called again.
func (a *Archiver) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var consumer sync.WaitGroup
	defer consumer.Wait()
	defer cancel()
	consumer.Go(func() { a.superviseTask(ctx, "cannot read the topic to archive it", a.runConsumer) })
	return a.cluster.RunGroupMember(ctx, a.config.Group, a.config.Topic, a.logger, a.runAssignment)
}

// superviseTask restarts task until ctx ends. After an error it logs warning and backs off.
func (a *Archiver) superviseTask(ctx context.Context, warning string, task func(context.Context) error) {
	var startedAt time.Time
	policy := retry.Policy{
		IsRetryable:  func(error) bool { return true },
		OnRetry:      func(err error) { a.logger.Warn(warning, "topic", a.config.Topic, "error", err) },
		MadeProgress: func() bool { return time.Since(startedAt) > backoffResetDuration },
	}
	for ctx.Err() == nil {
		_ = retry.Do(ctx, policy, func() error { // it fails only when ctx ends
			startedAt = time.Now()
			return task(ctx)
		})
	}
}

// runAssignment archives one partition until ctx ends. After any error it discards the buffered
// records and resumes from the index.
func (a *Archiver) runAssignment(ctx context.Context, assignment kafka.Assignment) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	if assignment.Partition == 0 {
		tasks.Go(func() { a.superviseTask(ctx, "cannot compact the archive's index", a.runMaintenance) })
	}
	backlog := newBacklogReporter(a, assignment.Partition)
	tasks.Go(func() { backlog.run(ctx) })
	var discardedEnd int64
	a.superviseTask(ctx, "archiving of a partition failed; resuming from the index", func(ctx context.Context) error {
		writer, err := a.openPartitionWriter(ctx, assignment, backlog)
		if err != nil {
			a.countUploadError(ctx, err)
			return err
		}
		writer.overdueOffset = discardedEnd
		a.addWriter(writer)
		defer a.removeWriter(writer)
		err = writer.run(ctx)
		discardedEnd = writer.discardedEnd
		if errors.Is(err, erasure.ErrChanged) { // not a failure: the next writer applies the erasure
			return nil
		}
		return err
	})
}

// runMaintenance compacts the log's index periodically, until a pass fails or ctx ends.
func (a *Archiver) runMaintenance(ctx context.Context) error {
	retention := a.config.Retention
	interval := maxCompactionInterval
	if retention.MaxAge != 0 {
		interval = min(retention.MaxAge/4, maxCompactionInterval)
		interval = max(interval, minCompactionInterval)
	}
	return retry.Poll(ctx, interval, func() (bool, error) {
		err := compact.RunPass(ctx, a.index, retention, time.Now())
		if err != nil || !a.config.Log.HasMetadata || a.index.Archive.Topic != "" {
			return false, err
		}
		// An event's failure can be reported, and so expire, some time after its erasure.
		return false, erasure.CompactEvents(ctx, a.index.Archive, 2*retention.MaxAge, time.Now())
	})
}

func (a *Archiver) addWriter(writer *partitionWriter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.writers[writer.partition.Number] = writer
	a.config.Memory.addWriter(writer)
	a.restartConsumer()
}

func (a *Archiver) removeWriter(writer *partitionWriter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.writers, writer.partition.Number)
	a.config.Memory.removeWriter(writer)
	a.restartConsumer()
}

// snapshotWriters returns the current writers, and a context that ends when one is added or removed.
func (a *Archiver) snapshotWriters(ctx context.Context) (context.Context, []*partitionWriter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.restartConsumer() // releases the previous context
	ctx, a.restartConsumer = context.WithCancel(ctx)
	return ctx, slices.Collect(maps.Values(a.writers))
}
