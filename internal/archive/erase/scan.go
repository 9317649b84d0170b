package erase

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/restore"
	"github.com/eventreplay/replay/internal/archive/verify"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/kafkalog"
)

// target is an object that may hold an event of the subjects.
type target struct {
	// object is the lowest revision that an index file names, without its filters.
	object index.Object
	// fileKeys are the store keys of those index files.
	fileKeys []string
	// isInChain is false if only orphaned files name the object, so that no new run reads it.
	isInChain bool
	inspection
}

// inspection is the result of reading the current revision of a target.
type inspection struct {
	eventCount int
	// isIndexStale means that an index file names an earlier revision.
	isIndexStale bool
}

// findTargets sets l.targets to the objects that need work. It includes the drafts of generations before generation.
func (l *eventLog) findTargets(ctx context.Context, s *subjects, generation int) error {
	candidates, err := l.findCandidates(ctx, s, generation)
	if err != nil {
		return err
	}
	l.problems = nil
	restorer := l.newRestorer()
	err = archive.ForEachParallel(ctx, candidates, func(ctx context.Context, _ int, candidate *target) error {
		return l.reportIfUnreadable(candidate, l.inspectTarget(ctx, restorer, s, candidate))
	})
	l.targets = slices.DeleteFunc(candidates, func(candidate *target) bool { return candidate.inspection == inspection{} })
	return err
}

// reportIfUnreadable records err as a problem if it concerns only the object of t, and otherwise returns it.
func (l *eventLog) reportIfUnreadable(t *target, err error) error {
	if _, isObjectErr := errors.AsType[*reader.ObjectError](err); !isObjectErr {
		return err
	}
	if isBeingDeleted := !t.isInChain && errors.Is(err, store.ErrNotFound); !isBeingDeleted {
		l.withLock(func() {
			l.problems = append(l.problems, verify.Problem{URL: l.Archive.ObjectURL(t.object.Key), Error: err.Error()})
		})
	}
	return nil
}

// findCandidates reads only the index. Orphaned files are included, because they hold id filters, and a run may still read their objects.
func (l *eventLog) findCandidates(ctx context.Context, s *subjects, generation int) ([]*target, error) {
	logIndex := l.WithDetail(summary.UserIDs)
	probe := summary.NewUserProbe(s.filterHashes, l.Log.Format.Mapping)
	var candidates map[string]*target // by original key
	addCandidates := func(file *index.File, entry *index.Entry, isInChain bool) {
		for _, object := range entry.Objects {
			if !l.mayHoldSubjects(&object, probe) {
				continue
			}
			object.IDs = summary.IDFilters{}
			originalKey, revision := index.ParseRevision(object.Key)
			candidate := candidates[originalKey]
			if candidate == nil {
				candidate = &target{object: object}
				candidates[originalKey] = candidate
			}
			if revision < index.GetRevision(candidate.object.Key) {
				candidate.object = object
			}
			candidate.fileKeys = append(candidate.fileKeys, file.Key)
			candidate.isInChain = candidate.isInChain || isInChain
		}
	}
	err := logIndex.WithChains(ctx, func(chains []*index.Chain) error {
		candidates = map[string]*target{}
		l.chainEnds = index.CollectEnds(chains)
		err := l.scanOrphans(ctx, logIndex, chains, func(file *index.File, entry *index.Entry) {
			if file.Kind != index.DraftFile || entry.ErasureGeneration < generation {
				addCandidates(file, entry, false)
			}
		})
		if err != nil {
			return err
		}
		files := index.CollectFiles(chains)
		return logIndex.ScanEntries(ctx, files, func(i int, entry *index.Entry) error {
			addCandidates(files[i].File, entry, true)
			return nil
		})
	})
	byKey := func(a, b *target) int { return strings.Compare(a.fileKeys[0], b.fileKeys[0]) }
	return slices.SortedFunc(maps.Values(candidates), byKey), err
}

// scanOrphans calls visit, never concurrently, with each orphaned file of chains that still exists.
func (l *eventLog) scanOrphans(ctx context.Context, logIndex *index.Index, chains []*index.Chain, visit func(*index.File, *index.Entry)) error {
	var orphans []*index.File
	for _, chain := range chains {
		orphans = append(orphans, chain.OrphanedFiles...)
	}
	return archive.ForEachParallel(ctx, orphans, func(ctx context.Context, _ int, orphan *index.File) error {
		entry, err := logIndex.ReadEntry(ctx, orphan)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err == nil {
			l.withLock(func() { visit(orphan, entry) })
		}
		return err
	})
}

