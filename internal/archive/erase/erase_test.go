package erase_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive/archivetest"
	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/archive/erase"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/restore"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/objects"
)

type fixture struct {
	*archivetest.Fixture
	t *testing.T
}

func newFixture(t *testing.T) fixture { return fixture{Fixture: archivetest.New(t), t: t} }

func formatEvent(messageID, userID, anonymousID string) string {
	return fmt.Sprintf(`{"type":"page","writeKey":"k","messageId":%q,"userId":%q,"anonymousId":%q,"receivedAt":"2026-07-03T00:00:00Z"}`, messageID, userID, anonymousID)
}

func newRecord(key, value string) *kgo.Record {
	headers := []kgo.RecordHeader{{Key: "owner", Value: []byte(key)}, {Key: "null"}}
	return &kgo.Record{Key: []byte(key), Value: []byte(value), Headers: headers, Timestamp: time.Now()}
}

func newEvent(messageID, userID, anonymousID string) *kgo.Record {
	return newRecord("key-of-"+userID, formatEvent(messageID, userID, anonymousID))
}

// appendUsers archives one flush with an event of each user.
func (f fixture) appendUsers(userIDs ...string) {
	var records []*kgo.Record
	for i, userID := range userIDs {
		records = append(records, newEvent(fmt.Sprint("m", i), userID, "device-of-"+userID))
	}
	f.AppendRecords(records...)
}

func (f fixture) prepare(userIDs ...string) *erase.Eraser {
	f.t.Helper()
	eraser, err := erase.Prepare(f.t.Context(), f.Archive, erase.Request{UserIDs: userIDs, Settings: f.Settings})
	f.ExpectNoError(err)
	eraser.ShortenWaits()
	return eraser
}

func (f fixture) eraseUsers(userIDs ...string) *erase.Receipt {
	f.t.Helper()
	receipt, err := f.prepare(userIDs...).Erase(f.t.Context())
	f.ExpectNoError(err)
	return receipt
}

func (f fixture) expectNoTrace(texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		if paths := f.FindText(text); paths != nil {
			f.t.Errorf("%q remains in %q", text, paths)
		}
	}
}

func (f fixture) listObjects() []reader.Object {
	f.t.Helper()
	listing, err := f.NewSource().List(f.t.Context())
	f.ExpectNoError(err)
	return listing.Objects
}

// readRecords returns the position, key, headers and value of each record in planned that is not erased.
func (f fixture) readRecords(source reader.Source, planned []reader.Object) (records []string) {
	f.t.Helper()
	for i, object := range planned {
		request := reader.Request{Object: object, ReserveMemory: func(int) error { return nil }, Visit: func(item *record.Item) error {
			if item.Decision != record.SuppressedUser {
				records = append(records, fmt.Sprintf("%d:%d %q %q %s", i, item.Ordinal, item.Key, item.Headers, item.Raw))
			}
			return nil
		}}
		err := source.Read(f.t.Context(), request)
		if errors.Is(err, reader.ErrTransient) {
			err = source.Read(f.t.Context(), request)
		}
		f.ExpectNoError(err)
	}
	return records
}

func (f fixture) expectRecords(actual, expected []string) {
	f.t.Helper()
	if !slices.Equal(actual, expected) {
		f.t.Errorf("read\n%s\nexpected\n%s", strings.Join(actual, "\n"), strings.Join(expected, "\n"))
	}
}

func omitContaining(records []string, fragment string) []string {
	return slices.DeleteFunc(slices.Clone(records), func(text string) bool { return strings.Contains(text, fragment) })
}

// readFiles returns the content of the archive's files whose names end in one of suffixes, by path.
func (f fixture) readFiles(suffixes ...string) map[string][]byte {
	files := map[string][]byte{}
	for _, suffix := range suffixes {
		for _, path := range f.FindFiles(suffix) {
			data, err := os.ReadFile(path)
			f.ExpectNoError(err)
			files[path] = data
		}
	}
	return files
}

func (f fixture) writeFiles(files map[string][]byte) {
	for path, data := range files {
		f.ExpectNoError(os.MkdirAll(filepath.Dir(path), 0o750))
		f.ExpectNoError(os.WriteFile(path, data, 0o600))
	}
}

func (f fixture) readEntries() (entries []*index.Entry) {
	f.ExpectNoError(f.Index.WithChains(f.t.Context(), func(chains []*index.Chain) error {
		return f.Index.ScanEntries(f.t.Context(), index.CollectFiles(chains), func(_ int, entry *index.Entry) error {
			entries = append(entries, entry)
			return nil
		})
	}))
	return entries
}

