package verify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/restore"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/envelope"
	"github.com/eventreplay/replay/reader/kafkalog"
)

// listObjects returns the size of each object and metadata file that the archiver wrote for the log,
// by key relative to the root.
func listObjects(ctx context.Context, logIndex *index.Index) (map[string]int64, error) {
	a := logIndex.Archive
	sizes := map[string]int64{}
	addObject := func(object store.Object) error {
		if _, _, ok := index.ParseObjectKey(object.Key); ok || index.IsMetadataKey(object.Key) {
			sizes[strings.TrimPrefix(object.Key, a.Root)] = object.Size
		}
		return nil
	}
	log := logIndex.Log
	prefixes := []string{log.StreamPrefix(), log.QuarantinePrefix()}
	if log.HasMetadata { // listed last, because metadata is written before its objects
		prefixes = append(prefixes, log.ReplayedPrefix(), archive.MetadataPrefix)
	}
	for _, prefix := range prefixes {
		if err := a.Store.List(ctx, a.Root+prefix, addObject); err != nil {
			return nil, err
		}
	}
	return sizes, nil
}

// inspectObjects reads objects concurrently, and calls check with each element and its actual
// description. A corrupt object or an error from check is added to report, and is not returned.
func inspectObjects(ctx context.Context, logIndex *index.Index, objects []index.Object, report *Report, check func(indexed, actual *index.Object) error) error {
	restorer := restore.NewReader(logIndex.Archive)
	problems := make([]error, len(objects))
	err := archive.ForEachParallel(ctx, objects, func(ctx context.Context, i int, object index.Object) error {
		actual, err := DescribeObject(ctx, logIndex, restorer, &object)
		if _, isCorrupt := errors.AsType[*reader.ObjectError](err); isCorrupt {
			problems[i] = err
			return nil
		}
		if err != nil {
			return err
		}
		problems[i] = check(&objects[i], actual)
		return nil
	})
	if err != nil {
		return err
	}
	for i, object := range objects {
		report.ObjectCount++
		report.LineCount += max(object.LineCount, 0) // a corrupt object's may be unknown
		if problems[i] != nil {
			report.addProblem(logIndex.Archive.ObjectURL(object.Key), problems[i].Error())
		}
	}
	return nil
}

// DescribeObject reads object, and returns a copy with the stream, event times, counts and id filters of its lines under the log's format.
// An object without metadata has no record to apply a format to, so it is described as the built-in shape.
func DescribeObject(ctx context.Context, logIndex *index.Index, restorer *restore.Reader, object *index.Object) (*index.Object, error) {
	log := logIndex.Log
	hasMetadata := object.Metadata.Number > 0
	if log.HasMetadata && !hasMetadata {
		log = archive.Events
	}
	actual := *object
	actual.LineCount = 0
	actual.TombstoneCount = 0
	actual.ErasedCount = 0
	actual.NameCounts = nil
	actual.Digests = log.Format.Digests
	var buffer kafkalog.RecordItem
	var ids summary.IDBuilder
	countItem := func(item *record.Item) error {
		switch {
		case item.Decision == record.SuppressedUser:
			actual.CountPlaceholder()
		case object.GetKind() != schema.ArchivedEvents:
			isTombstone := item.Decision == record.Tombstone || (item.IsRaw && item.Raw == nil)
			actual.CountLine(&archive.Line{Time: log.Format.DescribeItem(item).Time, IsTombstone: isTombstone})
		case hasMetadata: // checksums show that the archiver wrote the line, possibly under another format
			countRecord(&actual, &ids, new(log.Format.DescribeItem(item)))
			if envelope.MayHoldEvents(item) { // the archiver would have quarantined it under this format
				actual.Digests = archive.UnindexedDigests
			}
		default:
			return countLineWithoutMetadata(&actual, &ids, log, &buffer, item)
		}
		return nil
	}
	request := reader.Request{
		Object:        object.Resolve(logIndex.Archive),
		IsRaw:         log.Format.IsRaw,
		ReserveMemory: func(int) error { return nil },
		Visit:         countItem,
	}
	err := restorer.Read(ctx, request)
	actual.IDs = ids.Finish(actual.LineCount - actual.ErasedCount)
	return &actual, err
}

// countRecord adds line to object, whose Stream becomes empty if its lines have several.
func countRecord(object *index.Object, ids *summary.IDBuilder, line *archive.Line) {
	if object.LineCount == object.ErasedCount {
		object.Stream = string(line.Stream)
	} else if object.Stream != string(line.Stream) {
		object.Stream = ""
	}
	object.CountLine(line)
	if line.Item != nil {
		ids.AddEvent(line.Item)
	}
}

// countLineWithoutMetadata adds item to object, or returns an error if the archiver of log would not have put it there.
func countLineWithoutMetadata(object *index.Object, ids *summary.IDBuilder, log *archive.Log, buffer *kafkalog.RecordItem, item *record.Item) error {
	value := item.Raw
	if item.HasInvalidUTF8() { // format version 1 does not quarantine it, and its index has U+FFFD for each such byte
		value = []byte(string(bytes.Runes(value)))
	}
	line := log.EncodeLine(buffer, &kgo.Record{Value: value, Timestamp: item.RecordTime})
	if object.LineCount == object.ErasedCount {
		object.Stream = string(line.Stream)
	}
	if line.Quarantined || object.Stream != string(line.Stream) {
		return newUnexpectedLineError(item)
	}
	object.CountLine(&line)
	if line.Item != nil && !item.HasInvalidUTF8() { // a run rejects such a line, so its object gets no filters
		ids.AddEvent(line.Item)
	}
	return nil
}

func newUnexpectedLineError(item *record.Item) error {
	return &reader.ObjectError{Err: fmt.Errorf("line %d was not written by the archiver", item.Line)}
}
