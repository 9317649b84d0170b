package filter

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

const unmappedUserDetail = "the mapping finds no user id, and the event may hold a suppressed one; " +
	"correct the path with --map userId=PATH, or name the member that holds the event with --envelope PATH"

// Evaluator applies [Rules] to the items of one object. It is not safe for concurrent use.
type Evaluator struct {
	// IncludeMessageID sets each record's MessageID even if the sink does not need it.
	IncludeMessageID bool
	// Matches, if set, observes each event that is evaluated.
	Matches *MatchTracker
	// Summary, if set, receives each item as the scopes see it.
	Summary *summary.Builder

	// ObjectIndex and Element complete the position of the next record.
	ObjectIndex int
	Element     int32

	rules           *Rules
	adapter         record.Adapter // nil if the sink takes events as they are
	defaultWriteKey []byte         // as JSON; nil if there is none
	buffers         stageBuffers
	derived         derivedFields
	result          record.Record
	failureKey      []byte // of the latest item that was in the failure set
	missingField    string // for lack of which the current item is rejected
}

// NewEvaluator returns an evaluator for the object named objectKey, which selects the default write key.
func (r *Rules) NewEvaluator(objectKey string) *Evaluator {
	writeKey := r.source.DefaultWriteKey
	for segment := range strings.SplitSeq(objectKey, "/") {
		writeKey = cmp.Or(r.source.WriteKeyByPath[segment], writeKey)
	}
	e := &Evaluator{rules: r}
	if r.NewAdapter != nil {
		e.adapter = r.NewAdapter()
	}
	if writeKey != "" {
		e.defaultWriteKey = eventjson.AppendQuoted(nil, writeKey)
	}
	return e
}

// Evaluate returns the item's record. The record refers to
// the item's memory, and is valid until the item changes or Evaluate is called again.
func (e *Evaluator) Evaluate(item *record.Item) *record.Record {
	result := &e.result
	*result = record.Record{Position: record.Position{Object: e.ObjectIndex, Ordinal: item.Ordinal, Element: e.Element}, Line: item.Line}
	e.missingField = ""
	item.ApplyMapping(e.rules.mapping)
	switch {
	case item.Decision != record.Accepted:
		result.Decision = item.Decision
		if item.Decision.Outcome() == record.Rejected {
			e.setReject(item, item.Decision, item.Detail)
			result.NeedsRawPayload = item.NeedsRawPayload
		}
	case item.IsRaw:
		e.evaluateEvent(item)
		return result
	case item.HasInvalidUTF8() && e.rules.version != record.RulesV0:
		e.setReject(item, record.InvalidJSON, eventjson.DescribeInvalidUTF8(item.Raw))
	case !eventjson.IsObject(item.JSON()):
		e.setReject(item, record.NotAnObject, "an event is a JSON object")
	default:
		e.evaluateEvent(item)
		return result
	}
	if e.Summary != nil {
		e.Summary.AddMalformed()
	}
	if result.Decision.Outcome() == record.Rejected && e.isOutsideFailureSet(item) {
		*result = record.Record{Decision: record.NotInFailureSet, Position: result.Position, Line: result.Line}
	}
	if result.Decision.Outcome() == record.Rejected && (e.isErased(item) || e.isErasedElement(item)) {
		*result = record.Record{Decision: record.SuppressedUser, Position: result.Position}
	}
	return result
}

// isErasedElement reports whether item is the placeholder that an erasure leaves in an envelope.
func (e *Evaluator) isErasedElement(item *record.Item) bool {
	return e.rules.ErasedUsers != nil && e.Element > 0 && eventjson.IsNull(item.Raw)
}

func (e *Evaluator) isErased(item *record.Item) bool {
	return e.rules.ErasedUsers != nil && e.rules.ErasedUsers.Matches(item)
}

// isOutsideFailureSet reports whether a failed-only run ignores a malformed item. If the item is
// a failed event whose message id is unreadable, the run reports that event as not found.
func (e *Evaluator) isOutsideFailureSet(item *record.Item) bool {
	if e.rules.FailedEvents == nil || e.rules.version == record.RulesV0 {
		return false
	}
	if item.Decision != record.Accepted || !eventjson.IsObject(item.JSON()) {
		return true
	}
	found, _ := e.rules.FailedEvents.MarkSeen(item.WriteKey(), item.MessageID())
	return !found
}