func (f fixture) expectNotInFilters(userID string) {
	f.t.Helper()
	probe := summary.NewUserProbe([]uint64{summary.HashUserID([]byte(userID))}, nil)
	for _, entry := range f.readEntries() {
		for _, object := range entry.Objects {
			if probe.MayMatch(&object.IDs) {
				f.t.Errorf("the filter of %s matches %s", object.Key, userID)
			}
		}
	}
}

func TestErase_RemovesUserAndKeepsPositions(t *testing.T) {
	for name, appendRecords := range map[string]func(*archivetest.Fixture, ...*kgo.Record){
		"metadata":    (*archivetest.Fixture).AppendRecords,
		"no metadata": (*archivetest.Fixture).AppendRecordsWithoutMetadata,
		"zstd": func(f *archivetest.Fixture, records ...*kgo.Record) {
			f.AppendRecordsWithFormat(config.RecordFormat{}, "zstd", records...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			alias := `{"type":"alias","writeKey":"k","messageId":"gone-3","userId":"alice","previousId":"old-phone"}`
			appendRecords(f.Fixture, newEvent("gone-1", "", "tablet"), newEvent("m1", "bob", "tablet"), newEvent("m2", "", "laptop"))
			appendRecords(f.Fixture, newEvent("gone-2", "alice", "tablet"), newEvent("m3", "bob", "laptop"), newRecord("alice", alias))
			appendRecords(f.Fixture, newEvent("gone-4", "", "old-phone"))
			appendRecords(f.Fixture, newEvent("m4", "alice2", "desktop"),
				newRecord("", `{"messageId":"gone-5","userId":"alice"}`),
				newRecord("", "gone-6 {\"userId\":\"alice\",\xff"),
				newRecord("", `{"userId":"bob","anonymousId":"tablet",`))
			planned := f.listObjects()
			expected := omitContaining(f.readRecords(f.NewSource(), planned), "gone-")

			eraser := f.prepare("alice")
			if preview := eraser.Preview(); preview.EventCount != 6 || f.FindText("gone-1") == nil {
				t.Errorf("the preview is %+v, expected 6 events and no change", preview)
			}
			receipt, err := eraser.Erase(t.Context())
			f.ExpectNoError(err)
			if !receipt.IsComplete || receipt.EventCount != 6 || receipt.LinkedIDCount != 2 || receipt.SharedIDCount != 1 {
				t.Errorf("the receipt is %+v, expected 6 events, 2 linked ids and 1 shared id", receipt)
			}
			f.expectNoTrace("gone-", `"alice"`, "old-phone")
			f.expectRecords(f.readRecords(f.NewSource(), planned), expected)
			f.expectRecords(f.readRecords(f.NewSource(), f.listObjects()), expected)
			f.ExpectNoOrphans()
			erasedEvents, err := erasure.LoadEvents(t.Context(), f.Archive)
			f.ExpectNoError(err)
			if !erasedEvents.Contains("k", "gone-1") || !erasedEvents.Contains("", "gone-2") || !erasedEvents.Contains("k", "gone-5") {
				t.Error("an erased event is not recorded")
			}
			if erasedEvents.Contains("other", "gone-1") || erasedEvents.Contains("k", "m1") {
				t.Error("an event that was not erased is recorded")
			}

			if report := f.RebuildIndex(); len(report.Problems) > 0 {
				t.Errorf("the rebuild reports %+v", report.Problems)
			}
			f.ExpectNoOrphans()
			f.expectRecords(f.readRecords(f.NewSource(), planned), expected)
		})
	}
}

