package e2e

import (
	"strings"
	"testing"
)

func TestExport_WritesToBucketAndRefusesOverlap(t *testing.T) {
	d := newDeployment(t)
	bucket := d.NewBucket()
	url := "s3://" + bucket.Name + "/july"
	dir := writeTempDir(t, map[string]string{"a.json": formatPage(1) + "{malformed\n" + formatPage(2)})
	for range 2 { // the second invocation finds the run finished
		d.RunCtl("run", dir, "--output", url, "--format", "ndjson", "--replay-id", "first").ExpectExitCode(4)
	}
	d.RunCtl("run", dir, "--output", url+"/").ExpectExitCode(2).ExpectOutput("holds data of replay first")
	d.RunCtl("run", url+"/", "--output", url+"/copy").ExpectExitCode(2).ExpectOutput("inside the source")
	d.RunCtl("run", dir, "--output", "s3://"+bucket.Name).ExpectExitCode(2).ExpectOutput(`holds "july"`)

	outputDir := t.TempDir()
	bucket.MoveToDir("july/", outputDir)
	expectPages(t, outputDir, 1, 2)
	if rejects := readOutputFiles(t, outputDir, "_rejects-*"); strings.Count(rejects, "invalid_json") != 1 {
		t.Errorf("the rejects are %q, expected one", rejects)
	}
}

func TestExport_WritesOnlyEventsToStdout(t *testing.T) {
	d := newDeployment(t)
	dir := writeTempDir(t, map[string]string{"a.json": formatPage(1) + "{malformed\n" + formatPage(2)})
	program := d.RunCtl("run", dir, "--output", "-").ExpectExitCode(4).ExpectOutput(`"reason":"invalid_json"`, "2 delivered")
	if expected := formatDeliveredPage(1) + formatDeliveredPage(2); program.Stdout() != expected {
		t.Errorf("stdout is\n%sexpected\n%s", program.Stdout(), expected)
	}
	d.RunCtl("run", dir, "--output", "-", "--format", "parquet").ExpectExitCode(2).ExpectOutput("must be ndjson")
}
