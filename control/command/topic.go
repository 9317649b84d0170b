package command

import (
	"context"
	"encoding/json"
	"iter"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
)

const (
	// maxPollRecords limits the size of a batch from [Topic.Tail].
	maxPollRecords = 500
	// maxYear is the last year of a plausible record timestamp. Kafka accepts later ones, but RFC 3339, in which times are stored, ends at 9999.
	maxYear = 9000
)

// fingerprintHeader holds the [schema.Fingerprint] of a claim. A service that does not know a header
// ignores it, whereas it would refuse an unknown member of the command.
const fingerprintHeader = "replay-fingerprint"

// Topic is a namespace's control topic.
type Topic struct {
	Cluster *kafka.Cluster
	Name    string
	// Attribution is sent with each published command.
	Attribution schema.Attribution
}

// Received is a record of the control topic.
type Received struct {
	// Command is incomplete if DecodeErr is set.
	*Command
	DecodeErr   error
	Offset      int64
	PublishedAt time.Time
	// Fingerprint is that of a claim, or nil.
	Fingerprint *schema.Fingerprint
	// Export is set in a valid [RecordExport] command.
	Export      *schema.Export
	Attribution schema.Attribution
}

// ToClaim returns the stored form of a claim.
func (r Received) ToClaim() schema.Claim {
	return schema.Claim{Fingerprint: r.Fingerprint, CommandOffset: r.Offset, At: r.PublishedAt}
}

func decodeRecord(record *kgo.Record) Received {
	received := Received{Offset: record.Offset, PublishedAt: record.Timestamp.UTC()}
	if record.Timestamp.UnixMilli() <= 0 || received.PublishedAt.Year() > maxYear {
		received.PublishedAt = time.Now().UTC()
	}
	received.Command, received.DecodeErr = Decode(record.Value)
	received.Attribution = decodeAttribution(record)
	if received.DecodeErr == nil && received.Type == RecordExport {
		received.Export, received.DecodeErr = decodeExport(record, received.RunID)
	}
	if header := kafka.FindHeader(record, fingerprintHeader); header != nil {
		_ = json.Unmarshal(header, &received.Fingerprint) // a malformed fingerprint matches no run
	}
	return received
}

// Publish produces a command, and returns its position.
func (t Topic) Publish(ctx context.Context, c *Command) (schema.ControlPosition, error) {
	return t.publishRecord(ctx, &kgo.Record{Value: schema.Encode(c)})
}

// PublishClaim is Publish for a claim of runID. fingerprint may be nil.
func (t Topic) PublishClaim(ctx context.Context, runID string, fingerprint *schema.Fingerprint) (schema.ControlPosition, error) {
	record := &kgo.Record{Value: schema.Encode(&Command{Type: Claim, RunID: runID})}
	if fingerprint != nil {
		record.Headers = []kgo.RecordHeader{{Key: fingerprintHeader, Value: schema.Encode(fingerprint)}}
	}
	return t.publishRecord(ctx, record)
}

func (t Topic) publishRecord(ctx context.Context, record *kgo.Record) (schema.ControlPosition, error) {
	if len(record.Value) > config.MaxDocumentBytes {
		return schema.ControlPosition{}, config.Invalid("command", "%d bytes is past the limit of %d", len(record.Value), config.MaxDocumentBytes)
	}
	record.Headers = append(record.Headers, encodeAttribution(t.Attribution)...)
	topic, err := t.Cluster.ProduceToFirstPartition(ctx, t.Name, record)
	return schema.ControlPosition{TopicID: topic.ID, Offset: record.Offset}, err
}

// ResolvePosition returns stored if that is a position in the current topic, and otherwise the topic's start. stored may be nil.
func (t Topic) ResolvePosition(ctx context.Context, stored *schema.ControlPosition) (schema.ControlPosition, error) {
	topic, err := t.Cluster.DescribeTopic(ctx, t.Name)
	position := schema.ControlPosition{TopicID: topic.ID}
	if err != nil || stored == nil || !schema.MayBeSameTopic(stored.TopicID, topic.ID) {
		return position, err
	}
	if stored.TopicID == schema.ZeroTopicID { // only the offsets can show that the topic was recreated
		endOffsets, err := t.Cluster.ListOffsets(ctx, t.Name, kafka.LogEnd)
		if err != nil || endOffsets[0] < stored.Offset {
			return position, err
		}
		position.Offset = stored.Offset
		return position, nil
	}
	return *stored, nil
}

// SkipDeletedCommands returns offset, or else the log start offset if that is later. It logs the skipped offsets.
func (t Topic) SkipDeletedCommands(ctx context.Context, offset int64, logger *slog.Logger) (int64, error) {
	logStarts, err := t.Cluster.ListOffsets(ctx, t.Name, kafka.LogStart)
	if err != nil || logStarts[0] <= offset {
		return offset, err
	}
	t.logDeletedCommands(logger, offset, logStarts[0])
	return logStarts[0], nil
}

func (t Topic) logDeletedCommands(logger *slog.Logger, from, logStart int64) {
	logger.Error("retention deleted commands before they were applied; send them again", "topic", t.Name, "from", from, "to", logStart-1)
}

// ReadToEnd yields the commands from offset to the current end of the topic. An error is the last value.
func (t Topic) ReadToEnd(ctx context.Context, offset int64) iter.Seq2[Received, error] {
	return func(yield func(Received, error) bool) {
		ranges, err := t.Cluster.ListRanges(ctx, t.Name, kafka.LastStableOffset)
		if err != nil {
			yield(Received{}, err)
			return
		}
		ranges = map[int32]kafka.OffsetRange{0: ranges[0].StartingAt(offset)}
		for record, err := range t.Cluster.ReadRecords(ctx, t.Name, ranges) {
			if err != nil {
				yield(Received{}, err)
				return
			}
			if !yield(decodeRecord(record), nil) {
				return
			}
		}
	}
}

// Tail sends the commands from offset on to batches. It returns the cause of ctx, or a permanent error.
func (t Topic) Tail(ctx context.Context, offset int64, batches chan<- []Received, logger *slog.Logger) error {
	start := map[string]map[int32]kgo.Offset{t.Name: {0: kgo.NewOffset().At(offset)}}
	client, err := t.Cluster.NewClient(kgo.ConsumePartitions(start), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		fetches := client.PollRecords(ctx, maxPollRecords)
		if fetches.NumRecords() == 0 {
			if err := fetches.Err(); kafka.IsAuthorizationError(err) || kafka.IsUnknownTopic(err) {
				return kafka.WrapError(err, "Read", "topic", t.Name)
			}
			continue
		}
		var batch []Received
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			for _, record := range fetched.Records {
				if firstRetained := min(fetched.LogStartOffset, record.Offset); firstRetained > offset {
					t.logDeletedCommands(logger, offset, firstRetained)
				}
				offset = record.Offset + 1
				batch = append(batch, decodeRecord(record))
			}
		})
		select {
		case batches <- batch:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
