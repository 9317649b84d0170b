package upgrade

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
)

const (
	ingestPartitionCount = 2
	// The release archives the events numbered below capturedEventCount, and the current replayd the others.
	capturedEventCount = 120
	totalEventCount    = 180
	// rollupEntryCount is how many index entries of one partition the archiver merges into a rollup.
	rollupEntryCount = 100
)

// failureIntervals says which events failed at each integration: those whose number is a multiple of the interval.
var failureIntervals = map[string]int{"amplitude": 7, "braze": 9}

func getLiveEventTime(number int) time.Time {
	return firstEventTime.Add(time.Duration(number) * time.Minute)
}

// formatLiveEvents returns the events numbered from 0 up to end whose number is a multiple of interval.
func formatLiveEvents(end, interval int) (lines []string) {
	for number := 0; number < end; number += interval {
		lines = append(lines, formatEvent(number, getLiveEventTime(number)))
	}
	return lines
}

// sendLiveEvents produces the events numbered from start up to end, and a report for each failure among them.
func (s *scenario) sendLiveEvents(start, end int) {
	var events, reports []*kgo.Record
	for number := start; number < end; number++ {
		receivedAt := getLiveEventTime(number)
		line := formatEvent(number, receivedAt)
		fields := decodeJSON[event](s.t, line)
		events = append(events, kgo.KeyStringRecord(fields.UserID, line))
		for integrationID, interval := range failureIntervals {
			if number%interval != 0 {
				continue
			}
			report, err := json.Marshal(harness.Document{"message_id": fields.MessageID, "write_key": fields.WriteKey,
				"integration_id": integrationID, "received_at": receivedAt, "failed_at": receivedAt.Add(time.Second), "reason": "HTTP 503"})
			harness.RequireNoError(s.t, err)
			reports = append(reports, kgo.SliceRecord(report))
		}
	}
	s.ProduceRecords(s.Topic, slices.Values(events))
	s.ProduceRecords(s.getTopicName("failures"), slices.Values(reports))
}

func (s *scenario) waitUntilArchived() {
	s.WaitUntilArchived("archive", s.Topic)
	s.WaitUntilArchived("failures", s.getTopicName("failures"))
}

// captureArchive archives half of the events with each codec, and quarantines one event and one failure report.
// The index gets both kinds of file: entries, and a rollup.
func captureArchive(c *capturer) {
	archiveDir := c.t.TempDir()
	c.Settings.Set("archive", harness.Document{"url": archiveDir, "flushInterval": "50ms", "compression": "gzip"})
	service := c.startReleasedService()
	c.sendLiveEvents(0, capturedEventCount/2)
	for _, topic := range []string{c.Topic, c.getTopicName("failures")} {
		c.ProduceRecords(topic, slices.Values([]*kgo.Record{kgo.StringRecord("malformed record")}))
	}
	c.waitUntilArchived()
	indexFiles := archiveDir + "/_manifest/events/*/*/*"
	// The archiver skips a replayed record, so each flush of one adds an index entry and no object.
	replayed := recordFixture{Value: new("{}"), Headers: [][2]string{{"replay-run-id", "earlier"}}}
	c.WaitUntil("enough index entries for a rollup", func() bool {
		c.produceRecords("ingest", []recordFixture{replayed})
		return countFiles(indexFiles+".entry") > rollupEntryCount+5
	})
	service.terminate()

	// One start writes the rollup, and the next deletes the entries that it replaces.
	service = c.startReleasedService()
	c.WaitUntil("a rollup", func() bool { return countFiles(indexFiles+".rollup") > 0 })
	service.terminate()
	c.Settings.Set("archive.compression", "zstd")
	service = c.startReleasedService()
	c.WaitUntil("the replaced entries to be deleted", func() bool { return countFiles(indexFiles+".entry") < 10 })
	c.sendLiveEvents(capturedEventCount/2, capturedEventCount)
	c.waitUntilArchived()
	service.terminate()
	harness.WriteFile(c.t, c.fixtureDir, "status.json", c.runReleasedCtl(0, "archive", "status", "--json"))
	c.saveDirectory("archive", archiveDir)
	c.saveTopics()
}

func TestArchive_ReplaysAndAppends(t *testing.T) {
	runScenario(t, "archive", captureArchive, func(t *testing.T, s *scenario) {
		s.loadArchive()
		s.Settings.Set("archive.flushInterval", "200ms")
		// As after the topics' retention, the captured events and reports are only in the archive.
		s.deleteRecords(s.Topic)
		s.deleteRecords(s.getTopicName("failures"))

		expectedStatus := decodeJSON[map[string]any](t, readFile(t, s.getFixturePath("status.json")))
		status := decodeJSON[map[string]any](t, s.RunCtl("archive", "status", "--json").ExpectExitCode(0).Stdout())
		s.verifyMembers("archive status", status, expectedStatus)
		s.verifyArchive("captured", capturedEventCount)
		s.verifyFailedReplay("amplitude", capturedEventCount)

		s.StartLeader()
		s.sendLiveEvents(capturedEventCount, totalEventCount)
		s.waitUntilArchived()
		s.verifyArchive("appended", totalEventCount)
		s.verifyFailedReplay("braze", totalEventCount)
		s.verifyErasure("u-12")
	})
}

