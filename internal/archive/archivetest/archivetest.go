// Package archivetest provides a local archive with one partition of generated events, for tests.
package archivetest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/archive/verify"
	"github.com/eventreplay/replay/internal/archive/writer"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/kafkalog"
)

// Partition is the partition that a [Fixture] writes.
var Partition = index.PartitionID{TopicID: strings.Repeat("ab", 16), Number: 3}

var (
	codec     = writer.NewCodec("gzip")
	startTime = time.Date(2026, 7, 3, 0, 0, 0, 0, time.UTC)
)

// Fixture is an archive in a temporary directory. Its methods fail the test on unexpected errors.
type Fixture struct {
	Archive  *archive.Archive
	Settings *config.Settings
	// Index is the index of the event log.
	Index *index.Index

	t         *testing.T
	directory string
}

// New marks t as parallel, and returns an empty archive.
func New(t *testing.T) *Fixture {
	t.Parallel()
	f := &Fixture{Settings: config.Defaults(), t: t, directory: t.TempDir()}
	var err error
	f.Archive, err = archive.Open(t.Context(), f.directory, nil)
	f.ExpectNoError(err)
	t.Cleanup(func() { _ = f.Archive.Close() })
	f.Index = index.New(f.Archive, archive.Events)
	return f
}

// ExpectNoError fails the test if err is not nil.
func (f *Fixture) ExpectNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// BuildBatch returns eventCount events that start at the chain's current end. An event's message id
// is its offset, and its write key is k0 or k1 by parity. Events are one minute apart, except that
// every fifth is three hours late.
func (f *Fixture) BuildBatch(eventCount int) *writer.Batch {
	f.t.Helper()
	last := f.readLastEntry()
	var records []*kgo.Record
	for offset := last.To; offset < last.To+int64(eventCount); offset++ {
		receivedAt := startTime.Add(time.Duration(offset) * time.Minute)
		if offset%5 == 4 {
			receivedAt = receivedAt.Add(-3 * time.Hour)
		}
		value := fmt.Appendf(nil, `{"type":"page","userId":"u","writeKey":"k%d","messageId":%d,"receivedAt":%q}`,
			offset%2, offset, receivedAt.Format(time.RFC3339))
		records = append(records, &kgo.Record{Timestamp: time.Now(), Value: value})
	}
	return encodeBatch(archive.Events, last, records)
}

func (f *Fixture) readLastEntry() (last *index.Entry) {
	f.t.Helper()
	ctx := f.t.Context()
	f.ExpectNoError(f.Index.WithChain(ctx, Partition, func(chain *index.Chain) (err error) {
		last, err = f.Index.ReadLastEntry(ctx, chain)
		return err
	}))
	return last
}

// encodeBatch returns the batch of records that follows last, and sets their offsets.
func encodeBatch(log *archive.Log, last *index.Entry, records []*kgo.Record) *writer.Batch {
	return encodeBatchWithCodec(log, codec, last, records)
}

func encodeBatchWithCodec(log *archive.Log, codec *writer.Codec, last *index.Entry, records []*kgo.Record) *writer.Batch {
	batch := writer.NewBatch(log, last, codec)
	var item kafkalog.RecordItem
	for i, kafkaRecord := range records {
		kafkaRecord.Offset = last.To + int64(i)
		line := log.EncodeLine(&item, kafkaRecord)
		batch.AdvanceTo(kafkaRecord.Offset + 1)
		batch.AddLine(kafkaRecord, &line)
	}
	return batch
}

// AppendRecords commits records as one batch, and sets their offsets.
func (f *Fixture) AppendRecords(records ...*kgo.Record) {
	f.t.Helper()
	f.ExpectNoError(f.CommitBatch(encodeBatch(archive.Events, f.readLastEntry(), records)))
}

// AppendRecordsWithFormat is [Fixture.AppendRecords] for an archiver with that format and compression.
func (f *Fixture) AppendRecordsWithFormat(format config.RecordFormat, compression string, records ...*kgo.Record) {
	f.t.Helper()
	log := archive.NewEventLog(archive.CompileFormat(format))
	f.ExpectNoError(f.CommitBatch(encodeBatchWithCodec(log, writer.NewCodec(compression), f.readLastEntry(), records)))
}

// AppendRecordsWithoutMetadata is [Fixture.AppendRecords] with the objects of format version 1.
func (f *Fixture) AppendRecordsWithoutMetadata(records ...*kgo.Record) {
	f.t.Helper()
	log := *archive.Events
	log.HasMetadata = false
	f.ExpectNoError(f.CommitBatch(encodeBatch(&log, f.readLastEntry(), records)))
}

