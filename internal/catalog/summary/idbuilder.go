package summary

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/FastFilter/xorfilter"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

const (
	// maxPartIDs limits the ids that are buffered, and so the memory that building a filter takes.
	maxPartIDs = 1 << 16
	// maxParts limits the size and the false positive rate of a filter. An object with more ids has no filter.
	maxParts = 32
)

// IDBuilder builds the [IDFilters] of one object. The zero value is ready.
type IDBuilder struct {
	users    filterBuilder[uint8]
	messages filterBuilder[uint16]
	// eventCount counts the calls to AddEvent, and mapping is that of their items.
	eventCount int64
	mapping    *eventjson.Mapping
}

// AddEvent adds the ids of item. All items must have the same mapping.
func (b *IDBuilder) AddEvent(item *record.Item) {
	b.eventCount++
	b.mapping = item.Mapping()
	ids := item.Identities()
	for _, id := range ids[:] {
		if id != nil {
			b.users.add(hashID(id))
		}
	}
	if id := item.MessageID(); id != nil {
		b.messages.add(hashID(id))
	}
}

// MemoryBytes returns the size of the builder's buffers.
func (b *IDBuilder) MemoryBytes() int { return b.users.memoryBytes() + b.messages.memoryBytes() }

// Finish returns the filters of an object of eventCount events, or none unless all were added. It empties the builder.
func (b *IDBuilder) Finish(eventCount int64) IDFilters {
	digests := computePathDigests(b.mapping)
	filters := IDFilters{Users: b.users.finish(digests.users), Messages: b.messages.finish(digests.messages)}
	isComplete := b.eventCount == eventCount
	b.eventCount = 0
	if !isComplete {
		return IDFilters{}
	}
	return filters
}

// filterBuilder builds one [IDFilter] whose fingerprints have type T.
type filterBuilder[T xorfilter.Unsigned] struct {
	hashes    []uint64 // not yet in parts
	parts     []byte
	partCount int
	// isAbandoned is set once the filter cannot cover every id.
	isAbandoned bool
}

// workspace is the scratch memory of one build.
type workspace struct {
	fuse  xorfilter.BinaryFuseBuilder
	slots []uint64
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (b *filterBuilder[T]) memoryBytes() int { return 8*cap(b.hashes) + cap(b.parts) }

func (b *filterBuilder[T]) add(hash uint64) {
	b.hashes = append(b.hashes, hash)
	if len(b.hashes) == maxPartIDs {
		b.flushHashes(maxPartIDs * 3 / 4)
	}
}

// flushHashes moves the buffered hashes into a new part, if at least minCount of them are distinct.
func (b *filterBuilder[T]) flushHashes(minCount int) {
	if b.isAbandoned || len(b.hashes) == 0 {
		b.hashes = b.hashes[:0]
		return
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	b.hashes = w.removeDuplicates(b.hashes)
	if len(b.hashes) < minCount {
		return
	}
	part, err := xorfilter.BuildBinaryFuse[T](&w.fuse, b.hashes)
	b.hashes = b.hashes[:0]
	if err != nil || b.partCount == maxParts {
		b.isAbandoned = true
		b.parts = nil
		return
	}
	b.parts = appendPart(b.parts, &part)
	b.partCount++
}

func (b *filterBuilder[T]) finish(pathDigest uint64) (filter IDFilter) {
	b.flushHashes(1)
	if !b.isAbandoned {
		header := []byte{idFilterVersion, byte(binary.Size(T(0)))}
		header = binary.LittleEndian.AppendUint64(header, pathDigest)
		filter = slices.Concat(header, b.parts)
	}
	*b = filterBuilder[T]{hashes: b.hashes[:0], parts: b.parts[:0]}
	return filter
}

// removeDuplicates compacts hashes in place, in linear time. xorfilter fails on keys that repeat often.
func (w *workspace) removeDuplicates(hashes []uint64) []uint64 {
	slotCount := 2 << bits.Len(uint(len(hashes)))
	w.slots = slices.Grow(w.slots[:0], slotCount)[:slotCount]
	slots := w.slots
	clear(slots)
	mask := uint64(slotCount - 1)
	distinct := hashes[:0]
	for _, hash := range hashes {
		index := hash & mask
		for slots[index] != 0 && slots[index] != hash {
			index = (index + 1) & mask
		}
		if slots[index] == 0 {
			slots[index] = hash
			distinct = append(distinct, hash)
		}
	}
	return distinct
}
