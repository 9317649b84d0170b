package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
)

func isInFailedSample(n int) bool { return n%100 < 3 }

func (d *archiverDeployment) failuresTopic() string { return d.Namespace + ".failures" }

func (d *archiverDeployment) expectRoutedTo(integrationID string) {
	d.t.Helper()
	for record := range d.Records(d.replayTopic) {
		if record.Header("replay-integration-ids") != `["`+integrationID+`"]` || record.Header("replay-integrations") != "" {
			d.t.Fatalf("expected a record routed to %s alone, got %s", integrationID, record)
		}
	}
}

func TestFailedOnlyRun_RoutesFailedEventsToTheirIntegration(t *testing.T) {
	d := deployArchiver(t)
	replica := d.archiveTraffic()
	d.ProduceRecords(d.Topic, d.traffic.Records(0, 1)) // a client's retry
	d.ProduceRecords(d.failuresTopic(), d.traffic.Reports("braze", func(n int) bool { return n%7 == 0 }))
	for range 2 { // a worker's retry reports each failure twice
		d.ProduceRecords(d.failuresTopic(), d.traffic.Reports("amplitude", func(n int) bool { return isInFailedSample(n) && n < 1000 }))
	}
	d.WaitUntilArchived("archive", d.Topic)
	d.WaitUntilArchived("failures", d.failuresTopic())
	if got := replica.Metric("replay_delivery_failures_total", "integration_id=amplitude"); got != 60 {
		t.Errorf("the metrics count %v failures, expected 60", got)
	}
	replica.Signal(syscall.SIGTERM)
	replica.ExpectExitCode(0)
	// These are in the topic only.
	d.ProduceRecords(d.failuresTopic(), d.traffic.Reports("amplitude", func(n int) bool { return isInFailedSample(n) && n >= 1000 }))

	events := d.replayArchive("--failed-at", "amplitude").ExpectExitCode(0).ParseRun().Events
	if events.Duplicate != 1 {
		t.Errorf("got %+v, expected the client's retry to be dropped as a duplicate", events)
	}
	d.expectReplayed(isInFailedSample)
	d.expectRoutedTo("amplitude")

	got := d.replayArchive("--failed-at", "amplitude", "--from", "2026-07-03T03:00:00Z", "--dry-run", "--force").ExpectExitCode(0).ParseRun()
	if got.Events.Delivered != 15 {
		t.Errorf("the last hour has %+v, expected 15 delivered", got.Events)
	}
	d.replayArchive("--failed-at", "amplitud").ExpectExitCode(3).ExpectOutput("no failure at amplitud", "amplitude", "braze")
}

func TestFailedOnlyRun_FiltersMalformedRecordsOfOtherEvents(t *testing.T) {
	d := deployArchiver(t)
	now := time.Now()
	d.archiveRecords(
		newRecordAt(now, formatPage(1)),
		newRecordAt(now, "not JSON"),
		newRecordAt(now, "7"),
		newRecordAt(now, strings.Replace(formatPage(2), "page", "page\xff", 1)),
		newRecordAt(now, strings.TrimSuffix(formatPage(3), "}\n")),
	)
	runForIDs := func(ids string, expectedExitCode int) oracle.Counters {
		failed := harness.Document{"file": harness.WriteFile(t, t.TempDir(), "ids.txt", ids), "integrationId": "amplitude"}
		spec := harness.Document{}.Set("sourceConfig.source.archive", harness.Document{}).Set("sourceConfig.scopes.failed", failed)
		return d.RunCtl("run", "-f", d.WriteYAML(spec), "--dry-run", "--json").ExpectExitCode(expectedExitCode).ParseRun().Events
	}
	if got := runForIDs("m1\n", 0); got.Delivered != 1 || got.Rejected != 0 {
		t.Errorf("got %+v, expected one delivered event and no reject", got)
	}
	if got := runForIDs("m1\nm2\n", 4); got.Rejected != 1 {
		t.Errorf("got %+v, expected the failed event with invalid UTF-8 to be a reject", got)
	}
	runForIDs("m1\nm3\n", 4) // the truncated event is not found
}

func TestFailureLog_StoresNoPayloadAndReportsUnmatchedIDs(t *testing.T) {
	d := deployArchiver(t)
	d.archiveTraffic()
	d.RunCtl("report-failure", "--message-id", "m-5", "--integration-id", "braze", "--reason", "HTTP 503").ExpectExitCode(0)
	reports := harness.WriteFile(t, t.TempDir(), "reports",
		"\ufeff{\"message_id\":\"m-6\"}\r\n\r\n{\"message_id\":\"m-7\",\"write_key\":\"another\"}\r\n{\"message_id\":\"ghost\"}")
	d.RunCtl("report-failure", "--integration-id", "braze", "-f", reports).ExpectExitCode(0)
	d.RunCtl("report-failure", "--message-id", "m-8").ExpectExitCode(2).ExpectOutput("integration_id")
	malformed := harness.WriteFile(t, t.TempDir(), "bad", `{"message_id":"m-9","integration_id":"braze"}`+"\nm-10\n")
	d.RunCtl("report-failure", "-f", malformed).ExpectExitCode(2).ExpectOutput("line 2")
	d.ProduceRecords(d.failuresTopic(), newRecords(`{"message_id":"m-11","integration_id":"braze","payload":{"card":"PAYLOAD"}}`, `{"card":"PAYLOAD"`))
	d.WaitUntilArchived("failures", d.failuresTopic())

	got := d.getArchiveStatus().Failures
	stored := d.readFiles("failure-log")
	if got.Count != 5 || got.Quarantined != 1 || strings.Contains(stored, "PAYLOAD") {
		t.Errorf("expected 5 failures, 1 quarantined record and no payload; got %+v and\n%s", got, stored)
	}
	shown := d.RunCtl("create", "replay", "archive", "--failed-at", "braze", "--from", "-1h", "--sink", "replayed", "--yes", "--wait").ExpectExitCode(4)
	expectStdout(t, shown, "2 events that failed, such as m-7, ghost")
	d.expectReplayed(func(n int) bool { return n == 5 || n == 6 || n == 11 })
}

