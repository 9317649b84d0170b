// Package catalog caches the [summary.Summary] of each object that a run reads, so that later runs read only the
// objects that can hold their events. A failure of the catalog is never an error: the run reads those objects.
//
// Entries are stored in immutable packs with random names, so processes share a catalog without locks.
package catalog

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventreplay/replay/config"
)

const (
	// requestTimeout limits a listing of the catalog, and the write of a pack.
	requestTimeout = 10 * time.Second
	// closeTimeout limits the last write of a run that is stopping.
	closeTimeout = time.Second
	// scratchLimitDivisor gives the part of scratchLimit that a catalog in scratchDir may use.
	scratchLimitDivisor = 10
)

// Config locates and limits a catalog. The zero value disables it.
type Config struct {
	// URL is a prefix in a bucket, or a directory.
	URL      string
	MaxBytes int64
	// IsPrivate marks a default directory, which only the process's user may access.
	IsPrivate bool
}

// NewClientConfig returns the catalog of replayctl.
func NewClientConfig(settings *config.Settings) Config {
	cacheDir, err := os.UserCacheDir()
	if err != nil { // the user has no home directory
		return newConfig(settings.Catalog, "")
	}
	return newConfig(settings.Catalog, filepath.Join(cacheDir, "replay", "catalog"))
}

// NewServiceConfig returns the catalog of replayd.
func NewServiceConfig(settings *config.Settings) Config {
	c := newConfig(settings.Catalog, filepath.Join(settings.ScratchDir, fmt.Sprint("replay-catalog-", os.Geteuid())))
	if c.IsPrivate && settings.ScratchLimit > 0 {
		c.MaxBytes = min(c.MaxBytes, int64(settings.ScratchLimit)/scratchLimitDivisor)
	}
	return c
}

func newConfig(settings config.Catalog, defaultDir string) Config {
	switch {
	case !settings.Enabled:
		return Config{}
	case settings.URL != "":
		return Config{URL: settings.URL, MaxBytes: int64(settings.MaxBytes)}
	}
	return Config{URL: defaultDir, MaxBytes: int64(settings.MaxBytes), IsPrivate: true}
}

// Catalog is one run's access to the entries of its source. It is safe for concurrent use. A nil Catalog has no entries, and stores none.
type Catalog struct {
	config Config
	keyer  *keyer
	store  packStore
	logger *slog.Logger
	// hasFailed stops all further access, so that an unreachable catalog delays a run once.
	hasFailed atomic.Bool

	mutex   sync.Mutex // guards pending
	pending *packBuilder
}

// Open returns nil if the catalog is disabled or cannot be opened.
func Open(ctx context.Context, config Config, source Source, logger *slog.Logger) *Catalog {
	if config.URL == "" {
		return nil
	}
	c := &Catalog{config: config, keyer: newKeyer(source), logger: logger}
	var err error
	c.store, err = openPackStore(ctx, config)
	if err != nil {
		c.reportFailure(ctx, err)
		return nil
	}
	return c
}

func (c *Catalog) isUsable() bool { return c != nil && !c.hasFailed.Load() }

// reportFailure disables c, unless the run is stopping. A default directory that cannot be used, as on a read-only file system, is no warning.
func (c *Catalog) reportFailure(ctx context.Context, err error) {
	if ctx.Err() != nil || c.hasFailed.Swap(true) {
		return
	}
	level := slog.LevelWarn
	if c.config.IsPrivate {
		level = slog.LevelInfo
	}
	c.logger.Log(ctx, level, "cannot use the catalog; the run continues without it", "catalog", c.config.URL, "error", err)
}

// Close stores the pending entries, and releases the store.
func (c *Catalog) Close() {
	if c == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	c.Flush(ctx)
	c.store.close()
}
