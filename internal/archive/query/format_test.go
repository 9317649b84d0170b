package query_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/archivetest"
	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/kafkalog"
)

var rawFormat = config.RecordFormat{Payload: config.RawPayload}

func newFormatSource(f *archivetest.Fixture, format config.RecordFormat, scopes config.Scopes, bounds config.Range) *query.Source {
	compiled := archive.CompileFormat(format)
	q := query.New(scopes, bounds).WithFormat(compiled).WithPruner(summary.NewPruner(scopes, bounds, compiled.Mapping))
	return query.NewSource(f.Archive, config.MaxEventBytesLimit, q, nil)
}

func describeRawRecords(records []*kgo.Record) (descriptions []string) {
	var item kafkalog.RecordItem
	item.IsRaw = true
	for _, kafkaRecord := range records {
		item.Load(kafkaRecord)
		descriptions = append(descriptions, describeItem(&item.Item))
	}
	return descriptions
}

func TestSource_RestoresRawRecordsFromAnyOrdinal(t *testing.T) {
	for _, compression := range []string{"gzip", "zstd"} {
		t.Run(compression, func(t *testing.T) {
			f := archivetest.New(t)
			f.Settings.Ingest.RecordFormat = rawFormat
			random := rand.NewChaCha8([32]byte{})
			var records []*kgo.Record
			for _, size := range []int{0, 1, 128 << 10, 128<<10 + 1, 600 << 10, 200 << 10, 127, 128} {
				value := make([]byte, size)
				_, _ = random.Read(value) // it never fails
				records = append(records, &kgo.Record{Key: value[:min(size, 4)], Value: value, Timestamp: recordTime})
			}
			f.AppendRecordsWithFormat(rawFormat, compression, records...)
			f.ExpectNoOrphans()
			f.DeleteIndex()
			f.RebuildIndex()

			source := newFormatSource(f, rawFormat, config.Scopes{}, config.Range{})
			object := listObjects(t, source)[0]
			expected := describeRawRecords(records)
			for from := range len(records) {
				to := min(from+3, len(records))
				items, err := readObject(t, source, reader.Request{Object: object, From: int64(from), To: int64(to), IsRaw: true})
				if err != nil || !slices.Equal(items, expected[from:to]) {
					t.Errorf("ordinals %d to %d: got %d items and %v, expected the archived records", from, to, len(items), err)
				}
			}
		})
	}
}

func TestSource_ReadsObjectsWithTheRunsPayload(t *testing.T) {
	f := archivetest.New(t)
	records := newEventRecords(2)
	records[0].Key = []byte("u0") // stored as a reference to the event's userId
	records[0].Value = []byte(` {"type":"page","userId":"u0","writeKey":"web"}`)
	f.AppendRecords(records[0])
	f.AppendRecordsWithFormat(rawFormat, "gzip", records[1])
	for _, format := range []config.RecordFormat{{}, rawFormat} {
		expected := describeRecords(records)
		source := newFormatSource(f, format, config.Scopes{UserIDs: []string{"u0", "u1"}}, config.Range{})
		var items []string
		for _, object := range listObjects(t, source) {
			read, err := readObject(t, source, reader.Request{Object: object, IsRaw: format.Payload.IsRaw()})
			f.ExpectNoError(err)
			if format.Payload.IsRaw() || !object.IsPruned() {
				items = append(items, read...)
			}
		}
		if !slices.Equal(items, expected) {
			t.Errorf("payload %q: got %q, expected %q", format.Payload, items, expected)
		}
	}
}

func TestSource_FailsObjectWithoutMetadataIfFormatNeedsRecord(t *testing.T) {
	f := archivetest.New(t)
	f.AppendRecordsWithoutMetadata(newEventRecords(1)...)
	for _, format := range []config.RecordFormat{rawFormat, {Mapping: config.Mapping{UserID: []string{"record.key"}}}} {
		source := newFormatSource(f, format, config.Scopes{}, config.Range{})
		_, err := readObject(t, source, reader.Request{Object: listObjects(t, source)[0], IsRaw: format.Payload.IsRaw()})
		expectObjectError(t, fmt.Sprint(format), err)
	}
}

