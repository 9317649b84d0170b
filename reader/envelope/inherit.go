package envelope

import (
	"cmp"
	"slices"
	"time"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

// inheritedFields holds what an envelope supplies to events that lack it. The slices are raw JSON values.
type inheritedFields struct {
	writeKey, receivedAt, messageID []byte
	time, sentAt                    time.Time
	shared                          *sharedMembers // nil outside a batch
}

// timeMembers lists the members that can hold an envelope's time, by precedence.
var timeMembers = []string{"receivedAt", "createdAt", "created_at", "timestamp"}

// ListInheritedMembers returns the members that a [Decoder] reads from an outermost value, besides Options.Path.
func ListInheritedMembers() []string { return slices.Concat(timeMembers, []string{"sentAt"}) }

// addTimes takes the times of an envelope, which override those of the envelopes around it.
func (f *inheritedFields) addTimes(envelope *record.Item) {
	f.time = cmp.Or(envelope.FindTime(timeMembers...), f.time)
	f.sentAt = cmp.Or(envelope.FindTime("sentAt"), f.sentAt)
}

func (f *inheritedFields) addBatchFields(batch *record.Item) {
	f.writeKey = coalesce(batch.Get("writeKey"), f.writeKey)
	f.receivedAt = coalesce(batch.Get("receivedAt"), f.receivedAt)
	f.messageID = nil
}

func (f *inheritedFields) addRudderStackFields(envelope *record.Item) {
	f.receivedAt = coalesce(envelope.Get("createdAt"), f.receivedAt)
	f.messageID = envelope.Get("messageId")
}

func (f *inheritedFields) addJitsuFields(envelope *record.Item) {
	f.writeKey = coalesce(envelope.Get("writeKey"), f.writeKey)
	f.receivedAt = coalesce(envelope.Get("messageCreated"), f.receivedAt)
	f.messageID = envelope.Get("messageId")
}

func (f *inheritedFields) applyTo(item *record.Item) {
	item.SetDefault("writeKey", f.writeKey)
	item.SetDefault("messageId", f.messageID)
	item.SetDefault("receivedAt", f.receivedAt)
	f.shared.applyTo(item)
}

// sharedMembers holds the objects of a batch that are merged into those of its events.
type sharedMembers struct{ context, integrations eventjson.Defaults }

// applyTo does nothing if s is nil.
func (s *sharedMembers) applyTo(item *record.Item) {
	if s == nil {
		return
	}
	s.context.ApplyTo(&item.Event, "context")
	s.integrations.ApplyTo(&item.Event, "integrations")
}

// loadSharedMembers sets inherited.shared from batch, into which it first merges those of an enclosing batch.
func (d *Decoder) loadSharedMembers(batch *record.Item, depth int, inherited *inheritedFields) {
	inherited.shared.applyTo(batch)
	shared := &d.levels[depth].shared
	shared.context.Load(batch.Get("context"))
	shared.integrations.Load(batch.Get("integrations"))
	inherited.shared = shared
}

// coalesce returns fallback if the raw JSON value is missing, null or the empty string.
func coalesce(value, fallback []byte) []byte {
	if eventjson.IsAbsent(value) {
		return fallback
	}
	return value
}