func TestErase_RemovesKeysAndFiltersWithoutRestartingRetention(t *testing.T) {
	f := newFixture(t)
	tombstone := newRecord("alice", "")
	tombstone.Value = nil
	f.AppendRecords(tombstone, newEvent("m", "alice", "d"), newEvent("n", "bob", "e"))
	for range compact.MaxRollupEntries - 1 {
		f.appendUsers("bob")
	}
	f.CompactOnce(compact.Retention{}, time.Now()) // leaves the entries beside their rollup
	rollups := f.FindIndexFiles("*.rollup")

	receipt := f.eraseUsers("alice")
	if receipt.EventCount != 2 || receipt.OpenedObjectCount > 10 {
		t.Errorf("the receipt is %+v, expected 2 events and few opened objects", receipt)
	}
	f.expectNoTrace("alice")
	if after := f.FindIndexFiles("*.rollup"); len(rollups) != 1 || !slices.Equal(after, rollups) {
		t.Errorf("the rollups are %q, expected %q", after, rollups)
	}
	f.CompactTwice(compact.Retention{}, time.Now())
	f.ExpectNoOrphans()
	f.CompactTwice(compact.Retention{MaxAge: time.Hour}, time.Now().Add(2*time.Hour))
	if f.CountObjects() > 0 || f.FindFiles(".meta") != nil {
		t.Errorf("%d objects and %q remain after retention", f.CountObjects(), f.FindFiles(".meta"))
	}
}

func TestErase_KeepsOtherEventsOfEnvelope(t *testing.T) {
	f := newFixture(t)
	batch := `{"batch":[` + formatEvent("gone", "alice", "") + `, ` + formatEvent("kept", "bob", "") + `],"sentAt":"2026-07-03T00:00:00Z"}`
	encode := func(text string) string { return `{"data":"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"}` }
	f.AppendRecords(newRecord("", batch), newRecord("", encode(batch)), newRecord("", encode(formatEvent("gone", "alice", ""))))

	if receipt := f.eraseUsers("alice"); receipt.EventCount != 3 {
		t.Errorf("the receipt is %+v, expected 3 events", receipt)
	}
	remaining := strings.Replace(batch, formatEvent("gone", "alice", ""), "null", 1)
	records := f.readRecords(f.NewSource(), f.listObjects())
	if len(records) != 2 || !strings.HasSuffix(records[0], remaining) || !strings.HasSuffix(records[1], encode(remaining)) {
		t.Errorf("read %q, expected two forms of %s", records, remaining)
	}
	f.ExpectNoOrphans()
}

func TestErase_AppliesTopicFormat(t *testing.T) {
	for name, format := range map[string]config.RecordFormat{
		"mapped":              {Mapping: config.Mapping{UserID: []string{"buyer.id"}}},
		"without user":        {Mapping: config.Mapping{MessageID: []string{"n"}}},
		"raw":                 {Payload: config.RawPayload, Mapping: config.Mapping{UserID: []string{"record.headers.owner"}}},
		"raw without mapping": {Payload: config.RawPayload},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Settings.Ingest.RecordFormat = format
			f.AppendRecordsWithFormat(format, "zstd",
				newRecord("alice", `{"n":1,"buyer":{"id":"alice"}}`), newRecord("bob", `{"n":42,"buyer":{"id":"bob"}}`))
			planned := f.listObjects()
			expected := omitContaining(f.readRecords(f.NewSource(), planned), "alice")
			f.eraseUsers("alice", "42")
			f.expectNoTrace("alice")
			f.expectRecords(f.readRecords(f.NewSource(), planned), expected)
			f.ExpectNoOrphans()
		})
	}
}

func TestErase_FinishesInterruptedErasure(t *testing.T) {
	// Each case restores the files that an interruption at one step would not have changed yet.
	for name, suffixes := range map[string][]string{
		"before the deletion": {".ndjson.gz", ".meta", ".entry"},
		"before the metadata": {".meta", ".entry"},
		"before the index":    {".entry"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.appendUsers("alice", "bob")
			f.AppendRecords(newEvent("m", "", "device-of-alice"), newEvent("n", "bob", ""))
			planned := f.listObjects()
			expected := omitContaining(f.readRecords(f.NewSource(), planned), "alice")
			saved := f.readFiles(suffixes...)
			f.eraseUsers("alice")
			f.writeFiles(saved)
			f.CompactTwice(compact.Retention{}, time.Now())

			if receipt := f.eraseUsers("alice"); !receipt.IsComplete || receipt.RewrittenObjectCount > 0 {
				t.Errorf("the receipt is %+v, expected a complete erasure that rewrites nothing", receipt)
			}
			f.expectNoTrace("alice")
			f.expectNotInFilters("alice")
			f.expectNotInFilters("device-of-alice")
			f.expectRecords(f.readRecords(f.NewSource(), planned), expected)
			f.ExpectNoOrphans()
		})
	}
}

