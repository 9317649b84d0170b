package e2e

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/oracle"
)

func formatEnclosedPage(n int) string { return strings.TrimSpace(formatDeliveredPage(n)) }

func encodeEnclosedPage(n int) string {
	return base64.StdEncoding.EncodeToString([]byte(formatEnclosedPage(n)))
}

func formatKcatRecord(n int) string {
	return fmt.Sprintf(`{"topic":"t","partition":0,"offset":%d,"tstype":"create","ts":1783069200000,"broker":1,"key":"u","payload":%q}`, n, formatEnclosedPage(n))
}

func formatJitsuRecord(n int) string {
	return `{"ingestType":"browser","messageCreated":"2026-07-03T09:00:00Z","writeKey":"web","type":"track","httpPayload":` + formatEnclosedPage(n) + `}`
}

func TestEnvelope_ReadsFilesOfKnownWriters(t *testing.T) {
	d := newDeployment(t)
	d.NewIngestTopic(1)
	dir := writeTempDir(t, map[string]string{
		"a-kcat.json":       formatKcatRecord(0),
		"b-fluent-bit.json": fmt.Sprintf(`{"date":1783069200.0,"log":%q}`, formatEnclosedPage(1)+"\n"),
		"c-firehose.json":   fmt.Sprintf(`{"attemptsMade":4,"arrivalTimestamp":1783069200000,"rawData":%q}`, encodeEnclosedPage(2)),
		"d-cloudwatch.json": `{"messageType":"CONTROL_MESSAGE","logEvents":[{"id":"","message":"health check"}]}` +
			fmt.Sprintf(`{"messageType":"DATA_MESSAGE","logEvents":[{"id":"1","message":%q}]}`, formatEnclosedPage(3)),
		"e-jitsu.json":                formatJitsuRecord(4),
		"f-commas.json":               formatEnclosedPage(5) + "," + formatEnclosedPage(6) + ",",
		"g+0+0000000000.json":         `{"key":"u","value":null}` + "\nnull\n" + formatEnclosedPage(7),
		"g+0+0000000000.keys.json":    `"u"`,
		"g+0+0000000000.headers.json": `[{"key":"tenant","value":"t7"}]`,
	})
	expectStdout(t, d.RunCtl("run", dir, "--yes", "--order=archive").ExpectExitCode(0), "8 delivered, 2 filtered", "tombstone", "2 skipped")
	var expected []string
	for n := range 8 {
		expected = append(expected, formatEnclosedPage(n))
	}
	expectTopicValues(t, d, expected...)
}

func TestEnvelope_ReportSuggestsFlagsThatDecodeUnknownEnvelope(t *testing.T) {
	d := newDeployment(t)
	d.NewIngestTopic(1)
	dir := writeLines(t, fmt.Sprintf(`{"kinesis":{"sequenceNumber":"1","data":%q}}`, encodeEnclosedPage(1)))
	expectStdout(t, d.RunCtl("run", dir, "--dry-run").ExpectExitCode(4), "--envelope kinesis.data --envelope-encoding base64")
	d.RunCtl("run", dir, "--dry-run", "--envelope-encoding=base64").ExpectExitCode(2).ExpectOutput("sourceConfig.envelope.path")
	d.RunCtl("run", dir, "--yes", "--envelope=kinesis.data", "--envelope-encoding=base64").ExpectExitCode(0)
	expectTopicValues(t, d, formatEnclosedPage(1))
}

func TestEnvelope_ArchiveIndexDoesNotExcludeEnclosedEvents(t *testing.T) {
	d := deployArchiver(t)
	outerEvent := `{"type":"track","event":"Forwarded","writeKey":"relay","userId":"relay","original":` + formatEnclosedPage(1) + `}`
	d.archiveRecords(newRecordAt(time.Now(), outerEvent))
	d.RunCtl("run", "archive", "--sink=replayed", "--envelope=original", "--event=page", "--message-id=m1", "--yes").ExpectExitCode(0)
	d.expectReplayedIDs("m1")
}

func TestEnvelope_TopicAndArchiveGiveSameEvents(t *testing.T) {
	d := deployArchiver(t)
	now := time.Now()
	d.archiveRecords(
		newRecordAt(now.Add(-5*time.Hour), formatKcatRecord(0)),
		newRecordAt(now, formatKcatRecord(1)),
		newRecordAt(now, `{"batch":[`+formatEnclosedPage(2)+`,`+formatEnclosedPage(3)+`]}`),
		newRecordAt(now, formatJitsuRecord(4)),
		&kgo.Record{Key: []byte("user"), Timestamp: now},
	)
	for _, source := range []string{"kafka://" + d.Topic, "archive"} {
		run := d.RunCtl("run", source, "--sink=replayed", "--from=-1h", "--event=page", "--order=received", "--yes", "--json").ExpectExitCode(0).ParseRun()
		if expected := (oracle.Counters{Read: 5, Delivered: 4, Filtered: 1}); run.Events != expected {
			t.Errorf("%s: got %+v, expected %+v", source, run.Events, expected)
		}
	}
	d.expectReplayedIDs("m1", "m2", "m3", "m4", "m1", "m2", "m3", "m4")
	var positions []string
	for record := range d.Records(d.replayTopic) {
		_, ordinal, _ := strings.Cut(record.Header("replay-position"), ":")
		positions = append(positions, ordinal)
	}
	if expected := []string{"1", "2.1", "2.2", "3"}; !slices.Equal(positions[:len(expected)], expected) {
		t.Errorf("the positions are %q, expected them to start with %q", positions, expected)
	}
}
