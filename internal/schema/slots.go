package schema

// SlotPool is a set of concurrency slots. A run waits only for runs in its own pool.
type SlotPool string

// The pools.
const (
	RegularPool SlotPool = "regular"
	UrgentPool  SlotPool = "urgent"
	DryRunPool  SlotPool = "dry_run"
)

// GetSlotPool returns the pool of a run that has a spec.
func (r *Run) GetSlotPool() SlotPool {
	switch {
	case r.Spec.DryRun:
		return DryRunPool
	case r.Spec.Urgent:
		return UrgentPool
	}
	return RegularPool
}

// SlotHolders holds the ids of the runs that occupy the slots of each pool in which a run is queued.
type SlotHolders map[SlotPool][]string
