package ledger

import (
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/failurelog"
)

// Index finds the status of reports. It uses about 50 bytes for each settled event. The zero value is empty.
type Index struct {
	// latestEntries holds the last of each list in entries, by the first word of the key. Small map keys make fewer cache misses.
	latestEntries map[uint64]int32
	entries       []indexEntry
	groups        []eventGroup
	unreadable    map[failurelog.Position]bool
}

// indexEntry is one settlement of one message id.
type indexEntry struct {
	keyRest  uint64 // the second word of the key
	group    int32
	previous int32 // noEntry at the start of a list
}

const noEntry = -1

// eventGroup is what the events of one settlement under one write key have in common.
type eventGroup struct {
	header   *Header
	writeKey string
}

func computeIndexKey(integrationID, messageID string) filter.Fingerprint {
	return filter.ComputeEventKey([]byte(integrationID), []byte(messageID))
}

// Add adds a settlement.
func (x *Index) Add(settlement *Settlement) {
	if x.latestEntries == nil {
		x.latestEntries = map[uint64]int32{}
		x.unreadable = map[failurelog.Position]bool{}
	}
	header := new(settlement.Header)
	for writeKey, messageIDs := range settlement.MessageIDs {
		group := int32(len(x.groups))
		x.groups = append(x.groups, eventGroup{header: header, writeKey: writeKey})
		for _, messageID := range messageIDs {
			key := computeIndexKey(header.IntegrationID, messageID)
			previous := x.findLatestEntry(key)
			x.latestEntries[key[0]] = int32(len(x.entries))
			x.entries = append(x.entries, indexEntry{keyRest: key[1], group: group, previous: previous})
		}
	}
	for partition, offsets := range settlement.Unreadable {
		for _, offset := range offsets {
			x.unreadable[failurelog.Position{Partition: partition, Offset: offset}] = true
		}
	}
}

func (x *Index) findLatestEntry(key filter.Fingerprint) int32 {
	if latest, exists := x.latestEntries[key[0]]; exists {
		return latest
	}
	return noEntry
}

// IsEmpty reports whether the index has no event.
func (x *Index) IsEmpty() bool { return len(x.entries) == 0 }

// GetStatus returns the status of one report. A redelivery takes precedence over a dismissal.
func (x *Index) GetStatus(failure *failurelog.Failure) Status {
	status := Pending
	if x.IsEmpty() {
		return status
	}
	key := computeIndexKey(failure.IntegrationID, failure.MessageID)
	for i := x.findLatestEntry(key); i != noEntry && status != Redelivered; i = x.entries[i].previous {
		group := &x.groups[x.entries[i].group]
		if x.entries[i].keyRest == key[1] && group.header.coversFailure(group.writeKey, failure) {
			status = group.header.Status
		}
	}
	return status
}

// GetUnreadableStatus returns [Pending] or [Dismissed].
func (x *Index) GetUnreadableStatus(report *failurelog.MalformedReport) Status {
	if x.unreadable[report.Position] {
		return Dismissed
	}
	return Pending
}
