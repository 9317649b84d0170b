package compact

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/metadata"
	"github.com/eventreplay/replay/internal/archive/restore"
	"github.com/eventreplay/replay/internal/store"
)

// DeleteSuperseded deletes the originals and the earlier revisions of revisions, and then their record metadata. It may be repeated.
func DeleteSuperseded(ctx context.Context, a *archive.Archive, revisions []*index.Object) error {
	err := archive.ForEachParallel(ctx, revisions, func(ctx context.Context, _ int, current *index.Object) error {
		if err := a.Store.Delete(ctx, a.Root+index.GetOriginalKey(current.Key)); err != nil {
			return err
		}
		return deleteRevisions(ctx, a, current, func(key string, revision int) bool {
			isCurrent := key == current.Key || key == current.GetMetadataKey()
			return !isCurrent && revision <= index.GetRevision(current.Key)
		})
	})
	if err != nil {
		return err
	}
	numbersByFile := map[string][]int{}
	var fileKeys []string
	for _, current := range revisions {
		key := current.GetSharedMetadataKey()
		if key == "" {
			continue
		}
		if numbersByFile[key] == nil {
			fileKeys = append(fileKeys, key)
		}
		_, number, _ := index.ParseObjectKey(current.Key)
		numbersByFile[key] = append(numbersByFile[key], number)
	}
	return archive.ForEachParallel(ctx, fileKeys, func(ctx context.Context, _ int, key string) error {
		return removeSections(ctx, a, key, numbersByFile[key])
	})
}

// deleteRevisions deletes those revisions of object, and then those of their metadata files, that shouldDelete
// selects. It receives keys relative to the root.
func deleteRevisions(ctx context.Context, a *archive.Archive, object *index.Object, shouldDelete func(key string, revision int) bool) error {
	files, err := index.ListRevisions(ctx, a.Store, a.Root+object.Key)
	if err == nil && object.Metadata.Number > 0 {
		err = a.Store.List(ctx, a.Root+index.FormatRevisionMetadataPrefix(object.Key), func(file store.Object) error {
			files = append(files, file)
			return nil
		})
	}
	if err != nil {
		return err
	}
	for _, file := range files {
		_, metadataRevision := index.ParseRevisionMetadataKey(file.Key)
		revision := max(metadataRevision, index.GetRevision(file.Key))
		if revision == 0 || !shouldDelete(strings.TrimPrefix(file.Key, a.Root), revision) {
			continue
		}
		if err := a.Store.Delete(ctx, file.Key); err != nil {
			return err
		}
	}
	return nil
}

// removeSections rewrites the metadata file at key without the sections of objectNumbers. Readers of its other sections can use either version.
func removeSections(ctx context.Context, a *archive.Archive, key string, objectNumbers []int) error {
	sections, err := restore.ReadMetadataFile(ctx, a, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	sectionCount := len(sections)
	sections = slices.DeleteFunc(sections, func(section metadata.Section) bool { return slices.Contains(objectNumbers, section.ObjectNumber) })
	switch len(sections) {
	case sectionCount:
		return nil
	case 0:
		return a.Store.Delete(ctx, a.Root+key)
	}
	_, err = a.Store.Put(ctx, a.Root+key, metadata.EncodeFile(sections))
	return err
}
