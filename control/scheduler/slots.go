package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

const (
	// maxConcurrentDryRuns is the number of slots for runs that deliver nothing, so that none waits behind a real run.
	maxConcurrentDryRuns = 2
	// maxConcurrentUrgentRuns is the number of slots for urgent runs, in addition to maxConcurrentRuns.
	maxConcurrentUrgentRuns = 2
)

func (s *Scheduler) countSlots(pool schema.SlotPool) int {
	switch {
	case s.Owner == schema.Foreground:
		return 1
	case pool == schema.UrgentPool:
		return maxConcurrentUrgentRuns
	case pool == schema.DryRunPool:
		return maxConcurrentDryRuns
	}
	return s.MaxConcurrentRuns
}

// computeMemoryDivisor returns [Start.MemoryDivisor]. A running attempt's budget cannot shrink, so each pool has its
// own. That of the urgent pool is half as large, because it adds to the memory of a service that is already busy.
func (s *Scheduler) computeMemoryDivisor(run *schema.Run) int {
	pool := run.GetSlotPool()
	if pool == schema.UrgentPool && s.Owner == schema.Service {
		return 2 * maxConcurrentUrgentRuns
	}
	return s.countSlots(pool)
}

// fillSlots starts queued runs in order. A paused run occupies a slot, so the runs behind it wait.
func (s *Scheduler) fillSlots(now time.Time) {
	holders := schema.SlotHolders{}
	for _, run := range s.active {
		if run.HasSlot {
			pool := run.GetSlotPool()
			holders[pool] = append(holders[pool], run.ID)
		}
	}
	blockers := schema.SlotHolders{}
	for _, run := range slices.Clone(s.active) {
		if run.HasSlot || run.IsVerifying() {
			continue
		}
		pool := run.GetSlotPool()
		if len(holders[pool]) >= s.countSlots(pool) {
			blockers[pool] = holders[pool]
			continue
		}
		if run.State == schema.Queued {
			s.startRun(run, now)
		}
		if !run.State.IsEnded() {
			holders[pool] = append(holders[pool], run.ID)
		}
	}
	s.saveSlotHolders(blockers)
}

// saveSlotHolders stores one record for all queued runs, so that a change of holder does not rewrite each of them.
func (s *Scheduler) saveSlotHolders(holders schema.SlotHolders) {
	if s.Owner != schema.Service {
		return
	}
	stored := state.SlotHoldersKey.GetOrZero(s.View)
	if !maps.EqualFunc(*stored, holders, slices.Equal) {
		s.AddEntry(state.SlotHoldersKey.Set(&holders))
	}
}
