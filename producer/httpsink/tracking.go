package httpsink

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
	"uuid"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer/routing"
)

// vendorRules says which events a tracking API delivers. It drops some others and still answers 200.
type vendorRules struct {
	callTypes []string
	// callTypesWithoutUser need neither userId nor anonymousId.
	callTypesWithoutUser []string
	maxEventBytes        int
	maxMessageIDBytes    int // zero for no limit
}

var rulesByProtocol = map[config.Protocol]*vendorRules{
	config.Segment: {
		callTypes:         []string{"track", "identify", "page", "screen", "group", "alias"},
		maxEventBytes:     32_000,
		maxMessageIDBytes: 99,
	},
	config.RudderStack: {
		callTypes:            []string{"track", "identify", "page", "screen", "group", "alias", "merge", "audiencelist", "record", "extract"},
		callTypesWithoutUser: []string{"record", "extract"},
		maxEventBytes:        4000<<10 - len(batchPrefix+batchSuffix), // its gateway checks only the request
	},
}

// writeKeyMember starts the last member of an adapted event. A reject keeps it, and a request does not.
const writeKeyMember = `,"writeKey":`

// appendWithoutWriteKey appends an adapted event without its write key, which could override that of the request.
func appendWithoutWriteKey(body, adapted []byte) []byte {
	body = append(body, adapted[:bytes.LastIndex(adapted, []byte(writeKeyMember))]...)
	return append(body, '}')
}

// trackingAdapter makes each event a call that a tracking API delivers, with its original time.
type trackingAdapter struct {
	protocol   config.Protocol
	rules      *vendorRules
	derivesIDs bool
	runID      string
	routing    *routing.Writer // nil if the run has no restriction
	// replacedNames are the members that the adapter removes or writes itself.
	replacedNames []string

	value, identity []byte
}

func newTrackingAdapter(runID string, snapshot *schema.Snapshot) *trackingAdapter {
	settings := &snapshot.Sink.HTTP
	a := &trackingAdapter{
		protocol:      settings.Protocol,
		rules:         rulesByProtocol[settings.Protocol],
		derivesIDs:    settings.MessageIDs == config.DeriveMessageIDs,
		runID:         runID,
		replacedNames: []string{"messageId", "timestamp", "sentAt", "writeKey"},
	}
	if snapshot.BodyRouting != nil {
		a.routing = routing.NewWriter(snapshot.BodyRouting)
		a.replacedNames = append(a.replacedNames, routing.MemberName)
	}
	return a
}

func (a *trackingAdapter) Adapt(item *record.Item, result *record.Record) (record.Decision, string) {
	if !eventjson.IsObject(item.JSON()) {
		return record.NotAnObject, notAnObjectDetail
	}
	if len(result.WriteKey) == 0 { // a transform can give a mapped event one
		result.WriteKey = eventjson.DecodeText(item.Get("writeKey"))
	}
	if missing := a.describeMissingMember(item, result); missing != "" {
		return record.MissingField, fmt.Sprintf("%s needs %s; a transform can make the event a tracking call", a.protocol, missing)
	}
	value := item.AppendOpenObject(a.value[:0], a.replacedNames...)
	if a.routing != nil {
		value = a.routing.AppendMember(value, item.Get(routing.MemberName))
		value = append(value, ',')
	}
	value = append(value, `"messageId":`...)
	idStart := len(value)
	value = a.appendMessageID(value, item, result)
	idBytes := len(value) - idStart - len(`""`)
	value = append(value, `,"timestamp":`...)
	value = appendTimestamp(value, item, result.Time)
	eventBytes := len(value) + len("}")
	value = append(value, writeKeyMember...)
	value = eventjson.AppendQuoted(value, string(result.WriteKey))
	a.value = append(value, '}')

	if limit := a.rules.maxEventBytes; eventBytes > limit {
		return record.TooLarge, fmt.Sprintf("event is %d bytes; the limit of %s is %d", eventBytes, a.protocol, limit)
	}
	if limit := a.rules.maxMessageIDBytes; limit > 0 && idBytes > limit {
		return record.TooLarge, fmt.Sprintf("messageId is %d bytes; the limit of %s is %d; messageIds: derive replaces it", idBytes, a.protocol, limit)
	}
	result.Value = a.value
	return record.Accepted, ""
}

// describeMissingMember reads the members that the vendor reads, and not the fields of a mapping.
func (a *trackingAdapter) describeMissingMember(item *record.Item, result *record.Record) string {
	callType := eventjson.DecodeText(item.Get("type"))
	isCallType := func(name string) bool { return name == string(callType) }
	hasUser := !eventjson.IsAbsent(item.Get("userId")) || !eventjson.IsAbsent(item.Get("anonymousId"))
	switch {
	case !slices.ContainsFunc(a.rules.callTypes, isCallType):
		return fmt.Sprintf(`a member "type" that is one of %v`, a.rules.callTypes)
	case isCallType("track") && eventjson.IsAbsent(item.Get("event")):
		return `a member "event" in a track call`
	case !hasUser && !slices.ContainsFunc(a.rules.callTypesWithoutUser, isCallType):
		return `a member "userId" or "anonymousId"`
	case len(result.WriteKey) == 0:
		return `a member "writeKey"`
	}
	return ""
}

// appendMessageID derives an id for an event that has none, so that the vendor can drop a repeated request.
func (a *trackingAdapter) appendMessageID(dst []byte, item *record.Item, result *record.Record) []byte {
	original := eventjson.DecodeText(item.Get("messageId"))
	if len(original) == 0 {
		original = result.MessageID
	}
	if len(original) > 0 && !a.derivesIDs {
		return eventjson.AppendQuoted(dst, string(original))
	}
	a.identity = append(a.identity[:0], a.runID...)
	a.identity = append(a.identity, 0)
	a.identity = append(a.identity, result.WriteKey...)
	a.identity = append(a.identity, 0)
	a.identity = append(a.identity, original...)
	if len(original) == 0 {
		a.identity = result.Position.Append(append(a.identity, 0))
	}
	return eventjson.AppendQuoted(dst, deriveUUID(a.identity).String())
}

// deriveUUID returns a name-based UUID of version 8, as in appendix B.2 of RFC 9562.
func deriveUUID(name []byte) uuid.UUID {
	digest := sha256.Sum256(name)
	id := uuid.UUID(digest[:16])
	id[6] = id[6]&0x0f | 0x80 // version
	id[8] = id[8]&0x3f | 0x80 // variant
	return id
}

// appendTimestamp appends the time at which the event happened. Both vendors keep it if the call has no sentAt.
func appendTimestamp(dst []byte, item *record.Item, eventTime time.Time) []byte {
	own := item.Get("timestamp")
	var parsed time.Time
	if !eventjson.IsAbsent(own) && parsed.UnmarshalJSON(own) == nil {
		return append(dst, own...)
	}
	if timestamp := item.FindTime("timestamp"); !timestamp.IsZero() {
		return eventjson.AppendTime(dst, timestamp)
	}
	receivedAt := item.FindTime("receivedAt")
	sentAt := item.FindTime("sentAt")
	originalTimestamp := item.FindTime("originalTimestamp")
	if receivedAt.IsZero() || sentAt.IsZero() || originalTimestamp.IsZero() {
		return eventjson.AppendTime(dst, eventTime)
	}
	// The vendors' own correction for the clock of the sending device.
	return eventjson.AppendTime(dst, receivedAt.Add(originalTimestamp.Sub(sentAt)))
}
