package eventjson

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

const trackEvent = `{"anonymousId":"a1","context":{"ip":"203.0.113.9","page":{"path":"/p \"x\""},"userId":"nested"},` +
	`"type":"track","event":" Order -- Completed","properties":{"total":1.10,"ids":[9007199254740993,true,null,-1e5]},` +
	`"timestamp":"2026-07-03T10:00:00.5Z","userId":null,"messageId":7,"write\u004bey":"web\ud83d\ude00"}`

const customEvent = `{"userId":"outer","writeKey":"no","_metarouter":{"writeKey":"w","eventID":"e","eventName":"Cart_Viewed",` +
	`"timestamp":1783072800,"anonymousID":"a2"}}`

func mustParse(t testing.TB, text string) *Event {
	t.Helper()
	e := new(Event)
	if !e.Parse([]byte(text)) {
		t.Fatalf("invalid: %s", text)
	}
	return e
}

func TestEvent_ReadsFieldsOfCallsAndCustomEvents(t *testing.T) {
	for text, expected := range map[string]string{
		trackEvent:  "web😀|order_completed|7||a1|2026-07-03T10:00:00.5Z|",
		customEvent: "w|cart_viewed|e|outer|a2|2026-07-03T10:00:00Z|",
		`{"type":"page","event":"x","UserId":"u","writeKey":"w","receivedAt":"","timestamp":"2026-07-03 12:00:00+0200"}`: "w|page||||2026-07-03T10:00:00Z|userId or anonymousId",
	} {
		e := mustParse(t, text)
		eventTime, err := e.Time()
		actual := string(bytes.Join([][]byte{e.WriteKey(), e.Name(), e.MessageID(), e.UserID(), e.AnonymousID()}, []byte("|"))) +
			"|" + eventTime.Format(time.RFC3339Nano) + "|" + e.FindMissingField()
		if actual != expected || err != nil {
			t.Errorf("%s:\n got %s, %v\nexpected %s", text, actual, err, expected)
		}
	}
}

func TestTime_InvalidReceivedAtDoesNotFallBackToTimestamp(t *testing.T) {
	for _, raw := range []string{`"yesterday"`, `0`, `20260703`, `true`, `{}`, `"2026-02-30T00:00:00Z"`, `"2026-07-03"`, `178307280000000000000`, `"2026-07-03T10:00:00+25:00"`} {
		_, err := mustParse(t, `{"receivedAt":`+raw+`,"timestamp":"2026-07-03T10:00:00Z"}`).Time()
		if !errors.Is(err, ErrInvalidTime) {
			t.Errorf("%s: got %v, expected ErrBadTime", raw, err)
		}
	}
}

func TestSetDefaultReceivedAt_SetsOnlyAnAbsentValue(t *testing.T) {
	for _, c := range []struct {
		in       string
		nanos    int
		expected string
	}{
		{`{"a":1 }`, 0, `{"a":1 ,"receivedAt":"2026-07-03T10:00:00.000Z"}`},
		{`{}`, 1000, `{"receivedAt":"2026-07-03T10:00:00.000001Z"}`},
		{`{"receivedAt":null,"a":1}`, 120_000_003, `{"receivedAt":"2026-07-03T10:00:00.120000003Z","a":1}`},
		{`{"receivedAt":1783072800}`, 0, `{"receivedAt":1783072800}`},
	} {
		e := mustParse(t, c.in)
		e.SetDefaultReceivedAt(time.Date(2026, 7, 3, 10, 0, 0, c.nanos, time.UTC))
		if string(e.JSON()) != c.expected {
			t.Errorf("%s: got %s, expected %s", c.in, e.JSON(), c.expected)
		}
	}
}

func TestEdit_PreservesOtherBytes(t *testing.T) {
	e := mustParse(t, `{ "a" : 1.10, "b":{"x":1, "y":"<&>", "x":2}, "n":null, "s":"t" }`)
	e.Unset([]string{"b", "x"})
	err := errors.Join(e.Set([]string{"n", "p", "q"}, []byte(`1`)), e.Set([]string{"s"}, []byte(`[]`)), e.Set([]string{"c", `"`}, []byte(`2`)))
	expected := `{ "a" : 1.10, "b":{"y":"<&>"}, "n":{"p":{"q":1}}, "s":[] ,"c":{"\"":2}}`
	if string(e.JSON()) != expected || err != nil {
		t.Errorf("got %s, %v; expected %s", e.JSON(), err, expected)
	}
	if e.Set([]string{"a", "b"}, []byte(`1`)) == nil {
		t.Error("expected an error from setting a member of a number")
	}
}

func isSameView(edited, rescanned *Event) bool {
	editedTime, _ := edited.Time()
	rescannedTime, _ := rescanned.Time()
	return editedTime.Equal(rescannedTime) && reflect.DeepEqual(edited.Identities(), rescanned.Identities()) &&
		slices.EqualFunc(edited.members, rescanned.members, func(a, b member) bool {
			quoted := func(plain bool, raw []byte) bool { return !plain || (raw[0] == '"' && !bytes.ContainsRune(raw, '\\')) }
			return a.nameStart == b.nameStart && a.nameEnd == b.nameEnd && a.valueStart == b.valueStart && a.valueEnd == b.valueEnd &&
				quoted(a.isPlainName, rescanned.json[a.nameStart:a.nameEnd]) && quoted(a.isPlainValue, rescanned.json[a.valueStart:a.valueEnd])
		})
}

// After any edits, the shifted members must be those that a new scan finds.
func TestEdit_KeepsMemberOffsetsCurrent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"context", "page", "userId", "type", "new", "anonymousId", "writeKey"}
	for range 2000 {
		e := mustParse(t, trackEvent)
		for range 8 {
			path := make([]string, 1+random.IntN(3))
			for i := range path {
				path[i] = names[random.IntN(len(names))]
			}
			value := []string{`"v"`, `null`, `{}`, `{"page":1}`, `"\u0076"`, ""}[random.IntN(6)]
			if random.IntN(8) == 0 {
				e.SetDefaultReceivedAt(time.Unix(1783072800, 0))
			}
			if value == "" {
				e.Unset(path)
			} else if e.Set(path, []byte(value)) != nil {
				continue
			}
			rescanned := mustParse(t, string(e.JSON()))
			if string(e.Get(path...)) != value || !isSameView(e, rescanned) {
				t.Fatalf("after %v = %s: %s", path, value, e.JSON())
			}
		}
	}
}

// Package jsonstream relies on this to distinguish an incomplete value from a malformed one.
func TestScan_ReportsEveryPrefixAsIncomplete(t *testing.T) {
	for length := range len(trackEvent) {
		if n, ok := new(Event).Scan([]byte(trackEvent[:length])); ok || n != length {
			t.Fatalf("prefix of %d bytes: got %d, %v; expected %[1]d, false", length, n, ok)
		}
	}
}
