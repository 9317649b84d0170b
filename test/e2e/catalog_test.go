package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
)

// windowFlags select the two events of the second object of writeHourlyObjects.
var windowFlags = []string{"--from", "2026-07-03T01:00:00Z", "--to", "2026-07-03T01:59:59Z"}

// writeHourlyObjects writes four objects. Object N has two events of the user uN and the write key key-N.
func writeHourlyObjects(t *testing.T) string {
	files := map[string]string{}
	for hour := range 4 {
		for minute := range 2 {
			files[fmt.Sprintf("events/%d.json", hour)] += fmt.Sprintf(
				`{"type":"page","writeKey":"key-%[1]d","userId":"u%[1]d","messageId":"m%[1]d-%[2]d","receivedAt":"2026-07-03T0%[1]d:0%[2]d:00Z"}`+"\n", hour, minute)
		}
	}
	return writeTempDir(t, files)
}

func expectPruned(t *testing.T, program *harness.Program, expectedObjects int64) harness.Run {
	t.Helper()
	run := program.ExpectExitCode(0).ParseRun()
	expectedEvents := oracle.Counters{Read: 8, Delivered: 2, Filtered: 6}
	if run.Events != expectedEvents || run.Pruned.Objects != expectedObjects || run.Pruned.Events != 2*expectedObjects {
		t.Errorf("got %+v, expected %+v and %d pruned objects", run, expectedEvents, expectedObjects)
	}
	return run
}

func TestCatalog_DryRunLetsRealRunPrune(t *testing.T) {
	d := newDeployment(t)
	d.KeepsCatalog = true
	dir := writeHourlyObjects(t)
	dryRun := func(flags ...string) *harness.Program {
		return d.RunCtl(slices.Concat([]string{"run", dir, "--dry-run"}, flags)...)
	}
	expectPruned(t, dryRun("--json", "--user-id", "u3"), 0)
	expectPruned(t, dryRun("--json", "--user-id", "u2"), 3)

	hints := dryRun(append(windowFlags, "--write-key", "key-1", "--write-key", "key-3", "--write-key", "key-00")...).ExpectExitCode(0)
	expectStdout(t, hints, "not read 3 objects", `matched nothing writeKeys "key-00"; nearest seen: key-0,`)
	if unmatchedCount := strings.Count(hints.Stdout(), "matched nothing"); unmatchedCount != 1 {
		t.Errorf("got %d unmatched values, expected only key-00\n%s", unmatchedCount, hints)
	}

	run := expectPruned(t, d.RunCtl("run", filepath.Join(dir, "events"), "--yes", "--json", "--write-key", "key-1"), 3)
	d.Verify(run, dir, oracle.Replay{Order: oracle.Received, WriteKeys: []string{"key-1"}})
	d.Settings.Set("catalog.enabled", false)
	expectPruned(t, dryRun("--json", "--user-id", "u2"), 0)
}

func TestCatalog_IsSharedThroughBucket(t *testing.T) {
	d := newDeployment(t)
	d.KeepsCatalog = true
	bucket := d.Upload(writeHourlyObjects(t))
	d.Settings.Set("catalog.url", "s3://"+bucket+"/catalog")
	expectPruned(t, d.RunCtl("run", "s3://"+bucket+"/events/", "--dry-run", "--json", "--user-id", "u0"), 0)

	d.StartLeader()
	d.Submit("shared", harness.S3Spec(bucket).Set("order", "none").Set("sourceConfig.scopes.messageIds", []string{"m0-0", "m2-1"}))
	expectPruned(t, d.RunCtl("wait", "shared", "--json"), 2)
	expectRecordCount(t, d, 2)

	d.Settings.Set("catalog.url", "s3://"+bucket+"-missing/catalog")
	program := d.RunCtl("run", "s3://"+bucket+"/events/", "--dry-run", "--json", "--user-id", "u0")
	expectPruned(t, program.ExpectOutput("cannot use the catalog", bucket+"-missing"), 0)
}

func TestCatalog_ServiceKeepsItsOwnInScratchDir(t *testing.T) {
	d := newDeployment(t)
	d.KeepsCatalog = true
	spec := harness.S3Spec(d.Upload(writeHourlyObjects(t))).Set("sourceConfig.scopes.userIds", []string{"u1"}).Set("dryRun", true)
	d.StartLeader()
	d.Submit("cold", spec)
	expectPruned(t, d.RunCtl("wait", "cold", "--json"), 0)
	d.Submit("warm", spec)
	expectPruned(t, d.RunCtl("wait", "warm", "--json"), 3)
	if packs, _ := filepath.Glob(filepath.Join(d.ScratchDir, "replay-catalog-*", "*.pack")); len(packs) != 1 {
		t.Errorf("scratchDir has the packs %q, expected one", packs)
	}
}
