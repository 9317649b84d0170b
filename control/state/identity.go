package state

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/schema"
)

// The partitions of the state topic. An open transaction hides the later records of its partition from readers,
// so the leader, which acknowledges commands, shares its partition with no writer that produces to a sink.
const (
	LeaderPartition     int32 = 0
	ForegroundPartition int32 = 1
	// FirstSlicePartition is that of slice 0, and so of every service run that is not shared.
	FirstSlicePartition int32 = 2
)

// leaderIDSuffix follows the namespace in the leader's transactional id.
const leaderIDSuffix = "leader"

func formatRunIDSuffix(runID string) string { return "run." + runID }

func formatSliceIDSuffix(runID string, slice int) string {
	return fmt.Sprintf("slice.%d.%s", slice, runID)
}

// WriterFactory creates the transactional writers of a namespace. A new writer makes no request.
type WriterFactory struct {
	Cluster   *kafka.Cluster
	Namespace config.Namespace
	// View must follow the namespace's state topic.
	View    *View
	Metrics *metrics.Metrics
	Logger  *slog.Logger
}

// NewLeaderWriter returns the writer of one leader term. It writes only to the replayer's own topics.
func (f WriterFactory) NewLeaderWriter() *TransactionalWriter {
	return f.newWriter(leaderIDSuffix, LeaderPartition, schema.StateV2)
}

// NewRunWriter returns the writer of a service run. It works only while leader does, unless that is nil.
func (f WriterFactory) NewRunWriter(runID string, leader *TransactionalWriter) *TransactionalWriter {
	w := f.newWriter(formatRunIDSuffix(runID), FirstSlicePartition, schema.StateV2)
	w.leader = leader
	return w
}

// NewSliceWriter returns the writer of one slice of a shared run.
func (f WriterFactory) NewSliceWriter(runID string, slice int) *TransactionalWriter {
	return f.newWriter(formatSliceIDSuffix(runID, slice), FirstSlicePartition+int32(slice), schema.StateV2)
}

// NewForegroundWriter returns the writer of `replayctl run`. Format 2 changes none of its records, and a
// service that reads only format 1 would stop at a higher version.
func (f WriterFactory) NewForegroundWriter(runID string) *TransactionalWriter {
	return f.newWriter(formatRunIDSuffix(runID), ForegroundPartition, schema.StateV1)
}

func (f WriterFactory) newWriter(idSuffix string, partition int32, formatVersion int) *TransactionalWriter {
	w := &TransactionalWriter{
		factory:         f,
		transactionalID: f.Namespace.Name(idSuffix),
		writerID:        rand.Text(),
		partition:       partition,
		formatVersion:   formatVersion,
		compressor:      kafka.NewCompressor(f.Cluster.Compression()),
		timeout:         newAdaptiveTimeout(f.Cluster.SessionTimeout()),
		maxBatchBytes:   kafka.RequestBytes,
	}
	w.alive, w.fail = context.WithCancelCause(context.Background())
	return w
}

// TransactionalID returns the writer's transactional id.
func (w *TransactionalWriter) TransactionalID() string { return w.transactionalID }
