package e2e

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/harness"
)

// readCodeBlocks returns the code blocks of one language in a page of the manual, without their indentation.
func readCodeBlocks(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/" + page)
	harness.RequireNoError(t, err)
	fence := regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")
	for _, match := range fence.FindAllStringSubmatch(string(manual), -1) {
		if match[2] == language {
			indent := match[1]
			unindented := strings.ReplaceAll("\n"+match[3], "\n"+indent, "\n")
			blocks = append(blocks, unindented[1:])
		}
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no block in %q", page, language)
	}
	return blocks
}

// runDocumentedCommands runs each replayctl command in page's shell blocks, with names replaced, and expects exit code 0.
func runDocumentedCommands(t *testing.T, d *harness.Deployment, page string, names *strings.Replacer) {
	t.Helper()
	script := strings.Join(readCodeBlocks(t, page, "sh"), "")
	script = strings.ReplaceAll(script, "\\\n", "")
	for command := range strings.Lines(script) {
		unquoted := strings.ReplaceAll(names.Replace(command), "'", "")
		args := strings.Fields(unquoted)[1:]
		if args[0] == "create" {
			args = append(args, "--yes")
		}
		d.RunCtl(args...).ExpectExitCode(0)
	}
}

// uploadShopEvents uploads events under one prefix for each upload day. It returns the manual's bucket name and the actual one.
func uploadShopEvents(t *testing.T, d *harness.Deployment) []string {
	t.Helper()
	formatEvent := func(kind, id, at string) string {
		return fmt.Sprintf(`{"type":%q,"event":"Order Completed","messageId":%q,"userId":"u","writeKey":"web_prod","receivedAt":"2026-%s:00Z",`+
			`"context":{"ip":"203.0.113.1","campaign":{},"page":{"path":"/checkout/2"}},"properties":{"total":1250,"total_cents":1250}}`+"\n", kind, id, at)
	}
	return []string{"shop-events", d.Upload(writeTempDir(t, map[string]string{
		"events/2026-01-01/a.json.gz": compressGzip(formatEvent("page", "january", "01-01T12:00")),
		"events/2026-07-01/a.json.gz": compressGzip(formatEvent("page", "june", "06-30T23:59") + formatEvent("page", "july", "07-01T00:00")),
		"events/2026-07-03/a.json.gz": compressGzip(formatEvent("track", "outage", "07-03T10:00") + formatEvent("identify", "traits", "07-03T10:00") + formatEvent("page", "later", "07-03T11:31")),
		"events/2026-07-06/a.json.gz": compressGzip(formatEvent("track", "late", "07-05T23:59") + formatEvent("track", "fixed", "07-06T00:00")),
	}))}
}

func TestDocs_IncidentCommandsDeliverExpectedEvents(t *testing.T) {
	d := newDeployment(t)
	names := uploadShopEvents(t, d)
	totals := strings.Join(readCodeBlocks(t, "incidents.md", "yaml"), "")
	totals = strings.NewReplacer(names...).Replace(totals)
	totalsFile := harness.WriteFile(t, t.TempDir(), "totals.yaml", totals)
	group := d.Namespace + "-workers"
	d.StartWorker(group, d.Topic, func(*kgo.Record) []byte { return nil })
	names = append(names, "totals.yaml", totalsFile, "live-pipeline", group)
	d.StartLeader()
	runDocumentedCommands(t, d, "incidents.md", strings.NewReplacer(names...))
	d.WaitForSuccess("mixpanel-history")

	got := map[string]string{}
	summaryPattern := regexp.MustCompile(`"messageId":"(\w+)".*"total":([\d.]+)`)
	for record := range d.Records(d.Topic) {
		match := summaryPattern.FindStringSubmatchIndex(record.Value)
		summary := summaryPattern.ExpandString(nil, "$1=$2 ", record.Value, match)
		got[record.Header("replay-integrations")] += string(summary)
	}
	expected := map[string]string{`["amplitude"]`: "outage=1250 ", `["warehouse"]`: "outage=12.5 late=12.5 ", `["mixpanel"]`: "january=1250 january=1250 june=1250 "}
	if !maps.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestDocs_SpecExamplesSucceed(t *testing.T) {
	d := newDeployment(t)
	bucket := uploadShopEvents(t, d)
	names := strings.NewReplacer(append(bucket, "events.ingest", d.Topic)...)
	source := "s3://" + bucket[1] + "/events/2026-07-03/"
	newLiveProducer(t, d).producePages(0, time.Now().Add(-90*time.Minute), 1)
	d.Settings.Set("sinks.pq.format", "parquet")
	runDocumentedCommands(t, d, "spec.md", names)

	expectedFragments := []string{`"total_cents":1250,"currency":"USD"}`, `"messageId":"m1"`, "userId=user.id userId=record.key", `"properties":{"total":12.5,"currency":"USD"}`}
	for i, spec := range readCodeBlocks(t, "spec.md", "yaml") {
		specFile := harness.WriteFile(t, t.TempDir(), "spec.yaml", names.Replace(spec))
		args := []string{"run", "-f", specFile, "--dry-run", "--sample", "1"}
		if !strings.Contains(spec, "sourceConfig") {
			args = append(args, source)
		}
		expectStdout(t, d.RunCtl(args...).ExpectExitCode(0), expectedFragments[i])
	}
	for where := range strings.Lines(readCodeBlocks(t, "spec.md", "")[0]) {
		runReplay(d, source, "--dry-run", "--where", where).ExpectExitCode(0) // a run that delivers nothing exits with 4
	}
}