// CommitBatch commits batch to [Partition].
func (f *Fixture) CommitBatch(batch *writer.Batch) error {
	_, err := batch.Commit(f.t.Context(), f.Index, Partition)
	return err
}

// AppendEvents builds and commits a batch of eventCount events.
func (f *Fixture) AppendEvents(eventCount int) {
	f.t.Helper()
	f.ExpectNoError(f.CommitBatch(f.BuildBatch(eventCount)))
}

// NewSource returns a source for writeKeys, or for all events if there are none.
func (f *Fixture) NewSource(writeKeys ...string) *query.Source {
	q := query.New(config.Scopes{WriteKeys: writeKeys}, config.Range{})
	return query.NewSource(f.Archive, config.MaxEventBytesLimit, q, nil)
}

// ReadOffsets returns the offsets and the gaps that a replay of writeKey reads.
func (f *Fixture) ReadOffsets(writeKey string) (offsets []int64, gaps []string) {
	f.t.Helper()
	source := f.NewSource(writeKey)
	listing, err := source.List(f.t.Context())
	f.ExpectNoError(err)
	addOffset := func(item *record.Item) error {
		offset, err := strconv.ParseInt(string(item.MessageID()), 10, 64)
		offsets = append(offsets, offset)
		return err
	}
	for _, object := range listing.Objects {
		request := reader.Request{Object: object, ReserveMemory: func(int) error { return nil }, Visit: addOffset}
		f.ExpectNoError(source.Read(f.t.Context(), request))
	}
	return offsets, listing.Gaps
}

// ExpectOffsets checks that replays read each offset in [from, to) once, in order, and report no gap.
func (f *Fixture) ExpectOffsets(from, to int64) {
	f.t.Helper()
	for parity := range int64(2) {
		var expected []int64
		for offset := from; offset < to; offset++ {
			if offset%2 == parity {
				expected = append(expected, offset)
			}
		}
		actual, gaps := f.ReadOffsets(fmt.Sprint("k", parity))
		if !slices.Equal(actual, expected) || gaps != nil {
			f.t.Fatalf("read %v with gaps %q, expected %v", actual, gaps, expected)
		}
	}
}

// CompactOnce runs one compaction pass.
func (f *Fixture) CompactOnce(retention compact.Retention, now time.Time) {
	f.t.Helper()
	f.ExpectNoError(compact.RunPass(f.t.Context(), f.Index, retention, now))
}

// CompactTwice runs two compaction passes: the second deletes what the first replaces.
func (f *Fixture) CompactTwice(retention compact.Retention, now time.Time) {
	f.t.Helper()
	f.CompactOnce(retention, now)
	f.CompactOnce(retention, now)
}

// RebuildIndex rebuilds the index, and returns the report.
func (f *Fixture) RebuildIndex() *verify.Report {
	f.t.Helper()
	report, err := verify.RebuildIndex(f.t.Context(), f.Archive, f.Settings)
	f.ExpectNoError(err)
	return report
}

// CountObjects returns the number of data objects in the directory.
func (f *Fixture) CountObjects() int {
	f.t.Helper()
	objectCount := 0
	for _, path := range f.FindFiles("") {
		if _, _, ok := index.ParseObjectKey(filepath.ToSlash(path)); ok {
			objectCount++
		}
	}
	return objectCount
}

// FindFiles returns the paths of the archive's files whose names end in suffix.
func (f *Fixture) FindFiles(suffix string) (paths []string) {
	f.t.Helper()
	f.ExpectNoError(filepath.WalkDir(f.directory, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// ExpectNoOrphans checks that the directory holds exactly the objects that the index references.
func (f *Fixture) ExpectNoOrphans() {
	f.t.Helper()
	report, err := verify.CheckArchive(f.t.Context(), f.Archive, f.Settings)
	f.ExpectNoError(err)
	objectCount := f.CountObjects()
	if len(report.Problems) > 0 || objectCount != report.ObjectCount {
		f.t.Fatalf("%d objects exist, and verify reports %+v", objectCount, report)
	}
}

// FindIndexFiles returns the paths of the index files of [Partition] whose names match pattern.
func (f *Fixture) FindIndexFiles(pattern string) []string {
	f.t.Helper()
	paths, err := filepath.Glob(filepath.Join(f.directory, f.Index.ChainPrefix(Partition), pattern))
	f.ExpectNoError(err)
	return paths
}

// DeleteIndex deletes every index file.
func (f *Fixture) DeleteIndex() {
	f.t.Helper()
	f.ExpectNoError(os.RemoveAll(filepath.Join(f.directory, reader.ManifestPrefix)))
}
