package scheduler

import (
	"slices"
	"testing"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/schema"
)

func (f *fixture) expectBlockers(runID string, expected ...string) {
	f.t.Helper()
	if actual := report.Build(f.View, f.View.FindRun(runID), 0).BlockedBy; !slices.Equal(actual, expected) {
		f.t.Errorf("run %s is blocked by %q, expected %q", runID, actual, expected)
	}
}

func TestSchedule_UrgentRunsHaveTheirOwnSlotsAndShareMaxRate(t *testing.T) {
	f := newFixture(t, 1)
	f.settings.Ingest.MaxRate = 900
	f.create("backfill", config.Spec{})
	f.create("next", config.Spec{})
	f.expectActions(f.step(), "start backfill")
	for _, id := range []string{"u1", "u2", "u3"} {
		f.create(id, config.Spec{Urgent: true, Order: config.OrderNone})
	}
	decision := f.step()
	f.expectActions(decision, "start u1, start u2")
	for _, start := range decision.Start {
		if start.MemoryDivisor != 4 || start.Run.Snapshot.MaxSlices != 0 {
			t.Errorf("run %s has memory divisor %d and %d slices, expected 4 and none", start.Run.ID, start.MemoryDivisor, start.Run.Snapshot.MaxSlices)
		}
	}
	for id, limits := range decision.Limits {
		if limits.Rate != 300 {
			t.Errorf("run %s has rate %v, expected 300", id, limits.Rate)
		}
	}
	f.expectBlockers("next", "backfill")
	f.expectBlockers("u3", "u1", "u2")
	f.expectBlockers("u1")

	f.send(command.Cancel, "u1")
	f.expectActions(f.step(), "start u3, stop u1")
	f.expectBlockers("next", "backfill")
}

func TestSchedule_RunPausedInTheQueueBlocksLaterRuns(t *testing.T) {
	f := newFixture(t, 1)
	f.create("a", config.Spec{})
	f.send(command.Pause, "a")
	f.create("b", config.Spec{})
	f.expectActions(f.step(), "")
	f.expectBlockers("b", "a")
	f.Schedule(f.now)
	if entries := f.TakeChanges().Entries; len(entries) != 0 {
		t.Errorf("an unchanged queue wrote %d entries, expected none", len(entries))
	}
}

func TestEnqueue_UrgentDoesNotChangeIdentity(t *testing.T) {
	f := newFixture(t, 1)
	f.create("a", config.Spec{})
	f.create("a", config.Spec{Urgent: true})
	f.step()
	f.expectStored("a=running")

	spec := *f.View.FindRun("a").Spec
	spec.Urgent = true
	if err := f.Enqueue(schema.NewRun("b", schema.Service, &spec, f.now), f.Position().Offset); err == nil {
		t.Error("an urgent duplicate was accepted, expected a refusal")
	}
}
