package e2e

import (
	"compress/gzip"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/test/harness"
)

// formatDeliveredPage returns a page event with the receivedAt that a replay adds.
func formatDeliveredPage(id int) string {
	return strings.Replace(formatPage(id), "}", `,"receivedAt":"2026-07-03T10:00:00.000Z"}`, 1)
}

// readOutputFiles concatenates the files in dir that match pattern, sorted by name, and decompresses gzip files.
func readOutputFiles(t *testing.T, dir, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	harness.RequireNoError(t, err)
	var text strings.Builder
	for _, path := range paths {
		stored, err := os.ReadFile(path)
		harness.RequireNoError(t, err)
		var content io.Reader = strings.NewReader(string(stored))
		if strings.HasSuffix(path, ".gz") {
			content, err = gzip.NewReader(content)
			harness.RequireNoError(t, err)
		}
		_, err = io.Copy(&text, content)
		harness.RequireNoError(t, err)
	}
	return text.String()
}

func expectPages(t *testing.T, dir string, ids ...int) {
	t.Helper()
	var expected strings.Builder
	for _, id := range ids {
		expected.WriteString(formatDeliveredPage(id))
	}
	if got := readOutputFiles(t, dir, "part-*"); got != expected.String() {
		t.Errorf("the parts contain\n%sexpected the pages %v", got, ids)
	}
}

// readModTimes returns the modification time of every path under dir.
func readModTimes(t *testing.T, dir string) map[string]int64 {
	t.Helper()
	times := map[string]int64{}
	harness.RequireNoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			times[path] = info.ModTime().UnixNano()
		}
		return err
	}))
	return times
}

func TestExport_ResumesWithOriginalFilterChain(t *testing.T) {
	d := newDeployment(t)
	dir := t.TempDir()
	outputDir := t.TempDir()
	const malformed = "{malformed\n"
	var source strings.Builder
	var expected []int
	for id := range 300 {
		source.WriteString(formatPage(id))
		if id%3 != 0 {
			expected = append(expected, id)
		}
		if id%10 == 0 {
			source.WriteString(malformed)
		}
	}
	harness.WriteFile(t, dir, "events.json", source.String())
	d.Settings.Set("sinks.files", harness.Document{"format": "ndjson", "where": "event.userId != 'u0'"})
	args := []string{"run", dir, "--sink", "files", "--output", outputDir, "--rate", "50", "--replay-id", "thrice", "--json"}
	startWriting := func() *harness.Program {
		export := d.Start("replayctl", args...)
		d.WaitUntil("a part and rejects to be in progress", func() bool {
			uncommitted, _ := filepath.Glob(filepath.Join(outputDir, "*.tmp*"))
			return len(uncommitted) >= 2 || export.Exited()
		})
		return export
	}

	first := startWriting()
	first.Signal(os.Interrupt)
	first.ExpectExitCode(130).ExpectOutput("--replay-id thrice")
	committed := readOutputFiles(t, outputDir, "part-*")
	if committed == "" {
		t.Error("the interrupted run committed no events")
	}
	d.RunCtl("run", dir, "--output", outputDir).ExpectExitCode(2).ExpectOutput("unfinished replay thrice")

	d.Settings.Set("sinks.files.where", "false")
	startWriting().Kill()
	expectPages(t, outputDir, expected[:strings.Count(committed, "\n")]...)

	for range 2 { // the second invocation finds the run finished
		got := d.RunCtl(args...).ExpectExitCode(4).ParseRun().Events
		if got.Read != 330 || got.Delivered != 200 || got.Rejected != 30 {
			t.Errorf("the counters are %+v, expected 330 read, 200 delivered and 30 rejected", got)
		}
		expectPages(t, outputDir, expected...)
	}
	rejects := slices.Collect(strings.Lines(readOutputFiles(t, outputDir, "_rejects*")))
	distinct := len(slices.Compact(slices.Sorted(slices.Values(rejects))))
	if len(rejects) != 30 || distinct != 30 {
		t.Errorf("got %d rejects, %d of them distinct, expected 30", len(rejects), distinct)
	}
	if remaining, _ := filepath.Glob(filepath.Join(outputDir, "*.tmp*")); len(remaining) > 0 {
		t.Errorf("temporary files remain: %v", remaining)
	}
}

