package httpsink

import (
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
)

// adaptEvent returns the event as it is sent, or the reason for its reject.
func adaptEvent(runID string, settings config.HTTPSink, event string) string {
	var item record.Item
	item.Parse([]byte(event))
	result := &record.Record{WriteKey: item.WriteKey(), MessageID: item.MessageID(), Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	decision, _ := newTrackingAdapter(runID, &schema.Snapshot{Sink: config.Sink{HTTP: settings}}).Adapt(&item, result)
	if decision != record.Accepted {
		return decision.Reason()
	}
	return string(appendWithoutWriteKey(nil, result.Value))
}

func TestTrackingAdapter_KeepsTimeAndRejectsWhatVendorDrops(t *testing.T) {
	const page = `{"writeKey":"web","type":"page","userId":"u","messageId":"m"`
	const sent = `{"type":"page","userId":"u",`
	const deviceTimes = `"originalTimestamp":"2026-07-03T11:00:00Z","receivedAt":"2026-07-03T10:00:05Z"`
	for _, c := range []struct {
		protocol        config.Protocol
		event, expected string
	}{
		{config.Segment, page + `,"timestamp":"2026-07-03T10:00:00+02:00","sentAt":"2026-07-03T10:00:01Z"}`, sent + `"messageId":"m","timestamp":"2026-07-03T10:00:00+02:00"}`},
		{config.Segment, page + `,"timestamp":1783072800}`, sent + `"messageId":"m","timestamp":"2026-07-03T10:00:00.000Z"}`},
		{config.Segment, page + `,"sentAt":"2026-07-03T11:00:05Z",` + deviceTimes + `}`, sent + deviceTimes + `,"messageId":"m","timestamp":"2026-07-03T10:00:00.000Z"}`},
		{config.Segment, page + `,"context":{"a":1,"writeKey":"w"}}`, sent + `"context":{"a":1,"writeKey":"w"},"messageId":"m","timestamp":"2026-01-02T03:04:05.000Z"}`},
		{config.Segment, `{"writeKey":"web","type":"track","userId":"u"}`, "missing_field"},
		{config.Segment, `{"writeKey":"web","type":"record","messageId":"m"}`, "missing_field"},
		{config.RudderStack, `{"writeKey":"web","type":"record","messageId":"m"}`, `{"type":"record","messageId":"m","timestamp":"2026-01-02T03:04:05.000Z"}`},
		{config.RudderStack, `{"writeKey":"web","type":"page"}`, "missing_field"},
		{config.Segment, page + `,"name":"` + strings.Repeat("x", 32_000) + `"}`, "too_large"},
		{config.Segment, page + `,"messageId":"` + strings.Repeat("x", 100) + `"}`, "too_large"},
	} {
		if actual := adaptEvent("r1", config.HTTPSink{Protocol: c.protocol, MessageIDs: config.KeepMessageIDs}, c.event); actual != c.expected {
			t.Errorf("%s, %.200s:\ngot      %.200s\nexpected %s", c.protocol, c.event, actual, c.expected)
		}
	}
}

func TestTrackingAdapter_DerivedIDDependsOnRunAndOriginalID(t *testing.T) {
	derive := func(runID, messageID string) string {
		settings := config.HTTPSink{Protocol: config.Segment, MessageIDs: config.DeriveMessageIDs}
		return adaptEvent(runID, settings, `{"writeKey":"web","type":"page","userId":"u","messageId":"`+messageID+`"}`)
	}
	first := derive("r1", "m1")
	if first != derive("r1", "m1") || first == derive("r2", "m1") || first == derive("r1", "m2") || strings.Contains(first, "m1") {
		t.Errorf("the id in %s should change with the run and the original id, and with nothing else", first)
	}
}
