package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/harness"
)

var customMappingFlags = []string{"--map=messageId=id", "--map=time=ts", "--map=name=name", "--map=writeKey=tenant", "--map=userId=user.id"}

// formatCustomEvent returns an event of a custom shape. Its payload member resembles an envelope's.
func formatCustomEvent(n int, tenant string) string {
	return fmt.Sprintf(`{"id":"e%d","ts":"2026-07-03T09:00:0%[1]dZ","tenant":%q,"name":"Purchase","user":{"id":%[1]d},"payload":{"n":1.10}}`, n, tenant)
}

func writeLines(t *testing.T, lines ...string) string {
	t.Helper()
	return writeTempDir(t, map[string]string{"a.json": strings.Join(lines, "\n")})
}

func TestMapping_ReplaysCustomShapeUnchanged(t *testing.T) {
	d := newDeployment(t)
	d.NewIngestTopic(1)
	d.Settings.Set("suppress", harness.WriteFile(t, t.TempDir(), "deleted.txt", "4\n"))
	const bare = `{"tenant":"acme"}`
	e1, e3 := formatCustomEvent(1, "acme"), formatCustomEvent(3, "acme")
	dir := writeLines(t, bare, e3, formatCustomEvent(2, "other"), e1, e3, formatCustomEvent(4, "acme"))

	args := slices.Concat([]string{"run", dir, "--write-key=acme", "--dedupe", "--yes", "--map=anonymousId=device"}, customMappingFlags)
	expectStdout(t, d.RunCtl(args...).ExpectExitCode(0), "3 delivered, 1 filtered, 1 suppressed, 1 duplicate, 0 rejected",
		"mapping messageId=id time=ts", "undated 1 events", "without id 1 events", "without user 1 events", `matched nothing mapping.anonymousId "device"`)
	expectTopicValues(t, d, e1, e3, bare)
	var actual []string
	for record := range d.KafkaRecords(d.Topic) {
		actual = append(actual, fmt.Sprintf("%q %s", record.Key, record.Headers[2:]))
	}
	const headers = " [{replay-write-key acme} {replay-event-name purchase}]"
	if expected := []string{`"1"` + headers, `"3"` + headers, `"" [{replay-write-key acme}]`}; !slices.Equal(actual, expected) {
		t.Errorf("the keys and headers are %q, expected %q", actual, expected)
	}
}

func TestMapping_IsRefusedWithoutFieldThatRunNeeds(t *testing.T) {
	d := newDeployment(t)
	d.NewIngestTopic(1)
	dir := writeLines(t, formatCustomEvent(1, "acme"))
	d.RunCtl("run", dir, "--dry-run", "--map=time=ts", "--dedupe").ExpectExitCode(2).ExpectOutput("--map messageId=PATH")
	d.RunCtl("run", dir, "--dry-run", "--map=time=ts", "--failed-at=braze").ExpectExitCode(2).ExpectOutput("--map messageId=PATH")
	d.RunCtl("run", dir, "--dry-run", "--map=user=id").ExpectExitCode(2).ExpectOutput(`"user" is not one of messageId`)
	d.RunCtl("run", dir, "--dry-run", "--map=userId=users[0]").ExpectExitCode(2).ExpectOutput("sourceConfig.mapping.userId")
	d.Settings.Set("suppress", harness.WriteFile(t, t.TempDir(), "deleted.txt", "4\n"))
	d.RunCtl("run", dir, "--dry-run", "--map=time=ts").ExpectExitCode(2).ExpectOutput("suppression lists", "--map userId=PATH")
}

