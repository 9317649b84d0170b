package objects

import (
	"errors"
	"strings"
	"testing"

	"github.com/eventreplay/replay/reader"
)

func TestSource_NamesTextOrHeaderBeforeJSON(t *testing.T) {
	for linePrefix, expected := range map[string]string{
		"2026-07-03T09:00:01Z\tapp.events\t":        "text precedes the JSON on each line",
		"CreateTime:1783069200000\tOffset:7\tkey\t": "text precedes the JSON on each line",
		"[2026-07-03 09:00:01] INFO: ":              "text precedes the JSON on each line",
		"\x00\x00\x00\x00\x07":                      "five-byte header of a Schema Registry serializer (schema id 7)",
		"\x00\x00\x01\x86\xaa":                      "schema id 100010",
	} {
		for _, lineCount := range []int{1, 3000} {
			items, err := readObject(t, strings.Repeat(linePrefix+eventA+"\r\n", lineCount), reader.Object{})
			if !errors.As(err, new(*reader.ObjectError)) || !strings.Contains(err.Error(), expected) || items != nil {
				t.Errorf("%q: got %d items, %v; expected %q", linePrefix, len(items), err, expected)
			}
		}
	}
}

func TestSource_ReadsEventsAfterMalformedStart(t *testing.T) {
	for _, start := range []string{"\x00\x00\x00\x00\x00", `ge","userId":"u"}`, "text " + eventB + "\n"} {
		items, err := readObject(t, start+eventA+"\n", reader.Object{})
		if err != nil || len(items) < 2 || !strings.HasSuffix(items[len(items)-1], eventA) {
			t.Errorf("%q: got %q, %v; expected a reject and the event", start, items, err)
		}
	}
}
