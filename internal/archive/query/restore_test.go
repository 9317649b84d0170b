package query_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive/archivetest"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/archive/verify"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/kafkalog"
)

var recordTime = time.Date(2026, 7, 3, 9, 0, 0, 0, time.UTC)

func newEventRecords(count int) (records []*kgo.Record) {
	for i := range count {
		value := fmt.Sprintf(`{"type":"page","userId":"u%d","writeKey":"web","receivedAt":"2026-07-03T09:00:00Z"}`, i)
		kafkaRecord := kgo.KeyStringRecord(fmt.Sprint("key-", i), value)
		kafkaRecord.Timestamp = recordTime
		records = append(records, kafkaRecord)
	}
	return records
}

func describeItem(item *record.Item) string {
	return fmt.Sprintf("%q key %#v headers %q at %d from Kafka %t decision %d",
		item.Raw, item.Key, item.Headers, item.RecordTime.UnixMilli(), item.FromKafka, item.Decision)
}

// describeRecords describes the items that a Kafka source yields for records.
func describeRecords(records []*kgo.Record) (descriptions []string) {
	var item kafkalog.RecordItem
	for _, kafkaRecord := range records {
		item.Load(kafkaRecord)
		descriptions = append(descriptions, describeItem(&item.Item))
	}
	return descriptions
}

// readObject describes the items that source yields for request.
func readObject(t *testing.T, source *query.Source, request reader.Request) (descriptions []string, err error) {
	request.ReserveMemory = func(int) error { return nil }
	request.Visit = func(item *record.Item) error {
		descriptions = append(descriptions, describeItem(item))
		return nil
	}
	err = source.Read(t.Context(), request)
	return descriptions, err
}

func listObjects(t *testing.T, source *query.Source) []reader.Object {
	t.Helper()
	listing, err := source.List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return listing.Objects
}

// rewriteLines replaces the gzipped object at path with the result of edit, and returns its previous bytes.
func rewriteLines(f *archivetest.Fixture, path string, edit func(lines []string) []string) (previous []byte) {
	previous, err := os.ReadFile(path)
	f.ExpectNoError(err)
	decompressor, err := gzip.NewReader(bytes.NewReader(previous))
	f.ExpectNoError(err)
	text, err := io.ReadAll(decompressor)
	f.ExpectNoError(err)
	var edited bytes.Buffer
	compressor := gzip.NewWriter(&edited)
	_, _ = io.WriteString(compressor, strings.Join(edit(slices.Collect(strings.Lines(string(text)))), "")) // the buffer cannot fail
	f.ExpectNoError(compressor.Close())
	f.ExpectNoError(os.WriteFile(path, edited.Bytes(), 0o600))
	return previous
}

func expectObjectError(t *testing.T, subject string, err error) {
	t.Helper()
	if _, ok := errors.AsType[*reader.ObjectError](err); !ok {
		t.Errorf("%s: got %v, expected an ObjectError", subject, err)
	}
}

func TestSource_FailsObjectThatDiffersFromIndex(t *testing.T) {
	edits := map[string]func([]string) []string{
		"empty":               func([]string) []string { return nil },
		"last line removed":   func(lines []string) []string { return lines[:9] },
		"middle line removed": func(lines []string) []string { return slices.Delete(lines, 4, 5) },
		"line added":          func(lines []string) []string { return append(lines, lines[0]) },
	}
	for name, edit := range edits {
		for _, hasMetadata := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, metadata %t", name, hasMetadata), func(t *testing.T) {
				f := archivetest.New(t)
				if hasMetadata {
					f.AppendRecords(newEventRecords(10)...)
				} else {
					f.AppendRecordsWithoutMetadata(newEventRecords(10)...)
				}
				source := f.NewSource()
				planned := listObjects(t, source)
				path := f.FindFiles(".ndjson.gz")[0]
				original := rewriteLines(f, path, edit)

				f.ExpectNoError(source.Refresh(t.Context(), planned)) // as a retry does
				items, err := readObject(t, source, reader.Request{Object: planned[0]})
				expectObjectError(t, "another size", err)
				if len(items) > 0 {
					t.Errorf("read %d items, expected none from an object of another size", len(items))
				}

				info, err := os.Stat(path)
				f.ExpectNoError(err)
				sameSize := planned[0]
				sameSize.Size = info.Size()
				_, err = readObject(t, source, reader.Request{Object: sameSize})
				expectObjectError(t, "the same size", err)

				f.ExpectNoError(os.WriteFile(path, original, 0o600))
				if items, err := readObject(t, source, reader.Request{Object: planned[0]}); err != nil || len(items) != 10 {
					t.Errorf("the restored object gave %d items and %v, expected 10", len(items), err)
				}
			})
		}
	}
}

