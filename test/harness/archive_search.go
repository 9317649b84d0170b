package harness

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/archivetest"
	"github.com/eventreplay/replay/internal/store"
)

// OpenArchive connects to the bucket of archive.url, and not through any proxy. It is closed when the test ends.
func (d *Deployment) OpenArchive() *archive.Archive {
	d.t.Helper()
	location, root, err := archive.Locate(d.Settings["archive"].(Document)["url"].(string))
	RequireNoError(d.t, err)
	return &archive.Archive{Store: d.openBucket(location.Bucket).store, Root: root}
}

// ListKeys returns the store keys of a under prefix, which is relative to its root.
func (d *Deployment) ListKeys(a *archive.Archive, prefix string) (keys []string) {
	d.t.Helper()
	RequireNoError(d.t, a.Store.List(context.Background(), a.Root+prefix, func(object store.Object) error {
		keys = append(keys, object.Key)
		return nil
	}))
	return keys
}

// FindText returns the keys of a whose name, stored bytes or decompressed bytes hold one of texts.
func (d *Deployment) FindText(a *archive.Archive, texts ...string) (matches []string) {
	d.t.Helper()
	for _, key := range d.ListKeys(a, "") {
		stored, err := a.Store.ReadAll(context.Background(), key)
		if errors.Is(err, store.ErrNotFound) { // the archiver deletes drafts meanwhile
			continue
		}
		RequireNoError(d.t, err)
		decoded := archivetest.DecodeAllBytes(stored)
		for _, text := range texts {
			if strings.Contains(key, text) || bytes.Contains(decoded, []byte(text)) {
				matches = append(matches, key)
				break
			}
		}
	}
	return matches
}