// evaluateEvent completes e.result for an item that is a JSON object, or is raw.
func (e *Evaluator) evaluateEvent(item *record.Item) {
	e.buffers.activation.Record = item
	if e.defaultWriteKey != nil {
		item.SetDefault("writeKey", e.defaultWriteKey)
	}
	e.derived.invalidate()
	if e.Summary != nil {
		eventTime, timeErr := e.derived.getEventTime(e.rules, item)
		e.Summary.AddEvent(item, e.derived.getName(item), eventTime, timeErr == nil)
	}
	decision, detail := e.applyScopes(item)

	suppressedIDs := e.rules.SuppressedIDs
	suppressed := false
	var originalIDs eventjson.IdentityList
	if suppressedIDs != nil && decision.Outcome() != record.Filtered {
		originalIDs = item.Identities()
		suppressed = suppressedIDs.containsAnyOf(&originalIDs)
	}
	if !suppressed && decision.Outcome() != record.Filtered {
		suppressed = e.isErased(item)
	}
	lacksMappedUser := suppressedIDs != nil && e.rules.mapping != nil && originalIDs.IsEmpty()
	if decision == record.Accepted && lacksMappedUser && eventjson.IsObject(item.JSON()) && suppressedIDs.containsAnyID(item.JSON(), 0) {
		decision = record.MissingField
		detail = unmappedUserDetail
	}
	if decision == record.Accepted {
		decision, detail = e.transformAndValidate(item)
		if suppressedIDs != nil && !suppressed {
			suppressed = e.transformAddedSuppressedID(item, &originalIDs)
		}
		if !suppressed && e.rules.ErasedUsers != nil && e.rules.hasTransform() {
			suppressed = e.isErased(item)
		}
	}

	result := &e.result
	switch {
	case decision == record.Accepted && !suppressed:
		result.Decision = record.Accepted
		result.LacksUser = suppressedIDs != nil && originalIDs.IsEmpty() && item.UserID() == nil && item.AnonymousID() == nil
	case decision == record.Accepted:
		// Deduplication precedes suppression, and needs these fields.
		*result = record.Record{
			Decision:  record.SuppressedUser,
			Position:  result.Position,
			Time:      result.Time,
			WriteKey:  result.WriteKey,
			MessageID: result.MessageID,
		}
	case decision.Outcome() == record.Filtered:
		result.Decision = decision
		result.WriteKey = item.WriteKey()
		result.Name = e.derived.getName(item)
	case suppressed:
		*result = record.Record{Decision: record.SuppressedUser, Position: result.Position}
	default:
		e.setReject(item, decision, detail)
	}
}

// setReject makes e.result a reject, and omits any content that may belong to a suppressed user.
func (e *Evaluator) setReject(item *record.Item, decision record.Decision, detail string) {
	result := &e.result
	*result = record.Record{Decision: decision, Position: result.Position, Line: result.Line, Detail: []byte(detail)}
	if e.missingField != "" {
		result.MissingField = []byte(e.missingField)
	}
	if !e.mayContainSuppressedID(item) && !e.mayContainErasedID(item) {
		result.Value = item.Raw
	} else if decision == record.ExpressionError {
		result.Detail = nil // an expression's error can quote the event
	}
}

// mayContainErasedID is true for a value over the size limit, because only its prefix is known.
func (e *Evaluator) mayContainErasedID(item *record.Item) bool {
	erasedUsers := e.rules.ErasedUsers
	return erasedUsers != nil && (item.Decision == record.TooLarge || erasedUsers.SearchText(item.Raw))
}

// mayContainSuppressedID is true for text that is not a JSON object in UTF-8, because its ids are unknown.
func (e *Evaluator) mayContainSuppressedID(item *record.Item) bool {
	suppressedIDs := e.rules.SuppressedIDs
	if suppressedIDs == nil {
		return false
	}
	if item.Decision != record.Accepted || item.HasInvalidUTF8() || !eventjson.IsObject(item.JSON()) {
		return true
	}
	return suppressedIDs.containsAnyID(item.Raw, 0)
}

// transformAddedSuppressedID reports whether a transform set an id that is nil in originalIDs to a suppressed id.
func (e *Evaluator) transformAddedSuppressedID(item *record.Item, originalIDs *eventjson.IdentityList) bool {
	if !e.rules.hasTransform() {
		return false
	}
	for i, id := range item.Identities() {
		wasAdded := originalIDs[i] == nil && id != nil
		if wasAdded && e.rules.SuppressedIDs.contains(id) {
			return true
		}
	}
	return false
}

