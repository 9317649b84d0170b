package state

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// View is the latest committed value of each key in the state topic. Values are decoded on demand.
// It is safe for concurrent use.
type View struct {
	mu          sync.Mutex
	groups      map[string]map[string]storedValue
	failureSets map[string]failureSet  // by group
	epochs      map[string]writerEpoch // by transactional id
	nextOffsets map[int32]int64        // by partition
	addedRunIDs []string               // see ListRunIDsSince
	err         error
	changed     chan struct{}
	stop        func()

	// tombstoneRetention is the topic's delete.retention.ms as a [time.Duration], or zero if it is unknown.
	tombstoneRetention atomic.Int64
}

// storedValue remains after a deletion, so that an older record from the topic does not undo a write
// that a writer in this process has applied directly.
type storedValue struct {
	value     []byte
	partition int32
	offset    int64
	// shadowsLeaderPartition is set if the key also has a record in [LeaderPartition], which a deletion must remove too.
	shadowsLeaderPartition bool
}

// writerEpoch is an uninterrupted series of barriers from one [TransactionalWriter].
type writerEpoch struct {
	writerID    string
	firstOffset int64
	// hasPredecessor is set if another writer used the transactional id before.
	hasPredecessor bool
}

// NewView returns an empty view that follows no topic, for a [MemoryWriter].
func NewView() *View {
	return &View{
		groups:      map[string]map[string]storedValue{},
		failureSets: map[string]failureSet{},
		epochs:      map[string]writerEpoch{},
		nextOffsets: map[int32]int64{},
		changed:     make(chan struct{}),
		stop:        func() {},
	}
}

// Close stops following the topic.
func (v *View) Close() { v.stop() }

// update calls change under the lock, and notifies those who wait.
func (v *View) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	close(v.changed)
	v.changed = make(chan struct{})
}

// applyRecord needs the lock.
func (v *View) applyRecord(record *kgo.Record) {
	v.nextOffsets[record.Partition] = record.Offset + 1
	if record.Attrs.IsControl() {
		return
	}
	v.err = cmp.Or(v.err, checkFormat(record))
	key := parseKey(record.Key)
	transactionalID, isBarrier := strings.CutPrefix(key.Group, barrierPrefix)
	if !isBarrier {
		v.put(key, storedValue{value: slices.Clone(record.Value), partition: record.Partition, offset: record.Offset})
		return
	}
	previous, hasPredecessor := v.epochs[transactionalID]
	if previous.writerID != key.Name {
		v.epochs[transactionalID] = writerEpoch{writerID: key.Name, firstOffset: record.Offset, hasPredecessor: hasPredecessor}
	}
}

// put needs the lock. Offsets of different partitions are not comparable. A key that is in two partitions
// was written to the leader's first, in format 1 or before a run's slices started, so the other partition wins.
func (v *View) put(key Key, next storedValue) {
	group := v.groups[key.Group]
	if group == nil {
		group = map[string]storedValue{}
		v.groups[key.Group] = group
	}
	current, exists := group[key.Name]
	switch {
	case !exists:
		runID, isRun := strings.CutPrefix(key.Group, runPrefix)
		if isRun && (key.Name == recordName || key.Name == claimName) {
			v.addedRunIDs = append(v.addedRunIDs, runID)
		}
	case next.partition == current.partition && next.offset < current.offset:
		return
	case next.partition == current.partition:
		next.shadowsLeaderPartition = current.shadowsLeaderPartition
	case next.partition == LeaderPartition:
		next = current
		next.shadowsLeaderPartition = true
	default:
		next.shadowsLeaderPartition = current.partition == LeaderPartition
	}
	group[key.Name] = next
	v.indexFailure(key, next.value != nil)
}

func (v *View) fail(err error) { v.update(func() { v.err = cmp.Or(v.err, err) }) }

// Err returns why the view is no longer valid, or nil.
func (v *View) Err() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.err
}

// Changed returns a channel that is closed at the next change.
func (v *View) Changed() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.changed
}

// WaitUntil calls condition now and after each change, until it returns true or the view fails.
func (v *View) WaitUntil(ctx context.Context, condition func() bool) error {
	for {
		changed := v.Changed()
		satisfied := condition()
		if err := v.Err(); satisfied || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// waitForOffset waits until the view has read every record before offset.
func (v *View) waitForOffset(ctx context.Context, partition int32, offset int64) error {
	return v.WaitUntil(ctx, func() bool { return v.nextOffset(partition) >= offset })
}

func (v *View) nextOffset(partition int32) int64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.nextOffsets[partition]
}

func (v *View) lookUp(key Key) storedValue {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.groups[key.Group][key.Name]
}

func (v *View) currentEpoch(transactionalID string) writerEpoch {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.epochs[transactionalID]
}

// listNames returns the sorted names in group that have a value.
func (v *View) listNames(group string) (names []string) {
	v.mu.Lock()
	for name, stored := range v.groups[group] {
		if stored.value != nil {
			names = append(names, name)
		}
	}
	v.mu.Unlock()
	slices.Sort(names)
	return names
}
