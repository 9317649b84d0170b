// Package reader defines the interface of an event source. Its subpackages implement it for
// object stores and Kafka topics.
package reader

import (
	"context"
	"errors"
	"fmt"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader/envelope"
)

// Object is one entry in a run's plan: a stored object, or an offset range of a Kafka partition.
type Object = schema.Object

// MaxObjects is the maximum number of objects that one run may match.
const MaxObjects = 2_000_000

// Listing is everything that a run will read from a source.
type Listing struct {
	Objects []Object
	// Gaps describes the data that the source should hold and does not.
	Gaps []string
	// Ranges holds the offset range of each object. It is nil unless the objects are Kafka partitions.
	Ranges []schema.OffsetRange
}

// Refresher is a [Source] whose failed objects can be read again by a retry.
type Refresher interface {
	// Refresh updates the size and version of each object in place.
	Refresh(ctx context.Context, objects []Object) error
}

// Request holds the parameters for reading one object.
type Request struct {
	Object Object
	// From is the first ordinal to read.
	From int64
	// To is the exclusive end of the ordinals to read, or 0 for no limit. Read returns nil
	// on reaching To, and reports no error or gap that lies at or after it.
	To int64
	// IsLegacy selects the items and ordinals of [record.RulesV0].
	IsLegacy bool
	// IsRaw makes a source of Kafka records yield each value unparsed; see [record.Item.IsRaw].
	IsRaw bool
	// Envelope selects the envelopes that a source of files decodes.
	Envelope envelope.Options
	// Mapping is the run's, or nil. A source that reads an item's fields first passes it to [record.Item.ApplyMapping].
	Mapping *eventjson.Mapping
	// TimeRange lets a source give an item outside it the decision [record.OutsideTimeRange] without reading that item.
	TimeRange config.Range
	// ReserveMemory is called before the read allocates memory beyond [WorkingBytes].
	// The memory is released when the read returns.
	ReserveMemory func(bytes int) error
	// Visit is called with each item in order. Its error ends the read.
	Visit func(*record.Item) error
	// ReportGap is called with each range of ordinals [from, to) that was deleted before it was read.
	ReportGap func(from, to int64) error
	// ReportSkipped, if not nil, is called periodically while the read discards records that are not part of the run.
	// No item before nextOrdinal remains to be visited. consumedSize is as in [record.Item].
	ReportSkipped func(nextOrdinal, consumedSize int64) error
}

// WorkingBytes is the memory that every read uses.
const WorkingBytes = 256 << 10

// Source reads objects, and is safe for concurrent use. An [*ObjectError] fails only that
// object; an error that wraps [ErrTransient] is retryable.
type Source interface {
	// List returns the objects to read. A run calls it once, and stores the result in its plan.
	List(ctx context.Context) (Listing, error)
	Read(ctx context.Context, request Request) error
	// Name returns an object's display name.
	Name(Object) string
	Close() error
}

// ErrTransient wraps a source error that the caller retries with backoff.
var ErrTransient = errors.New("the source is unavailable")

// ObjectError is a permanent failure to read the rest of an object.
type ObjectError struct {
	Err error
	// Digest covers the items that were read, so that a retry can verify that
	// a replaced object still starts with them. It is zero if the read failed
	// before it reached [Request.From].
	Digest uint32
}

func (e *ObjectError) Error() string { return e.Err.Error() }
func (e *ObjectError) Unwrap() error { return e.Err }

// Name prefixes of the files and directories in which a run or the archiver stores metadata and rejects.
const (
	ManifestPrefix = "_manifest"
	RejectsPrefix  = "_rejects"
)

// DescribeGap returns the message for the deleted offsets [from, to) of the partition named key.
func DescribeGap(key string, from, to int64) string {
	return fmt.Sprintf("%s: offsets %d to %d are no longer in the log", key, from, to-1)
}
