package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/eventreplay/replay/test/harness"
)

func expectTailedRecords(t *testing.T, tail *harness.Program, expectedCount int64) {
	t.Helper()
	positions := map[string]bool{}
	for line := range strings.Lines(tail.ExpectExitCode(0).Stdout()) {
		var record struct {
			Key, Value   string
			Integrations []string
			Headers      map[string]string
		}
		harness.RequireNoError(t, json.Unmarshal([]byte(line), &record))
		position := record.Headers["replay-position"]
		isOfRun := record.Headers["replay-run-id"] == "tailed" && slices.Equal(record.Integrations, []string{"amplitude"})
		if !isOfRun || record.Key == "" || !json.Valid([]byte(record.Value)) || positions[position] {
			t.Fatalf("unexpected or repeated record %s", line)
		}
		positions[position] = true
	}
	if int64(len(positions)) != expectedCount {
		t.Errorf("tail printed %d records, expected %d", len(positions), expectedCount)
	}
}

func TestTail_PrintsEachRecordOfTheRunAndEndsWithIt(t *testing.T) {
	d := newDeployment(t)
	d.StartLeader()
	d.Submit("earlier", harness.S3Spec(d.Upload(generateArchive(t))).Set("rate", 1))
	spec := harness.S3Spec(d.Upload(generateArchive(t))).Set("rate", 20).Set("sourceConfig.scopes.integrations", []string{"amplitude"})
	d.Submit("tailed", spec)
	tail := d.Start("replayctl", "tail", "tailed", "--json")
	d.RunCtl("cancel", "earlier").ExpectExitCode(0)
	d.WaitUntil("a record of the running run", func() bool { return tail.Stdout() != "" })
	d.ProduceRecords(d.Topic, newRecords(formatPage(1), formatPage(2)))
	d.RunCtl("throttle", "tailed", "unlimited").ExpectExitCode(0)
	deliveredCount := d.WaitForSuccess("tailed").Events.Delivered

	expectTailedRecords(t, tail, deliveredCount)
	expectTailedRecords(t, d.RunCtl("tail", "tailed", "--json"), deliveredCount)
	expectTailedRecords(t, d.RunCtl("tail", "tailed", "--json", "--new"), 0)
}

func TestTail_EscapesRecordsAndRefusesRunsWithoutTopic(t *testing.T) {
	d := newDeployment(t)
	d.Settings.Set("sinks.files", harness.Document{"dir": t.TempDir()})
	d.StartLeader()
	source := writeTempDir(t, map[string]string{"events/1.json": `{"type":"page","userId":"u\u001b[2J","writeKey":"web","name":"` + "\u009b" + `"}`})
	runReplay(d, source, "--replay-id", "escaped").ExpectExitCode(0)
	expectStdout(t, d.RunCtl("tail", "escaped").ExpectExitCode(0), `key "u\x1b[2J" to all integrations`, `"name":"\u009b"`)

	bucket := d.Upload(writeTwoPages(t))
	d.Submit("files", harness.S3Spec(bucket).Set("sink", "files"))
	d.RunCtl("tail", "files").ExpectExitCode(2).ExpectOutput("the sink files of run files is not a topic")
	d.Submit("dry", harness.S3Spec(bucket).Set("dryRun", true))
	d.RunCtl("tail", "dry").ExpectExitCode(2).ExpectOutput("dry run")
}
