// Package store reads and writes objects in S3, Google Cloud Storage, Azure Blob Storage and local directories.
//
// A backend makes single requests and classifies their errors. This package adds retries, timeouts, resumed
// downloads and globs to every backend.
package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/eventreplay/replay/internal/store/azure"
	"github.com/eventreplay/replay/internal/store/backend"
	"github.com/eventreplay/replay/internal/store/gcs"
	"github.com/eventreplay/replay/internal/store/local"
	"github.com/eventreplay/replay/internal/store/s3"
	"github.com/eventreplay/replay/internal/storeurl"
	"github.com/eventreplay/replay/internal/text"
)

// Object is the metadata of a stored object at the time of a listing, stat or write.
type Object = backend.Object

// Observer is notified of requests, concurrently. The operation is list, get, stat, put or delete.
type Observer interface {
	// Request reports one attempt, with a nil error if it succeeded. A download is reported when it ends.
	Request(operation string, err error)
	// Retry reports that an attempt which failed with err is about to be repeated.
	Retry(operation string, err error)
}

const (
	opOpen   = "open"
	opList   = "list"
	opGet    = "get"
	opStat   = "stat"
	opPut    = "put"
	opDelete = "delete"
)

// Store is one bucket, container or directory. It is safe for concurrent use.
type Store struct {
	location  storeurl.Location
	backend   backend.Backend
	observer  Observer
	timeouts  timeouts
	responded atomic.Bool // The endpoint has responded at least once.
}

// Open validates location and obtains credentials for it. It sends no request to the store, so a missing
// bucket is reported on first use. observer may be nil.
func Open(ctx context.Context, location storeurl.Location, observer Observer) (*Store, error) {
	if observer == nil {
		observer = nopObserver{}
	}
	s := &Store{location: location, observer: observer, timeouts: defaultTimeouts}
	opened, err := s.openBackend(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, s.newError(opOpen, "", err)
	}
	s.backend = opened
	return s, nil
}

func (s *Store) openBackend(ctx context.Context) (backend.Backend, error) {
	if err := s.location.Validate(); err != nil {
		return nil, err
	}
	switch s.location.Kind {
	case storeurl.S3:
		return s3.Open(ctx, s.location, &s.responded)
	case storeurl.GCS:
		return gcs.Open(ctx, s.location, &s.responded)
	case storeurl.Azure:
		return azure.Open(ctx, s.location, &s.responded)
	case storeurl.Dir:
		s.responded.Store(true)
		return local.Open(s.location.Bucket)
	default:
		return nil, fmt.Errorf("unknown kind of store %q", s.location.Kind)
	}
}

// Stat returns the object's current size and version.
func (s *Store) Stat(ctx context.Context, key string) (Object, error) {
	object, _, err := s.statWithToken(ctx, key)
	return object, err
}

func (s *Store) statWithToken(ctx context.Context, key string) (object Object, createToken string, err error) {
	err = s.sendRequest(ctx, request{op: opStat, key: key}, func(ctx context.Context) (err error) {
		object, createToken, err = s.backend.Stat(ctx, key)
		return err
	})
	return object, createToken, err
}

// Put writes an object, replacing any under key. The write is atomic, and durable on return.
func (s *Store) Put(ctx context.Context, key string, body []byte) (Object, error) {
	return s.putWithToken(ctx, key, newBody(body), "")
}

// Create is Put for a key that must not exist. Of several concurrent callers, all but one get ErrExists,
// even if their bodies are equal.
func (s *Store) Create(ctx context.Context, key string, body []byte) (Object, error) {
	return s.createObject(ctx, key, newBody(body))
}

func newBody(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

func (s *Store) createObject(ctx context.Context, key string, body *io.SectionReader) (Object, error) {
	createToken := rand.Text()
	object, putErr := s.putWithToken(ctx, key, body, createToken)
	if !errors.Is(putErr, ErrExists) {
		return object, putErr
	}
	// An earlier attempt may have succeeded although its response was lost.
	object, storedToken, err := s.statWithToken(ctx, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Object{}, err
	}
	if storedToken != createToken {
		return Object{}, putErr
	}
	return object, nil
}

func (s *Store) putWithToken(ctx context.Context, key string, body *io.SectionReader, createToken string) (Object, error) {
	var version string
	err := s.sendRequest(ctx, request{op: opPut, key: key, uploadBytes: int(body.Size())}, func(ctx context.Context) (err error) {
		version, err = s.backend.Put(ctx, key, io.NewSectionReader(body, 0, body.Size()), createToken)
		if createToken != "" && errors.Is(err, ErrChanged) { // A write's only precondition is that key does not exist.
			return backend.NewPermanentError(ErrExists, "")
		}
		return err
	})
	if err != nil {
		return Object{}, err
	}
	return Object{Key: key, Size: body.Size(), Version: version}, nil
}

// Delete removes an object. A missing object is not an error.
func (s *Store) Delete(ctx context.Context, key string) error {
	return s.sendRequest(ctx, request{op: opDelete, key: key}, func(ctx context.Context) error {
		err := s.backend.Delete(ctx, key)
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		return err
	})
}

// DeletePartialWrites deletes what interrupted writes have left under prefix, which only happens in a directory.
// A write in progress has timeout to end.
func (s *Store) DeletePartialWrites(ctx context.Context, prefix string, timeout time.Duration) error {
	if s.location.Kind != storeurl.Dir {
		return nil
	}
	return local.DeletePartialFiles(ctx, filepath.Join(s.location.Bucket, prefix), timeout)
}

// URL formats key for messages, with non-printable characters escaped.
func (s *Store) URL(key string) string {
	if s.location.Kind == storeurl.Dir {
		const separator = string(filepath.Separator)
		if s.location.Bucket == separator {
			return text.EscapeNonPrintable(separator + key)
		}
		return text.EscapeNonPrintable(filepath.Clean(s.location.Bucket) + separator + key)
	}
	return text.EscapeNonPrintable(string(s.location.Kind) + "://" + s.location.Bucket + "/" + key)
}

// Close releases connections and handles. Close the readers first.
func (s *Store) Close() error { return s.backend.Close() }

type nopObserver struct{}

func (nopObserver) Request(string, error) {}
func (nopObserver) Retry(string, error)   {}