func TestSource_StopsAtLineThatDiffersFromMetadata(t *testing.T) {
	f := archivetest.New(t)
	records := newEventRecords(10)
	f.AppendRecords(records...)
	source := f.NewSource()
	object := listObjects(t, source)[0]
	path := f.FindFiles(".ndjson.gz")[0]
	rewriteLines(f, path, func(lines []string) []string {
		slices.Reverse(lines[4:6])
		return lines
	})
	info, err := os.Stat(path)
	f.ExpectNoError(err)
	object.Size = info.Size()
	items, err := readObject(t, source, reader.Request{Object: object})
	expectObjectError(t, "swapped lines", err)
	if expected := describeRecords(records[:4]); !slices.Equal(items, expected) {
		t.Errorf("got %q, expected only the records before the swapped lines", items)
	}
}

func TestSource_FailsChangedObjectOrLostMetadataAfterRebuild(t *testing.T) {
	faults := map[string]func(*archivetest.Fixture){
		"line removed": func(f *archivetest.Fixture) {
			rewriteLines(f, f.FindFiles(".ndjson.gz")[0], func(lines []string) []string { return lines[1:] })
		},
		"metadata deleted":   func(f *archivetest.Fixture) { f.ExpectNoError(os.Remove(f.FindFiles(".meta")[0])) },
		"metadata truncated": func(f *archivetest.Fixture) { f.ExpectNoError(os.Truncate(f.FindFiles(".meta")[0], 20)) },
	}
	for name, injectFault := range faults {
		t.Run(name, func(t *testing.T) {
			f := archivetest.New(t)
			f.AppendRecords(newEventRecords(10)...)
			injectFault(f)
			report, err := verify.CheckArchive(t.Context(), f.Archive, f.Settings)
			if err != nil || len(report.Problems) != 1 {
				t.Errorf("verify returned %+v and %v, expected one problem", report, err)
			}
			f.DeleteIndex()
			if report := f.RebuildIndex(); len(report.Problems) != 1 {
				t.Errorf("the rebuild returned %+v, expected one problem", report)
			}
			source := f.NewSource("web")
			items, err := readObject(t, source, reader.Request{Object: listObjects(t, source)[0]})
			expectObjectError(t, "after the rebuild", err)
			if len(items) > 0 {
				t.Errorf("read %d items, expected none", len(items))
			}
		})
	}
}

func TestSource_RestoresRecordsFromAnyOrdinal(t *testing.T) {
	f := archivetest.New(t)
	random := rand.NewChaCha8([32]byte{})
	records := newEventRecords(600)
	for i, kafkaRecord := range records {
		trace := make([]byte, 1000) // incompressible, so that the flush has several files, each of several blocks
		_, _ = random.Read(trace)   // it never fails
		kafkaRecord.Headers = []kgo.RecordHeader{{Key: "trace", Value: trace}}
		kafkaRecord.Value = bytes.Replace(kafkaRecord.Value, []byte("web"), fmt.Append(nil, "web", i/400), 1)
		kafkaRecord.Timestamp = recordTime.Add(time.Duration(i%7) * time.Millisecond)
	}
	records[1].Value = []byte(" \t" + `{"type":"page","userId":"u","writeKey":"web0" }` + "\r\n")
	records[2].Value = []byte(`{"type":"page","receivedAt":null,"userId":"u","writeKey":"web0"}`)
	f.AppendRecords(records...)
	if paths := f.FindFiles(".meta"); len(paths) != 2 {
		t.Errorf("got metadata files %q, expected 2", paths)
	}
	f.DeleteIndex()
	f.RebuildIndex()
	f.ExpectNoOrphans()

	source := f.NewSource()
	objects := listObjects(t, source)
	requests := []reader.Request{{Object: objects[0], To: 150}, {Object: objects[0], From: 150}, {Object: objects[1]}}
	var actual []string
	for _, request := range requests {
		items, err := readObject(t, source, request)
		f.ExpectNoError(err)
		actual = append(actual, items...)
	}
	if expected := describeRecords(records); !slices.Equal(actual, expected) {
		t.Errorf("the %d restored records differ from the %d archived", len(actual), len(expected))
	}
}

