package scheduler

import (
	"slices"
	"testing"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

func (f *fixture) getHistory(runID string) *schema.History {
	return state.RunKeys(runID).History(schema.Service).GetOrZero(f.View)
}

func TestHistory_HoldsAppliedAndRefusedCommandsAcrossLeaders(t *testing.T) {
	f := newFixture(t, 1)
	f.create("a", config.Spec{})
	f.send(command.Pause, "replay-a")
	f.step()
	f.failOver()
	f.send(command.Cancel, "a")
	f.send(command.Resume, "a")
	f.send(command.Pause, "unknown")
	f.step()

	var actual []string
	for _, entry := range f.getHistory("a").Entries {
		actual = append(actual, entry.Command+":"+entry.Error)
	}
	expected := []string{"pause:", "cancel:", "resume:cannot resume run a: its state is cancelled"}
	if !slices.Equal(actual, expected) {
		t.Errorf("the history is %q, expected %q", actual, expected)
	}
	if count := f.getHistory("unknown").TotalCount; count != 0 {
		t.Errorf("an unknown run has %d history entries, expected none", count)
	}
}

func TestHistory_IsBoundedAndSurvivesExpiry(t *testing.T) {
	const commandCount = schema.MaxHistoryEntries + 20
	f := newFixture(t, 1)
	f.create("a", config.Spec{})
	for range commandCount {
		f.send(command.Cancel, "a")
	}
	f.step()
	f.commit(f.View.BuildExpiryEntries(f.View.FindRun("a"))...)

	history := f.getHistory("a")
	if len(history.Entries) != schema.MaxHistoryEntries || history.TotalCount != commandCount {
		t.Fatalf("the history has %d of %d entries, expected %d of %d", len(history.Entries), history.TotalCount, schema.MaxHistoryEntries, commandCount)
	}
	if offset := history.Entries[schema.MaxHistoryEntries-1].Position.Offset; offset != commandCount {
		t.Errorf("the last entry has offset %d, expected %d", offset, commandCount)
	}
}

func TestHandleCommand_StoresExportWithoutReservingItsID(t *testing.T) {
	f := newFixture(t, 1)
	export := &schema.Export{RunID: "a", Spec: new(config.Spec), ProcessStartedAt: f.now, UpdatedAt: f.now}
	f.HandleCommand(command.Received{Command: &command.Command{Type: command.RecordExport, RunID: "a"}, Export: export}, f.now)
	f.create("a", config.Spec{})
	f.expectActions(f.step(), "start a")

	f.commit(f.View.BuildExportExpiryEntries(f.now, 10)...)
	if stored := f.View.ListExports("a"); len(stored) != 1 || stored[0].Spec == nil {
		t.Fatalf("the exports are %+v, expected one with a spec", stored)
	}
	f.commit(f.View.BuildExportExpiryEntries(f.now.Add(1), 10)...)
	if stored := f.View.ListExports("a"); len(stored) != 1 || stored[0].Spec != nil {
		t.Errorf("after expiry the exports are %+v, expected one without a spec", stored)
	}
}
