package main

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/writer"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/reader/kafkalog"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

// The shape of a largeArchive. Increment largeArchiveVersion after a change to it, or to the archive's format.
const (
	largeArchiveVersion     = 3
	largeArchiveDays        = 7
	largeArchiveWriteKeys   = 4
	largeArchiveIntegration = "amplitude"
	// eventsPerSession consecutive events belong to one user, who has two sessions, half the archive's time apart.
	eventsPerSession = 10
	// eventsPerFailure is the distance between the events that failed.
	eventsPerFailure = 20
)

// largeArchive is a cached archive of 20,000,000 small events and 1,000,000 failures, at full scale. Each partition
// has an object for each write key and each hour of dayCount days. Every field of event n is a function of n.
//
// It is written without Kafka, so its topic ids are those of topics that have since been recreated.
type largeArchive struct {
	eventCount int
	dayCount   int
	layout     indexLayout
	// dir holds the directory archive. It must not be changed.
	dir string
}

// indexLayout selects where a partition's index files end.
type indexLayout string

const (
	// backlogLayout has a file for each archive.flushEvents records, like the archives that cases produce through Kafka.
	backlogLayout indexLayout = "backlog"
	// hourlyLayout has a file for each hour, like an archive that was written as the events arrived.
	hourlyLayout indexLayout = "hourly"
)

// loadLargeArchive returns the archive with backlogLayout.
func (b *bench) loadLargeArchive() largeArchive { return b.loadLargeArchiveWithLayout(backlogLayout) }

// loadLargeArchiveWithLayout returns the archive of a week.
func (b *bench) loadLargeArchiveWithLayout(layout indexLayout) largeArchive {
	return b.loadLargeArchiveWithDays(layout, largeArchiveDays)
}

// loadLargeArchiveWithDays returns the archive from the cache, and generates it on first use.
func (b *bench) loadLargeArchiveWithDays(layout indexLayout, dayCount int) largeArchive {
	a := largeArchive{eventCount: max(b.scaleCount(20_000_000), 100*eventsPerFailure), dayCount: dayCount, layout: layout}
	cacheKey := fmt.Sprintf("large-archive-%d-%s-v%d", a.eventCount, layout, largeArchiveVersion)
	if dayCount != largeArchiveDays {
		cacheKey += fmt.Sprintf("-%dd", dayCount)
	}
	var err error
	a.dir, err = stack.EnsureCached(cacheKey, func(dir string) error {
		b.Logf("generating %s", dir)
		return a.generate(filepath.Join(dir, "archive"))
	})
	harness.RequireNoError(b, err)
	return a
}

// uploadLargeArchive copies a to a new bucket, which a case may change, and makes that the deployment's archive.
func (b *bench) uploadLargeArchive(a largeArchive) (url string) {
	url = "s3://" + b.Upload(a.dir) + "/archive"
	b.Settings.Set("archive.url", url)
	return url
}

func (a largeArchive) countUsers() int { return a.eventCount / eventsPerSession / 2 }

func (a largeArchive) getUserIndex(n int) int { return n / eventsPerSession % a.countUsers() }

func (a largeArchive) getUserID(n int) string { return "user-" + strconv.Itoa(a.getUserIndex(n)) }

func (largeArchive) getMessageID(n int) string { return "m-" + strconv.Itoa(n) }

func (a largeArchive) getWriteKey(n int) string {
	return "key-" + strconv.Itoa(a.getUserIndex(n)/ingestPartitions%largeArchiveWriteKeys)
}

func (a largeArchive) getTime(n int) time.Time {
	interval := time.Duration(a.dayCount) * 24 * time.Hour / time.Duration(a.eventCount)
	return sample.StartTime.Add(interval * time.Duration(n)).Truncate(time.Millisecond)
}

// hasFailed reports whether event n has a failure at largeArchiveIntegration.
func (largeArchive) hasFailed(n int) bool { return n%eventsPerFailure == 0 }

