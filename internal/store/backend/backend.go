// Package backend declares the interface that each kind of object store implements, with its types and errors.
package backend

import (
	"context"
	"io"
)

// Backend makes one attempt at each request. It returns a [*PermanentError] for a failure that a retry
// would repeat; every other error is transient.
type Backend interface {
	// List returns one page of a listing.
	List(ctx context.Context, query Query) (Page, error)
	// Stat returns the object's metadata, and the token that Put stored with it, if any.
	Stat(ctx context.Context, key string) (object Object, createToken string, err error)
	// Get opens the object at offset. It either rejects a version other than object.Version, or reports
	// the version that it opened. If end is not 0, the caller reads only the bytes before that offset.
	Get(ctx context.Context, object Object, offset, end int64) (Download, error)
	// Put writes the object. If createToken is not empty, the write requires that key does not exist,
	// and stores createToken as metadata.
	Put(ctx context.Context, key string, body *io.SectionReader, createToken string) (version string, err error)
	// Delete removes the object.
	Delete(ctx context.Context, key string) error
	// Close releases connections and handles.
	Close() error
}

// CreateTokenKey is the metadata key of the create token. Every store accepts this name.
const CreateTokenKey = "replaymark"

// Object is the metadata of a stored object at the time of a listing, stat or write.
type Object struct {
	Key     string
	Size    int64
	Version string // An ETag, a generation, or a file's modification time and size.
	Cold    bool   // The object must be restored before it can be read.

	// MaybeCold means that the listing omits the storage tier, so only a stat can determine Cold.
	MaybeCold bool `json:"-"`
	// RequireSize makes a read fail before its first byte if the store reports a size other than Size.
	RequireSize bool `json:"-"`
	// Special marks a local named pipe, socket or device. Its Size is not the length of its data.
	Special bool `json:"-"`
	// TargetKey is set in a local listing if Key includes a symbolic link. It is the file's key without links.
	TargetKey string `json:"-"`
}

// Query requests one page of the keys that start with Prefix.
type Query struct {
	Prefix    string
	Delimited bool // Group the keys that have a slash after Prefix into Page.Prefixes.
	PageToken string
}

// Page is part of a listing. A backend that cannot list recursively returns Prefixes for any query.
type Page struct {
	Objects         []Object
	Prefixes        []string // Each ends in a slash.
	UnresolvedLinks []Object // Symbolic links that cannot be followed; each may name a file or a directory.
	NextPageToken   string
}

// Download is an open response body and the range and version that the store reports for it.
type Download struct {
	Body    io.ReadCloser
	Start   int64 // The offset of Body's first byte.
	Size    int64 // The size of the whole object; negative if unknown.
	Version string
}
