package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/metadata"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/reader"
)

// Limits of the cache of shared metadata files.
const (
	maxCachedBytes = 16 << 20
	maxCachedFiles = 4096
)

// sectionLoader downloads metadata files. It caches those that objects can share, so that the
// small objects of a flush need one request for all their metadata.
type sectionLoader struct {
	archive *archive.Archive

	mu          sync.Mutex
	filesByKey  map[string]*cachedFile
	files       []*cachedFile // oldest first
	cachedBytes int64
}

type cachedFile struct {
	key  string
	size int64
	// lock guards sections, which is nil until a download succeeds.
	lock     *semaphore.Weighted
	sections []metadata.Section
}

// loadSection returns the metadata of request.Object.
func (l *sectionLoader) loadSection(ctx context.Context, request *reader.Request) (*metadata.Section, error) {
	file := request.Object.Archived.Metadata
	flush, objectNumber, _ := index.ParseObjectKey(request.Object.Key) // with any other key, no file is found
	key := index.FormatMetadataKey(flush, file.Number)
	if index.GetRevision(request.Object.Key) > 0 {
		key = index.FormatRevisionMetadataKey(request.Object.Key, request.Object.Size)
	}
	sections, err := l.loadFile(ctx, key, file.Size, request.ReserveMemory)
	if objectErr, ok := errors.AsType[*reader.ObjectError](err); ok {
		objectErr.Err = fmt.Errorf("read the record metadata of %s: %w", request.Object.Key, objectErr.Err)
	}
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(sections, func(section metadata.Section) bool { return section.ObjectNumber == objectNumber })
	if i < 0 {
		return nil, &reader.ObjectError{Err: fmt.Errorf("record metadata %s does not describe object %d", l.archive.ObjectURL(key), objectNumber)}
	}
	return &sections[i], nil
}

func (l *sectionLoader) loadFile(ctx context.Context, key string, size int64, reserveMemory func(int) error) (_ []metadata.Section, err error) {
	if size > metadata.MaxSharedFileBytes {
		if err := reserveMemory(int(size)); err != nil {
			return nil, err
		}
		return ReadMetadataFile(ctx, l.archive, key)
	}
	file := l.getOrAddFile(key, size)
	if err := file.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer file.lock.Release(1)
	if file.sections == nil {
		file.sections, err = ReadMetadataFile(ctx, l.archive, key)
	}
	return file.sections, err
}

func (l *sectionLoader) getOrAddFile(key string, size int64) *cachedFile {
	l.mu.Lock()
	defer l.mu.Unlock()
	if file := l.filesByKey[key]; file != nil {
		return file
	}
	file := &cachedFile{key: key, size: size, lock: semaphore.NewWeighted(1)}
	l.filesByKey[key] = file
	l.files = append(l.files, file)
	l.cachedBytes += size
	for l.cachedBytes > maxCachedBytes || len(l.files) > maxCachedFiles {
		oldest := l.files[0]
		l.files[0] = nil
		l.files = l.files[1:]
		l.cachedBytes -= oldest.size
		delete(l.filesByKey, oldest.key)
	}
	return file
}

// ReadMetadataFile downloads the file at key, which is relative to the root of a. Its errors are
// those of a [reader.Source].
func ReadMetadataFile(ctx context.Context, a *archive.Archive, key string) ([]metadata.Section, error) {
	data, err := archive.RereadIfChanged(func() ([]byte, error) { return a.Store.ReadAll(ctx, a.Root+key) })
	if err != nil {
		return nil, classifyStoreError(err)
	}
	sections, err := metadata.DecodeFile(data)
	if err != nil {
		return nil, &reader.ObjectError{Err: fmt.Errorf("decode %s: %w", a.ObjectURL(key), err)}
	}
	return sections, nil
}

func classifyStoreError(err error) error {
	_, isStoreError := errors.AsType[*store.Error](err)
	switch {
	case errors.Is(err, store.ErrUnavailable):
		return fmt.Errorf("%w: %w", reader.ErrTransient, err)
	case !isStoreError, errors.Is(err, store.ErrCredentials), errors.Is(err, store.ErrNoBucket):
		return err
	}
	return &reader.ObjectError{Err: err}
}
