package jsonstream

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader/readertest"
)

const element = `{"type":"page","userId":"e","tags":["]"]}`

func TestReader_MergesBatchMembersIntoEvents(t *testing.T) {
	const shared = `"context":{"ip":"x","os":{"name":"a"}},"integrations":{"Braze":false}`
	for own, expected := range map[string]string{
		`{}`:                                 `{` + shared + `}`,
		`{"context":null,"integrations":{}}`: `{` + shared + `}`,
		`{"context":{"ip":null},"integrations":{"Braze":null}}`:     `{` + shared + `}`,
		`{"context":{"os":{"v":1.10}},"integrations":{"All":true}}`: `{"context":{"ip":"x","os":{"v":1.10}},"integrations":{"Braze":false,"All":true}}`,
		`{"context":"text","integrations":{ "\u0042raze":true }}`:   `{"context":"text","integrations":{ "\u0042raze":true }}`,
		`{"value":{"a":1}}`:                   `{"a":1,` + shared + `}`,
		`{"context":{"ip":"y"},"batch":[{}]}`: `{"context":{"os":{"name":"a"},"ip":"y"},"integrations":{"Braze":false}}`,
		`7`:                                   `7`,
	} {
		// The second line shows that nothing is inherited from an earlier batch.
		items, err := readText(`{"batch":[` + own + `,` + own + `],` + shared + "}\n" + `{"batch":[{}]}`)
		if err != nil || !slices.Equal(items, []string{"1: " + expected, "1: " + expected, "2: {}"}) {
			t.Errorf("%s: got %q, %v; expected %s", own, items, err, expected)
		}
	}
}

func TestReader_EventsGetEnvelopeTimes(t *testing.T) {
	const event = `{"type":"page","userId":"u","originalTimestamp":"2026-03-09T00:00:00Z"}`
	text := `{"sentAt":"2026-03-01T00:00:00Z","batch":[` + event + `]}
{"timestamp":"2026-03-02T00:00:00Z","value":` + event + `}
{"created_at":"2026-03-03T00:00:00Z","event_payload":{"sentAt":"2026-03-01T00:00:00Z","batch":[` + event + `]}}
{"timestamp":"soon","value":` + event + `}
` + event
	var r Reader
	var days []int
	r.Reset(strings.NewReader(text), 1000, reserveUnlimited)
	err := r.ReadItems(func(item *record.Item) bool {
		var eventTime time.Time
		eventTime, _ = item.EventTime()
		days = append(days, eventTime.Day())
		return true
	})
	if expected := []int{1, 2, 3, 9, 9}; err != nil || !slices.Equal(days, expected) {
		t.Errorf("got the days %v, %v; expected %v", days, err, expected)
	}
}

func TestReader_MalformedBatchIsOneReject(t *testing.T) {
	elementLines := strings.Repeat(element+",\n", 120_000) // over the size limit
	for name, test := range map[string]struct{ text, expected string }{
		"no commas":              {`{"batch":[E E E],"writeKey":"w"}` + "\nA", "1: invalid_json|2: A"},
		"concatenated":           {`{"batch":[EEE],"writeKey":"w"}A`, "1: invalid_json|1: A"},
		"in an envelope":         {`{"event_payload":{"batch":[EEE]},"id":1}A`, "1: invalid_json|1: A"},
		"error before the array": {`{"n":01,"batch" : [EEE]}A`, "1: invalid_json|1: A"},
		"element per line":       {"{\"batch\":[\n{\"a\":\"open},\nE,\nE\n],\"writeKey\":\"w\"}\nA", "1: invalid_json|6: A"},
		"lines without commas":   {"{\"batch\":[\nE\nE\n]}\nA", "1: invalid_json|5: A"},
		"unindented":             {"{\n\"batch\": [\nE\nE\n],\n\"writeKey\": \"w\"\n}\nA", "1: invalid_json|8: A"},
		"in an array":            {"[{\"batch\":[\nE\nE\n],\"writeKey\":\"w\"},A]", "1: invalid_json|4: A"},
		"no commas, truncated":   {"{\"writeKey\":\"w\",\"batch\":[EEE\nA", "1: invalid_json|2: A"},
		"oversized":              {"{\"batch\":[\n" + elementLines + "E\n]}\nA", "1: too_large|120004: A"},

		"truncated before events":  {"{\"batch\":[E,\nA\nA", "1: invalid_json|2: A|3: A"},
		"truncated before a batch": {`{"batch":[E{"batch":[A]}`, "1: invalid_json|1: A"},
		"truncated in an array":    {"[{\"batch\":[E,{\"a\n,A\n,A]", "1: invalid_json|2: A|3: A"},
		"batch on the next line":   {"{\"a\":\n{\"batch\":[A]}", "1: invalid_json|2: A"},
	} {
		expand := strings.NewReplacer("E", element, "A", eventA).Replace
		items, err := readText(expand(test.text))
		if actual := strings.Join(items, "|"); err != nil || actual != expand(test.expected) {
			t.Errorf("%s: got %.400s, %v; expected %s", name, actual, err, test.expected)
		}
	}
}

func TestReader_LegacyModeKeepsItemsAndOrdinals(t *testing.T) {
	r := Reader{IsLegacy: true}
	r.Reset(strings.NewReader(`{"batch":[`+element+element+element+"]}\n"+`{"context":{"ip":"x"},"batch":[{}]}`), 1000, reserveUnlimited)
	var items []string
	err := r.ReadItems(func(item *record.Item) bool {
		items = append(items, readertest.DescribeItem(item))
		return true
	})
	if expected := []string{"1: invalid_json", "1: " + element, "1: invalid_json", "2: {}"}; err != nil || !slices.Equal(items, expected) {
		t.Errorf("got %q, %v; expected %q", items, err, expected)
	}
}
