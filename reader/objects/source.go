// Package objects reads events from an object store: listing, download, decompression and format dispatch.
package objects

import (
	"context"
	"errors"
	"io"
	"runtime/debug"

	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/internal/glob"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/reader"
)

const (
	// largeListingObjects is the listing size from which List returns freed memory to the OS.
	largeListingObjects = 250_000
	maxPermissionProbes = 3
	refreshConcurrency  = 32
)

// Source is a [reader.Source] over an object store.
type Source struct {
	Store *store.Store
	// Glob selects the objects that List returns.
	Glob          string
	MaxEventBytes int
	// RequireSize fails an object whose stored size is not its planned size, before any item is read.
	RequireSize bool
}

// Name returns the object's URL.
func (s *Source) Name(object reader.Object) string { return s.Store.URL(object.Key) }

// Close closes the store.
func (s *Source) Close() error { return s.Store.Close() }

// List returns the objects that match Glob, in natural key order. It sets Skip on those that hold no committed events.
func (s *Source) List(ctx context.Context) (reader.Listing, error) {
	patterns, err := glob.Compile(s.Glob)
	if err != nil {
		return reader.Listing{}, err
	}
	matches, markers, err := s.Store.MatchWithSiblings(ctx, s.Glob, reader.MaxObjects, markerPrefix)
	if err != nil {
		return reader.Listing{}, err
	}
	objects := make([]reader.Object, len(matches))
	for i, match := range matches {
		objects[i] = reader.Object{
			Key:     match.Key,
			Size:    match.Size,
			Version: match.Version,
			Cold:    match.Cold,
			Special: match.Special,
			Skip:    isHidden(match.Key, patterns),
		}
	}
	if err := s.skipUncommitted(ctx, objects, markers, patterns); err != nil {
		return reader.Listing{}, err
	}
	skipLinkedDuplicates(objects, matches)
	if len(objects) >= largeListingObjects {
		debug.FreeOSMemory() // keeps the listing's temporary copies out of the collector's heap target
	}
	return reader.Listing{Objects: objects}, s.checkReadPermission(ctx, objects)
}

// checkReadPermission fails if the first maxPermissionProbes readable objects are all denied.
// List permission without read permission would otherwise fail every object individually.
func (s *Source) checkReadPermission(ctx context.Context, objects []reader.Object) error {
	var err error
	probeCount := 0
	for _, object := range objects {
		if object.Skip || object.Cold || object.Size == 0 {
			continue
		}
		body := s.openObject(ctx, object)
		_, err = body.Read(make([]byte, 1))
		_ = body.Close()
		if !errors.Is(err, store.ErrDenied) {
			return nil
		}
		probeCount++
		if probeCount == maxPermissionProbes {
			break
		}
	}
	return err
}

func (s *Source) openObject(ctx context.Context, object reader.Object) io.ReadCloser {
	return s.Store.Read(ctx, s.convertObject(object))
}

func (s *Source) convertObject(object reader.Object) store.Object {
	return store.Object{Key: object.Key, Size: object.Size, Version: object.Version, RequireSize: s.RequireSize}
}

// Read implements [reader.Source]. Text is not seekable, so Read parses and discards
// its items before request.From. In Parquet and Avro, it skips to the row.
func (s *Source) Read(ctx context.Context, request reader.Request) error {
	object := request.Object
	if request.To > 0 && request.From >= request.To {
		return nil
	}
	if object.Cold {
		return &reader.ObjectError{Err: errors.New("the object is in cold storage; restore it, then retry the run")}
	}
	if object.Special {
		return &reader.ObjectError{Err: errors.New("the file is a named pipe, socket or device, which a resumed run could not read again; copy its data to a regular file")}
	}
	if object.Size == 0 && object.Start == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body := s.openObject(ctx, object)
	defer body.Close()

	r := acquireObjectReader(request, body)
	defer r.release()
	openRange := func(offset, length int64) io.ReadCloser {
		return s.Store.ReadRange(ctx, s.convertObject(object), offset, length)
	}
	err := r.readItems(s.MaxEventBytes, objectDownload{body: body, openRange: openRange, cancel: cancel})
	return r.classifyError(err)
}

// Refresh implements [reader.Refresher], for objects that may have been replaced or restored
// since they failed. An object that is still missing or denied fails again in Read.
func (s *Source) Refresh(ctx context.Context, objects []reader.Object) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(refreshConcurrency)
	for i := range objects {
		group.Go(func() error { return s.refreshObject(ctx, &objects[i]) })
	}
	return group.Wait()
}

func (s *Source) refreshObject(ctx context.Context, object *reader.Object) error {
	current, err := s.Store.Stat(ctx, object.Key)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDenied) {
		return nil
	}
	if err != nil {
		return err
	}
	// Only a digest can show that another version starts with the events that were already read.
	isUnverifiable := object.Start != 0 && object.Digest == 0
	if isUnverifiable && current.Version != object.Version {
		return nil
	}
	object.Size = current.Size
	object.Version = current.Version
	object.Cold = current.Cold
	object.Special = current.Special
	return nil
}