func TestSource_ReadsPlanWithoutIndexEntriesAsPlainObjects(t *testing.T) {
	f := archivetest.New(t)
	records := newEventRecords(1)
	f.AppendRecords(records...)
	source := f.NewSource()
	object := listObjects(t, source)[0]
	_, err := readObject(t, source, reader.Request{Object: object}) // must leave no key in a pooled item
	f.ExpectNoError(err)
	object.Archived = nil
	items, err := readObject(t, source, reader.Request{Object: object})
	if expected := []string{describeItem(&record.Item{Raw: records[0].Value})}; err != nil || !slices.Equal(items, expected) {
		t.Errorf("got %q and %v, expected %q", items, err, expected)
	}
}

func TestSource_ListsEventsBeforeQuarantinedRecords(t *testing.T) {
	f := archivetest.New(t)
	invalid := &kgo.Record{Value: []byte("not JSON"), Timestamp: recordTime}
	f.AppendRecords(invalid, newEventRecords(1)[0])
	objects := listObjects(t, f.NewSource())
	if len(objects) != 2 || objects[1].Archived.Kind != schema.ArchivedQuarantined {
		t.Errorf("got %+v, expected the events, then the quarantined record", objects)
	}
	if _, err := f.NewSource("other").List(t.Context()); err == nil {
		t.Error("a write key that matches nothing was listed, expected an error in spite of the quarantined record")
	}
}

func TestArchive_QuarantinesInvalidUTF8(t *testing.T) {
	f := archivetest.New(t)
	records := newEventRecords(1)
	records[0].Value = bytes.Replace(records[0].Value, []byte("u0"), []byte("u\xff"), 1)
	f.AppendRecords(records...)
	if paths := f.FindFiles(".ndjson.gz"); len(paths) > 0 {
		t.Errorf("got %q, expected no object of events", paths)
	}
	source := f.NewSource()
	items, err := readObject(t, source, reader.Request{Object: listObjects(t, source)[0]})
	if expected := describeRecords(records); err != nil || !slices.Equal(items, expected) {
		t.Errorf("got %q and %v, expected %q", items, err, expected)
	}
}

func TestArchive_VerifiesVersion1ObjectWithInvalidUTF8(t *testing.T) {
	f := archivetest.New(t)
	f.AppendRecordsWithoutMetadata(newEventRecords(1)...)
	rewriteLines(f, f.FindFiles(".ndjson.gz")[0], func(lines []string) []string {
		return []string{strings.Replace(lines[0], "page", "page\xff", 1)}
	})
	if report := f.RebuildIndex(); len(report.Problems) > 0 {
		t.Errorf("the rebuild returned %+v, expected no problem", report)
	}
	f.ExpectNoOrphans()
}

func TestArchive_MetadataOfKeyedEventsIsSmall(t *testing.T) {
	const eventCount, maxBytesPerEvent = 5000, 3
	f := archivetest.New(t)
	records := newEventRecords(eventCount)
	for i, kafkaRecord := range records {
		kafkaRecord.Key = fmt.Append(nil, "u", i)
		kafkaRecord.Timestamp = recordTime.Add(time.Duration(i*i/100) * time.Millisecond)
	}
	f.AppendRecords(records...)
	info, err := os.Stat(f.FindFiles(".meta")[0])
	f.ExpectNoError(err)
	if info.Size() > eventCount*maxBytesPerEvent {
		t.Errorf("the metadata of %d events has %d bytes, expected at most %d each", eventCount, info.Size(), maxBytesPerEvent)
	}
}
