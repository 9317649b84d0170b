package catalog

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/storeurl"
)

const (
	// markerInfix is between a pack's name and the time of a use, in the name of an empty object.
	markerInfix = ".used-"
	// markerInterval is the precision of a pack's time of use, which limits the writes of a lookup.
	markerInterval = time.Hour
)

// bucketStore is a [packStore] under a prefix of an object store.
type bucketStore struct {
	store *store.Store
	root  string // empty, or ends in a slash
}

func openBucketStore(ctx context.Context, url string) (*bucketStore, error) {
	location, root, err := storeurl.ParseURL(url)
	if err != nil {
		return nil, err
	}
	// Requests are not counted in the store metrics, whose alerts concern sources and the archive.
	opened, err := store.Open(ctx, location, nil)
	if err != nil {
		return nil, err
	}
	root = strings.TrimRight(root, "/")
	if root != "" {
		root += "/"
	}
	return &bucketStore{store: opened, root: root}, nil
}

// list returns a pack of size zero for markers whose pack is gone, so that they are evicted too.
func (s *bucketStore) list(ctx context.Context, prefix string) (packs []packInfo, err error) {
	indexesByName := map[string]int{}
	for object, err := range s.store.ListObjects(ctx, s.root+prefix) {
		if err != nil {
			return nil, err
		}
		match := fileNamePattern.FindStringSubmatch(strings.TrimPrefix(object.Key, s.root))
		if match == nil {
			continue
		}
		name := match[1]
		if _, exists := indexesByName[name]; !exists {
			indexesByName[name] = len(packs)
			packs = append(packs, packInfo{name: name, usedAt: parseMilliseconds(match[2])})
		}
		pack := &packs[indexesByName[name]]
		if match[3] == "" {
			pack.size = object.Size
			continue
		}
		pack.markers = append(pack.markers, match[0])
		if usedAt := parseMilliseconds(strings.TrimPrefix(match[3], markerInfix)); usedAt.After(pack.usedAt) {
			pack.usedAt = usedAt
		}
	}
	return packs, nil
}

// parseMilliseconds returns the Unix epoch unless digits is a number.
func parseMilliseconds(digits string) time.Time {
	milliseconds, _ := strconv.ParseInt(digits, 10, 64)
	return time.UnixMilli(milliseconds)
}

func (s *bucketStore) open(ctx context.Context, pack packInfo) (io.ReadCloser, error) {
	return s.store.Read(ctx, store.Object{Key: s.root + pack.name, Size: pack.size}), nil
}

func (s *bucketStore) write(ctx context.Context, name string, data []byte) error {
	_, err := s.store.Put(ctx, s.root+name, data)
	return err
}

func (s *bucketStore) markUsed(ctx context.Context, pack packInfo) {
	if time.Since(pack.usedAt) < markerInterval {
		return
	}
	err := s.write(ctx, fmt.Sprint(pack.name, markerInfix, time.Now().UnixMilli()), nil)
	if err == nil {
		_ = s.deleteObjects(ctx, pack.markers) // the next use tries again
	}
}

func (s *bucketStore) remove(ctx context.Context, pack packInfo) error {
	return s.deleteObjects(ctx, append([]string{pack.name}, pack.markers...))
}

func (s *bucketStore) deleteObjects(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := s.store.Delete(ctx, s.root+name); err != nil {
			return err
		}
	}
	return nil
}

func (s *bucketStore) close() { _ = s.store.Close() } // each write was durable when it returned
