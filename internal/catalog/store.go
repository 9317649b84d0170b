package catalog

import (
	"context"
	"io"
	"regexp"
	"strings"
	"time"
)

const packExtension = ".pack"

// fileNamePattern matches a pack, or a file that belongs to one. The catalog touches no other file.
// The submatches are the pack's name, its creation time in Unix milliseconds, and the rest.
var fileNamePattern = regexp.MustCompile(`^([0-9a-f]{16}-[0-9a-f]{16}-(\d{1,18})-[A-Z2-7]+\.pack)(\.tmp|\.used-\d{1,18})?$`)

// packInfo describes a stored pack.
type packInfo struct {
	name   string
	size   int64
	usedAt time.Time
	// markers are the names of the objects that record usedAt in a bucket.
	markers []string
}

// packStore stores packs, and when each was last used.
type packStore interface {
	// list returns the packs whose names start with prefix, and any incomplete ones, which lack packExtension.
	list(ctx context.Context, prefix string) ([]packInfo, error)
	open(ctx context.Context, pack packInfo) (io.ReadCloser, error)
	// write creates a pack atomically.
	write(ctx context.Context, name string, data []byte) error
	// markUsed ignores errors, because a catalog may be read-only.
	markUsed(ctx context.Context, pack packInfo)
	// remove succeeds if pack does not exist.
	remove(ctx context.Context, pack packInfo) error
	close()
}

func openPackStore(ctx context.Context, config Config) (packStore, error) {
	if strings.Contains(config.URL, "://") {
		return openBucketStore(ctx, config.URL)
	}
	return &directoryStore{path: config.URL, isPrivate: config.IsPrivate}, nil
}
