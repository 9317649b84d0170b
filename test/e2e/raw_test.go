package e2e

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/harness"
)

// newRegistryRecords returns values of a Schema Registry serializer, and the edge cases of a record's parts.
// Their timestamps are one minute apart from start.
func newRegistryRecords(start time.Time) []*kgo.Record {
	var records []*kgo.Record
	for i := range 4 {
		records = append(records, &kgo.Record{
			Key:     fmt.Appendf(nil, "user-%d", i),
			Value:   []byte{0, 0, 0, 0, 42, byte(i), '\n', 0xff},
			Headers: []kgo.RecordHeader{{Key: "id", Value: fmt.Appendf(nil, "m%d", i)}, {Key: "region", Value: []byte([]string{"eu", "us"}[i%2])}},
		})
	}
	records = append(records,
		&kgo.Record{Key: []byte{0xff, 0}, Value: []byte(" {\n\"a\": 1} "), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte{0xfe}}, {Key: "h"}}},
		&kgo.Record{Value: []byte{}},
		&kgo.Record{Key: []byte("deleted")})
	for i, record := range records {
		record.Timestamp = start.Add(time.Duration(i) * time.Minute)
	}
	return records
}

// expectRawRecords checks that topic has the keys, values and headers of expected, in order.
func expectRawRecords(t *testing.T, d *harness.Deployment, topic string, expected ...*kgo.Record) {
	t.Helper()
	actual := slices.Collect(d.KafkaRecords(topic))
	if len(actual) != len(expected) {
		t.Fatalf("topic %s has %d records, expected %d", topic, len(actual), len(expected))
	}
	listParts := func(record *kgo.Record) [][]byte {
		parts := [][]byte{record.Key, record.Value}
		for _, header := range record.Headers {
			if !strings.HasPrefix(header.Key, "replay-") {
				parts = append(parts, []byte(header.Key), header.Value)
			}
		}
		return parts
	}
	for i := range actual {
		if !reflect.DeepEqual(listParts(actual[i]), listParts(expected[i])) {
			t.Errorf("record %d is %#v, expected %#v", i, listParts(actual[i]), listParts(expected[i]))
		}
	}
}

// replayOntoNewTopic runs a replay onto a new topic of one partition, and expects that to get these records.
func replayOntoNewTopic(t *testing.T, d *harness.Deployment, arguments []string, expected ...*kgo.Record) {
	t.Helper()
	topic := d.NewTopic(1)
	d.Settings.Set("sinks.copy.topic", topic)
	runReplay(d, arguments[0], append(arguments[1:], "--sink", "copy")...).ExpectExitCode(0)
	expectRawRecords(t, d, topic, expected...)
}

func TestRawPayload_ReplaysTopicAndArchiveIntact(t *testing.T) {
	d := deployArchiver(t)
	d.NewIngestTopic(1)
	d.Settings.Set("ingest.payload", "raw")
	start := time.Now().Add(-time.Hour).Truncate(time.Second).UTC()
	records := newRegistryRecords(start)
	d.ProduceRecords(d.Topic, slices.Values(newRegistryRecords(start)))
	replica := d.StartLeader()
	d.WaitUntilArchived("archive", d.Topic)
	if status := d.getArchiveStatus().Events; status.Count != len(records) || status.Quarantined != 0 {
		t.Errorf("the status is %+v, expected %d records and none quarantined", status, len(records))
	}
	d.RunCtl("archive", "verify").ExpectExitCode(0)
	d.RunCtl("doctor").ExpectExitCode(0)
	formatMinute := func(minute int) string { return start.Add(time.Duration(minute) * time.Minute).Format(time.RFC3339) }

	for _, source := range []string{"kafka://" + d.Topic, "archive"} {
		replayOntoNewTopic(t, d.Deployment, []string{source, "--from", formatMinute(-1), "--order", "received"}, records...)
		where := `record.headers.region == "eu" || record.key == "user-3"`
		replayOntoNewTopic(t, d.Deployment, []string{source, "--from", formatMinute(1), "--to", formatMinute(3), "--where", where}, records[2:4]...)
	}

	outputDir := t.TempDir()
	runReplay(d.Deployment, "archive", "--output", outputDir, "--format", "ndjson").ExpectExitCode(0)
	sample := d.RunCtl("run", outputDir, "--map", "messageId=position", "--dry-run", "--sample", "1").ExpectExitCode(0)
	expectStdout(t, sample, `"record_value":"`+base64.StdEncoding.EncodeToString(records[0].Value)+`"`)

	d.RunCtl("report-failure", "--integration-id", "crm", "--message-id", "m1", "--write-key", "web").ExpectExitCode(0)
	runReplay(d.Deployment, "archive", "--failed-at", "crm", "--from", "-1h").ExpectExitCode(2).ExpectOutput("has no messageId", "record.headers.NAME")
	replayOntoNewTopic(t, d.Deployment, []string{"archive", "--failed-at", "crm", "--from", "-1h", "--map", "messageId=record.headers.id"}, records[1])

	d.RunCtl("create", "replay", "archive", "--yes", "--wait").ExpectExitCode(0)
	expectRawRecords(t, d.Deployment, d.Topic, slices.Concat(records, records)...)
	d.WaitUntilArchived("archive", d.Topic)

	replica.Stop(d.Timeout)
	inTail := &kgo.Record{Key: []byte("user-9"), Value: []byte{1}}
	d.ProduceRecords(d.Topic, slices.Values([]*kgo.Record{inTail}))
	d.Settings.Set("suppress", []string{harness.WriteFile(t, t.TempDir(), "deleted.txt", "user-0\n")})
	runReplay(d.Deployment, "archive").ExpectExitCode(2).ExpectOutput("has no userId or anonymousId")
	d.Settings.Set("ingest.mapping.userId", "record.key")
	replayOntoNewTopic(t, d.Deployment, []string{"archive"}, append(records[1:], inTail)...)
}