func TestErase_RunsBesideOtherErasures(t *testing.T) {
	f := newFixture(t)
	userIDs := []string{"gone-1", "gone-2", "gone-3"}
	for range 3 {
		f.appendUsers(append(userIDs, "bob")...)
	}
	planned := f.listObjects()
	expected := omitContaining(f.readRecords(f.NewSource(), planned), "gone-")
	var erasures sync.WaitGroup
	for _, userID := range userIDs {
		eraser := f.prepare(userID)
		erasures.Go(func() {
			if receipt, err := eraser.Erase(t.Context()); err != nil || !receipt.IsComplete {
				t.Errorf("erasing %s returned %+v, %v", userID, receipt, err)
			}
		})
	}
	erasures.Wait()
	f.expectNoTrace("gone-")
	f.expectRecords(f.readRecords(f.NewSource(), planned), expected)
	f.ExpectNoOrphans()
}

func TestErase_ResolvesDraftsOfCrashedArchiver(t *testing.T) {
	for name, isComplete := range map[string]bool{"complete": true, "incomplete": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.AppendRecords(newEvent("m", "alice", ""), newEvent("n", "bob", ""), newRecord("", "not JSON"))
			entryPath := f.FindIndexFiles("*.entry")[0]
			f.ExpectNoError(os.Rename(entryPath, strings.TrimSuffix(entryPath, ".entry")+"_a.draft"))
			if !isComplete {
				f.ExpectNoError(os.Remove(f.FindFiles(".jsonl")[0]))
			}
			f.writeFiles(map[string][]byte{filepath.Join(filepath.Dir(entryPath), ".replay-partial-a"): []byte("alice")})
			f.eraseUsers("alice")
			f.expectNoTrace("alice")
			if hasOtherUser := f.FindText("bob") != nil; hasOtherUser != isComplete {
				t.Errorf("the flush is stored: %t, expected %t", hasOtherUser, isComplete)
			}
		})
	}
}

func TestErase_ReportsWhatItCannotSearch(t *testing.T) {
	f := newFixture(t)
	f.appendUsers("alice")
	f.ExpectNoError(os.WriteFile(f.FindFiles(".ndjson.gz")[0], []byte("corrupt"), 0o600))
	f.appendUsers("alice")
	f.ExpectNoError(os.Remove(f.FindIndexFiles("1.entry")[0]))
	if receipt := f.eraseUsers("alice"); receipt.IsComplete || len(receipt.Problems) != 3 {
		t.Errorf("the receipt is %+v, expected a corrupt object, and an unindexed one with its metadata", receipt)
	}
}

func TestBatch_IsDiscardedAfterErasure(t *testing.T) {
	f := newFixture(t)
	erasures, err := erasure.Load(t.Context(), f.Archive)
	f.ExpectNoError(err)
	batch := f.BuildBatch(3)
	batch.ApplyErasures(erasures)
	_, err = erasure.Append(t.Context(), f.Archive, []erasure.Digest{erasure.ComputeDigest([]byte("u"))}, nil)
	f.ExpectNoError(err)
	if err := f.CommitBatch(batch); !errors.Is(err, erasure.ErrChanged) || len(f.FindFiles("")) != 1 {
		t.Errorf("the commit returned %v and left %q, expected only the erasure's record", err, f.FindFiles(""))
	}
}

func TestCompaction_RepairsRollupOfEarlierEntry(t *testing.T) {
	f := newFixture(t)
	f.appendUsers("alice", "bob")
	stale := f.readEntries()[0]
	f.eraseUsers("alice")
	f.ExpectNoError(f.Index.WriteSummary(t.Context(), archivetest.Partition, stale, index.RollupFile))
	f.CompactTwice(compact.Retention{}, time.Now())
	f.expectNotInFilters("alice")
	f.ExpectNoOrphans()
}

func TestGlobSource_FollowsReplacedObject(t *testing.T) {
	f := newFixture(t)
	f.appendUsers("alice", "bob")
	source := &restore.GlobSource{Source: &objects.Source{Store: f.Archive.Store, Glob: "write_key=*/**", MaxEventBytes: 1 << 20}}
	listing, err := source.List(t.Context())
	f.ExpectNoError(err)
	expected := omitContaining(f.readRecords(source, listing.Objects), "alice")
	originals := f.readFiles(".ndjson.gz")
	f.eraseUsers("alice")
	f.expectRecords(f.readRecords(source, listing.Objects), expected)

	f.writeFiles(originals)
	listing, err = source.List(t.Context())
	f.ExpectNoError(err)
	f.expectRecords(f.readRecords(source, listing.Objects), expected)
}
