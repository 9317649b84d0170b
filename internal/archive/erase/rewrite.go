package erase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/metadata"
	"github.com/eventreplay/replay/internal/archive/restore"
	"github.com/eventreplay/replay/internal/archive/verify"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/store"
)

const (
	// maxConcurrentRewrites limits memory: each rewrite holds one compressed object.
	maxConcurrentRewrites = 4
	// targetsPerStep objects are rewritten before their earlier versions are deleted and the index is updated.
	targetsPerStep = 128
	// maxWriteAttempts limits how often a write starts again because of another erasure.
	maxWriteAttempts = 20
)

func (l *eventLog) rewriteTargets(ctx context.Context, s *subjects) error {
	for targets := range slices.Chunk(l.targets, targetsPerStep) {
		revisions, err := l.reviseTargets(ctx, s, targets)
		if err != nil {
			return err
		}
		if err := compact.DeleteSuperseded(ctx, l.Archive, slices.Collect(maps.Values(revisions))); err != nil {
			return err
		}
		if err := l.updateIndex(ctx, targets, revisions); err != nil {
			return err
		}
		for originalKey, revision := range revisions {
			revision.IDs = summary.IDFilters{}
			l.revisions[originalKey] = revision
		}
	}
	return nil
}

// reviseTargets returns the descriptions of the targets' current revisions, by original key.
func (l *eventLog) reviseTargets(ctx context.Context, s *subjects, targets []*target) (map[string]*index.Object, error) {
	revisions := map[string]*index.Object{}
	restorer := l.newRestorer()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentRewrites)
	for _, t := range targets {
		group.Go(func() error {
			revision, err := l.reviseTarget(ctx, restorer, s, t)
			l.withLock(func() {
				delete(l.inspections, t.object.Key) // after an error, the next pass reports the object
				if revision != nil {
					revisions[index.GetOriginalKey(revision.Key)] = revision
				}
			})
			return l.reportIfUnreadable(t, err)
		})
	}
	return revisions, group.Wait()
}

// reviseTarget writes revisions of t until the current one has no event of s, and returns that one, or nil for the original.
func (l *eventLog) reviseTarget(ctx context.Context, restorer *restore.Reader, s *subjects, t *target) (*index.Object, error) {
	current := t.object
	var writtenKey string
	for range maxWriteAttempts {
		var err error
		current, err = l.findCurrentRevision(ctx, current)
		if err != nil {
			return nil, err
		}
		if current.Key == writtenKey {
			return l.describeRevision(ctx, restorer, &current)
		}
		builder := newRevisionBuilder(&current, s)
		if err := restorer.ReadStored(ctx, l.newRequest(&current, builder.addRecord), builder.setStoredLine); err != nil {
			return nil, err
		}
		if builder.eventCount == 0 {
			return l.describeRevision(ctx, restorer, &current)
		}
		err = l.storeRevision(ctx, &current, builder)
		if errors.Is(err, store.ErrExists) {
			continue
		}
		if err != nil {
			return nil, err
		}
		writtenKey = index.FormatNextRevisionKey(current.Key)
		if t.isInChain {
			l.withLock(func() {
				l.erasedCount += builder.eventCount
				l.rewrittenCount++
			})
		}
	}
	return nil, fmt.Errorf("other erasures replaced %s %d times; repeat the command", l.Archive.ObjectURL(t.object.Key), maxWriteAttempts)
}

// storeRevision stores the successor of previous. It returns [store.ErrExists] if another erasure has done so.
func (l *eventLog) storeRevision(ctx context.Context, previous *index.Object, builder *revisionBuilder) error {
	key := index.FormatNextRevisionKey(previous.Key)
	builder.compressText()
	if previous.Metadata.Number > 0 {
		if err := l.storeMetadata(ctx, key, builder); err != nil {
			return err
		}
	}
	_, err := l.Archive.Store.Create(ctx, l.Archive.Root+key, builder.data)
	return err
}