func TestMapping_IngestMappingIsDefaultOfServiceRun(t *testing.T) {
	d := newDeployment(t)
	d.NewIngestTopic(1)
	copyTopic := d.NewTopic(1)
	d.Settings.Set("sinks.copy.topic", copyTopic)
	d.Settings.Set("ingest.mapping", harness.Document{"messageId": "record.headers.id", "userId": "record.key", "name": "overridden"})
	var records []*kgo.Record
	for _, id := range []string{"m1", "m2", "m3"} {
		records = append(records, &kgo.Record{Key: []byte("u"), Value: []byte(`{"kind":"` + id + `"}`), Headers: []kgo.RecordHeader{{Key: "id", Value: []byte(id)}}})
	}
	d.ProduceRecords(d.Topic, slices.Values(records))
	d.StartLeader()
	d.RunCtl("report-failure", "--integration-id=braze", "--message-id=m1").ExpectExitCode(0)
	d.RunCtl("report-failure", "--integration-id=braze", "--message-id=m3", "--write-key=web").ExpectExitCode(0)

	run := d.RunCtl("create", "replay", "kafka://"+d.Topic, "--failed-at=braze", "--map=name=kind", "--sink=copy", "--yes", "--wait")
	expectStdout(t, run.ExpectExitCode(0), "mapping messageId=record.headers.id name=kind userId=record.key", "2 delivered")
	var actual []string
	for record := range d.Records(copyTopic) {
		actual = append(actual, record.Header("replay-event-name")+" "+record.Value)
	}
	if expected := []string{`m1 {"kind":"m1"}`, `m3 {"kind":"m3"}`}; !slices.Equal(actual, expected) {
		t.Errorf("the topic holds %q, expected %q", actual, expected)
	}
}

func TestReport_SuggestsFlagsForMissingField(t *testing.T) {
	d := newDeployment(t)
	d.NewIngestTopic(1)
	const event = `{"id":"e1","ts":"2026-07-03T09:00:01Z","tenant":"acme","name":"purchase","user":{"id":1}}`
	const flags = "--map messageId=id --map time=ts --map name=name --map writeKey=tenant --map userId=user.id"
	expectStdout(t, d.RunCtl("run", writeLines(t, event), "--output", t.TempDir()).ExpectExitCode(4),
		"missing field type, in an event with the members id, ts, tenant, name, user", "to fix add "+flags)
	manyEvents := writeLines(t, slices.Repeat([]string{event}, 1000)...)
	if failed := d.RunCtl("run", manyEvents, "--dry-run", "--json").ParseRun(); !strings.Contains(failed.Error, flags) {
		t.Errorf("got the error %q, expected it to contain %s", failed.Error, flags)
	}
	withoutWriteKey := writeLines(t, `{"type":"track","event":"Order Completed","messageId":"m1","userId":"u1"}`)
	expectStdout(t, d.RunCtl("run", withoutWriteKey, "--dry-run"), "missing field writeKey", "--default-write-key")
}

func TestMapping_FillsExportColumnsAndDryRunStatistics(t *testing.T) {
	d := newDeployment(t)
	event := formatCustomEvent(1, "acme")
	args := slices.Concat([]string{"run", writeLines(t, event, "{}")}, customMappingFlags)
	expectStdout(t, d.RunCtl(append(args, "--dry-run")...).ExpectExitCode(0), "write keys (none)=1 acme=1", "event names (none)=1 purchase=1")

	output := t.TempDir()
	d.RunCtl(append(args, "--output", output)...).ExpectExitCode(0)
	type row struct {
		MessageID string `parquet:"message_id,optional"`
		WriteKey  string `parquet:"write_key,optional"`
		EventName string `parquet:"event_name,optional"`
		UserID    string `parquet:"user_id,optional"`
		Payload   string `parquet:"payload"`
	}
	parts, err := filepath.Glob(filepath.Join(output, "part-*.parquet"))
	if err != nil || len(parts) != 1 {
		t.Fatalf("got the parts %q and the error %v, expected one part", parts, err)
	}
	actual, err := parquet.ReadFile[row](parts[0])
	harness.RequireNoError(t, err)
	if expected := []row{{"e1", "acme", "purchase", "1", event}, {Payload: "{}"}}; !slices.Equal(actual, expected) {
		t.Errorf("got the rows %q, expected %q", actual, expected)
	}
}
