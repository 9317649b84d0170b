package jsonstream

import (
	"slices"
	"strings"
	"testing"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/reader/readertest"
)

const (
	eventA = `{"type":"page","userId":"a","n":[9007199254740993,1.10],"s":"<&> \ud83d\ude00 }{"}`
	eventB = `{"type":"page","userId":"b","payload":{"x":1},"batch":[{}],"value":"é"}`
)

func reserveUnlimited(int) error { return nil }

// readText returns each item of text as "line: JSON", or for a reject, "line: reason".
func readText(text string) (items []string, err error) {
	var r Reader
	r.Reset(strings.NewReader(text), 4<<20, reserveUnlimited)
	err = r.ReadItems(func(item *record.Item) bool {
		items = append(items, readertest.DescribeItem(item))
		return true
	})
	return items, err
}

func TestReader_EventsInheritEnvelopeFields(t *testing.T) {
	items, err := readText(`{"userId":"<<>>k","payload":{"type":"page","userId":"u"},"createdAt":"2026-03-01T09:00:00.734Z","messageId":"m"}
{"job_id":7,"event_payload":{"batch":[{"type":"page"},{"writeKey":"own","receivedAt":null},3],"writeKey":"w","receivedAt":"T"}}`)
	expected := []string{`1: {"type":"page","userId":"u","messageId":"m","receivedAt":"2026-03-01T09:00:00.734Z"}`,
		`2: {"type":"page","writeKey":"w","receivedAt":"T"}`, `2: {"writeKey":"own","receivedAt":"T"}`, `2: 3`}
	if err != nil || !slices.Equal(items, expected) {
		t.Errorf("got %q, %v", items, err)
	}
}

func TestReader_CallWithoutUserIsNotBatch(t *testing.T) {
	const call = `{"type":"track","batch":[]}`
	items, err := readText(call + "\n" + `{"type":"batch","batch":[` + eventA + `]}`)
	if err != nil || !slices.Equal(items, []string{"1: " + call, "2: " + eventA}) {
		t.Errorf("got %q, %v", items, err)
	}
}

func TestReader_ResynchronizesAfterMalformedText(t *testing.T) {
	for _, malformed := range []string{`{"a":"open`, `{"a":`, `{"a":[`, `{`, `{"a":1}}`, `{"a":1},"b":2}`, `}`, `not, json`, "\x00\x00", `[1,`, `{"a":"\`} {
		items, err := readText(malformed + "\n" + eventA + "\n" + malformed + "\r\n\n" + eventB + "\n" + malformed)
		if expected := []string{"1: invalid_json", "2: " + eventA, "3: invalid_json", "5: " + eventB, "6: invalid_json"}; err != nil || !slices.Equal(items, expected) {
			t.Errorf("%q: got %q, %v", malformed, items, err)
		}
	}
	oversized := `{"s":"` + strings.Repeat("x", 9<<20) + `"}`
	for name, c := range map[string]struct{ data, expected string }{
		"concatenated":            {eventA + `{"a":"open}` + eventB, "1: invalid_json|1: "},
		"in an array":             {"[" + eventA + `,{"a":[tru,"]"]},` + eventB + "]", "1: invalid_json|1: "},
		"in an array of lines":    {"[" + eventA + ",\n" + `{"a":"open,` + "\n" + eventB + "]", "2: invalid_json|3: "},
		"pretty":                  {eventA + "\n{\n  \"a\": {\n    \"b\": x\n  }\n}\n" + sample.IndentJSON(eventB), "2: invalid_json|7: "},
		"oversized line":          {eventA + "\n" + strings.Repeat("x", 9<<20) + "\n" + eventB, "2: too_large|3: "},
		"oversized, concatenated": {eventA + oversized + eventB, "1: too_large|1: "},
		"oversized, in an array":  {"[" + eventA + "," + oversized + "," + eventB + "]", "1: too_large|1: "},
	} {
		if items, err := readText(c.data); err != nil || strings.Join(items, "|") != "1: "+eventA+"|"+c.expected+eventB {
			t.Errorf("%s: got %.300q, %v", name, items, err)
		}
	}
}
