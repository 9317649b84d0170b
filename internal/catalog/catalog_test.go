package catalog

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/storeurl"
)

var sampleEvents = []string{
	`{"type":"track","event":"secret_name","writeKey":"secret-key","userId":"secret-user","messageId":"secret-id","receivedAt":"2026-07-03T09:00:00.5Z"}`,
	`{"type":"page","writeKey":"secret-key","anonymousId":"secret-visitor"}`,
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBucketSource() Source {
	return Source{Config: config.SourceConfig{Source: config.Source{S3: &config.S3{Bucket: "events"}}}, RulesVersion: record.LatestRules}
}

func newConfigIn(dir string) Config { return Config{URL: dir, MaxBytes: 1 << 20, IsPrivate: true} }

func openCatalog(t *testing.T, config Config, source Source) *Catalog {
	c := Open(t.Context(), config, source, slog.New(slog.DiscardHandler))
	t.Cleanup(c.Close)
	return c
}

func newObjects(keys ...string) (objects []schema.Object) {
	for _, key := range keys {
		objects = append(objects, schema.Object{Key: key, Size: 1, Version: "v1"})
	}
	return objects
}

func addSampleEvents(builder *summary.Builder) {
	for _, line := range sampleEvents {
		var item record.Item
		item.Parse([]byte(line))
		eventTime, err := item.EventTime()
		builder.AddEvent(&item, item.Name(), eventTime, err == nil)
	}
}

// recordObjects stores entries of objects, and flushes c.
func recordObjects(t *testing.T, c *Catalog, objects []schema.Object) {
	for i := range objects {
		if recording := c.StartRecording(t.Context(), &objects[i]); recording != nil {
			addSampleEvents(recording.Builder)
			recording.Finish(t.Context(), int64(len(sampleEvents)))
		}
	}
	c.Flush(t.Context())
}

func expectEntries(t *testing.T, c *Catalog, objects []schema.Object, expectedKeys ...string) {
	t.Helper()
	var keys []string
	c.LookUp(t.Context(), objects, summary.MessageIDs, func(index int, _ *summary.Summary) { keys = append(keys, objects[index].Key) })
	slices.Sort(keys)
	if !slices.Equal(keys, expectedKeys) {
		t.Errorf("found entries of %q, expected %q", keys, expectedKeys)
	}
}

func listFiles(t *testing.T, dir string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	requireNoError(t, err)
	return paths
}

func TestCatalog_StoresSummaryPrivatelyAndEncrypted(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "catalog")
	c := openCatalog(t, newConfigIn(dir), newBucketSource())
	objects := newObjects("secret-prefix/a")
	recordObjects(t, c, objects)

	var builder summary.Builder
	addSampleEvents(&builder)
	expected := builder.Finish()
	var actual *summary.Summary
	c.LookUp(t.Context(), objects, summary.MessageIDs, func(_ int, found *summary.Summary) { actual = found })
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}

	path := listFiles(t, dir)[0]
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	if bytes.Contains(data, []byte("secret")) || bytes.Contains(data, expected.IDs.Users) || strings.Contains(filepath.Base(path), "secret") {
		t.Errorf("%s holds a name, an id or a filter in the clear", path)
	}
	for _, path := range []string{dir, path} {
		info, err := os.Stat(path)
		requireNoError(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v, expected access only for its owner", path, info.Mode())
		}
	}
}

func TestCatalog_FindsEntriesUnderAnyGlob(t *testing.T) {
	c := openCatalog(t, newConfigIn(t.TempDir()), newBucketSource())
	recordObjects(t, c, newObjects("a/1/x", "a/2/x"))
	recordObjects(t, c, newObjects("a/2/x", "a/2/y"))
	recordObjects(t, c, newObjects("b//x"))
	recordObjects(t, c, newObjects("/c", "d"))
	expectEntries(t, c, newObjects("a/2/x"), "a/2/x")
	expectEntries(t, c, newObjects("/c", "a/0/x", "a/1/x", "a/2/y", "b//x", "d", "e"), "/c", "a/1/x", "a/2/y", "b//x", "d")
	if packs := c.selectPacks(c.listSourcePacks(t.Context()), newObjects("b//x")); len(packs) != 2 {
		t.Errorf("a lookup opens %d packs, expected the 2 whose prefix its object has", len(packs))
	}
}

