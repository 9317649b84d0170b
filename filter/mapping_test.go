package filter

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

const testMapping = `mapping: {messageId: id, time: ts, name: name, writeKey: tenant, userId: [user.id, actor]}`

func TestEvaluator_AppliesScopesToMappedFields(t *testing.T) {
	rules := mustCompile(t, `sourceConfig: {`+testMapping+`, scopes: {writeKeys: acme, events: purchase, timeRange: {start: 2026-07-03}}}`, config.Sink{})
	for line, expected := range map[string]string{
		`{"tenant":"acme","name":"Purchase","ts":1783072800000000}`:        "",
		`{"tenant":"other","writeKey":"acme"}`:                             "write_key",
		`{"tenant":"acme","name":"refund"}`:                                "event",
		`{"tenant":"acme","name":"purchase","ts":"2026-07-02 09:00:00 Z"}`: "time_range",
		`{"tenant":"acme","name":"purchase","ts":"soon"}`:                  "bad_time",
		`{"tenant":"acme","name":"purchase","sentAt":1783072800}`:          "bad_time time",
		`{"name":"purchase","ts":1783072800}`:                              "missing_field writeKey",
		`{"tenant":"acme","ts":1783072800}`:                                "missing_field name",
	} {
		result := evaluateLine(t, rules, line)
		actual := strings.TrimSpace(result.Decision.Reason() + " " + string(result.MissingField))
		if actual != expected || string(result.Value) != line && result.Decision.Outcome() != record.Filtered {
			t.Errorf("%s: got %q and the value %s, expected %q", line, actual, result.Value, expected)
		}
	}
}

func TestEvaluator_RequiresNoMappedField(t *testing.T) {
	const line = `{"timestamp":"not a time, and not mapped"}`
	rules := mustCompile(t, `sourceConfig: {mapping: {messageId: id}, defaultWriteKey: web}`, config.Sink{})
	result := evaluateLine(t, rules, line)
	if result.Decision != record.Accepted || string(result.Value) != line || string(result.WriteKey) != "web" || !result.HasRunTime {
		t.Errorf("got %+v, expected the unchanged event with the default write key and the run's time", result)
	}
}

func TestEvaluator_SuppressesByEveryMappedPath(t *testing.T) {
	rules := mustCompile(t, `{sourceConfig: {`+testMapping+`}, transform: {unset: user}}`, config.Sink{})
	rules.SuppressedIDs = NewIDSet()
	rules.SuppressedIDs.Add([]byte("7"))
	for line, expected := range map[string]string{
		`{"user":{"id":7}}`:             "suppressed false",
		`{"user":{"id":8},"actor":"7"}`: "suppressed false",
		`{"user":{"id":8},"userId":7}`:  "delivered false",
		`{"id":8}`:                      "delivered true",
		`{"id":7}`:                      "rejected false",
	} {
		result := evaluateLine(t, rules, line)
		if actual := fmt.Sprint(result.Decision.Outcome(), " ", result.LacksUser); actual != expected {
			t.Errorf("%s: the outcome and LacksUser are %s, expected %s", line, actual, expected)
		}
	}
}

func TestEvaluator_MapsRecordKeyAndHeaders(t *testing.T) {
	rules := mustCompile(t, `sourceConfig: {mapping: {userId: record.key, messageId: [record.headers.ce.id, id], time: ts}}`, config.Sink{})
	rules.IncludeFields = true
	evaluator := rules.NewEvaluator("")
	item := record.Item{FromKafka: true, Key: []byte("u1"), RecordTime: time.Unix(1783072800, 0), Raw: []byte(`{"id":"member"}`)}
	for header, expected := range map[string]string{"last": "u1 last 1783072800", "": "u1 member 1783072800"} {
		item.Headers = record.AppendHeader(nil, "ce.id", []byte("first"))
		item.Headers = record.AppendHeader(item.Headers, "ce.id", []byte(header))
		item.Parse(item.Raw)
		result := evaluator.Evaluate(&item)
		if actual := fmt.Sprintf("%s %s %d", result.UserID, result.MessageID, result.Time.Unix()); actual != expected {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
}

func TestMatchTracker_ListsUnmatchedMappedPaths(t *testing.T) {
	rules := mustCompile(t, `sourceConfig: {mapping: {messageId: id, userId: [user.id, usr.id]}}`, config.Sink{})
	matches := rules.ListScopeValues()
	trackLines(rules, matches, `{"id":1}`, `{"user":{"id":1},"usr":{"id":null}}`).CopyTo(matches)
	expectUnmatched(t, matches, "mapping.userId usr.id")
}

func TestFailedEventSet_MatchesEventWithoutWriteKey(t *testing.T) {
	for _, isOptional := range []bool{true, false} {
		set := FailedEventSet{HasOptionalWriteKeys: isOptional}
		set.Add([]byte("web"), []byte("m1"))
		foundOther, _ := set.MarkSeen([]byte("ios"), []byte("m1"))
		found, _ := set.MarkSeen(nil, []byte("m1"))
		if foundOther || found != isOptional || (set.CountUnseen() == 0) != isOptional {
			t.Errorf("HasOptionalWriteKeys %v: found is %v under another write key, and %v under none", isOptional, foundOther, found)
		}
	}
}

func TestEvaluator_AcceptsNewFormsFromVersion1(t *testing.T) {
	const page = `{"type":"page","writeKey":"w","userId":"u","receivedAt":%s}`
	for line, legacyDecision := range map[string]record.Decision{
		`{"type":"record","writeKey":"w"}`:                    record.MissingField,
		`{"type":"extract","writeKey":"w"}`:                   record.MissingField,
		fmt.Sprintf(page, `"2026-07-03 09:00:01.250000 UTC"`): record.InvalidTime,
		fmt.Sprintf(page, `"2026-07-03 09:00:01 Z"`):          record.InvalidTime,
		fmt.Sprintf(page, `"2026-07-03 09:00:01 +0000"`):      record.InvalidTime,
		fmt.Sprintf(page, `"2026-07-03T09:00:03,250Z"`):       record.InvalidTime,
		fmt.Sprintf(page, `1783072800123456`):                 record.InvalidTime,
		fmt.Sprintf(page, `1783072800123456789`):              record.InvalidTime,
	} {
		for version, expected := range map[record.RulesVersion]record.Decision{record.RulesV0: legacyDecision, record.RulesV1: record.Accepted} {
			rules, err := CompileVersion(version, new(config.Spec), config.Sink{}, submittedAt, 2000)
			if err != nil {
				t.Fatal(err)
			}
			if actual := evaluateLine(t, rules, line).Decision; actual != expected {
				t.Errorf("%s under version %d: got the reason %q, expected %q", line, version, actual.Reason(), expected.Reason())
			}
		}
	}
}
