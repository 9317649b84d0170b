package state

import (
	"math/bits"
	"strconv"
	"strings"
)

// objectIndexBits covers the eight digits of a failure's key.
const objectIndexBits = 27

// failureSet is a bitmap of the object indexes that have a failure record in one run.
// It yields the first failures in order without a scan of all of the run's keys.
type failureSet []uint64

// indexFailure records whether key has a value, if it is the key of a failure. It needs the lock.
func (v *View) indexFailure(key Key, hasValue bool) {
	digits, isFailure := strings.CutPrefix(key.Name, failurePrefix)
	if !isFailure {
		return
	}
	objectIndex, err := strconv.ParseUint(digits, 10, objectIndexBits)
	if err != nil {
		return
	}
	set := v.failureSets[key.Group]
	wordIndex := int(objectIndex / 64)
	if wordIndex >= len(set) {
		set = append(set, make(failureSet, wordIndex+1-len(set))...)
		v.failureSets[key.Group] = set
	}
	mask := uint64(1) << (objectIndex % 64)
	if hasValue {
		set[wordIndex] |= mask
	} else {
		set[wordIndex] &^= mask
	}
}

// listFailedIndexes returns the lowest indexes, up to limit, of a run's failed objects.
func (v *View) listFailedIndexes(runID string, limit int) (objectIndexes []int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for wordIndex, word := range v.failureSets[runPrefix+runID] {
		for ; word != 0; word &= word - 1 {
			if len(objectIndexes) == limit {
				return objectIndexes
			}
			objectIndexes = append(objectIndexes, 64*wordIndex+bits.TrailingZeros64(word))
		}
	}
	return objectIndexes
}
