package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/oracle"
)

func TestArchiveReplay_OpensOnlyObjectsThatMayHoldID(t *testing.T) {
	d := deployArchiver(t)
	var records []*kgo.Record
	for n := range 6 { // each write key has its own object
		value := fmt.Sprintf(`{"type":"page","writeKey":"key-%d","anonymousId":"a%d","messageId":"m%d"}`, n/2, n, n)
		records = append(records, newRecordAt(time.Now(), value))
	}
	d.archiveRecords(records...)

	program := d.RunCtl("run", "archive", "--dry-run", "--message-id", "m5", "--message-id", "m9", "--write-key", "key-2", "--write-key", "key-0")
	expectStdout(t, program.ExpectExitCode(0), "message ids m5, m9", "not read 1 objects", `matched nothing messageIds "m9"`)
	if unmatchedCount := strings.Count(program.Stdout(), "matched nothing"); unmatchedCount != 1 {
		t.Errorf("got %d unmatched values, expected only the message id\n%s", unmatchedCount, program)
	}

	run := d.replayArchive("--user-id", "a2").ExpectExitCode(0).ParseRun()
	if expected := (oracle.Counters{Read: 6, Delivered: 1, Filtered: 5}); run.Events != expected || run.Reasons["user_id"] != 5 || run.Pruned.Events != 4 {
		t.Errorf("got %+v, expected %+v, with 4 events pruned", run, expected)
	}
	d.expectReplayedIDs("m2")
}
