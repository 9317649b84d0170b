package executor

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/catalog"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
)

const (
	hourCount       = 8
	eventsPerObject = 6
)

var firstHour = time.Date(2026, 7, 3, 0, 0, 0, 0, time.UTC)

// catalogFixture is a source directory with an object for each hour, and a catalog.
type catalogFixture struct {
	t          *testing.T
	random     *rand.Rand
	sourceDir  string
	catalogDir string
}

// runResult is what a catalog must not change.
type runResult struct {
	Events    schema.EventCounters
	Objects   schema.ObjectTotals
	NotFound  schema.Examples
	Unmatched []schema.UnmatchedValue
	Records   []string
	Rejects   []string
}

func (f *catalogFixture) pick(values ...string) string { return values[f.random.IntN(len(values))] }

// generateLine returns an event, of which about one in ten is irregular.
func (f *catalogFixture) generateLine(hour, number int, writeKey string) string {
	eventTime := firstHour.Add(time.Duration(hour)*time.Hour + time.Duration(f.random.IntN(4))*20*time.Minute)
	members := []string{
		fmt.Sprintf(`"receivedAt":%q`, eventTime.Format(time.RFC3339)),
		fmt.Sprintf(`"writeKey":%q`, writeKey),
		fmt.Sprintf(`"type":%q`, f.pick("page", []string{"page", "alias", "group"}[hour%3])),
		fmt.Sprintf(`"%s":"u%02d"`, f.pick("userId", "anonymousId"), f.random.IntN(20)),
		fmt.Sprintf(`"messageId":"m%d-%d"`, hour, min(number, eventsPerObject-2)),
		fmt.Sprintf(`"custom":{"user":"u%02d","at":%d,"only%d":"x"}`, f.random.IntN(20), firstHour.Unix()+int64(hourCount-hour)*3600, hour),
	}
	switch kind := f.random.IntN(90); {
	case kind < 5:
		members = slices.Delete(members, kind, kind+1)
	case kind == 5:
		members[0] = `"receivedAt":"soon"`
	case kind == 6:
		members[0] = `"receivedAt":"2026-07-03T00:00:00Z"`
	case kind == 7:
		return f.pick("[1]", "not JSON", "{\"type\":\"\xff\"}")
	case kind == 8:
		return `{"batch":[{` + strings.Join(members, ",") + `}]}`
	}
	return "{" + strings.Join(members, ",") + "}"
}

// writeObject gives every version of an object the same size and modification time.
func (f *catalogFixture) writeObject(hour int) {
	writeKey := f.pick("web", "ios", "tv")
	var text strings.Builder
	for number := range eventsPerObject {
		fmt.Fprintf(&text, "%-250s\n", f.generateLine(hour, number, writeKey))
	}
	path := filepath.Join(f.sourceDir, fmt.Sprint("half", hour%2), fmt.Sprint(hour, ".json"))
	requireNoError(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	requireNoError(f.t, os.WriteFile(path, []byte(text.String()), 0o600))
	requireNoError(f.t, os.Chtimes(path, firstHour, firstHour))
}

func (f *catalogFixture) generateSpec() *config.Spec {
	spec := &config.Spec{Order: config.Order(f.pick("received", "received", "archive"))}
	source := &spec.SourceConfig
	source.Source.Dir = &config.Dir{Path: f.sourceDir}
	scopes := &source.Scopes
	pickMessageID := func() string {
		return fmt.Sprintf("m%d-%d", f.random.IntN(hourCount+1), f.random.IntN(eventsPerObject))
	}
	setTimeRange := func() {
		start := firstHour.Add(time.Duration(f.random.IntN(3*hourCount)) * 20 * time.Minute)
		scopes.TimeRange = config.TimeRange{Start: start.Format(time.RFC3339), End: start.Add(2 * time.Hour).Format(time.RFC3339)}
	}
	options := []func(){
		setTimeRange,
		setTimeRange,
		func() { scopes.WriteKeys = []string{f.pick("web", "ios", "tv", "wbe"), "other"} },
		func() { scopes.Events = []string{f.pick("Alias", "group", "grup")} },
		func() { scopes.ExcludeEvents = []string{"page", f.pick("alias", "group")} },
		func() { scopes.UserIDs = []string{fmt.Sprintf("u%02d", f.random.IntN(22))} },
		func() { scopes.MessageIDs = []string{pickMessageID(), pickMessageID()} },
		func() {
			scopes.Failed = &config.Failed{File: filepath.Join(f.t.TempDir(), "failed.txt")}
			requireNoError(f.t, os.WriteFile(scopes.Failed.File, []byte(pickMessageID()+"\n"+pickMessageID()), 0o600))
		},
		// The remaining options prune nothing.
		func() { scopes.Where = "event.custom.at % 7200 == 0" },
		func() { source.DefaultWriteKey = f.pick("other", "web") },
		func() { source.WriteKeyByPath = map[string]string{"half0": "other"} },
		func() { source.Mapping.UserID = []string{"custom.user", "custom.only3", "custom.absent"} },
		func() { source.Mapping.Time = []string{"custom.at"} },
		func() { spec.Transform = []config.Step{{Set: map[string]string{"receivedAt": "event.custom.at"}}} },
		func() { spec.Dedupe = true },
		func() { spec.Limit = new(int64(3)) },
	}
	const scopeOptionCount = 8
	options[f.random.IntN(scopeOptionCount)]()
	for range f.random.IntN(3) {
		options[f.random.IntN(len(options))]()
	}
	if !source.Mapping.IsZero() { // a mapped failed-only run requires it
		source.Mapping.MessageID = []string{"messageId"}
	}
	return spec
}

// execute exports spec with the catalog in catalogDir, or without one if that is "".
func (f *catalogFixture) execute(spec *config.Spec, catalogDir string) (result runResult, prunedCount int) {
	t := f.t
	t.Helper()
	executor, attempt := newExport(t)
	executor.Catalog = catalog.Config{URL: catalogDir, MaxBytes: 1 << 20}
	run := schema.NewRun("a", schema.Foreground, spec, firstHour.Add(3*time.Hour))
	run.State = schema.Running
	var err error
	run.Snapshot, err = executor.Sinks.TakeSnapshot(run)
	requireNoError(t, err)
	attempt.Run = run
	requireNoError(t, executor.Execute(t.Context(), attempt))

	status := report.Build(executor.View, run, 0)
	result = runResult{Events: status.Events, Objects: status.Objects, NotFound: status.NotFound}
	if spec.Limit == nil { // otherwise the read-ahead matches values after the last delivered event
		result.Unmatched = status.Unmatched
	}
	output := os.DirFS(run.Snapshot.Sink.Dir)
	requireNoError(t, fs.WalkDir(output, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
		case strings.HasPrefix(name, reader.RejectsPrefix):
			result.Rejects = append(result.Rejects, f.readLines(output, name)...)
		case strings.HasPrefix(name, "part-"):
			result.Records = append(result.Records, f.readLines(output, name)...)
		}
		return err
	}))
	slices.Sort(result.Rejects) // a sorted run writes them in read order
	if len(result.Records) != int(status.Events.Delivered) || len(result.Rejects) != int(status.Events.Rejected) {
		t.Fatalf("the output has %d records and %d rejects, expected %+v", len(result.Records), len(result.Rejects), status.Events)
	}
	return result, status.Pruned.Objects
}

