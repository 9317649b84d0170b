// Package kafkalog reads events from a range of a Kafka topic.
package kafkalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
)

const (
	maxFetchBytes = 1 << 20
	// workingBytes covers one decompressed fetch and the buffered fetch that follows it.
	workingBytes = 12 * maxFetchBytes
	// skipReportBytes is the total size of the out-of-range records after which a read reports its position.
	skipReportBytes = maxFetchBytes
	// recordOverheadBytes is added to the size of a skipped value, so that empty records count too.
	recordOverheadBytes = 64
)

// Source is a [reader.Source] over the committed records in a range of a Kafka topic. Each
// partition is an object, and an offset is an ordinal.
type Source struct {
	Cluster *kafka.Cluster
	Topic   string
	Range   config.Range
	// MaxLateness, unless it is zero, is how far a record's timestamp may be behind that of an earlier record
	// in its partition. Only List uses it.
	MaxLateness time.Duration
}

// Name returns the topic and partition.
func (s *Source) Name(object reader.Object) string { return "kafka://" + object.Key }

// Close does nothing: the caller owns the cluster.
func (s *Source) Close() error { return nil }

// Read implements [reader.Source].
func (s *Source) Read(ctx context.Context, request reader.Request) error {
	object := request.Object
	remaining := kafka.OffsetRange{From: request.From, To: object.Start + object.Size, FailIfTruncated: true}
	if request.To > 0 {
		remaining.To = min(remaining.To, request.To)
	}
	if remaining.From >= remaining.To {
		return nil
	}
	if err := request.ReserveMemory(workingBytes); err != nil {
		return err
	}
	for {
		logStart, err := s.fetchLogStart(ctx, object)
		if err != nil {
			return err
		}
		firstRetained := min(logStart, remaining.To)
		if firstRetained > remaining.From {
			if err := request.ReportGap(remaining.From, firstRetained); err != nil {
				return err
			}
			remaining.From = firstRetained
		}
		fetchErr, visitErr := s.visitRecords(ctx, request, &remaining)
		if fetchErr == nil {
			return visitErr
		}
		// If the log start advanced during the read, the next iteration reports the gap.
		wasTruncated := errors.Is(fetchErr, kerr.OffsetOutOfRange) && logStart != remaining.From
		if !wasTruncated || ctx.Err() != nil {
			return classifyError(ctx, fetchErr)
		}
	}
}

// fetchLogStart returns the first retained offset of the object's partition. Its error is already classified.
func (s *Source) fetchLogStart(ctx context.Context, object reader.Object) (int64, error) {
	topic, err := s.Cluster.DescribeTopic(ctx, s.Topic)
	if err != nil {
		return 0, classifyError(ctx, err)
	}
	if !schema.MayBeSameTopic(topic.ID, object.Version) {
		return 0, &reader.ObjectError{Err: fmt.Errorf("topic %s was deleted and recreated after the run started", s.Topic)}
	}
	logStarts, err := s.Cluster.ListOffsets(ctx, s.Topic, kafka.LogStart)
	if err != nil {
		return 0, classifyError(ctx, err)
	}
	return logStarts[object.Partition], nil
}

// visitRecords passes the records in remaining to request.Visit, and advances remaining.From
// past each. At most one result is non-nil.
func (s *Source) visitRecords(ctx context.Context, request reader.Request, remaining *kafka.OffsetRange) (fetchErr, visitErr error) {
	item := RecordItem{IsLegacy: request.IsLegacy}
	item.IsRaw = request.IsRaw
	skippedBytes := 0
	ranges := map[int32]kafka.OffsetRange{request.Object.Partition: *remaining}
	for kafkaRecord, err := range s.Cluster.ReadRecords(ctx, s.Topic, ranges, kgo.FetchMaxPartitionBytes(maxFetchBytes)) {
		if err != nil {
			return err, nil
		}
		remaining.From = kafkaRecord.Offset + 1
		if !s.Range.Contains(kafkaRecord.Timestamp) {
			skippedBytes += len(kafkaRecord.Value) + recordOverheadBytes
			if skippedBytes < skipReportBytes || request.ReportSkipped == nil {
				continue
			}
			skippedBytes = 0
			if err := request.ReportSkipped(remaining.From, remaining.From-request.Object.Start); err != nil {
				return nil, err
			}
			continue
		}
		item.Load(kafkaRecord)
		item.ConsumedSize = remaining.From - request.Object.Start
		if err := request.Visit(&item.Item); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// classifyError wraps a Kafka error in [reader.ErrTransient] unless it is permanent or ctx is done.
func classifyError(ctx context.Context, err error) error {
	if ctx.Err() != nil || kafka.IsAuthorizationError(err) || kafka.IsUnknownTopic(err) {
		return err
	}
	return fmt.Errorf("%w: %w", reader.ErrTransient, err)
}
