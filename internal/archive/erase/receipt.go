package erase

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/eventreplay/replay/internal/archive/verify"
)

// Receipt is the output of `replayctl archive erase`. It holds no id. JSON fields may be added, but never removed.
type Receipt struct {
	// IsDryRun means that the counts are what an erasure would remove.
	IsDryRun bool `json:"dry_run"`
	// IsComplete is false in a dry run, and if there are Problems.
	IsComplete    bool `json:"complete"`
	UserCount     int  `json:"users"`
	LinkedIDCount int  `json:"linked_ids"`
	// SharedIDCount is the number of linked ids that remain in the events of other users.
	SharedIDCount int `json:"shared_ids"`
	// EventCount is the number of events that this command removed from the archive, and EventsByTopic its parts.
	EventCount    int            `json:"events_erased"`
	EventsByTopic map[string]int `json:"events_by_topic"`
	// UnarchivedCount is the number of events that were only in Kafka when the command started.
	UnarchivedCount      int       `json:"events_unarchived"`
	OpenedObjectCount    int       `json:"objects_opened"`
	RewrittenObjectCount int       `json:"objects_rewritten"`
	StartedAt            time.Time `json:"started_at"`
	FinishedAt           time.Time `json:"finished_at"`
	// Problems lists the parts of the archive that could not be searched.
	Problems []verify.Problem `json:"problems"`
	// Unreachable describes where the users' data may remain.
	Unreachable []string `json:"unreachable"`
}

var unreachableLocations = []string{
	"Kafka topics: the archived topics, the sinks' topics and the rejects topic keep their records until retention deletes them",
	"exports, destinations, and sources other than the archive",
	"bucket versions, soft-deleted objects, replicas and backups of the archive",
	"failure reports and the redelivery ledger, which hold message ids and reasons",
}

func (e *Eraser) buildReceipt(isDryRun bool) *Receipt {
	receipt := &Receipt{
		IsDryRun:      isDryRun,
		UserCount:     len(e.subjects.users),
		LinkedIDCount: e.subjects.countLinkedIDs(),
		SharedIDCount: len(e.subjects.sharedIDs),
		EventsByTopic: map[string]int{},
		StartedAt:     e.startedAt.UTC(),
		FinishedAt:    time.Now().UTC(),
		Unreachable:   slices.Clone(unreachableLocations),
	}
	for _, log := range e.logs {
		eventCount, objectCount := log.countErased(isDryRun)
		topic := cmp.Or(log.Archive.Topic, e.request.Settings.Ingest.Topic, "ingest.topic")
		receipt.EventsByTopic[topic] = eventCount
		receipt.EventCount += eventCount
		receipt.RewrittenObjectCount += objectCount
		receipt.UnarchivedCount += log.unarchivedCount
		receipt.OpenedObjectCount += len(log.openedKeys)
		receipt.Problems = slices.Concat(receipt.Problems, log.indexProblems, log.problems)
		isUnlisted := log.Archive.Topic != "" && e.request.Settings.Archive.FindTopic(topic) == nil
		if isUnlisted || !log.hasUserPaths() {
			receipt.Unreachable = append(receipt.Unreachable,
				fmt.Sprintf("records of %s that have the id neither as their key nor as text, because the settings map no userId for it", topic))
		}
	}
	if receipt.Problems == nil {
		receipt.Problems = []verify.Problem{}
	}
	receipt.IsComplete = !isDryRun && len(receipt.Problems) == 0
	return receipt
}

// countErased returns what the erasure has removed from the log, or for a dry run what the last scan found.
func (l *eventLog) countErased(isDryRun bool) (eventCount, objectCount int) {
	if !isDryRun {
		return l.erasedCount, l.rewrittenCount
	}
	for _, t := range l.targets {
		if t.isInChain && t.eventCount > 0 {
			eventCount += t.eventCount
			objectCount++
		}
	}
	return eventCount, objectCount
}
