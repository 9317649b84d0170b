package harness

import (
	"context"

	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/storeurl"
	"github.com/eventreplay/replay/test/stack"
)

// Bucket is a bucket on the deployment's S3 server.
type Bucket struct {
	Name  string
	t     T
	store *store.Store
}

// NewBucket returns an empty bucket.
func (d *Deployment) NewBucket() *Bucket {
	d.t.Helper()
	return d.openBucket(d.Upload(d.t.TempDir()))
}

func (d *Deployment) openBucket(name string) *Bucket {
	d.t.Helper()
	credentials := storeurl.Credentials{AccessKey: stack.AccessKey, SecretKey: stack.SecretKey}
	location := storeurl.Location{Kind: storeurl.S3, Bucket: name, Region: stack.Region, Endpoint: d.Store.Endpoint(), Credentials: credentials}
	opened, err := store.Open(context.Background(), location, nil)
	RequireNoError(d.t, err)
	d.t.Cleanup(func() { _ = opened.Close() })
	return &Bucket{Name: name, t: d.t, store: opened}
}

// ListNames returns the last segment of each key that starts with prefix and has no later slash.
func (b *Bucket) ListNames(prefix string) []string {
	b.t.Helper()
	names, err := b.store.ListNames(context.Background(), prefix)
	RequireNoError(b.t, err)
	return names
}

// MoveToDir moves the objects directly under prefix, which ends in a slash, into dir.
func (b *Bucket) MoveToDir(prefix, dir string) {
	b.t.Helper()
	for _, name := range b.ListNames(prefix) {
		content, err := b.store.ReadAll(context.Background(), prefix+name)
		RequireNoError(b.t, err)
		WriteFile(b.t, dir, name, string(content))
		RequireNoError(b.t, b.store.Delete(context.Background(), prefix+name))
	}
}
