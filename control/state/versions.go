package state

import "strings"

// RunVersion identifies the stored records of a run, or of the exports with one run id.
type RunVersion struct {
	RunID    string
	IsExport bool
	// Version changes when any of the records does.
	Version int64
}

// ListRunVersions decodes no record, and returns its result in no order. A run may have records but no [RunKeys.Record].
func (v *View) ListRunVersions() []RunVersion {
	v.mu.Lock()
	defer v.mu.Unlock()
	versions := make([]RunVersion, 0, len(v.groups))
	for groupName, group := range v.groups {
		if id, isRun := strings.CutPrefix(groupName, runPrefix); isRun {
			versions = append(versions, RunVersion{RunID: id, Version: computeVersion(group)})
		} else if id, isExport := strings.CutPrefix(groupName, exportPrefix); isExport {
			versions = append(versions, RunVersion{RunID: id, IsExport: true, Version: computeVersion(group)})
		}
	}
	return versions
}

// computeVersion sums the positions of the values. A deletion can keep a value's offset, so it counts too.
func computeVersion(group map[string]storedValue) (version int64) {
	const partitionShift = 48
	for _, stored := range group {
		version += int64(stored.partition)<<partitionShift + 2*(stored.offset+1)
		if stored.value == nil {
			version++
		}
	}
	return version
}
