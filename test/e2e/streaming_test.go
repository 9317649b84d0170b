package e2e

import (
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
)

func TestArchiveReplay_StreamsInTimeOrderAndResumesWithoutFinishedObjects(t *testing.T) {
	d := deployArchiver(t)
	topic := d.NewTopic(1)
	d.Settings.Set("sinks.replayed.topic", topic)
	const archivedCount = archiveEventCount - 20
	d.archiveRecords(slices.Collect(d.traffic.Records(0, archivedCount))...)
	d.ProduceRecords(d.Topic, d.traffic.Records(archivedCount, archiveEventCount)) // the tail has no time bounds

	args := []string{"run", "archive", "--sink", "replayed", "--yes", "--replay-id", "ordered", "--json"}
	interrupted := d.Start("replayctl", append(args, "--rate", "500")...)
	d.WaitUntil("the first two of four hours to be delivered", func() bool {
		runs := d.List()
		return interrupted.Exited() || (len(runs) > 0 && runs[0].Events.Delivered > archiveEventCount/2)
	})
	interrupted.Signal(syscall.SIGINT)
	d.WaitUntil("the run to exit", interrupted.Exited)

	finishedPaths := d.listFiles(sample.StartTime.Format("date=2006-01-02/hour=15/"))
	if len(finishedPaths) == 0 {
		t.Fatal("found no object of the first hour")
	}
	for _, path := range finishedPaths {
		harness.RequireNoError(t, os.Remove(path))
	}
	result := d.RunCtl(append(args, "--rate", "500")...).ExpectExitCode(0).ParseRun()
	if result.Events.Read != archiveEventCount {
		t.Errorf("got the counters %+v, expected %d events", result.Events, archiveEventCount)
	}

	var expected, actual []string
	for n := range archiveEventCount {
		expected = append(expected, d.traffic.Value(n))
	}
	for record := range d.Records(topic) {
		actual = append(actual, record.Value)
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("got %d records, expected the %d events of all write keys and partitions in time order", len(actual), len(expected))
	}
}
