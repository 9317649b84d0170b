// Package restore reads archived objects as the Kafka records that they were written from, and
// checks each object against its index entry.
package restore

import (
	"context"
	"errors"
	"fmt"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/metadata"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/envelope"
	"github.com/eventreplay/replay/reader/objects"
)

// UnknownLineCount, as the line count of an object, accepts any number of lines but zero.
const UnknownLineCount = -1

// maxLineBytes allows for the JSON escapes of a quarantined value, which take up to six bytes for one.
const maxLineBytes = 6 * config.MaxEventBytesLimit

// Reader is safe for concurrent use.
type Reader struct {
	objects *objects.Source
	loader  sectionLoader
}

// NewReader returns a reader of the objects of a.
func NewReader(a *archive.Archive) *Reader {
	return &Reader{
		objects: &objects.Source{Store: a.Store, MaxEventBytes: maxLineBytes, RequireSize: true},
		loader:  sectionLoader{archive: a, filesByKey: map[string]*cachedFile{}},
	}
}

// Read is [reader.Source.Read] for a stored object whose Archived field is set. An ordinal is a
// line's index. A size, line count or checksum that differs from the index is a [*reader.ObjectError].
//
// If an erasure has replaced the object, the read continues in its revision. An erased record has the decision [record.SuppressedUser].
func (r *Reader) Read(ctx context.Context, request reader.Request) error {
	for request.To == 0 || request.From < request.To {
		restorer := acquireLineRestorer(request)
		readErr := r.readObject(ctx, restorer)
		request.From = restorer.nextOrdinal
		restorer.release()
		if readErr == nil {
			break
		}
		replacement, err := findReplacement(ctx, r.objects.Store, request.Object.Key, readErr)
		if err != nil {
			return err
		}
		request.Object.Key = replacement.Key
		request.Object.Size = replacement.Size
	}
	return nil
}

// StoredLineFunc receives a line as it is stored, and its row, which is nil if the object has no metadata.
type StoredLineFunc func(text []byte, row *metadata.Decoder)

// ReadStored is Read for exactly the revision that request names. It calls onLine before it visits the line's record.
func (r *Reader) ReadStored(ctx context.Context, request reader.Request, onLine StoredLineFunc) error {
	restorer := acquireLineRestorer(request)
	defer restorer.release()
	restorer.onLine = onLine
	return r.readObject(ctx, restorer)
}

func (r *Reader) readObject(ctx context.Context, restorer *lineRestorer) error {
	request := restorer.request
	if request.Object.Archived.Metadata.Number > 0 {
		section, err := r.loader.loadSection(ctx, &request)
		if err != nil {
			return err
		}
		if err := checkSection(section, &request.Object); err != nil {
			return err
		}
		restorer.setMetadata(section)
	}
	// Rows and checksums are sequential, so the restorer also needs the lines before request.From.
	linesRequest := request
	linesRequest.Object = reader.Object{Key: request.Object.Key, Size: request.Object.Size}
	linesRequest.From = 0
	linesRequest.Envelope = envelope.Options{IsDisabled: true} // a line is one record
	linesRequest.Visit = restorer.visitLine
	err := r.readLines(ctx, linesRequest)
	if objectErr, ok := errors.AsType[*reader.ObjectError](err); ok {
		objectErr.Digest = 0 // a retry checks the object against the index instead
	}
	if err != nil {
		return err
	}
	return restorer.checkLineCount()
}

// readLines visits the lines of an object, or the values of a raw one.
func (r *Reader) readLines(ctx context.Context, request reader.Request) error {
	if index.IsRawKey(request.Object.Key) {
		return readRawObject(ctx, r.objects.Store, request)
	}
	return r.objects.Read(ctx, request)
}

func checkSection(section *metadata.Section, object *reader.Object) error {
	if section.LineCount == object.Archived.LineCount {
		return nil
	}
	return newMismatchError(fmt.Errorf("the record metadata describes %d lines, expected %d", section.LineCount, object.Archived.LineCount))
}

func newMismatchError(cause error) error {
	return &reader.ObjectError{Err: fmt.Errorf("the object differs from its index entry: %w", cause)}
}
