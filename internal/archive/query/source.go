package query

import (
	"context"
	"errors"
	"fmt"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/restore"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/kafkalog"
	"github.com/eventreplay/replay/reader/objects"
)

// Source reads the records of one topic that match a query: those in the archive, and then
// those that are not archived yet.
type Source struct {
	archive  *archive.Archive
	restorer *restore.Reader
	// plainObjects reads the objects of a plan that has no [schema.ArchivedObject].
	plainObjects *restore.GlobSource
	query        Query
	liveTopic    *LiveTopic
}

var (
	_ reader.Source    = (*Source)(nil)
	_ reader.Refresher = (*Source)(nil)
)

var errNoMetadata = errors.New("the object has format version 1, which stores no record keys or headers; payload raw and a mapping of record.key or record.headers need them")

// NewSource returns a source that owns a. If liveTopic is nil, the source lists only what is archived.
func NewSource(a *archive.Archive, maxEventBytes int, q Query, liveTopic *LiveTopic) *Source {
	q.includesNonEvents = true
	return &Source{
		archive:      a,
		restorer:     restore.NewReader(a),
		plainObjects: &restore.GlobSource{Source: &objects.Source{Store: a.Store, MaxEventBytes: maxEventBytes}},
		query:        q,
		liveTopic:    liveTopic,
	}
}

// Read implements [reader.Source]. The error for a missing object lists the possible causes.
func (s *Source) Read(ctx context.Context, request reader.Request) error {
	err := s.readObject(ctx, request)
	objectErr, isObjectErr := errors.AsType[*reader.ObjectError](err)
	if isObjectErr && errors.Is(err, store.ErrNotFound) {
		objectErr.Err = fmt.Errorf("%w; the index referenced the object, so either it has since passed archive.retention, or it is lost and `replayctl archive verify` reports it", objectErr.Err)
	}
	return err
}

func (s *Source) readObject(ctx context.Context, request reader.Request) error {
	archived := request.Object.Archived
	if archived == nil {
		return s.plainObjects.Read(ctx, request)
	}
	if archived.Kind != schema.ArchivedEvents || archived.HasOtherTimes {
		request.Visit = s.skipUndatedOutsideRange(request.Visit)
	}
	if archived.Kind == schema.ArchivedTail {
		return s.readTail(ctx, request)
	}
	if s.query.format.NeedsRecord() && archived.Metadata.Number == 0 {
		return &reader.ObjectError{Err: errNoMetadata}
	}
	return s.restorer.Read(ctx, request)
}

// skipUndatedOutsideRange applies the run's time range to the record timestamps of items that have
// no valid event time, as a Kafka source does. The run's scopes apply it to all other items.
func (s *Source) skipUndatedOutsideRange(visit func(*record.Item) error) func(*record.Item) error {
	if !s.query.bounds.HasTimeBound() {
		return visit
	}
	return func(item *record.Item) error {
		item.ApplyMapping(s.query.format.Mapping)
		eventTime, isValid := archive.ResolveEventTime(item)
		if !isValid && !s.query.bounds.Contains(eventTime) {
			return nil
		}
		return visit(item)
	}
}

// Refresh implements [reader.Refresher]. An object that has an index entry keeps it, so that a
// retry succeeds only once the object is restored.
func (s *Source) Refresh(ctx context.Context, planned []reader.Object) error {
	if len(planned) > 0 && planned[0].Archived != nil { // a plan has Archived on all its objects or on none
		return nil
	}
	return s.plainObjects.Refresh(ctx, planned)
}

// Name returns the URL of object.
func (s *Source) Name(object reader.Object) string {
	if isTail(&object) {
		return new(kafkalog.Source).Name(object)
	}
	return s.plainObjects.Name(object)
}

// Close closes the archive.
func (s *Source) Close() error { return s.archive.Close() }
