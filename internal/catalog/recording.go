package catalog

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/schema"
)

// A pack is written when it reaches any of these limits, and at the end of a run.
const (
	maxPackBytes   = 2 << 20
	maxPackEntries = 4096
	maxPackAge     = time.Minute
	// minPacksPerCatalog keeps a pack, which is the unit of eviction, small under a low catalog.maxBytes.
	minPacksPerCatalog = 8
)

// maxPacks limits the size of a listing, however small the packs are.
const maxPacks = 10_000

var builderPool = sync.Pool{New: func() any { return new(summary.Builder) }}

// Recording builds the entry of one object while a run reads it.
type Recording struct {
	// Builder must receive each item of the object.
	Builder *summary.Builder

	catalog *Catalog
	object  *schema.Object
	key     entryKey
}

// StartRecording must be called before object is opened. It returns nil if the object has an entry, or can have none.
func (c *Catalog) StartRecording(ctx context.Context, object *schema.Object) *Recording {
	if !c.isUsable() || object.IsCataloged {
		return nil
	}
	key, stamp, ok := c.keyer.identify(object)
	if !ok || !stamp.waitUntilStable(ctx) {
		return nil
	}
	return &Recording{Builder: builderPool.Get().(*summary.Builder), catalog: c, object: object, key: key}
}

// Finish is called after the object was read to its end, of which itemCount items were parsed. It adds the entry,
// unless the builder has another number of items, or a local file has changed since StartRecording.
func (r *Recording) Finish(ctx context.Context, itemCount int64) {
	objectSummary := r.Builder.Finish()
	builderPool.Put(r.Builder)
	r.Builder = nil
	if objectSummary.EventCount+objectSummary.MalformedCount != itemCount {
		return
	}
	c := r.catalog
	if currentKey, _, _ := c.keyer.identify(r.object); currentKey != r.key {
		return
	}
	full := c.addEntry(c.keyer.locate(r.object), sealEntry(&r.key, objectSummary))
	c.writePack(ctx, full)
}

// addEntry returns the pending pack if it has reached a limit, and otherwise nil.
func (c *Catalog) addEntry(location string, entry *sealedEntry) *packBuilder {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.pending == nil {
		c.pending = newPackBuilder(location)
	}
	pack := c.pending
	pack.add(location, entry)
	isFull := pack.entryCount >= maxPackEntries || int64(pack.size) >= min(maxPackBytes, c.config.MaxBytes/minPacksPerCatalog)
	if !isFull && time.Since(pack.startedAt) < maxPackAge {
		return nil
	}
	c.pending = nil
	return pack
}

// Flush stores the pending entries.
func (c *Catalog) Flush(ctx context.Context) {
	if c == nil {
		return
	}
	c.mutex.Lock()
	pack := c.pending
	c.pending = nil
	c.mutex.Unlock()
	c.writePack(ctx, pack)
}

// writePack stores pack, which may be nil, and then applies the catalog's limits.
func (c *Catalog) writePack(ctx context.Context, pack *packBuilder) {
	if pack == nil || !c.isUsable() || int64(pack.size) > c.config.MaxBytes {
		return
	}
	writeCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	name := fmt.Sprintf("%s%s-%d-%s%s", c.keyer.formatSourceName(), c.keyer.formatPrefixName(pack.prefix), time.Now().UnixMilli(), rand.Text(), packExtension)
	err := c.store.write(writeCtx, name, pack.encode())
	if err == nil {
		err = c.evictPacks(writeCtx)
	}
	if err != nil {
		c.reportFailure(ctx, err)
	}
}

// evictPacks deletes the least recently used packs, of any source, until the catalog is within its limits.
func (c *Catalog) evictPacks(ctx context.Context) error {
	packs, err := c.store.list(ctx, "")
	if err != nil {
		return err
	}
	slices.SortFunc(packs, func(a, b packInfo) int { return cmp.Or(b.usedAt.Compare(a.usedAt), cmp.Compare(a.name, b.name)) })
	var totalBytes int64
	for i, pack := range packs {
		totalBytes += pack.size
		if totalBytes <= c.config.MaxBytes && i < maxPacks {
			continue
		}
		if err := c.store.remove(ctx, pack); err != nil {
			return err
		}
	}
	return nil
}
