package filter

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

var submittedAt = time.Date(2026, 7, 10, 0, 0, 0, 0, time.UTC)

func compileSpec(source string, sink config.Sink) (*Rules, error) {
	spec, _, err := config.ReadSpec("spec", strings.NewReader(source))
	if err != nil {
		return nil, err
	}
	return Compile(spec, sink.WithDefaults(), submittedAt, 2000)
}

func evaluateLine(t *testing.T, rules *Rules, line string) *record.Record {
	t.Helper()
	item := record.Item{Raw: []byte(line)}
	if !item.Parse(item.Raw) {
		item.Decision = record.InvalidJSON
	}
	return rules.NewEvaluator("logs/src1/a.gz").Evaluate(&item)
}

func mustCompile(t *testing.T, source string, sink config.Sink) *Rules {
	t.Helper()
	rules, err := compileSpec(source, sink)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestEvaluator_AppliesScopes(t *testing.T) {
	rules := mustCompile(t, `sourceConfig: {scopes: {writeKeys: web, events: [Order Completed, page], excludeEvents: Page,
  timeRange: {start: 2026-07-03, end: 2026-07-03}}}`, config.Sink{})
	const order, today = `"type":"track","event":"order-completed"`, `"timestamp":"2026-07-03T23:59:59.9Z"`
	for line, expected := range map[string]record.Decision{
		`{"writeKey":"web","userId":1,` + order + `,` + today + `}`: record.Accepted,
		`{"writeKey":"ios"}`:                                  record.OtherWriteKey,
		`{"type":"identify","timestamp":"soon"}`:              record.OtherEvent,
		`{"type":"page"}`:                                     record.ExcludedEvent,
		`{"receivedAt":"2026-07-04T00:00:00Z",` + today + `}`: record.OutsideTimeRange,
		`{"userId":1,` + order + `,` + today + `}`:            record.MissingField,
		`{"writeKey":"web",` + order + `,` + today + `}`:      record.MissingField,
		`{"writeKey":"web","userId":1,` + order + `}`:         record.InvalidTime,
		`{"writeKey":"web","userId":"` + strings.Repeat("u", 2000) + `",` + order + `,` + today + `}`: record.TooLarge,
		`[1]`: record.NotAnObject,
	} {
		if got := evaluateLine(t, rules, line); got.Decision != expected || (expected.Outcome() == record.Rejected && string(got.Value) != line) {
			t.Errorf("%.100s: got %d %s, expected %s", line, got.Decision, got.Detail, expected.Reason())
		}
	}
}

func TestEvaluator_BuildsRecordFromTransformedEvent(t *testing.T) {
	rules := mustCompile(t, `
sourceConfig: {defaultWriteKey: other, writeKeyByPath: {src1: web}}
transform:
  - set: {userId: event.traits.id, traits.id: event.userId, properties.price: event.cents / 100, properties.currency: "'USD'"}
  - unset: [context.ip, cents]`,
		config.Sink{Where: "event.properties.currency == 'USD'", Transform: []config.Step{{Set: map[string]string{"type": "event.type.lowerAscii()"}}}})
	got := evaluateLine(t, rules, `{"type":"PAGE", "userId":1.10,"traits":{"id":9007199254740993},"cents":1250,"context":{"ip":"x","a":"\u003c"}}`)
	expected := `{"type":"page", "userId":9007199254740993,"traits":{"id":1.10},"context":{"a":"\u003c"},"writeKey":"web",` +
		`"properties":{"currency":"USD","price":12.5},"receivedAt":"2026-07-10T00:00:00.000Z"}`
	if string(got.Value) != expected || string(got.Key) != "9007199254740993" || string(got.WriteKey) != "web" {
		t.Errorf("got %s %s, key %s", got.Value, got.Detail, got.Key)
	}
}

func TestEvaluator_AppliesWhere(t *testing.T) {
	line := `{"type":"page","userId":"u","writeKey":"w","n":null,"p":{"total":100.5,"big":9007199254740993,"a.b":1,` +
		`"items":[{"price":3},{"sku":"x"}],"many":[` + strings.Repeat("0,", 400) + `0]}}`
	for where, expected := range map[string]record.Decision{
		`event.p.total > 100 && event.p.total * 2 == 201`:                                                       record.Accepted,
		`event.p.big == 9007199254740993 && event.p.big != 9007199254740992`:                                    record.Accepted,
		`event.no.such > 1 || event.no <= 1 || event.no == 1 || event.n.x`:                                      record.ExpressionError,
		`event.no.such > 1 || event.no <= 1 || event.no == 1`:                                                   record.WhereFalse,
		`event.no.such != 1 && event.no == null && !has(event.no.such)`:                                         record.Accepted,
		`!has(event.n) && event.p["a.b"] == 1 && event.p.items[5] == null`:                                      record.Accepted,
		`event.p.items.exists(i, i.price > 2) && !event.p.items.all(i, has(i.price))`:                           record.Accepted,
		`event.type in ['page'] && !('x' in event.no) && 'p' in event`:                                          record.Accepted,
		`event.type.matches('^p') && event.userId + 'x' == 'ux'`:                                                record.Accepted,
		`event.type.replace('a', 'oo').replace('o', '', 1) == 'poge'`:                                           record.Accepted,
		`event.type.split('').join('-') + [event.type, 's'].join() == 'p-a-g-epages'`:                           record.Accepted,
		`timestamp('2026-07-03T10:00:00Z').getHours('Europe/Paris') == 12`:                                      record.Accepted,
		`event.p.total.replace('1', '2') == ''`:                                                                 record.ExpressionError,
		`event.p.many.join() == ''`:                                                                             record.ExpressionError,
		`event.no.startsWith('') || event.n.endsWith('') || event.no.such.contains('') || event.no.matches('')`: record.WhereFalse,
		`event.p.items.exists(i, i.sku.startsWith(event.type.contains('a') ? 'x' : 'y'))`:                       record.Accepted,
		`event.p.total.startsWith('1')`:                                                                         record.ExpressionError,
		`!(event.no % 2 >= 0) && event.p.big % 10 == 3`:                                                         record.Accepted,
		`event.vip`:      record.WhereFalse,
		`event.type > 1`: record.ExpressionError,
		`event.p.many.all(a, event.p.many.all(b, a == b))`: record.ExpressionError,
	} {
		rules := mustCompile(t, "sourceConfig:\n scopes:\n  where: >\n   "+where, config.Sink{})
		if got := evaluateLine(t, rules, line); got.Decision != expected {
			t.Errorf("%s: got %q %s", where, got.Decision.Reason(), got.Detail)
		}
	}
}

func TestEvaluator_LimitsStringSizeInExpressions(t *testing.T) {
	line := `{"type":"page","userId":"u","writeKey":"w","a":"` + strings.Repeat("a", 400_000) + `"}`
	for _, expression := range []string{
		"event.a.replace('a', event.a)",
		"event.a.split('').join(event.a)",
		"event.a" + strings.Repeat(".replace('a', 'aa')", 4),
	} {
		rules := mustCompile(t, "sourceConfig:\n scopes:\n  where: >\n   "+expression+" != ''", config.Sink{})
		if got := evaluateLine(t, rules, line); !strings.Contains(string(got.Detail), "cost limit") {
			t.Errorf("%s: got %q %s", expression, got.Decision.Reason(), got.Detail)
		}
	}
}

func TestCompile_ReturnsValidationErrors(t *testing.T) {
	for source, expected := range map[string]string{
		`sourceConfig: {scopes: {where: "total > 1"}}`:                       `where: at character 1: undeclared reference to 'total'; a field starts`,
		`sourceConfig: {scopes: {where: "event.a = 1"}}`:                     "where: at character 9",
		`sourceConfig: {scopes: {where: "size(event.a)"}}`:                   "has type int, expected bool",
		`sourceConfig: {scopes: {where: "event.a.matches('(')"}}`:            "invalid matches argument",
		`sourceConfig: {scopes: {where: "event.a.all(event, event.b > 1)"}}`: "cannot be named event",
		`transform: {set: {a: "1 / 0"}}`:                                     "transform[0].set.a: division by zero",
		`transform: {unset: event.context.ip}`:                               "write context.ip",
		`transform: {unset: "a[0]"}`:                                         "not a path",
	} {
		if _, err := compileSpec(source, config.Sink{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", source, err, expected)
		}
	}
}

func TestEvaluator_OmitsContentOfSuppressedUsers(t *testing.T) {
	rules := mustCompile(t, `transform: {set: {userId: "'renamed'"}}`, config.Sink{})
	rules.SuppressedIDs = NewIDSet()
	if err := ReadIDs(strings.NewReader("\ufeffgone\r\n\r\n 42 \npasted\u200b\n\"a, b\""), rules.SuppressedIDs.Add); err != nil {
		t.Fatal(err)
	}
	for line, expected := range map[string]record.Decision{
		`{"type":"page","writeKey":"w","userId":"g\u006fne"}`:              record.SuppressedUser,
		`{"type":"page","writeKey":"w","userId":42}`:                       record.SuppressedUser,
		`{"type":"page","writeKey":"w","userId":"u","anonymousId":"a, b"}`: record.SuppressedUser,
		`{"_metarouter":{"userID":"gone"}}`:                                record.SuppressedUser,
		`{"data":{"userId":"gone"}}`:                                       record.MissingField,
		`{"data":"{\"a\":\"[\\\"gone\\\"]\"}"}`:                            record.MissingField,
		`{"data":"{\"a\":oops,\"userId\":\"gone\"}"}`:                      record.MissingField,
		`{"type":"page","writeKey":"w","userId":"pasted"}`:                 record.SuppressedUser,
		`{"userId":"gone"`:                                                 record.InvalidJSON,
	} {
		if got := evaluateLine(t, rules, line); got.Decision != expected || got.Value != nil || got.Key != nil {
			t.Errorf("%s: got %s, %s", line, cmp.Or(got.Decision.Reason(), got.Decision.Outcome().String()), got.Value)
		}
	}
}

func TestReadIDs_RejectsAmbiguousLines(t *testing.T) {
	for _, list := range []string{"id,deleted_at\ngone,2026-07-03\n", "\x1f\x8b\x08\x00", "a\rb\r", "gone # ticket 7", "'gone'", "“gone”", "go\u200bne", "gone 42", "gone\u00a02026-07-03"} {
		if err := ReadIDs(strings.NewReader(list), NewIDSet().Add); err == nil {
			t.Errorf("%q: expected an error", list)
		}
	}
}

func TestEvaluator_SuppressesIDSetByTransform(t *testing.T) {
	rules := mustCompile(t, `transform: {set: {userId: event.user_id}}`, config.Sink{})
	rules.SuppressedIDs = NewIDSet()
	rules.SuppressedIDs.Add([]byte("gone"))
	for user, expected := range map[string]record.Decision{"gone": record.SuppressedUser, "here": record.Accepted} {
		if got := evaluateLine(t, rules, `{"type":"page","writeKey":"w","user_id":"`+user+`"}`); got.Decision != expected {
			t.Errorf("%s: got decision %d, expected %d", user, got.Decision, expected)
		}
	}
}

func TestEvaluator_RetainsRejectWithoutSuppressedID(t *testing.T) {
	rules := mustCompile(t, `dedupe: false`, config.Sink{})
	rules.SuppressedIDs = NewIDSet()
	rules.SuppressedIDs.Add([]byte("gone"))
	const line = `{"data":"{\"userId\":\"here\"}","note":"[object Object]","title":"\"Hi\" she said"}`
	if got := evaluateLine(t, rules, line); string(got.Value) != line {
		t.Errorf("got %q", got.Value)
	}
}

func TestEvaluator_NamesNullFieldInExpressionError(t *testing.T) {
	rules := mustCompile(t, `sourceConfig: {scopes: {where: "size(event.cart.items) > event.limit"}}`, config.Sink{})
	if got := evaluateLine(t, rules, `{"limit":1}`); !strings.HasSuffix(string(got.Detail), "; event.cart.items is null") {
		t.Errorf("got %q", got.Detail)
	}
}

func TestIDSet_ContainsExactlyTheAddedIDs(t *testing.T) {
	for _, size := range []int{0, 1, 50_000} {
		set := NewIDSet()
		for i := range 2 * size { // each id twice
			set.Add(fmt.Append(nil, "user-", i%size))
		}
		for i := range 100_000 {
			if set.contains(fmt.Append(nil, "user-", i)) != (i < size) {
				t.Fatalf("set of %d ids: expected contains(user-%d) to be %v", size, i, i < size)
			}
		}
	}
}

func TestEvaluator_DescribesMissingField(t *testing.T) {
	rules := mustCompile(t, `dedupe: false`, config.Sink{})
	for _, test := range []struct {
		line, detail, field string
	}{
		{`{"type":"page","userId":"u"}`, `missing required field "writeKey"; set --default-write-key`, "writeKey"},
		{`{"userId":"u"}`, `missing required field "type"`, "type"},
		{`{"type":"page","writeKey":"w"}`, `missing required field "userId" or "anonymousId"`, "userId or anonymousId"},
		{`{"_metarouter":{"writeKey":"w"}}`, `missing required field "_metarouter.eventID"`, "_metarouter.eventID"},
	} {
		got := evaluateLine(t, rules, test.line)
		if got.Decision != record.MissingField || string(got.Detail) != test.detail {
			t.Errorf("%s: got %s, %q; expected missing_field, %q", test.line, got.Decision.Reason(), got.Detail, test.detail)
		}
		if string(got.MissingField) != test.field {
			t.Errorf("%s: got MissingField %q, expected %q", test.line, got.MissingField, test.field)
		}
	}
}

func TestEvaluator_SuppressesAliasByPreviousID(t *testing.T) {
	rules := mustCompile(t, `transform: {unset: previousId}`, config.Sink{})
	rules.SuppressedIDs = NewIDSet()
	rules.SuppressedIDs.Add([]byte("gone"))
	for previousID, expected := range map[string]record.Decision{"gone": record.SuppressedUser, "here": record.Accepted} {
		if got := evaluateLine(t, rules, `{"type":"alias","writeKey":"w","userId":"u","previousId":"`+previousID+`"}`); got.Decision != expected {
			t.Errorf("%s: got decision %d, expected %d", previousID, got.Decision, expected)
		}
	}
}