func (f *catalogFixture) readLines(output fs.FS, name string) []string {
	data, err := fs.ReadFile(output, name)
	requireNoError(f.t, err)
	if strings.HasSuffix(name, ".gz") {
		decompressor, err := gzip.NewReader(bytes.NewReader(data))
		requireNoError(f.t, err)
		data, err = io.ReadAll(decompressor)
		requireNoError(f.t, err)
	}
	return slices.Collect(strings.Lines(string(data)))
}

func (f *catalogFixture) corruptCatalog() {
	paths, err := filepath.Glob(filepath.Join(f.catalogDir, "*"))
	requireNoError(f.t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		requireNoError(f.t, err)
		if len(data) == 0 {
			continue
		}
		index := f.random.IntN(len(data))
		if f.random.IntN(3) == 0 {
			data = data[:index]
		} else {
			data[index] ^= 1 << f.random.IntN(8)
		}
		requireNoError(f.t, os.WriteFile(path, data, 0o600))
	}
}

// checkSpec runs spec in each state of the catalog, which also holds the entries of earlier specs. It returns the objects pruned when warm.
func (f *catalogFixture) checkSpec(spec *config.Spec) (warmPrunedCount int) {
	expected, _ := f.execute(spec, "")
	check := func(state, catalogDir string) int {
		f.t.Helper()
		actual, prunedCount := f.execute(spec, catalogDir)
		if !reflect.DeepEqual(actual, expected) {
			f.t.Fatalf("with a catalog that is %s, the spec %s gives\n%+v\nexpected\n%+v", state, schema.Encode(spec), actual, expected)
		}
		return prunedCount
	}
	check("cold, or filled by other specs", f.catalogDir)
	warmPrunedCount = check("warm", f.catalogDir)

	partialDir := f.t.TempDir()
	half := *spec
	half.SourceConfig.GlobPattern = f.pick("half0/**", "half1/**")
	f.execute(&half, partialDir)
	check("partly filled", partialDir)

	for range hourCount / 2 {
		f.writeObject(f.random.IntN(hourCount))
	}
	expected, _ = f.execute(spec, "")
	check("stale", f.catalogDir)
	f.corruptCatalog()
	check("corrupt", f.catalogDir)
	return warmPrunedCount
}

func TestCatalog_NeverChangesResult(t *testing.T) {
	seedCount := uint64(8)
	if os.Getenv("TEST_SOAK") == "1" {
		seedCount = 300
	}
	for seed := range seedCount {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			f := &catalogFixture{t: t, random: rand.New(rand.NewPCG(seed, 0)), sourceDir: t.TempDir(), catalogDir: t.TempDir()}
			for hour := range hourCount {
				f.writeObject(hour)
			}
			prunedCount := 0
			for specCount := 0; specCount < 3 || prunedCount == 0; specCount++ {
				if specCount == 10 {
					t.Fatal("no spec pruned an object, so the test proves nothing")
				}
				prunedCount += f.checkSpec(f.generateSpec())
			}
		})
	}
}