func TestCatalog_KeyCoversVersionAndParseOptions(t *testing.T) {
	catalogConfig := newConfigIn(t.TempDir())
	recordObjects(t, openCatalog(t, catalogConfig, newBucketSource()), newObjects("a"))
	for name, change := range map[string]func(*Source, *schema.Object){
		"version":         func(_ *Source, o *schema.Object) { o.Version = "v2" },
		"size":            func(_ *Source, o *schema.Object) { o.Size++ },
		"cold storage":    func(_ *Source, o *schema.Object) { o.Cold = true },
		"bucket":          func(s *Source, _ *schema.Object) { s.Config.Source.S3.Bucket = "other" },
		"endpoint":        func(s *Source, _ *schema.Object) { s.Config.Source.S3.Endpoint = "http://127.0.0.1:1" },
		"rules":           func(s *Source, _ *schema.Object) { s.RulesVersion++ },
		"maxEventBytes":   func(s *Source, _ *schema.Object) { s.MaxEventBytes++ },
		"mapping":         func(s *Source, _ *schema.Object) { s.Config.Mapping.Time = []string{"at"} },
		"envelope":        func(s *Source, _ *schema.Object) { s.Config.Envelope = &config.Envelope{Path: "data"} },
		"defaultWriteKey": func(s *Source, _ *schema.Object) { s.Config.DefaultWriteKey = "web" },
		"writeKeyByPath":  func(s *Source, _ *schema.Object) { s.Config.WriteKeyByPath = map[string]string{"a": "web"} },
	} {
		t.Run(name, func(t *testing.T) {
			source := newBucketSource()
			objects := newObjects("a")
			change(&source, &objects[0])
			expectEntries(t, openCatalog(t, catalogConfig, source), objects)
		})
	}
	source := newBucketSource()
	source.Config.GlobPattern = "**"
	source.Config.Scopes.UserIDs = []string{"u"}
	source.Config.Source.S3.RoleARN = "role"
	expectEntries(t, openCatalog(t, catalogConfig, source), newObjects("a"), "a")
}

