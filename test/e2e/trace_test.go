package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/harness"
)

// expectTrace compares the traced events with expected, each as "message id, storage, failure count, ids of the replaying runs".
func expectTrace(t *testing.T, trace *harness.Program, expected ...string) {
	t.Helper()
	var events []struct {
		MessageID             string `json:"message_id"`
		Archived, Quarantined bool
		Failures              []json.RawMessage
		Replays               []struct {
			RunID string `json:"run_id"`
		}
	}
	harness.RequireNoError(t, json.Unmarshal([]byte(trace.Stdout()), &events))
	var actual []string
	for _, event := range events {
		storage := "tail"
		if event.Quarantined {
			storage = "quarantined"
		} else if event.Archived {
			storage = "archived"
		}
		if event.Failures == nil || event.Replays == nil {
			t.Errorf("event %q lacks an array\n%s", event.MessageID, trace)
		}
		actual = append(actual, fmt.Sprintf("%s %s %d %v", event.MessageID, storage, len(event.Failures), event.Replays))
	}
	if events == nil || !slices.Equal(actual, expected) {
		t.Errorf("the traced events are %q, expected %q\n%s", actual, expected, trace)
	}
}

func TestTrace_FindsEventsWithTheirFailuresAndReplays(t *testing.T) {
	d := deployArchiver(t)
	start := time.Now().Add(-time.Hour)
	var records []*kgo.Record
	for i, value := range []string{
		`{"type":"page","writeKey":"web","userId":"ann","messageId":"valid"}`,
		`{"type":"page","writeKey":"other","userId":"bob","messageId":"unrelated"}`,
		`{"type":"page","userId":"ann","messageId":"keyless"}`,
		`{"type":"page","userId":"ann","messageId":"truncated",`,
		`{"writeKey":"web","batch":[{"type":"page","userId":"bob","messageId":"b1"},{"type":"page","anonymousId":"ann","messageId":"b2"}]}`,
		`{"type":"page","writeKey":"web","userId":"ann","messageId":"pending"}`,
	} {
		records = append(records, newRecordAt(start.Add(time.Duration(i)*time.Minute), value))
	}
	d.archiveRecords(records[:5]...)
	d.ProduceRecords(d.Topic, slices.Values(records[5:]))
	d.RunCtl("report-failure", "--integration-id", "crm", "--message-id", "valid", "--reason", "HTTP 503\x1b[2J").ExpectExitCode(0)
	d.replayArchive("--failed-at", "crm", "--replay-id", "redelivery").ExpectExitCode(0)
	trace := func(flags ...string) *harness.Program {
		return d.RunCtl(append([]string{"trace", "--json"}, flags...)...)
	}

	expectTrace(t, trace("--user-id", "ann").ExpectExitCode(0),
		"valid archived 1 [{redelivery}]", "keyless quarantined 0 []", " quarantined 0 []", "b2 quarantined 0 []", "pending tail 0 []")
	expectTrace(t, trace("--user-id", "ann", "--limit", "1").ExpectExitCode(0).ExpectOutput("not shown: 4"), "pending tail 0 []")
	expectTrace(t, trace("--message-id", "truncated").ExpectExitCode(0), "truncated quarantined 0 []")
	expectTrace(t, trace("--message-id", "valid", "--from", "-5m").ExpectExitCode(0).ExpectOutput("no event matches"))
	expectStdout(t, d.RunCtl("trace", "--message-id", "valid").ExpectExitCode(0),
		"write_key=web/", "line 1", `at crm (redelivered): HTTP 503\x1b[2J`, "to crm by run redelivery")
	trace().ExpectExitCode(2).ExpectOutput("--message-id", "--user-id")

	// The id filters prune the deleted object, unless it may hold the id.
	harness.RequireNoError(t, os.Remove(d.listFiles("write_key=other")[0]))
	expectTrace(t, trace("--message-id", "valid").ExpectExitCode(0), "valid archived 1 [{redelivery}]")
	expectTrace(t, trace("--message-id", "unrelated").ExpectExitCode(4).ExpectOutput("gap", "write_key=other"))
}

func TestTrace_RespectsSuppressionLists(t *testing.T) {
	d := deployArchiver(t)
	d.Settings.Set("suppress", []string{harness.WriteFile(t, t.TempDir(), "deleted.txt", "gone\n")})
	d.archiveRecords(
		newRecordAt(time.Now(), `{"type":"page","writeKey":"web","userId":"gone","anonymousId":"device","messageId":"hidden"}`),
		newRecordAt(time.Now(), `{"type":"page","userId":"gone",`),
		newRecordAt(time.Now(), `{"type":"page","writeKey":"web","anonymousId":"device","messageId":"shown"}`))

	expectTrace(t, d.RunCtl("trace", "--json", "--user-id", "device").ExpectExitCode(0).ExpectOutput("their user: 1"), "shown archived 0 []")
	expectTrace(t, d.RunCtl("trace", "--json", "--user-id", "gone").ExpectExitCode(0).ExpectOutput("their user: 2"))
	d.Settings.Set("suppress", []string{})
	d.RunCtl("trace", "--message-id", "hidden").ExpectExitCode(2).ExpectOutput("suppress", "is set for the service")
}
