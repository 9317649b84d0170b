package main

import (
	"encoding/json"

	"github.com/eventreplay/replay/test/harness"
)

// userFilterRate is the false positive rate of an id filter, for one id.
const userFilterRate = 1.0 / 256

func measureErasure(b *bench) {
	a := b.loadLargeArchive()
	b.uploadLargeArchive(a)
	var status struct{ Events struct{ Objects int } }
	harness.RequireNoError(b, json.Unmarshal([]byte(b.RunCtl("archive", "status", "--json").ExpectExitCode(0).Stdout()), &status))

	n := a.eventCount / 3
	program := b.RunCtl("archive", "erase", "--user-id", a.getUserID(n), "--yes", "--json").ExpectExitCode(0)
	var receipt struct {
		EventCount     int `json:"events_erased"`
		OpenedCount    int `json:"objects_opened"`
		RewrittenCount int `json:"objects_rewritten"`
	}
	harness.RequireNoError(b, json.Unmarshal([]byte(program.Stdout()), &receipt))
	if expected := len(a.listUserEvents(n)); receipt.EventCount != expected {
		b.Fatalf("erased %d events, expected %d\n%s", receipt.EventCount, expected, program)
	}
	b.recordUsage("replayctl archive erase", program.Usage())
	b.Logf("rewrote %d of %d objects", receipt.RewrittenCount, status.Events.Objects)
	// The user has two ids. The limit is twice the mean, and a margin for a small archive.
	meanFalsePositives := 2 * userFilterRate * float64(status.Events.Objects)
	b.recordAtMost("objects opened", float64(receipt.OpenedCount), float64(receipt.RewrittenCount)+2*meanFalsePositives+5)
}