func TestRecording_IsDiscardedIfIncompleteOrFileChanged(t *testing.T) {
	sourceDir := t.TempDir()
	path := filepath.Join(sourceDir, "a")
	rewriteFile := func() {
		requireNoError(t, os.WriteFile(path, []byte("x"), 0o600))
		requireNoError(t, os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
	}
	rewriteFile()
	catalogDir := t.TempDir()
	c := openCatalog(t, newConfigIn(catalogDir), Source{Config: config.SourceConfig{Source: config.Source{Dir: &config.Dir{Path: sourceDir}}}})
	objects := newObjects("a")
	c.StartRecording(t.Context(), &objects[0]).Finish(t.Context(), 1)
	recording := c.StartRecording(t.Context(), &objects[0])
	rewriteFile()
	recording.Finish(t.Context(), 0)
	c.Flush(t.Context())
	if paths := listFiles(t, catalogDir); len(paths) > 0 {
		t.Errorf("found %q, expected no pack", paths)
	}

	recordObjects(t, c, objects)
	expectEntries(t, c, objects, "a")
	rewriteFile()
	expectEntries(t, c, objects)
}

func TestFileStamp_IsUnstableWithinGranularity(t *testing.T) {
	second := time.Unix(1_800_000_000, 0)
	for _, test := range []struct {
		changedAt time.Time
		age       time.Duration
		isStable  bool
	}{
		{second.Add(1), 5 * time.Millisecond, false},
		{second.Add(1), fineGranularity, true},
		{second.Add(1), -time.Hour, false},
		{second, 1900 * time.Millisecond, false},
		{second, coarseGranularity, true},
	} {
		remaining := fileStamp{changedAt: test.changedAt.UnixNano()}.computeUnstableDuration(test.changedAt.Add(test.age))
		if (remaining <= 0) != test.isStable {
			t.Errorf("%+v: the stamp is unstable for %v", test, remaining)
		}
	}
}

func TestCatalog_ReturnsNoWrongSummaryFromCorruptPack(t *testing.T) {
	dir := t.TempDir()
	c := openCatalog(t, newConfigIn(dir), newBucketSource())
	objects := newObjects("a", "b")
	recordObjects(t, c, objects)
	path := listFiles(t, dir)[0]
	valid, err := os.ReadFile(path)
	requireNoError(t, err)
	var builder summary.Builder
	addSampleEvents(&builder)
	expected := builder.Finish()
	for index := range valid {
		flipped := slices.Clone(valid)
		flipped[index] ^= 0x81
		for _, data := range [][]byte{flipped, valid[:index]} {
			requireNoError(t, os.WriteFile(path, data, 0o600))
			foundCount := 0
			c.LookUp(t.Context(), objects, summary.MessageIDs, func(_ int, actual *summary.Summary) {
				foundCount++
				if !reflect.DeepEqual(actual, expected) {
					t.Fatalf("byte %d: got %+v, expected %+v", index, actual, expected)
				}
			})
			if foundCount == len(objects) || !c.isUsable() {
				t.Fatalf("byte %d: found %d entries, expected fewer and a usable catalog", index, foundCount)
			}
		}
	}
	if paths := listFiles(t, dir); len(paths) > 0 {
		t.Errorf("found %q, expected the corrupt pack to be deleted", paths)
	}
}

func TestCatalog_EvictsLeastRecentlyUsedPacksOnly(t *testing.T) {
	for _, kind := range []string{"directory", "bucket"} {
		t.Run(kind, func(t *testing.T) {
			dir := t.TempDir()
			c := openCatalog(t, newConfigIn(dir), newBucketSource())
			if kind == "bucket" {
				opened, err := store.Open(t.Context(), storeurl.Location{Kind: storeurl.Dir, Bucket: dir}, nil)
				requireNoError(t, err)
				c.store = &bucketStore{store: opened}
			}
			var packBytes int64
			for i, key := range []string{"a/x", "b/x"} { // last used 10 and 9 hours ago
				recordObjects(t, c, newObjects(key))
				pack := c.selectPacks(c.listSourcePacks(t.Context()), newObjects(key))[0]
				packBytes = pack.size
				usedAt := time.Now().Add(time.Duration(i-10) * time.Hour)
				parts := strings.Split(pack.name, "-")
				parts[2] = fmt.Sprint(usedAt.UnixMilli())
				path := filepath.Join(dir, strings.Join(parts, "-"))
				requireNoError(t, os.Rename(filepath.Join(dir, pack.name), path))
				requireNoError(t, os.Chtimes(path, usedAt, usedAt))
			}
			unrelatedPath := filepath.Join(dir, "notes.pack")
			requireNoError(t, os.WriteFile(unrelatedPath, make([]byte, 10*packBytes), 0o600))

			expectEntries(t, c, newObjects("a/x"), "a/x")
			c.config.MaxBytes = 2 * packBytes
			recordObjects(t, c, newObjects("c/x"))
			expectEntries(t, c, newObjects("a/x", "b/x", "c/x"), "a/x", "c/x")
			_, err := os.Stat(unrelatedPath)
			requireNoError(t, err)
		})
	}
}

func TestCatalog_IsSharedByConcurrentWriters(t *testing.T) {
	catalogConfig := newConfigIn(t.TempDir())
	objects := newObjects("a", "b", "c", "d")
	var writers sync.WaitGroup
	for range 4 {
		c := openCatalog(t, catalogConfig, newBucketSource())
		for i := range objects {
			writers.Go(func() {
				recordObjects(t, c, objects[i:i+1])
				c.LookUp(t.Context(), objects, summary.Totals, func(int, *summary.Summary) {})
			})
		}
	}
	writers.Wait()
	expectEntries(t, openCatalog(t, catalogConfig, newBucketSource()), objects, "a", "b", "c", "d")
}

func TestCatalog_WarnsOnceIfUnusable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	requireNoError(t, os.WriteFile(path, nil, 0o600))
	var output strings.Builder
	c := Open(t.Context(), Config{URL: path, MaxBytes: 1 << 20}, newBucketSource(), slog.New(slog.NewTextHandler(&output, nil)))
	expectEntries(t, c, newObjects("a"))
	recordObjects(t, c, newObjects("a"))
	c.Close()
	if strings.Count(output.String(), "WARN") != 1 || !strings.Contains(output.String(), path) {
		t.Errorf("got %q, expected one warning that names %s", output.String(), path)
	}
}

func TestNewServiceConfig_TakesPartOfScratchLimit(t *testing.T) {
	settings := config.Defaults()
	settings.ScratchLimit = 500
	if actual := NewServiceConfig(settings); actual.MaxBytes != 50 || filepath.Dir(actual.URL) != filepath.Clean(settings.ScratchDir) {
		t.Errorf("got %+v, expected 50 bytes in %s", actual, settings.ScratchDir)
	}
	settings.Catalog.Enabled = false
	if c := openCatalog(t, NewServiceConfig(settings), newBucketSource()); c != nil {
		t.Errorf("got %+v, expected no catalog", c.config)
	}
}
