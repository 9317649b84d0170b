package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/objects"
)

// findReplacement returns the revision that has replaced the object at the store key, whose read ended with readErr.
// Without one, the error is readErr, or that of a store that is unavailable.
func findReplacement(ctx context.Context, objectStore *store.Store, key string, readErr error) (store.Object, error) {
	_, isObjectErr := errors.AsType[*reader.ObjectError](readErr)
	if !isObjectErr {
		return store.Object{}, readErr
	}
	if _, _, isArchived := index.ParseObjectKey(key); !isArchived {
		return store.Object{}, readErr
	}
	for range 2 { // a listing can miss both a revision and its successor
		latest, isFound, err := index.FindLaterRevision(ctx, objectStore, key)
		if errors.Is(err, store.ErrUnavailable) {
			return store.Object{}, classifyStoreError(err)
		}
		if isFound {
			return latest, nil
		}
	}
	return store.Object{}, readErr
}

// GlobSource is an [objects.Source] whose objects may be those of an archive, which an erasure can replace.
type GlobSource struct {
	*objects.Source
	// replacements holds a [store.Object] for the key of each planned object that is known to be replaced.
	replacements sync.Map
}

// List omits each object of which a later revision is listed.
func (s *GlobSource) List(ctx context.Context) (reader.Listing, error) {
	listing, err := s.Source.List(ctx)
	latestRevisions := map[string]int{}
	for i := range listing.Objects {
		if originalKey, revision := index.ParseRevision(listing.Objects[i].Key); revision > 0 {
			latestRevisions[originalKey] = max(latestRevisions[originalKey], revision)
		}
	}
	if len(latestRevisions) == 0 {
		return listing, err
	}
	listing.Objects = slices.DeleteFunc(listing.Objects, func(object reader.Object) bool {
		originalKey, revision := index.ParseRevision(object.Key)
		return revision < latestRevisions[originalKey]
	})
	return listing, err
}

// Read returns [reader.ErrTransient] on finding that the object is replaced, and reads the revision when it is called again.
func (s *GlobSource) Read(ctx context.Context, request reader.Request) error {
	plannedKey := request.Object.Key
	if value, isReplaced := s.replacements.Load(plannedKey); isReplaced {
		replacement := value.(store.Object)
		request.Object = reader.Object{Key: replacement.Key, Size: replacement.Size, Version: replacement.Version}
	}
	if index.GetRevision(request.Object.Key) > 0 {
		request.Visit = suppressPlaceholders(request.Visit)
	}
	readErr := s.Source.Read(ctx, request)
	if readErr == nil {
		return nil
	}
	replacement, err := findReplacement(ctx, s.Store, request.Object.Key, readErr)
	if err != nil {
		return err
	}
	s.replacements.Store(plannedKey, replacement)
	return fmt.Errorf("%w: an erasure replaced %s", reader.ErrTransient, s.Name(request.Object))
}

func suppressPlaceholders(visit func(*record.Item) error) func(*record.Item) error {
	return func(item *record.Item) error {
		if string(item.Raw) != archive.ErasedPlaceholder {
			return visit(item)
		}
		return visit(&record.Item{Decision: record.SuppressedUser, Ordinal: item.Ordinal, Line: item.Line, ConsumedSize: item.ConsumedSize})
	}
}
