package summary

import (
	"encoding/binary"
	"time"

	"github.com/eventreplay/replay/internal/record"
)

// Limits of [Summary.Groups].
const (
	maxGroups    = 4096
	maxNameBytes = 200
)

// Builder builds the [Summary] of one object. The zero value is ready. It is not safe for concurrent use.
type Builder struct {
	summary      Summary
	groupIndexes map[string]int // into summary.Groups, by the length of the write key, the write key and the name
	groupKey     []byte
	// cachedGroups holds the index of the latest group for each result of computeCacheSlot.
	cachedGroups [cacheSlotCount]uint16
	ids          IDBuilder
	presentPaths uint64 // the complement of summary.AbsentPaths
}

// AddMalformed counts an item that is not a JSON object in UTF-8.
func (b *Builder) AddMalformed() { b.summary.MalformedCount++ }

// AddEvent adds item, which is a JSON object that has its default write key. name and eventTime are the results of
// its Name and EventTime, which the caller needs too. hasTime is false if EventTime failed.
func (b *Builder) AddEvent(item *record.Item, name []byte, eventTime time.Time, hasTime bool) {
	s := &b.summary
	switch {
	case !hasTime:
		s.UndatedCount++
	case !s.hasTimes():
		s.MinTime = eventTime
		s.MaxTime = eventTime
	case eventTime.After(s.MaxTime):
		s.MaxTime = eventTime
	case eventTime.Before(s.MinTime):
		s.MinTime = eventTime
	}
	s.EventCount++
	b.findCachedGroup(item.WriteKey(), name).Count++
	b.ids.AddEvent(item)
	for index := range item.Mapping().Paths() {
		if item.GetPathValue(index) != nil {
			b.presentPaths |= 1 << index
		}
	}
}

const cacheSlotCount = 1 << 10

// computeCacheSlot hashes only the lengths and the first and last bytes, which distinguish most names.
func computeCacheSlot(writeKey, name []byte) uint32 {
	sample := func(value []byte) uint32 {
		if len(value) == 0 {
			return 0
		}
		return uint32(len(value))<<16 | uint32(value[0])<<8 | uint32(value[len(value)-1])
	}
	const multiplier = 0x9e3779b1
	hash := (sample(writeKey)*multiplier + sample(name)) * multiplier
	return hash / (1 << 32 / cacheSlotCount)
}

// findCachedGroup returns the group of findGroup, and usually avoids its map.
func (b *Builder) findCachedGroup(writeKey, name []byte) *Group {
	groups := b.summary.Groups
	cached := &b.cachedGroups[computeCacheSlot(writeKey, name)]
	if int(*cached) < len(groups) {
		group := &groups[*cached]
		if group.WriteKey == string(writeKey) && group.Name == string(name) {
			return group
		}
	}
	*cached = uint16(b.findGroup(writeKey, name))
	return &b.summary.Groups[*cached]
}

// findGroup returns the index of the group of writeKey and name, which it adds if necessary.
func (b *Builder) findGroup(writeKey, name []byte) int {
	s := &b.summary
	b.groupKey = binary.AppendUvarint(b.groupKey[:0], uint64(len(writeKey)))
	b.groupKey = append(b.groupKey, writeKey...)
	b.groupKey = append(b.groupKey, name...)
	if index, exists := b.groupIndexes[string(b.groupKey)]; exists {
		return index
	}
	longestBytes := max(len(writeKey), len(name))
	exceedsLimit := len(s.Groups) >= maxGroups || longestBytes > maxNameBytes
	if exceedsLimit && longestBytes > 0 {
		s.HasUnlistedNames = true
		return b.findGroup(nil, nil)
	}
	if b.groupIndexes == nil {
		b.groupIndexes = map[string]int{}
	}
	b.groupIndexes[string(b.groupKey)] = len(s.Groups)
	s.Groups = append(s.Groups, Group{WriteKey: string(writeKey), Name: string(name)})
	return len(s.Groups) - 1
}

// Finish returns the summary, and empties the builder.
func (b *Builder) Finish() *Summary {
	finished := b.summary
	finished.IDs = b.ids.Finish(finished.EventCount)
	finished.AbsentPaths = ^b.presentPaths
	b.presentPaths = 0
	b.summary = Summary{}
	clear(b.groupIndexes)
	return &finished
}