// storeMetadata stores the metadata file of the revision at key. The file's name has the revision's size, so
// if another erasure has written different metadata under that name, the revision is padded.
func (l *eventLog) storeMetadata(ctx context.Context, key string, builder *revisionBuilder) error {
	_, objectNumber, _ := index.ParseObjectKey(key)
	for range maxWriteAttempts {
		size := int64(len(builder.data))
		file := metadata.EncodeFile([]metadata.Section{builder.rows.Finish(objectNumber, size)})
		fileKey := l.Archive.Root + index.FormatRevisionMetadataKey(key, size)
		_, err := l.Archive.Store.Create(ctx, fileKey, file)
		if !errors.Is(err, store.ErrExists) {
			return err
		}
		if l.hasContent(ctx, fileKey, file) {
			return nil
		}
		builder.addPadding()
	}
	return fmt.Errorf("every name for the record metadata of %s is in use", l.Archive.ObjectURL(key))
}

// hasContent is false if the file at the store key cannot be read.
func (l *eventLog) hasContent(ctx context.Context, key string, expected []byte) bool {
	stored, err := l.Archive.Store.ReadAll(ctx, key)
	return err == nil && bytes.Equal(stored, expected)
}

// describeRevision reads object, and so shows that it can replace its predecessor. It returns nil for an original.
// The result keeps the times and digests of object, because they are part of the name of a rollup.
func (l *eventLog) describeRevision(ctx context.Context, restorer *restore.Reader, object *index.Object) (*index.Object, error) {
	if index.GetRevision(object.Key) == 0 {
		return nil, nil
	}
	actual, err := verify.DescribeObject(ctx, l.Index, restorer, object)
	if err != nil {
		return nil, err
	}
	revision := *object
	revision.ErasedCount = actual.ErasedCount
	revision.TombstoneCount = actual.TombstoneCount
	if actual.Digests == object.Digests {
		revision.NameCounts = actual.NameCounts
		revision.IDs = actual.IDs
	}
	return &revision, nil
}

// updateIndex overwrites the index files that name earlier versions of revisions. Their keys and
// times stay the same, so retention is not restarted. The next pass repairs a lost update.
func (l *eventLog) updateIndex(ctx context.Context, targets []*target, revisions map[string]*index.Object) error {
	var fileKeys []string
	for _, t := range targets {
		fileKeys = append(fileKeys, t.fileKeys...)
	}
	slices.Sort(fileKeys)
	return archive.ForEachParallel(ctx, slices.Compact(fileKeys), func(ctx context.Context, _ int, key string) error {
		entry, err := l.ReadEntry(ctx, &index.File{Key: key})
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil || !entry.ApplyRevisions(revisions) {
			return err
		}
		_, err = l.Archive.Store.Put(ctx, key, entry.Encode())
		return err
	})
}

// deleteLeftovers deletes the metadata that a concurrent erasure has written back, and the revisions of objects that expired meanwhile.
func (l *eventLog) deleteLeftovers(ctx context.Context) error {
	if len(l.revisions) == 0 {
		return nil
	}
	if err := compact.DeleteSuperseded(ctx, l.Archive, slices.Collect(maps.Values(l.revisions))); err != nil {
		return err
	}
	filesByPartition, err := l.ListFiles(ctx)
	if err != nil {
		return err
	}
	var expired []index.Object
	for _, revision := range l.revisions {
		flush, _, _ := index.ParseObjectKey(revision.Key)
		if isExpiredAndDeleted(flush, filesByPartition[flush.Partition]) {
			expired = append(expired, *revision)
		}
	}
	return compact.DeleteObjects(ctx, l.Archive, expired, nil)
}

// isExpiredAndDeleted reports whether an expiry among files covers flush, and no other file can name its objects.
func isExpiredAndDeleted(flush index.FlushID, files []*index.File) (isExpired bool) {
	for _, file := range files {
		if file.Kind != index.ExpiryFile && file.From < flush.To {
			return false
		}
		isExpired = isExpired || (file.Kind == index.ExpiryFile && file.To >= flush.To)
	}
	return isExpired
}