// verifyErasure erases a user who has events in the objects of both releases.
func (s *scenario) verifyErasure(userID string) {
	s.t.Helper()
	s.RunCtl("archive", "erase", "--user-id", userID, "--yes").ExpectExitCode(0)
	if keys := s.FindText(s.OpenArchive(), userID); keys != nil {
		s.t.Errorf("user %s remains in %q", userID, keys)
	}
	s.RunCtl("archive", "verify").ExpectExitCode(0)
	expected := slices.DeleteFunc(formatLiveEvents(totalEventCount, 1), func(line string) bool { return strings.Contains(line, userID) })
	_, records := s.replayArchive("erased")
	var actual []string
	for _, record := range records {
		actual = append(actual, record.Value)
	}
	if !maps.EqualFunc(groupByUser(s.t, actual), groupByUser(s.t, expected), slices.Equal) {
		s.t.Errorf("the replay has %d events, expected the %d of the other users", len(actual), len(expected))
	}
}

// deleteRecords moves the start offset of each of a topic's partitions to its end offset.
func (s *scenario) deleteRecords(topic string) {
	var offsets kadm.Offsets
	for partition, end := range s.WaitForStableEnd(topic) {
		offsets.AddOffset(topic, int32(partition), end, -1)
	}
	responses, err := s.Admin.DeleteRecords(s.t.Context(), offsets)
	harness.RequireNoError(s.t, err)
	harness.RequireNoError(s.t, responses.Error())
}

// replayArchive runs a foreground replay of the source archive onto a new topic, and returns the topic's records.
// The run is partial, because it rejects the quarantined record.
func (s *scenario) replayArchive(runID string) (harness.Run, []oracle.Record) {
	s.t.Helper()
	s.createTopic(runID, sinkPartitionCount, nil)
	s.addSinks(runID)
	replay := s.RunCtl("run", "archive", "--replay-id", runID, "--sink", runID, "--yes", "--json")
	run := replay.ExpectExitCode(4).ParseRun()
	if run.Objects.Failed > 0 || !strings.Contains(replay.Stdout(), `"gaps":0,`) {
		s.t.Errorf("run %s: expected no gap and no failed object\n%s", runID, replay)
	}
	return run, slices.Collect(s.Records(s.getTopicName(runID)))
}

// verifyArchive checks that the archive holds the first eventCount live events and their failure reports.
func (s *scenario) verifyArchive(runID string, eventCount int) {
	s.t.Helper()
	s.RunCtl("archive", "verify").ExpectExitCode(0)

	type coverage struct {
		Count            int      `json:"count"`
		QuarantinedCount int      `json:"kept_aside"`
		Gaps             []string `json:"gaps"`
	}
	status := decodeJSON[struct{ Events, Failures coverage }](s.t, s.RunCtl("archive", "status", "--json").ExpectExitCode(0).Stdout())
	reportCount := 0
	for _, interval := range failureIntervals {
		reportCount += len(formatLiveEvents(eventCount, interval))
	}
	verifyCoverage := func(log string, actual coverage, expectedCount int) {
		if actual.Count != expectedCount || actual.QuarantinedCount != 1 || len(actual.Gaps) > 0 {
			s.t.Errorf("archive status of %s is %+v, expected count %d, 1 quarantined record and no gaps", log, actual, expectedCount)
		}
	}
	verifyCoverage("events", status.Events, eventCount)
	verifyCoverage("failures", status.Failures, reportCount)

	lines := formatLiveEvents(eventCount, 1)
	expected := s.Expect(writeLines(s.t, lines), oracle.Replay{RunID: runID, Order: oracle.None})
	expected.Counters.Read++ // the quarantined record
	expected.Counters.Rejected++
	run, records := s.replayArchive(runID)
	s.verifyRecords(run, slices.Values(records), expected)
	var replayedLines []string
	for _, record := range records {
		replayedLines = append(replayedLines, record.Value)
	}
	if !maps.EqualFunc(groupByUser(s.t, replayedLines), groupByUser(s.t, lines), slices.Equal) {
		s.t.Errorf("run %s: a user's events within a write key are out of order:\n%s", runID, strings.Join(replayedLines, "\n"))
	}
}

// groupByUser groups events by write key and user, which is the scope of the archive's ordering guarantee.
func groupByUser(t *testing.T, lines []string) map[string][]string {
	t.Helper()
	groups := map[string][]string{}
	for _, line := range lines {
		fields := decodeJSON[event](t, line)
		key := fields.WriteKey + "/" + fields.UserID
		groups[key] = append(groups[key], line)
	}
	return groups
}

// verifyFailedReplay checks that --failed-at delivers those of the first eventCount events that failed at integrationID.
func (s *scenario) verifyFailedReplay(integrationID string, eventCount int) {
	s.t.Helper()
	failedDir := writeLines(s.t, formatLiveEvents(eventCount, failureIntervals[integrationID]))
	expected := s.Expect(failedDir, oracle.Replay{RunID: integrationID, Order: oracle.None, IntegrationIDs: []string{integrationID}})
	s.createTopic(integrationID, sinkPartitionCount, nil)
	s.addSinks(integrationID)
	// The quarantined report names no integration, so it is a gap in every failed-only run.
	replay := s.RunCtl("run", "archive", "--replay-id", integrationID, "--sink", integrationID, "--yes", "--json", "--failed-at", integrationID)
	run := replay.ExpectExitCode(4).ParseRun()
	if report := replay.Stdout(); !strings.Contains(report, `"gaps":1,`) || !strings.Contains(report, "is malformed") {
		s.t.Errorf("run %s: got %s, expected one gap for the malformed report", run.ID, report)
	}
	records := slices.Collect(s.Records(s.getTopicName(integrationID)))
	// The number of other events that the run reads and filters depends on which objects it can skip.
	expected.Counters.Filtered = run.Events.Filtered
	expected.Counters.Read += run.Events.Filtered
	s.verifyRecords(run, slices.Values(records), expected)
}