func TestExport_RejectsUnsafeOutputDirectoryWithoutModifyingIt(t *testing.T) {
	d := newDeployment(t)
	root := t.TempDir()
	resolvePath := func(name string) string { return filepath.Join(root, name) }
	harness.WriteFile(t, root, "source/1.json", formatPage(1))
	harness.WriteFile(t, root, "later/1.json", strings.ReplaceAll(formatPage(2), "07-03", "07-04"))
	harness.WriteFile(t, root, "notes/plan.txt", "mine")
	harness.WriteFile(t, root, "spark/part-00000-000000000000.parquet", "PAR1")
	harness.RequireNoError(t, os.Symlink(resolvePath("source"), resolvePath("link")))
	harness.RequireNoError(t, os.Mkdir(resolvePath("archive"), 0o750))
	d.Settings.Set("archive.url", resolvePath("archive"))
	producer := newLiveProducer(t, d)
	log := "kafka://" + d.Topic
	producer.producePages(0, time.Now(), 1, 2, 3)
	d.RunCtl("run", resolvePath("source"), "--output", resolvePath("export")).ExpectExitCode(0)
	d.RunCtl("run", log, "--from", "0", "--to", "1", "--output", resolvePath("log"), "--format", "ndjson", "--replay-id", "a").ExpectExitCode(0)

	before := readModTimes(t, root)
	for _, c := range []struct{ source, from, output, expectedOutput string }{
		{resolvePath("source"), "2026-07-03", "source", "inside the source"},
		{resolvePath("source"), "2026-07-03", "source/new/out", "inside the source"},
		{resolvePath("source"), "2026-07-03", "link/out", "inside the source"},
		{resolvePath("source/**.json"), "2026-07-03", "source/out", "inside the source"},
		{log, "0", "archive/out", "inside the archive"},
		{resolvePath("source"), "2026-07-03", "notes", "plan.txt"},
		{resolvePath("source"), "2026-07-03", "spark", "not a replay's"},
		{resolvePath("source"), "2026-07-03", "notes/plan.txt", "not a directory"},
		{resolvePath("later"), "2026-07-03T10:00:00Z", "export", "at or after --from"},
		{log, "1", "log", "offset 1 of partition 0, which is at or after --from"},
		{log, "-1h", "log", "at or after --from"},
		{log, "-1h", "export", "from another source"},
	} {
		d.RunCtl("run", c.source, "--from", c.from, "--output", resolvePath(c.output)).ExpectExitCode(2).ExpectOutput(c.expectedOutput)
		if !maps.Equal(readModTimes(t, root), before) {
			t.Fatalf("the rejected export to %s modified a file", c.output)
		}
	}

	d.RunCtl("run", resolvePath("source"), "--output", "ftp://exports/july").ExpectExitCode(2).ExpectOutput(`--output: unknown scheme "ftp"`)
	d.RunCtl("run", log, "--from", "0", "--to", "1", "--output", resolvePath("log"), "--format", "parquet", "--replay-id", "a").ExpectExitCode(2).ExpectOutput("run a writes ndjson")

	d.RunCtl("run", resolvePath("later"), "--from", "2026-07-03T10:00:01Z", "--output", resolvePath("export")).ExpectExitCode(0)
	d.RunCtl("run", log, "--from", "2", "--output", resolvePath("log"), "--format", "ndjson", "--replay-id", "b").ExpectExitCode(0)
	expectPages(t, resolvePath("log"), 1, 2, 3)
}

func TestSinkFilterChain_RunsAfterSpecChainForNamedSinkOnly(t *testing.T) {
	d := newDeployment(t)
	dir := t.TempDir()
	sinks := t.TempDir()
	harness.WriteFile(t, dir, "events/1.json", formatPage(1)+formatPage(2))
	addFilterChain := func(sink harness.Document) harness.Document {
		return sink.Set("where", "event.plan == 'u1-plan'").
			Set("transform", []harness.Document{{"set": harness.Document{"userId": "event.plan"}}, {"unset": []string{"plan"}}})
	}
	staging := d.NewTopic(1)
	d.Settings.Set("sinks.files", addFilterChain(harness.Document{"format": "ndjson", "dir": sinks})).
		Set("sinks.staging", addFilterChain(harness.Document{"topic": staging})).
		Set("ingest.where", "false").Set("sources.dirs", []string{dir})
	spec := harness.DirSpec(dir).Set("transform", []harness.Document{{"set": harness.Document{"plan": "event.userId + '-plan'"}}})
	expected := strings.Replace(formatDeliveredPage(1), "u1", "u1-plan", 1)

	d.StartLeader()
	d.Submit("served", spec.Set("sink", "files"))
	served := d.WaitForSuccess("served")
	written := readOutputFiles(t, filepath.Join(sinks, "served", "files"), "part-*")
	if served.Reasons["sink_where"] != 1 || written != expected {
		t.Errorf("got %+v, and the sink's directory contains %v", served, readModTimes(t, sinks))
	}

	outputDir := t.TempDir()
	d.RunCtl("run", "-f", d.WriteYAML(spec), "--sink", "staging", "--output", outputDir, "--format", "ndjson").ExpectExitCode(0)
	if got := readOutputFiles(t, outputDir, "part-*"); got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
	d.RunCtl("run", "-f", d.WriteYAML(spec), "--sink", "staging").ExpectExitCode(0)
	got := slices.Collect(d.Records(staging))
	if len(got) != 1 || got[0].Key != "u1-plan" || got[0].Value+"\n" != expected {
		t.Errorf("got %v, expected %s", got, expected)
	}

	outputDir = t.TempDir()
	d.RunCtl("run", dir, "--output", outputDir, "--format", "ndjson").ExpectExitCode(0)
	expectPages(t, outputDir, 1, 2)
	expectNothingSent(t, d)
}

func TestExport_ReadsFileBehindSymbolicLinksOnce(t *testing.T) {
	d := newDeployment(t)
	dir := writeTempDir(t, map[string]string{"2026-07-03/1.json": formatPage(1), ".data/2.json": formatPage(2)})
	for link, target := range map[string]string{"latest": "2026-07-03", "0.json": "2026-07-03/1.json", "a.json": ".data/2.json", "b.json": "a.json"} {
		harness.RequireNoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	outputDir := t.TempDir()
	d.RunCtl("run", dir, "--output", outputDir, "--format", "ndjson").ExpectExitCode(0)
	expectPages(t, outputDir, 1, 2)
}
