package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/eventreplay/replay/test/harness"
)

func (d *archiverDeployment) expectRecordCount(topic string, expected int64) {
	d.t.Helper()
	if count := d.CountRecords(topic); count != expected {
		d.t.Errorf("topic %s has %d records, expected %d", topic, count, expected)
	}
}

func TestArchiveTopics_ArchivesAndReplaysEachTopicSeparately(t *testing.T) {
	d := deployArchiver(t)
	mobile := d.NewTopic(2)
	sinkless := d.NewTopic(1)
	d.Settings.Set("archive.topics", []any{harness.Document{"topic": mobile}, sinkless, d.Namespace + ".missing"})
	d.Settings.Set("sinks.mobile.topic", mobile)
	d.ProduceRecords(d.Topic, newRecords(formatPage(1)))
	d.ProduceRecords(mobile, newRecords(formatPage(2), formatPage(3)))
	d.ProduceRecords(sinkless, newRecords(formatPage(4), formatPage(5), formatPage(6)))
	replica := d.StartLeader()
	d.WaitUntilArchived("archive", d.Topic)
	d.WaitUntilArchived("archive."+mobile, mobile)
	d.WaitUntilArchived("archive."+sinkless, sinkless)
	if count := replica.Metric("replay_archive_events_total", "topic="+mobile); count != 2 {
		t.Errorf("the metric counts %v records of %s, expected 2", count, mobile)
	}
	createReplay := func(source string, flags ...string) *harness.Program {
		return d.RunCtl(append([]string{"create", "replay", source, "--yes", "--wait", "--json"}, flags...)...)
	}

	expectStdout(t, createReplay("archive://"+mobile).ExpectExitCode(0), `"sink":"mobile"`)
	d.expectRecordCount(mobile, 4)
	createReplay("archive://"+mobile, "--sink", "mobile").ExpectExitCode(2).ExpectOutput("has the same source")
	createReplay("archive://" + sinkless).ExpectExitCode(2).ExpectOutput("no sink has the topic " + sinkless)
	createReplay("archive://"+sinkless, "--dry-run").ExpectExitCode(0)
	createReplay("archive://"+d.replayTopic, "--sink", "mobile").ExpectExitCode(2).ExpectOutput("archive.topics")
	createReplay("archive://"+sinkless, "--sink", "replayed").ExpectExitCode(0)
	createReplay("archive", "--sink", "replayed").ExpectExitCode(0)
	createReplay("archive://"+d.Topic, "--sink", "replayed").ExpectExitCode(2).ExpectOutput("has the same source")
	d.expectRecordCount(d.replayTopic, 4)
	d.RunCtl("report-failure", "--integration-id", "crm", "--message-id", "m2", "--source-topic", mobile).ExpectExitCode(0)
	d.RunCtl("report-failure", "--integration-id", "crm", "--message-id", "m4", "--source-topic", sinkless).ExpectExitCode(0)
	createReplay("archive://"+mobile, "--failed-at", "crm", "--from", "-1h").ExpectExitCode(0)
	d.expectRecordCount(mobile, 5)
	if glob := runReplay(d.Deployment, d.dir, "--dry-run").ExpectExitCode(0).ParseRun(); glob.Events.Read != 1 {
		t.Errorf("a glob of the archive read %d events, expected the 1 of ingest.topic", glob.Events.Read)
	}
	expectStdout(t, d.RunCtl("doctor").ExpectExitCode(1), "FAIL archived topic "+d.Namespace+".missing")

	replica.Stop(d.Timeout)
	d.ProduceRecords(sinkless, newRecords(formatPage(7)))
	harness.RequireNoError(t, os.RemoveAll(filepath.Join(d.dir, "_topics", sinkless, "_manifest")))
	expectStdout(t, d.RunCtl("archive", "verify").ExpectExitCode(1), "_topics/"+sinkless)
	d.RunCtl("archive", "rebuild").ExpectExitCode(0)
	if withTail := runReplay(d.Deployment, "archive://"+sinkless, "--dry-run").ExpectExitCode(0).ParseRun(); withTail.Events.Delivered != 4 {
		t.Errorf("delivered %d events, expected 3 from the archive and 1 from the tail", withTail.Events.Delivered)
	}

	d.Settings.Set("archive.topics", []string{sinkless})
	var status struct {
		Topics []struct {
			streamStatus
			Topic  string
			Listed bool
		}
	}
	output := d.RunCtl("archive", "status", "--json").ExpectExitCode(0).Stdout()
	harness.RequireNoError(t, json.Unmarshal([]byte(output), &status))
	if len(status.Topics) != 2 {
		t.Fatalf("the status is %s, expected 2 topics", output)
	}
	for _, topic := range status.Topics {
		isSinkless := topic.Topic == sinkless && topic.Listed && topic.Count == 3 && len(topic.Pending) == 1
		isMobile := topic.Topic == mobile && !topic.Listed && topic.Count == 2
		if !isSinkless && !isMobile {
			t.Errorf("unexpected status %+v", topic)
		}
	}
}