func TestSelect_TrustsIndexOnlyUnderTheSameMapping(t *testing.T) {
	f := archivetest.New(t)
	archived := config.RecordFormat{Mapping: config.Mapping{Time: []string{"at"}, WriteKey: []string{"tenant"}}}
	for range compact.MaxRollupEntries {
		f.AppendRecordsWithFormat(archived, "gzip", &kgo.Record{Value: []byte(`{"at":"2026-01-01T00:00:00Z","tenant":"a"}`), Timestamp: recordTime})
	}
	f.CompactTwice(compact.Retention{}, time.Now())
	if entries := f.FindIndexFiles("*.entry"); len(entries) > 0 {
		t.Fatalf("got entries %q, expected only a rollup", entries)
	}
	otherTime := config.Range{From: config.Bound{Time: recordTime}}
	otherWriteKey := config.Scopes{WriteKeys: []string{"b"}}
	for name, test := range map[string]struct {
		mapping                      config.Mapping
		ignoresTimes, ignoresStreams bool
	}{
		"the same":          {mapping: archived.Mapping},
		"another user":      {mapping: config.Mapping{UserID: []string{"u"}}.WithDefaults(archived.Mapping)},
		"another time":      {mapping: config.Mapping{Time: []string{"at", "t"}}.WithDefaults(archived.Mapping), ignoresTimes: true},
		"another write key": {mapping: config.Mapping{WriteKey: []string{"w"}}.WithDefaults(archived.Mapping), ignoresStreams: true},
		"none":              {ignoresTimes: true, ignoresStreams: true},
	} {
		selectsObjects := func(scopes config.Scopes, bounds config.Range) bool {
			q := query.New(scopes, bounds).WithFormat(archive.CompileFormat(config.RecordFormat{Mapping: test.mapping}))
			selection, err := query.Select(t.Context(), f.Index, q)
			f.ExpectNoError(err)
			return len(selection.Objects) > 0
		}
		if actual := selectsObjects(config.Scopes{}, otherTime); actual != test.ignoresTimes {
			t.Errorf("%s: selecting another time gave %t, expected %t", name, actual, test.ignoresTimes)
		}
		if actual := selectsObjects(otherWriteKey, config.Range{}); actual != test.ignoresStreams {
			t.Errorf("%s: selecting another write key gave %t, expected %t", name, actual, test.ignoresStreams)
		}
	}

	// A run under another time mapping may read these objects, whatever its range.
	retention := compact.Retention{MaxAge: time.Hour, ListRangesInUse: func() []config.Range { return []config.Range{otherTime} }}
	f.CompactTwice(retention, time.Now().Add(2*time.Hour))
	if count := f.CountObjects(); count != compact.MaxRollupEntries {
		t.Errorf("%d objects remain, expected all", count)
	}
	retention.TimesDigest = archive.CompileFormat(archived).Digests.Times
	f.CompactTwice(retention, time.Now().Add(2*time.Hour))
	if count := f.CountObjects(); count != 0 {
		t.Errorf("%d objects outside the run's range remain, expected none", count)
	}
}

func TestRebuild_DoesNotIndexEnvelopesThatWereArchivedRaw(t *testing.T) {
	f := archivetest.New(t)
	event := newEventRecords(1)[0]
	event.Value = strconv.AppendQuote(nil, string(event.Value))
	f.AppendRecordsWithFormat(rawFormat, "gzip", event)
	f.RebuildIndex()
	f.ExpectNoOrphans()
	object := listObjects(t, newFormatSource(f, config.RecordFormat{}, config.Scopes{UserIDs: []string{"u0"}}, config.Range{}))[0]
	if object.IsPruned() || object.Times != nil {
		t.Errorf("got %+v, expected an object that is read, and has no time bounds", object)
	}
}
