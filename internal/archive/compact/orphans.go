package compact

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/store"
)

// DeleteDrafts deletes the drafts of chain, and the objects of those whose commit failed.
func DeleteDrafts(ctx context.Context, logIndex *index.Index, chain *index.Chain, retention Retention) error {
	drafts := slices.DeleteFunc(slices.Clone(chain.OrphanedFiles), func(file *index.File) bool {
		return file.Kind != index.DraftFile
	})
	return deleteOrphans(ctx, logIndex, chain, drafts, retention)
}

// deleteOrphans deletes the orphans that start before the end of chain. It attempts all of them,
// and returns the first error.
func deleteOrphans(ctx context.Context, logIndex *index.Index, chain *index.Chain, orphans []*index.File, retention Retention) error {
	var firstErr error
	for _, orphan := range orphans {
		if orphan.From < chain.End() {
			err := deleteOrphan(ctx, logIndex, chain, orphan, retention)
			firstErr = cmp.Or(firstErr, err)
		}
	}
	return firstErr
}

// deleteOrphan deletes the objects and metadata files of orphan that chain does not reference, and then orphan itself.
func deleteOrphan(ctx context.Context, logIndex *index.Index, chain *index.Chain, orphan *index.File, retention Retention) error {
	entry, err := logIndex.ReadEntry(ctx, orphan)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	revisions := map[string]*index.Object{}
	for i := range entry.Objects {
		if originalKey, revision := index.ParseRevision(entry.Objects[i].Key); revision > 0 {
			revisions[originalKey] = &entry.Objects[i]
		}
	}
	referencedKeys := map[string]bool{} // of originals, which stand for all their revisions
	for _, file := range chain.FindOverlapping(entry.From, entry.To) {
		if file.IsHole() {
			return nil // the objects may be the only copy
		}
		if file.Kind == index.ExpiryFile && retention.isInUse(entry.ComputeTimes(), entry.ComputeTimesDigest()) {
			return nil
		}
		current, err := logIndex.ReadEntry(ctx, file)
		if err != nil {
			return err
		}
		// A rollup can be written from an entry that an erasure changes meanwhile.
		if file.Kind == index.RollupFile && current.ApplyRevisions(revisions) {
			if _, err := logIndex.Archive.Store.Put(ctx, file.Key, current.Encode()); err != nil {
				return err
			}
		}
		for _, object := range current.Objects {
			referencedKeys[index.GetOriginalKey(object.Key)] = true
			referencedKeys[object.GetSharedMetadataKey()] = true
		}
	}
	unreferenced := slices.DeleteFunc(slices.Clone(entry.Objects), func(object index.Object) bool {
		return referencedKeys[index.GetOriginalKey(object.Key)] || !isObjectOfPartition(object.Key, chain.Partition)
	})
	if err := DeleteObjects(ctx, logIndex.Archive, unreferenced, referencedKeys); err != nil {
		return err
	}
	return logIndex.Archive.Store.Delete(ctx, orphan.Key)
}

// DiscardDraft deletes the objects of draft, and then draft. Its Entry is loaded, and can never be committed.
func DiscardDraft(ctx context.Context, logIndex *index.Index, draft *index.File) error {
	if err := DeleteObjects(ctx, logIndex.Archive, draft.Entry.Objects, nil); err != nil {
		return err
	}
	return logIndex.Archive.Store.Delete(ctx, draft.Key)
}

// DeleteObjects deletes objects with all their revisions, and those of their metadata files that are not in retainedKeys.
func DeleteObjects(ctx context.Context, a *archive.Archive, objects []index.Object, retainedKeys map[string]bool) error {
	if len(objects) == 0 {
		return nil
	}
	mayHaveRevisions, err := erasure.Exists(ctx, a)
	if err != nil {
		return err
	}
	err = archive.ForEachParallel(ctx, objects, func(ctx context.Context, _ int, object index.Object) error {
		err := a.Store.Delete(ctx, a.Root+index.GetOriginalKey(object.Key))
		if err != nil || !mayHaveRevisions {
			return err
		}
		return deleteRevisions(ctx, a, &object, func(string, int) bool { return true })
	})
	if err != nil {
		return err
	}
	var metadataKeys []string
	for _, object := range objects {
		if key := object.GetSharedMetadataKey(); key != "" && !retainedKeys[key] {
			metadataKeys = append(metadataKeys, key)
		}
	}
	// Metadata is deleted after its objects, so that a rebuild never finds an object without it.
	return deleteKeys(ctx, a, slices.Compact(metadataKeys))
}

func deleteKeys(ctx context.Context, a *archive.Archive, keys []string) error {
	return archive.ForEachParallel(ctx, keys, func(ctx context.Context, _ int, key string) error {
		return a.Store.Delete(ctx, a.Root+key)
	})
}

// isObjectOfPartition prevents a tampered index from causing the deletion of unrelated objects.
func isObjectOfPartition(key string, partition index.PartitionID) bool {
	flush, _, ok := index.ParseObjectKey(key)
	return ok && flush.Partition == partition
}