func TestFailedOnlyRun_MatchesOneMessageIDUnderTwoWriteKeys(t *testing.T) {
	d := deployArchiver(t)
	d.ProduceRecords(d.Topic, newRecords(formatPage(1), strings.Replace(formatPage(1), "web", "app", 1), strings.Replace(formatPage(1), "web", "fine", 1)))
	d.StartLeader()
	d.WaitUntilArchived("archive", d.Topic)
	for _, writeKey := range []string{"web", "app"} {
		d.RunCtl("report-failure", "--message-id", "m1", "--integration-id", "braze", "--write-key", writeKey).ExpectExitCode(0)
	}
	if got := d.replayArchive("--failed-at", "braze").ExpectExitCode(0).ParseRun(); got.Events.Delivered != 2 {
		t.Errorf("got %+v, expected both failed events to be delivered", got.Events)
	}
}

func TestFailedOnlyRun_AppliesFailureFileToAnySource(t *testing.T) {
	type row struct {
		MessageID     string `parquet:"message_id"`
		SourceID      string `parquet:"source_id"`
		DestinationID string `parquet:"destination_id"`
		FailedAt      int64  `parquet:"failed_at"`
	}
	d := deployArchiver(t)
	dir := t.TempDir()
	d.ProduceRecords(d.Topic, d.traffic.Records(0, archiveEventCount))
	var ids string
	var rows []row
	for n := range archiveEventCount {
		id := "m-" + strconv.Itoa(n)
		at := d.traffic.Time(n)
		if isInFailedSample(n) {
			ids = ids + id + "\r\n"
			rows = append(rows, row{id, "s", "amplitude", at.UnixMicro()})
		}
		rows = append(rows, row{id, "s", "braze", at.UnixMicro()}, row{id, "s", "amplitude", at.Add(-48 * time.Hour).UnixMicro()})
	}
	harness.RequireNoError(t, parquet.WriteFile(filepath.Join(dir, "a.parquet"), rows[:100], parquet.Compression(&parquet.Snappy)))
	harness.RequireNoError(t, parquet.WriteFile(filepath.Join(dir, "b.parquet"), rows[100:], parquet.Compression(&parquet.Snappy)))

	harness.RequireNoError(t, os.MkdirAll(d.dir, 0o755)) // no service has created the archive, where a run reads the erased users
	for _, failed := range []harness.Document{
		{"file": harness.WriteFile(t, dir, "ids.txt", ids), "integrationId": "amplitude"},
		{"file": dir + "/*.parquet", "integrationId": "amplitude", "start": "2026-07-03"},
	} {
		d.replayTopic = d.NewTopic(2)
		d.Settings.Set("sinks.replayed.topic", d.replayTopic)
		spec := harness.Document{"sink": "replayed"}.Set("sourceConfig.source.kafka.topic", d.Topic).Set("sourceConfig.scopes.failed", failed)
		d.RunCtl("run", "-f", d.WriteYAML(spec)).ExpectExitCode(0)
		d.expectReplayed(isInFailedSample)
		d.expectRoutedTo("amplitude")
	}
}

func TestFailedOnlyRun_ReportsMalformedReportsAsGaps(t *testing.T) {
	d := deployArchiver(t)
	replica := d.archiveTraffic()
	reports := slices.Repeat([]string{`{"messageId":"m-1","integration_id":"braze"}`}, 25)
	reports = append(reports, `{"integration_id":"mixpanel"}`, `{"message_id":"m-5","integration_id":"braze"}`, `{"message_id":"m-5","integration_id":"amplitude"}`)
	d.ProduceRecords(d.failuresTopic(), newRecords(reports...))
	d.WaitUntilArchived("failures", d.failuresTopic())
	replica.Stop(d.Timeout)
	d.ProduceRecords(d.failuresTopic(), newRecords(reports...)) // These are in the topic only.

	replay := d.replayArchive("--failed-at", "braze").ExpectExitCode(4)
	expectStdout(t, replay, `"gaps":50`, "the report at offset", "no message_id")
	d.expectReplayed(func(n int) bool { return n == 5 })
	d.replayArchive("--failed-at", "amplitude", "--dry-run").ExpectExitCode(0)
	d.replayArchive("--failed-at", "mixpanel").ExpectExitCode(3).ExpectOutput("is malformed (2 in total)", "no message_id")
}