func (l *eventLog) mayHoldSubjects(object *index.Object, probe summary.UserProbe) bool {
	if object.Replayed || (object.ErasedCount > 0 && object.ErasedCount == object.LineCount) {
		return false
	}
	hasUsableFilter := !object.Quarantined && l.hasUserPaths() && object.Digests.Scopes == l.Log.Format.Digests.Scopes
	return !hasUsableFilter || probe.MayMatch(&object.IDs)
}

// hasUserPaths is false if the log's records can be matched only by their keys and text.
func (l *eventLog) hasUserPaths() bool {
	mapping := l.Log.Format.Mapping
	return mapping == nil || filter.LocatesUser(mapping)
}

func (l *eventLog) inspectTarget(ctx context.Context, restorer *restore.Reader, s *subjects, t *target) error {
	var isCached bool
	l.withLock(func() {
		t.inspection, isCached = l.inspections[t.object.Key]
		l.openedKeys[index.GetOriginalKey(t.object.Key)] = true
	})
	if isCached {
		return nil
	}
	current, err := l.findCurrentRevision(ctx, t.object)
	if err != nil {
		return err
	}
	result := inspection{isIndexStale: current.Key != t.object.Key}
	inspector := s.newObserver()
	err = restorer.Read(ctx, l.newRequest(&current, func(item *record.Item) error {
		result.eventCount += inspector.Inspect(item).EventCount
		return nil
	}))
	if err != nil {
		return err
	}
	t.inspection = result
	l.withLock(func() { l.inspections[t.object.Key] = result })
	return nil
}

// findCurrentRevision returns object with the key and size of its current revision.
func (l *eventLog) findCurrentRevision(ctx context.Context, object index.Object) (index.Object, error) {
	latest, isFound, err := index.FindLaterRevision(ctx, l.Archive.Store, l.Archive.Root+object.Key)
	if isFound {
		object.Key = strings.TrimPrefix(latest.Key, l.Archive.Root)
		object.Size = latest.Size
	}
	return object, err
}

// newRequest returns a request that calls visit with each record of object, after applyMapping.
func (l *eventLog) newRequest(object *index.Object, visit func(*record.Item) error) reader.Request {
	return reader.Request{
		Object:        object.Resolve(l.Archive),
		IsRaw:         l.Log.Format.IsRaw,
		ReserveMemory: func(int) error { return nil },
		Visit: func(item *record.Item) error {
			l.applyMapping(item)
			return visit(item)
		},
	}
}

// applyMapping applies the log's mapping, unless item has ids only in the built-in shape, as if it predates the mapping.
func (l *eventLog) applyMapping(item *record.Item) {
	mapping := l.Log.Format.Mapping
	item.ApplyMapping(mapping)
	if mapping == nil || !archive.IsJSONObject(item) || hasIDs(item) {
		return
	}
	item.ApplyMapping(nil)
	if !hasIDs(item) {
		item.ApplyMapping(mapping)
	}
}

func hasIDs(item *record.Item) bool {
	ids := item.Identities()
	return !ids.IsEmpty()
}

// scanTails inspects the records that the last scan found to be unarchived.
func (e *Eraser) scanTails(ctx context.Context) error {
	for _, log := range e.logs {
		topic := e.request.LiveTopics[log.Archive.Topic]
		if topic == nil {
			continue
		}
		tails, err := topic.ListTails(ctx, log.Index, log.chainEnds)
		if err != nil {
			return err
		}
		ranges := map[int32]kafka.OffsetRange{}
		for _, tail := range tails {
			ranges[tail.Partition.Number] = tail.RetainedRange()
		}
		log.unarchivedCount = 0
		inspector := e.subjects.newObserver()
		var item kafkalog.RecordItem
		item.IsRaw = log.Log.Format.IsRaw
		for kafkaRecord, err := range topic.Cluster.ReadRecords(ctx, topic.Name, ranges) {
			if err != nil {
				return err
			}
			item.Load(kafkaRecord)
			item.ApplyMapping(log.Log.Format.Mapping)
			log.unarchivedCount += inspector.Inspect(&item.Item).EventCount
		}
	}
	return nil
}
