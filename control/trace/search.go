package trace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/envelope"
)

// topicSearch searches the archive of one topic, with the rules of a run that has the request as its scopes.
type topicSearch struct {
	*Tracer
	archive       *archive.Archive
	request       Request
	suppressedIDs *filter.IDSet       // nil without lists
	erasedUsers   *filter.ErasedUsers // nil without erasures
	found         *collector

	topic  string
	rules  *filter.Rules
	source *query.Source
}

// run resolves relative time bounds against now.
func (s *topicSearch) run(ctx context.Context, now time.Time) error {
	s.topic = cmp.Or(s.archive.Topic, s.Settings.Ingest.Topic)
	spec := s.buildSpec()
	if err := spec.Validate(now); err != nil {
		return err
	}
	if err := s.Settings.CheckMapping(spec, spec.SourceConfig.Mapping); err != nil {
		s.addGap("not searched: %v", err)
		return nil
	}
	if err := s.openSource(spec, now); err != nil {
		return err
	}
	listing, err := s.source.ListCandidates(ctx)
	if err != nil {
		return err
	}
	for _, gap := range listing.Gaps {
		s.addGap("%s", gap)
	}
	return archive.ForEachParallel(ctx, listing.Objects, func(ctx context.Context, _ int, object reader.Object) error {
		return s.searchObject(ctx, object)
	})
}

func (s *topicSearch) buildSpec() *config.Spec {
	format := s.Settings.FindTopicFormat(s.archive.Topic)
	spec := new(config.Spec)
	source := &spec.SourceConfig
	source.Source.Archive = &config.ArchiveSource{Topic: s.archive.Topic, Payload: format.Payload}
	source.Mapping = format.Mapping
	source.Scopes.MessageIDs = s.request.MessageIDs
	source.Scopes.UserIDs = s.request.UserIDs
	source.Scopes.TimeRange.Start = s.request.From
	source.Scopes.TimeRange.End = s.request.To
	return spec
}

// openSource sets s.rules and s.source. The source shares the store of s.archive, so it is not closed.
func (s *topicSearch) openSource(spec *config.Spec, now time.Time) (err error) {
	s.rules, err = filter.Compile(spec, config.Sink{}, now, s.Settings.MaxEventBytes)
	if err != nil {
		return err
	}
	s.rules.SuppressedIDs = s.suppressedIDs
	s.rules.ErasedUsers = s.erasedUsers
	bounds, err := spec.TimeRange(now)
	if err != nil {
		return err
	}
	scopes := spec.SourceConfig.Scopes
	selection := query.New(scopes, bounds).
		WithFormat(archive.NewFormat(s.rules.IsRaw(), s.rules.Mapping())).
		WithPruner(summary.NewPruner(scopes, bounds, s.rules.Mapping()))
	var liveTopic *query.LiveTopic
	isArchivedNow := s.archive.Topic == "" || s.Settings.Archive.FindTopic(s.topic) != nil
	if s.topic != "" && isArchivedNow {
		liveTopic = &query.LiveTopic{Cluster: s.Cluster, Name: s.topic, IsOptional: true}
	}
	s.source = query.NewSource(s.archive, s.Settings.MaxEventBytes, selection, liveTopic)
	return nil
}

func (s *topicSearch) addGap(format string, args ...any) {
	s.found.addGap(s.archive.URL() + ": " + fmt.Sprintf(format, args...))
}

// searchObject reports an object that cannot be read as a gap.
func (s *topicSearch) searchObject(ctx context.Context, object reader.Object) error {
	name := s.source.Name(object)
	kind := object.Archived.Kind
	location := Event{Topic: s.topic, Object: name, IsArchived: kind != schema.ArchivedTail, IsQuarantined: kind == schema.ArchivedQuarantined}
	evaluator := s.rules.NewEvaluator(object.Key)
	envelopes := new(envelope.Decoder)
	envelopes.Reset(envelope.Options{IsMapped: s.rules.Mapping() != nil}, false)
	visitEvent := func(item *record.Item) bool {
		s.matchEvent(evaluator, item, &location)
		return true
	}
	err := s.source.Read(ctx, reader.Request{
		Object:        object,
		From:          object.Start,
		IsRaw:         s.rules.IsRaw(),
		Mapping:       s.rules.Mapping(),
		ReserveMemory: func(int) error { return nil },
		ReportGap: func(from, to int64) error {
			s.addGap("offsets %d to %d of %s are no longer in the log", from, to-1, name)
			return nil
		},
		Visit: func(outer *record.Item) error {
			location.Line = outer.Line
			if envelopes.IsPassthrough(outer) {
				visitEvent(outer)
			} else {
				envelopes.Decode(outer, visitEvent)
			}
			return nil
		},
	})
	_, isObjectErr := errors.AsType[*reader.ObjectError](err)
	if isObjectErr || (err != nil && ctx.Err() == nil && kind == schema.ArchivedTail) {
		s.addGap("cannot read %s: %v", name, err)
		return nil
	}
	return err
}

// matchEvent adds item to the result if the request selects it. location has the fields that say where item is stored.
func (s *topicSearch) matchEvent(evaluator *filter.Evaluator, item *record.Item, location *Event) {
	decision := evaluator.Evaluate(item).Decision
	switch {
	case decision.Outcome() == record.Filtered, item.Decision == record.SuppressedUser: // the latter is the placeholder of any erased event
		return
	case decision == record.SuppressedUser:
		s.found.countSuppressed()
		return
	}
	event := new(*location)
	if archive.HasFields(item) {
		event.MessageID = string(item.MessageID())
		event.WriteKey = string(item.WriteKey())
		event.Name = string(item.Name())
		event.UserID = string(item.UserID())
		event.AnonymousID = string(item.AnonymousID())
	} else if !s.matchMalformed(item.Raw, event) {
		return
	}
	eventTime, _ := archive.ResolveEventTime(item)
	event.ReceivedAt = eventTime.UTC()
	event.RejectReason = decision.Reason()
	s.found.addEvent(event)
}

// matchMalformed searches text that has no fields for the requested ids, and sets those that it finds in event.
func (s *topicSearch) matchMalformed(text []byte, event *Event) bool {
	event.MessageID = findQuotedID(text, s.request.MessageIDs)
	event.UserID = findQuotedID(text, s.request.UserIDs)
	lacksMessageID := len(s.request.MessageIDs) > 0 && event.MessageID == ""
	lacksUserID := len(s.request.UserIDs) > 0 && event.UserID == ""
	if lacksMessageID || lacksUserID {
		return false
	}
	if event.UserID != "" && s.suppressedIDs != nil && s.suppressedIDs.ContainsString(event.UserID) {
		s.found.countSuppressed()
		return false
	}
	return true
}

// findQuotedID returns the first of ids that text contains as a JSON string, or "".
func findQuotedID(text []byte, ids []string) string {
	for _, id := range ids {
		if bytes.Contains(text, eventjson.AppendQuoted(nil, id)) {
			return id
		}
	}
	return ""
}