// applyScopes returns the decision of the spec's scopes, and the detail of a reject. Any valid field
// can filter the event; only if none does, a missing or invalid field that a scope needs rejects it.
func (e *Evaluator) applyScopes(item *record.Item) (record.Decision, string) {
	rules := e.rules
	pending := e.Matches.loadPending()
	if pending != nil {
		e.Matches.observeNames(pending, item)
	}
	if rules.FailedEvents != nil {
		found, _ := rules.FailedEvents.MarkSeen(item.WriteKey(), item.MessageID())
		if !found {
			return record.NotInFailureSet, ""
		}
		e.failureKey = record.AppendFailureKey(e.failureKey[:0], item.WriteKey(), item.MessageID())
	}
	if rules.writeKeys.excludesName(item.WriteKey()) {
		return record.OtherWriteKey, ""
	}
	var name []byte
	if len(rules.events)+len(rules.excludedEvents) > 0 {
		name = e.derived.getName(item)
	}
	if rules.events.excludesName(name) {
		return record.OtherEvent, ""
	}
	if rules.excludedEvents[string(name)] {
		return record.ExcludedEvent, ""
	}
	var timeErr error
	if rules.timeRange.HasTimeBound() {
		eventTime := item.SelectionTime
		if eventTime.IsZero() {
			eventTime, timeErr = e.derived.getEventTime(rules, item)
		}
		if timeErr == nil && !rules.timeRange.Contains(eventTime) {
			return record.OutsideTimeRange, ""
		}
	}
	if !rules.ids.isEmpty() {
		if decision := rules.ids.decide(item); decision != record.Accepted {
			return decision, ""
		}
		if pending != nil {
			e.Matches.observeIDs(pending, item)
		}
	}
	if pending != nil {
		e.Matches.observeFields(&pending.specWhere, &item.Event)
	}
	matches, err := rules.specStage.matchesWhere(&item.Event, &e.buffers)
	if err != nil {
		return record.ExpressionError, err.Error()
	}
	if !matches {
		return record.WhereFalse, ""
	}
	if len(rules.writeKeys) > 0 && item.WriteKey() == nil {
		return e.rejectMissingField(cmp.Or(rules.findMissingField(&item.Event), "writeKey"))
	}
	if len(rules.events) > 0 && len(name) == 0 {
		return e.rejectMissingField(cmp.Or(rules.findMissingField(&item.Event), "name"))
	}
	// The source archive has applied the range to such an item's RecordTime, and a transform may yet fix its time.
	if timeErr != nil && item.RecordTime.IsZero() {
		return e.rejectTime(timeErr)
	}
	return record.Accepted, ""
}

// transformAndValidate transforms an event that is in scope, validates the result and populates e.result.
func (e *Evaluator) transformAndValidate(item *record.Item) (record.Decision, string) {
	rules := e.rules
	event := &item.Event
	if rules.hasTransform() { // nothing reads the fields until the last transform is applied
		e.derived.invalidate()
	}
	if err := rules.specStage.applyTransform(event, &e.buffers); err != nil {
		return record.ExpressionError, err.Error()
	}
	if pending := e.Matches.loadPending(); pending != nil {
		e.Matches.observeFields(&pending.sinkWhere, event)
	}
	matches, err := rules.sinkStage.matchesWhere(event, &e.buffers)
	if err != nil {
		return record.ExpressionError, err.Error()
	}
	if !matches {
		return record.SinkWhereFalse, ""
	}
	if err := rules.sinkStage.applyTransform(event, &e.buffers); err != nil {
		return record.ExpressionError, err.Error()
	}

	if name := rules.findMissingField(event); name != "" {
		return e.rejectMissingField(name)
	}
	if size := len(item.Value()); size > rules.maxEventBytes {
		return record.TooLarge, fmt.Sprintf("event is %d bytes; maxEventBytes is %d", size, rules.maxEventBytes)
	}
	eventTime, err := e.derived.getEventTime(rules, item)
	hasRunTime := errors.Is(err, eventjson.ErrNoTime)
	if hasRunTime {
		eventTime = rules.submittedAt
	} else if err != nil {
		return record.InvalidTime, err.Error()
	}
	event.SetDefaultReceivedAt(eventTime)

	result := &e.result
	result.Time = eventTime
	result.HasRunTime = hasRunTime
	result.FailureKey = e.failureKey
	result.Value = item.Value()
	result.WriteKey = event.WriteKey()
	result.Name = e.derived.getName(item)
	if e.IncludeMessageID || rules.IncludeFields {
		result.MessageID = event.MessageID()
	}
	if rules.IncludeFields {
		result.Type = event.Type()
		result.UserID = event.UserID()
		result.AnonymousID = event.AnonymousID()
	}
	result.Headers = item.Headers
	if item.FromKafka {
		result.Key = item.Key
	} else {
		result.Key = rules.ExtractKey(event)
	}
	if e.adapter != nil {
		if decision, detail := e.adapter.Adapt(item, result); decision != record.Accepted {
			return decision, detail
		}
	}
	if rules.ValidateRecordSize != nil {
		if detail := rules.ValidateRecordSize(result); detail != "" {
			return record.TooLarge, detail
		}
	}
	return record.Accepted, ""
}

// rejectTime returns the decision and detail for an event that a time range cannot select because of err.
func (e *Evaluator) rejectTime(err error) (record.Decision, string) {
	if !errors.Is(err, eventjson.ErrNoTime) {
		return record.InvalidTime, err.Error()
	}
	e.missingField = eventjson.FieldTime.String()
	if e.rules.mapping != nil {
		return record.InvalidTime, "the run has a time range, and the event has no value at a path of mapping.time"
	}
	return record.InvalidTime, err.Error()
}

// rejectMissingField returns the decision and detail for an event that lacks the field name.
func (e *Evaluator) rejectMissingField(name string) (record.Decision, string) {
	e.missingField = name
	detail := eventjson.DescribeMissingField(name)
	if name == "writeKey" {
		detail += "; set --default-write-key"
	}
	return record.MissingField, detail
}
