package catalog

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/store"
)

const (
	// lookupTimeout limits the reads of one lookup. The objects that it has not found by then are read.
	lookupTimeout       = time.Minute
	maxConcurrentPacks  = 8
	packReadBufferBytes = 32 << 10
)

// lookup is the state of one call to [Catalog.LookUp].
type lookup struct {
	*Catalog
	detail        summary.Detail
	keys          []entryKey // by object index
	objectIndexes map[entryID]int

	mutex   sync.Mutex // guards isFound, and serializes visit
	isFound []bool     // by object index
	visit   func(objectIndex int, objectSummary *summary.Summary)
}

// HasEntries reports whether the catalog may have an entry of the source.
func (c *Catalog) HasEntries(ctx context.Context) bool { return len(c.listSourcePacks(ctx)) > 0 }

// LookUp calls visit once for each of objects whose current version has an entry, with the parts of its
// summary that detail includes. The calls are serialized, in no particular order.
func (c *Catalog) LookUp(ctx context.Context, objects []schema.Object, detail summary.Detail, visit func(objectIndex int, objectSummary *summary.Summary)) {
	packs := c.selectPacks(c.listSourcePacks(ctx), objects)
	if len(packs) == 0 {
		return
	}
	l := &lookup{Catalog: c, detail: detail, isFound: make([]bool, len(objects)), visit: visit}
	l.computeKeys(objects)

	lookupCtx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	group, groupCtx := errgroup.WithContext(lookupCtx)
	group.SetLimit(maxConcurrentPacks)
	for _, pack := range packs {
		group.Go(func() error { return l.searchPack(groupCtx, pack) })
	}
	if err := group.Wait(); err != nil {
		c.reportFailure(ctx, err)
	}
}

func (c *Catalog) listSourcePacks(ctx context.Context) []packInfo {
	if !c.isUsable() {
		return nil
	}
	listCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	packs, err := c.store.list(listCtx, c.keyer.formatSourceName())
	if err != nil {
		c.reportFailure(ctx, err)
		return nil
	}
	return slices.DeleteFunc(packs, func(pack packInfo) bool { return !strings.HasSuffix(pack.name, packExtension) })
}

// selectPacks returns the packs whose prefix is a prefix of any of objects.
func (c *Catalog) selectPacks(packs []packInfo, objects []schema.Object) (selected []packInfo) {
	packsByPrefixName := map[string][]packInfo{}
	for _, pack := range packs {
		prefixName := strings.Split(pack.name, "-")[1]
		packsByPrefixName[prefixName] = append(packsByPrefixName[prefixName], pack)
	}
	addPacks := func(prefix string) {
		prefixName := c.keyer.formatPrefixName(prefix)
		selected = append(selected, packsByPrefixName[prefixName]...)
		delete(packsByPrefixName, prefixName)
	}
	if len(packs) > 0 {
		addPacks("")
	}
	var previous string
	for i := 0; i < len(objects) && len(packsByPrefixName) > 0; i++ {
		location := c.keyer.locate(&objects[i])
		for prefix := getParentPrefix(location); !strings.HasPrefix(previous, prefix); prefix = getParentPrefix(prefix) {
			addPacks(prefix)
		}
		previous = location
	}
	return selected
}

// computeKeys uses every core, because a local object takes a system call.
func (l *lookup) computeKeys(objects []schema.Object) {
	l.keys = make([]entryKey, len(objects))
	workerCount := runtime.GOMAXPROCS(0)
	var workers sync.WaitGroup
	for worker := range workerCount {
		workers.Go(func() {
			for i := len(objects) * worker / workerCount; i < len(objects)*(worker+1)/workerCount; i++ {
				l.keys[i], _, _ = l.keyer.identify(&objects[i])
			}
		})
	}
	workers.Wait()
	l.objectIndexes = make(map[entryID]int, len(objects))
	for i, key := range l.keys {
		if key != (entryKey{}) {
			l.objectIndexes[key.getID()] = i
		}
	}
}

// searchPack visits the entries of pack that no other pack has supplied. It deletes a corrupt pack, whose objects the run then records again.
func (l *lookup) searchPack(ctx context.Context, pack packInfo) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := l.readEntries(ctx, pack)
	isEvicted := errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrNotFound)
	switch {
	case isEvicted:
		return nil
	case errors.Is(err, errCorruptPack):
		_ = l.store.remove(ctx, pack) // a read-only catalog keeps it
		return nil
	case err != nil:
		return err
	}
	if l.visitEntries(entries) > 0 {
		l.store.markUsed(ctx, pack)
	}
	return nil
}

// readEntries returns the entries of pack that belong to the lookup's objects.
func (l *lookup) readEntries(ctx context.Context, pack packInfo) ([]*packEntry, error) {
	body, err := l.store.open(ctx, pack)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	reader := packReader{input: bufio.NewReaderSize(body, packReadBufferBytes), size: pack.size}
	ids, err := reader.readIDs()
	if err != nil {
		return nil, err
	}
	entries := make([]*packEntry, len(ids))
	var needed []*packEntry
	for i, id := range ids {
		if objectIndex, exists := l.objectIndexes[id]; exists {
			entries[i] = &packEntry{objectIndex: objectIndex, aead: l.keys[objectIndex].newCipher()}
			needed = append(needed, entries[i])
		}
	}
	if len(needed) == 0 {
		return nil, nil
	}
	for detail := range l.detail + 1 {
		if err := reader.readSection(detail, entries); err != nil {
			return nil, err
		}
	}
	return needed, nil
}

func (l *lookup) visitEntries(entries []*packEntry) (visitedCount int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, entry := range entries {
		if !l.isFound[entry.objectIndex] {
			l.isFound[entry.objectIndex] = true
			l.visit(entry.objectIndex, &entry.summary)
			visitedCount++
		}
	}
	return visitedCount
}
