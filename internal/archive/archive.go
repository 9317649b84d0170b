// Package archive stores Kafka topics in an object store: the live events, the reports of failed
// deliveries, and each of archive.topics.
//
// Each partition is a chain of index entries, each starting at the offset where its predecessor
// ends. An object is part of the archive only if an entry of the chain references it.
//
// This package holds the connection and the line formats. Its subpackages define the index, and
// write, query, restore, compact and verify the archive.
package archive

import (
	"context"
	"errors"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/storeurl"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/envelope"
	"github.com/eventreplay/replay/reader/objects"
)

// Archive is a key prefix in an object store. It is safe for concurrent use.
type Archive struct {
	Store *store.Store
	// Root is the prefix of every key. It is empty or ends in a slash.
	Root string
	// Topic is set in the result of [Archive.SelectTopic].
	Topic string
}

// Locate splits the archive.url setting into a store location and a key prefix.
func Locate(url string) (location storeurl.Location, root string, err error) {
	if url == "" {
		variable := config.VariableName("archive.url")
		return location, "", config.Invalid("archive.url", "is not set, so there is no archive; set it in the settings, or in %s", variable)
	}
	location, root, err = storeurl.ParseDirectory(url)
	if err != nil {
		return location, "", config.Invalid("archive.url", "%v", err)
	}
	return location, root, nil
}

// Open connects to the archive at url. observer may be nil.
func Open(ctx context.Context, url string, observer store.Observer) (*Archive, error) {
	location, root, err := Locate(url)
	if err != nil {
		return nil, err
	}
	objectStore, err := store.Open(ctx, location, observer)
	if err != nil {
		return nil, err
	}
	return &Archive{Store: objectStore, Root: root}, nil
}

// Close releases the store. It flushes nothing: each write is durable when it returns.
func (a *Archive) Close() error { return a.Store.Close() }

// URL returns the URL of the archive's root, for messages.
func (a *Archive) URL() string { return a.Store.URL(a.Root) }

// ObjectURL returns the URL of key, which is relative to Root.
func (a *Archive) ObjectURL(key string) string { return a.Store.URL(a.Root + key) }

// ResolveObject returns the [reader.Object] for key, which is relative to Root. It pins no version,
// because objects are immutable and a copy of the archive has different ETags.
func (a *Archive) ResolveObject(key string, size int64) reader.Object {
	return reader.Object{Key: a.Root + key, Size: size}
}

// ReadLines calls visit with each line of the object at key, which is relative to Root. It fails
// if the object does not have size bytes.
func (a *Archive) ReadLines(ctx context.Context, key string, size int64, visit func(*record.Item) error) error {
	source := objects.Source{Store: a.Store, MaxEventBytes: config.MaxEventBytesLimit, RequireSize: true}
	return source.Read(ctx, reader.Request{
		Object:        a.ResolveObject(key, size),
		Envelope:      envelope.Options{IsDisabled: true},
		ReserveMemory: func(int) error { return nil },
		Visit:         visit,
	})
}

// RereadIfChanged calls read again, a few times, if the file that it downloads is overwritten, as an erasure may do.
func RereadIfChanged[T any](read func() (T, error)) (content T, err error) {
	const maxAttempts = 4
	for range maxAttempts {
		content, err = read()
		if !errors.Is(err, store.ErrChanged) {
			break
		}
	}
	return content, err
}