// listUserEvents returns the numbers of the events with the user of event n.
func (a largeArchive) listUserEvents(n int) (numbers []int) {
	stride := a.countUsers() * eventsPerSession
	for start := a.getUserIndex(n) * eventsPerSession; start < a.eventCount; start += stride {
		for number := start; number < min(start+eventsPerSession, a.eventCount); number++ {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func (a largeArchive) yieldEvents(partition int) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		var record kgo.Record
		for n := range a.eventCount {
			if a.getUserIndex(n)%ingestPartitions != partition {
				continue
			}
			userID := a.getUserID(n)
			record.Timestamp = a.getTime(n)
			record.Key = append(record.Key[:0], userID...)
			record.Value = append(record.Value[:0], `{"messageId":"`+a.getMessageID(n)+`","writeKey":"`+a.getWriteKey(n)+
				`","type":"track","event":"Product Viewed","userId":"`+userID+`","anonymousId":"device-of-`+userID+
				`","receivedAt":"`+record.Timestamp.Format(time.RFC3339Nano)+`"}`...)
			if !yield(&record) {
				return
			}
		}
	}
}

func (a largeArchive) yieldFailures() iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for n := 0; n < a.eventCount; n += eventsPerFailure {
			receivedAt := a.getTime(n)
			failedAt := receivedAt.Add(time.Second)
			value := fmt.Appendf(nil, `{"message_id":%q,"write_key":%q,"integration_id":%q,"received_at":%q,"failed_at":%q,"reason":"HTTP 503"}`,
				a.getMessageID(n), a.getWriteKey(n), largeArchiveIntegration, receivedAt.Format(time.RFC3339Nano), failedAt.Format(time.RFC3339Nano))
			if !yield(&kgo.Record{Value: value, Timestamp: failedAt}) {
				return
			}
		}
	}
}

func (a largeArchive) generate(dir string) error {
	defer syscall.Sync() // keeps the write-back out of the timed runs
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	opened, err := archive.Open(context.Background(), dir, nil)
	if err != nil {
		return err
	}
	defer opened.Close()
	writers, ctx := errgroup.WithContext(context.Background())
	writers.SetLimit(2 * runtime.NumCPU()) // a writer often waits for fsync
	writers.Go(func() error {
		partition := index.PartitionID{TopicID: strings.Repeat("fa", 16)}
		return a.writeChain(ctx, index.New(opened, failurelog.Log), partition, nil, a.yieldFailures())
	})
	codec := writer.NewCodec("gzip")
	for number := range ingestPartitions {
		writers.Go(func() error {
			partition := index.PartitionID{TopicID: strings.Repeat("e0", 16), Number: int32(number)}
			return a.writeChain(ctx, index.New(opened, archive.Events), partition, codec, a.yieldEvents(number))
		})
	}
	return writers.Wait()
}

// writeChain stores records as an archiver would, with the rollups of a.layout.
func (a largeArchive) writeChain(ctx context.Context, logIndex *index.Index, partition index.PartitionID, codec *writer.Codec, records iter.Seq[*kgo.Record]) error {
	batch := writer.NewBatch(logIndex.Log, new(index.Entry), codec)
	var item kafkalog.RecordItem
	var offset int64
	var batchHour time.Time
	flushEvents := int64(config.Defaults().Archive.FlushEvents)
	for record := range records {
		hour := record.Timestamp.Truncate(time.Hour)
		isBatchComplete := offset%flushEvents == 0
		if a.layout == hourlyLayout {
			isBatchComplete = !hour.Equal(batchHour)
		}
		if offset > 0 && isBatchComplete {
			entry, err := commitAsRollup(ctx, logIndex, partition, batch)
			if err != nil {
				return err
			}
			batch = writer.NewBatch(logIndex.Log, entry, codec)
		}
		batchHour = hour
		record.Offset = offset
		offset++
		line := logIndex.Log.EncodeLine(&item, record)
		batch.AdvanceTo(offset)
		batch.AddLine(record, &line)
	}
	_, err := commitAsRollup(ctx, logIndex, partition, batch)
	return err
}

func commitAsRollup(ctx context.Context, logIndex *index.Index, partition index.PartitionID, batch *writer.Batch) (*index.Entry, error) {
	entry, err := batch.Commit(ctx, logIndex, partition)
	if err != nil {
		return nil, err
	}
	if err := logIndex.WriteSummary(ctx, partition, entry, index.RollupFile); err != nil {
		return nil, err
	}
	return entry, logIndex.Archive.Store.Delete(ctx, logIndex.EntryKey(partition, entry.From))
}
