package writer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/store"
)

const draftRewriteTimeout = time.Second

// ErrCommitConflict means that another writer has archived the first offset of a batch.
var ErrCommitConflict = errors.New("another replica has archived these offsets")

// Commit uploads the batch's objects, and then appends its entry to the chain of partition.
// After an error, the entry may or may not be in the chain.
func (b *Batch) Commit(ctx context.Context, logIndex *index.Index, partition index.PartitionID) (*index.Entry, error) {
	if err := b.erasedEvents.Save(ctx, logIndex.Archive); err != nil {
		return nil, err
	}
	attempt := index.NewAttemptID(b.log)
	entry, metadataFiles := b.buildEntry(partition, attempt)
	encoded := entry.Encode()
	if len(entry.Objects) == 0 {
		return entry, createEntry(ctx, logIndex, partition, entry.From, encoded)
	}
	objectStore := logIndex.Archive.Store
	draftKey := logIndex.DraftKey(partition, entry.From, attempt)
	if _, err := objectStore.Put(ctx, draftKey, encoded); err != nil {
		return nil, err
	}
	err := b.uploadUnlessErased(ctx, logIndex, &index.File{Key: draftKey, Entry: entry}, metadataFiles)
	if errors.Is(err, erasure.ErrChanged) {
		return nil, err
	}
	if err == nil {
		err = createEntry(ctx, logIndex, partition, entry.From, encoded)
	}
	if err != nil {
		// If this writer stalled, compaction may have deleted the draft before the last uploads.
		rewriteCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), draftRewriteTimeout)
		defer cancel()
		_, _ = objectStore.Put(rewriteCtx, draftKey, encoded) // on failure, verify reports the objects
		return nil, err
	}
	_ = objectStore.Delete(ctx, draftKey) // on failure, compaction deletes it
	return entry, nil
}

func (b *Batch) uploadUnlessErased(ctx context.Context, logIndex *index.Index, draft *index.File, metadataFiles []metadataFile) error {
	if err := b.checkErasures(ctx, logIndex, draft); err != nil {
		return err
	}
	if err := b.uploadObjects(ctx, logIndex.Archive, metadataFiles); err != nil {
		return err
	}
	return b.checkErasures(ctx, logIndex, draft)
}

// uploadObjects uploads metadataFiles first, because a rebuild accepts any flush that has all its objects.
func (b *Batch) uploadObjects(ctx context.Context, a *archive.Archive, metadataFiles []metadataFile) error {
	err := archive.ForEachParallel(ctx, metadataFiles, func(ctx context.Context, _ int, file metadataFile) error {
		_, err := a.Store.Put(ctx, a.Root+file.key, file.data)
		return err
	})
	if err != nil {
		return err
	}
	return archive.ForEachParallel(ctx, b.objects, func(ctx context.Context, _ int, object *objectBuffer) error {
		_, err := a.Store.Put(ctx, a.Root+object.Key, slices.Concat(object.members...))
		return err
	})
}

// createEntry stores encoded as the entry that starts at offset from. It returns
// [ErrCommitConflict] if such an entry exists or has existed.
func createEntry(ctx context.Context, logIndex *index.Index, partition index.PartitionID, from int64, encoded []byte) error {
	_, err := logIndex.Archive.Store.Create(ctx, logIndex.EntryKey(partition, from), encoded)
	if errors.Is(err, store.ErrExists) {
		return ErrCommitConflict
	}
	if err != nil {
		return err
	}
	// The key is also free after a rollup or an expiry has replaced its entry. Readers ignore the late entry.
	files, err := logIndex.ListPartitionFiles(ctx, partition)
	if err != nil {
		return err
	}
	if index.IsSummarized(files, from) {
		return ErrCommitConflict
	}
	return nil
}
