package summary

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
)

const (
	webPage  = `{"type":"page","writeKey":"web","userId":"u1","messageId":"m1","receivedAt":"2026-07-03T09:00:00Z"}`
	iosAlias = `{"type":"alias","writeKey":"ios","anonymousId":"a2","previousId":"p2","messageId":"m2","receivedAt":"2026-07-03T10:00:00Z"}`
)

func summarize(lines ...string) *Summary {
	var builder Builder
	for _, line := range lines {
		var item record.Item
		if item.Parse([]byte(line)) {
			eventTime, err := item.EventTime()
			builder.AddEvent(&item, item.Name(), eventTime, err == nil)
		} else {
			builder.AddMalformed()
		}
	}
	return builder.Finish()
}

func newPruner(t *testing.T, scopesYAML string) *Pruner {
	t.Helper()
	spec, _, err := config.ReadSpec("spec", strings.NewReader("sourceConfig: {scopes: {"+scopesYAML+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	timeRange, err := spec.TimeRange(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return NewPruner(spec.SourceConfig.Scopes, timeRange, nil)
}

func TestScopes_CountFilteredEventsOnlyIfAllAreExcluded(t *testing.T) {
	const later = "timeRange: {start: '2026-07-03T10:00:00.001Z'}"
	for _, test := range []struct{ scopes, extraLine, expected string }{
		{scopes: "", expected: "[]"},
		{scopes: "writeKeys: web", expected: "[]"},
		{scopes: "writeKeys: android", expected: "[{write_key 2}]"},
		{scopes: "writeKeys: web, events: Alias", expected: "[{event 1} {write_key 1}]"},
		{scopes: "excludeEvents: [page, alias]", expected: "[{excluded_event 2}]"},
		{scopes: "timeRange: {start: '2026-07-03T10:00:00Z'}", expected: "[]"},
		{scopes: "timeRange: {start: 2026-07-01, end: '2026-07-03T09:00:00.000Z'}", expected: "[]"},
		{scopes: "timeRange: {start: 2026-07-01, end: '2026-07-03T08:59:59Z'}", expected: "[{time_range 2}]"},
		{scopes: later + ", writeKeys: web", expected: "[{time_range 1} {write_key 1}]"},
		{scopes: "userIds: [u9, a2]", expected: "[]"},
		{scopes: "userIds: p2", expected: "[]"},
		{scopes: "userIds: [u9, m1]", expected: "[{user_id 2}]"},
		{scopes: "messageIds: m2", expected: "[]"},
		{scopes: "messageIds: u1", expected: "[{message_id 2}]"},

		{scopes: later, extraLine: "malformed", expected: "[]"},
		{scopes: later, extraLine: `{"type":"page","writeKey":"web"}`, expected: "[]"},
		{scopes: later, extraLine: `{"type":"page","receivedAt":"soon"}`, expected: "[]"},
		{scopes: "writeKeys: android", extraLine: `{"type":"page"}`, expected: "[]"},
		{scopes: "events: track", extraLine: `{"writeKey":"web"}`, expected: "[]"},
		{scopes: "writeKeys: android", extraLine: `{"writeKey":"web","receivedAt":"soon"}`, expected: "[{write_key 3}]"},
	} {
		lines := []string{webPage, iosAlias}
		if test.extraLine != "" {
			lines = append(lines, test.extraLine)
		}
		if actual := fmt.Sprint(newPruner(t, test.scopes).CountFiltered(summarize(lines...))); actual != test.expected {
			t.Errorf("%+v: got %s", test, actual)
		}
	}
}

func TestScopes_FailedOnlyRunPrunesByFailedIDsAlone(t *testing.T) {
	object := summarize(webPage, iosAlias)
	pruner := newPruner(t, "writeKeys: android, failed: {integrationId: amplitude}")
	pruner.AddFailedID("m9")
	if actual := fmt.Sprint(pruner.CountFiltered(object)); actual != "[{not_failed 2}]" {
		t.Errorf("got %s, expected two events that did not fail", actual)
	}
	pruner.AddFailedID("m1")
	if !pruner.MayMatch(object) {
		t.Error("the object of a failed event is pruned, expected it to be read")
	}

	pruner = newPruner(t, "failed: {integrationId: amplitude}")
	for range maxLookupIDs + 5 {
		pruner.AddFailedID("m9")
	}
	object.EventCount = 1_000_000
	if !pruner.MayMatch(object) || pruner.GetDetail() != Totals {
		t.Error("a truncated list of failed ids is looked up, expected every object to be read")
	}
}

func TestPruner_UpdatesMatchesFromPrunedObjects(t *testing.T) {
	pruner := newPruner(t, "writeKeys: [ios, wbe], timeRange: {start: 2026-08-01}")
	pruner.Prune(summarize(webPage, iosAlias))
	matches := &schema.ScopeMatches{Unmatched: []schema.UnmatchedValue{
		{Scope: schema.WriteKeysScope, Value: "ios"},
		{Scope: schema.WriteKeysScope, Value: "wbe"},
		{Scope: schema.WhereScope, Value: "event.total"},
	}}
	pruner.UpdateMatches(matches)
	if actual, expected := fmt.Sprint(matches.Unmatched), "[{writeKeys wbe [web ios]} {where event.total []}]"; actual != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}

	pruner.Prune(summarize(strings.Replace(webPage, "web", strings.Repeat("w", maxNameBytes+1), 1)))
	pruner.UpdateMatches(matches)
	if actual, expected := fmt.Sprint(matches.Unmatched), "[{where event.total []}]"; actual != expected {
		t.Errorf("after an object with an unlisted name, got %s, expected %s", actual, expected)
	}
}

func TestBuilder_CountsGroupsBeyondLimitAsUnknown(t *testing.T) {
	var lines []string
	for n := range maxGroups + 10 {
		lines = append(lines, fmt.Sprintf(`{"type":"page","writeKey":"key-%d"}`, n))
	}
	object := summarize(lines...)
	if last := object.Groups[len(object.Groups)-1]; last != (Group{Count: 10}) || !object.HasUnlistedNames {
		t.Errorf("the last group is %+v, expected 10 unlisted events", last)
	}
	if !newPruner(t, fmt.Sprint("writeKeys: key-", maxGroups+5)).MayMatch(object) {
		t.Error("the object of an unlisted write key is pruned, expected it to be read")
	}
}

func TestSummary_SortTimesIncludeRunTimeOfUndatedEvents(t *testing.T) {
	runTime := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	first := time.Date(2026, 7, 3, 9, 0, 0, 0, time.UTC)
	for expected, object := range map[schema.TimeBounds]*Summary{
		{First: first, Last: first.Add(time.Hour)}: summarize(iosAlias, webPage),
		{First: first, Last: runTime}:              summarize(`{}`, webPage),
		{First: runTime, Last: runTime}:            summarize(`{}`),
	} {
		if actual := object.ComputeSortTimes(runTime); *actual != expected {
			t.Errorf("got %+v, expected %+v", actual, expected)
		}
	}
}