func TestRawPayload_RegistryValuesNameTheSettingAndReplayFromQuarantine(t *testing.T) {
	d := deployArchiver(t)
	d.NewIngestTopic(1)
	start := time.Now().Add(-time.Hour)
	records := newRegistryRecords(start)
	d.ProduceRecords(d.Topic, slices.Values(newRegistryRecords(start)))
	replica := d.StartLeader()
	d.WaitUntilArchived("archive", d.Topic)
	replica.Stop(d.Timeout)
	replica.ExpectOutput("five-byte header")
	if status := d.getArchiveStatus().Events; status.Quarantined != len(records)-1 {
		t.Errorf("the status is %+v, expected all but the tombstone to be quarantined", status)
	}
	for _, source := range [][]string{{"kafka://" + d.Topic, "--from", "0"}, {"archive"}} {
		dryRun := d.RunCtl(slices.Concat([]string{"run", "--dry-run"}, source)...)
		expectStdout(t, dryRun, "five-byte header of a Schema Registry serializer (schema id 42)", "payload: raw", "tombstone")
		replayOntoNewTopic(t, d.Deployment, append(source, "--payload", "raw"), records...)
	}
}

func TestArchiveMapping_ArchivesCustomShapeAndSurvivesChange(t *testing.T) {
	d := deployArchiver(t)
	orders := d.NewTopic(1)
	setMapping := func(mapping harness.Document) {
		d.Settings.Set("archive.topics", []any{harness.Document{"topic": orders, "mapping": mapping}})
	}
	setMapping(harness.Document{"time": "created", "writeKey": "tenant", "name": "kind", "userId": "buyer"})
	records := []*kgo.Record{
		{Key: []byte("b1"), Value: []byte(`{"kind":"paid","tenant":"acme","shop":"x","buyer":"b1","created":"2026-01-01T00:00:00Z","shipped":"2026-02-01T00:00:00Z"}`)},
		{Key: []byte("b2"), Value: []byte(`{"kind":"paid","tenant":"other","shop":"acme","buyer":"b2","created":"2026-02-01T00:00:00Z","shipped":"2026-03-01T00:00:00Z"}`)},
		{Value: []byte(`{"payload":{"note":"no mapped field"}}`)},
	}
	d.ProduceRecords(orders, slices.Values(records))
	replica := d.StartLeader()
	d.WaitUntilArchived("archive."+orders, orders)
	replica.Stop(d.Timeout)
	if len(d.listFiles("/_rejects/")) != 0 || len(d.listFiles("write_key=__HIVE_DEFAULT_PARTITION__/")) != 1 {
		t.Errorf("the archive has %q, expected no rejects and one object without a write key", d.listFiles(".gz"))
	}
	source := "archive://" + orders
	february := []string{source, "--from", "2026-02-01", "--to", "2026-02-02"}
	replayOntoNewTopic(t, d.Deployment, february, records[1])

	setMapping(harness.Document{"time": "shipped", "writeKey": "shop"})
	replayOntoNewTopic(t, d.Deployment, february, records[0])
	replayOntoNewTopic(t, d.Deployment, []string{source, "--write-key", "acme", "--default-write-key", "none"}, records[1])
	expectStdout(t, d.RunCtl("archive", "status").ExpectExitCode(0), "3 objects are indexed under another payload or mapping")
	d.RunCtl("archive", "verify").ExpectExitCode(0)
	d.RunCtl("archive", "rebuild").ExpectExitCode(0)
	if run := runReplay(d.Deployment, source, append(february[1:], "--dry-run")...).ExpectExitCode(0).ParseRun(); run.Objects.Matched != 1 || run.Events.Delivered != 1 {
		t.Errorf("after the rebuild, got %+v, expected one event from one object", run)
	}
}
