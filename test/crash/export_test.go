//go:build integration

package crash

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

// eventsPerObject events of 100 KB are a quarter of a part.
const eventsPerObject = 340

// linkLargeObjects returns a directory in which one object has objectCount names.
func linkLargeObjects(t *testing.T, objectCount int) string {
	generated := harness.GenerateArchive(t, sample.Options{Events: eventsPerObject, Files: 1, PadTo: 100_000})
	dir := t.TempDir()
	harness.RequireNoError(t, os.Mkdir(filepath.Join(dir, "events"), 0o755))
	harness.RequireNoError(t, filepath.WalkDir(generated, func(path string, entry os.DirEntry, err error) error {
		for i := 0; err == nil && !entry.IsDir() && i < objectCount; i++ {
			err = os.Link(path, filepath.Join(dir, "events", fmt.Sprint(i, ".json.gz")))
		}
		return err
	}))
	return dir
}

func TestBucketExport_HoldsEachEventOnceAfterKillsAndSuspension(t *testing.T) {
	t.Parallel()
	killCount := harness.SelectBySoak(2, 20)
	objectCount := 5 * (killCount + 4)
	s := newScenario(t, harness.GetSharedServers(), sample.Options{Events: 48})
	dir := linkLargeObjects(t, objectCount)
	bucket := s.NewBucket()
	s.Settings.Set("sinks.warehouse.dir", "s3://"+bucket.Name).Set("sources.dirs", []string{dir})
	s.spec = harness.DirSpec(dir).Set("sink", "warehouse").Set("rate", 800)
	s.submitRun(2)

	const prefix = runID + "/warehouse/"
	findLastCommit := func() string { return slices.Max(append(bucket.ListNames(prefix+"_manifest-"+runID+".commit"), "")) }
	// A leader's first commit fences its predecessor, and its next one announces a part.
	waitForCommits := func(count int) {
		for range count {
			last := findLastCommit()
			s.WaitUntil("a commit", func() bool { return findLastCommit() != last })
		}
	}
	for range killCount {
		waitForCommits(2) // the kill then falls during or just after an upload
		s.sleepUpTo(300 * time.Millisecond)
		s.replaceReplica(s.waitForLeader())
	}
	waitForCommits(2)
	zombie := s.waitForLeader()
	zombie.Signal(syscall.SIGSTOP)
	s.removeReplica(zombie)
	s.waitForLeader()
	waitForCommits(1)
	zombie.Signal(syscall.SIGCONT)
	s.RunCtl("throttle", runID, "unlimited").ExpectExitCode(0)
	run := s.WaitForSuccess(runID)

	outputDir := t.TempDir()
	bucket.MoveToDir(prefix, outputDir)
	duckDB, err := stack.InstallCondaProgram(t.Context(), "duckdb-cli", "duckdb")
	harness.RequireNoError(t, err)
	counts, err := stack.RunCommand(t.Context(), outputDir, duckDB, "-no-init", "-noheader", "-list", "-c",
		"SELECT count(*), count(DISTINCT position) FROM read_parquet('part-*.parquet') WHERE ends_with(payload, '}')")
	harness.RequireNoError(t, err)
	eventCount := int64(objectCount * eventsPerObject)
	if expected := fmt.Sprint(eventCount, "|", eventCount); strings.TrimSpace(counts) != expected || run.Events.Delivered != eventCount {
		t.Errorf("the parts have %s rows and positions, and the run has %+v; expected %s", counts, run.Events, expected)
	}
}
