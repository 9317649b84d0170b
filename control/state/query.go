package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/eventreplay/replay/internal/schema"
)

// ListSecretIDs returns the ids of the stored secrets, sorted.
func (v *View) ListSecretIDs() []string { return v.listNames(secretsGroup) }

// FindSecret returns a stored secret, or nil.
func (v *View) FindSecret(id string) *schema.EncryptedSecret { return SecretKey(id).Get(v) }

// ListSharedRunIDs returns the ids of the runs whose slices may have work.
func (v *View) ListSharedRunIDs() []string { return v.listNames(sharedGroup) }

// ListCancelRequestIDs returns the ids of the runs that have a [RunKeys.CancelRequest].
func (v *View) ListCancelRequestIDs() []string { return v.listNames(cancelGroup) }

// ListRunIDsSince returns a log from position on. The view appends a run's id to the log when it first
// receives the run's claim, and again for its record. The caller must not change the result.
func (v *View) ListRunIDsSince(position int) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clip(v.addedRunIDs[position:])
}

// FindRun returns the run with this id, or else the refusal, or nil.
func (v *View) FindRun(id string) *schema.Run {
	if run := RunKeys(id).Record().Get(v); run != nil {
		return run
	}
	return RunKeys(id).Refusal().Get(v)
}

// ListRunIDs returns the ids of all runs and refusals, in no order.
func (v *View) ListRunIDs() (ids []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for groupName, group := range v.groups {
		id, isRun := strings.CutPrefix(groupName, runPrefix)
		if !isRun {
			continue
		}
		keys := RunKeys(id)
		if group[keys.Record().Name].value != nil || group[keys.Refusal().Name].value != nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// ListRuns returns all runs and refusals, oldest first.
func (v *View) ListRuns() (runs []*schema.Run) {
	for _, id := range v.ListRunIDs() {
		if run := v.FindRun(id); run != nil {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b *schema.Run) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.CommandOffset, b.CommandOffset))
	})
	return runs
}

// ListFailures returns up to limit of a run's failed objects, in archive order.
func (v *View) ListFailures(runID string, limit int) (failures []*schema.ObjectFailure) {
	for _, objectIndex := range v.listFailedIndexes(runID, limit) {
		if failure := RunKeys(runID).Failure(objectIndex).Get(v); failure != nil {
			failures = append(failures, failure)
		}
	}
	return failures
}

// SliceStatus is the stored state of one slice.
type SliceStatus struct {
	schema.Activity
	Finished       bool
	DeliveredCount int64
}

// NeedsConfirmation reports whether the slice may still commit events under a revision before revision.
func (s SliceStatus) NeedsConfirmation(revision int) bool {
	return !s.Finished && s.Revision < revision
}

// ReadSlices returns the sum of the checkpoints of a run's slices, and the status of each slice by index.
func (v *View) ReadSlices(runID string, plan *schema.Plan) (total schema.Checkpoint, statuses []SliceStatus) {
	keys := RunKeys(runID)
	for slice := range max(1, plan.SliceCount) {
		checkpoint := keys.Checkpoint(slice).GetOrZero(v)
		statuses = append(statuses, SliceStatus{
			Activity:       *keys.Activity(slice).GetOrZero(v),
			Finished:       checkpoint.Finished,
			DeliveredCount: checkpoint.Events.Delivered,
		})
		if slice == 0 {
			total = *checkpoint
			continue
		}
		total.Merge(&checkpoint.Progress)
		if checkpoint.At.After(total.At) {
			total.At = checkpoint.At
		}
	}
	return total, statuses
}

// ReadCounters returns a run's final counters, or else its current ones.
func (v *View) ReadCounters(run *schema.Run) schema.RunCounters {
	if run.Counters != nil {
		return *run.Counters
	}
	plan := RunKeys(run.ID).Plan().GetOrZero(v)
	total, _ := v.ReadSlices(run.ID, plan)
	return schema.NewRunCounters(plan, &total.Progress)
}

// BuildSharedLimitsTombstones returns the entries that delete the [RunKeys.SharedLimits] of each
// cancelled run whose slices have all confirmed the cancellation.
func (v *View) BuildSharedLimitsTombstones() (entries []Entry) {
	for _, runID := range v.ListSharedRunIDs() {
		keys := RunKeys(runID)
		run := keys.Record().GetOrZero(v)
		if run.State != schema.Cancelled || run.Stopping {
			continue
		}
		plan := keys.Plan().GetOrZero(v)
		_, statuses := v.ReadSlices(runID, plan)
		needsConfirmation := func(status SliceStatus) bool { return status.NeedsConfirmation(run.Revision) }
		if plan.SliceCount == 0 || !slices.ContainsFunc(statuses, needsConfirmation) {
			entries = append(entries, keys.SharedLimits().Delete())
		}
	}
	return entries
}

// BuildExpiryEntries returns the entries that leave only a run's id, outcome and history, whichever writers stored its records.
func (v *View) BuildExpiryEntries(run *schema.Run) (entries []Entry) {
	keys := RunKeys(run.ID)
	recordKey := Key(keys.Record())
	if run.State != schema.Invalid {
		expired := *run
		expired.Counters = new(v.ReadCounters(run))
		expired.Spec = nil
		expired.Snapshot = nil
		expired.Expired = true
		entry := keys.Record().Set(&expired)
		entry.Partition = new(v.lookUp(recordKey).partition)
		entries = append(entries, entry)
	}
	for _, name := range v.listNames(recordKey.Group) {
		key := keys.key(name)
		if key == recordKey || key == Key(keys.Claim()) || strings.HasPrefix(name, historyPrefix) {
			continue
		}
		stored := v.lookUp(key)
		entries = append(entries, Entry{Key: key, Partition: &stored.partition})
		if stored.shadowsLeaderPartition {
			entries = append(entries, Entry{Key: key, Partition: new(LeaderPartition)})
		}
	}
	if keys.SharedLimits().Exists(v) {
		entries = append(entries, keys.SharedLimits().Delete())
	}
	return entries
}
