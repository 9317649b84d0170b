package envelope

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eventreplay/replay/internal/record"
)

const (
	event       = `{"type":"page","userId":"é?>","messageId":"m","writeKey":"w","receivedAt":"T","n":1.10}`
	customEvent = `{"id":"e1","payload":{"n":1.10}}`
)

func encodeBase64(text string) string {
	return strconv.Quote(base64.StdEncoding.EncodeToString([]byte(text)))
}

// expand replaces $E with content, $Q with content as a JSON string, and $B with content in base64.
func expand(template, content string) string {
	return strings.NewReplacer("$E", content, "$Q", strconv.Quote(content), "$B", encodeBase64(content)).Replace(template)
}

func parseItem(text []byte) (item *record.Item, isValid bool) {
	item = new(record.Item)
	isValid = item.Parse(text)
	item.Raw = item.JSON()
	return item, isValid
}

// decodeText returns the JSON of each event in text, and the reason of each other item.
func decodeText(t testing.TB, decoder *Decoder, text string) (items []string) {
	t.Helper()
	outer, isValid := parseItem([]byte(text))
	if !isValid {
		t.Fatalf("%s is not valid JSON", text)
	}
	decoder.Decode(outer, func(item *record.Item) bool {
		if item.Decision == record.Accepted {
			items = append(items, string(item.JSON()))
		} else {
			items = append(items, item.Decision.Reason())
		}
		return true
	})
	return items
}

func expectItems(t *testing.T, options Options, text string, expected ...string) {
	t.Helper()
	var decoder Decoder
	decoder.Reset(options, false)
	if actual := decodeText(t, &decoder, text); !slices.Equal(actual, expected) {
		t.Errorf("%s:\n     got %q\nexpected %q", text, actual, expected)
	}
}

const (
	kcatTemplate     = `{"topic":"t","partition":0,"offset":1,"tstype":"create","ts":1783069200000,"broker":1,"key":null,"payload":$Q}`
	firehoseTemplate = `{"attemptsMade":4,"arrivalTimestamp":1783069200000,"errorCode":"Lambda.FunctionError","rawData":$B}`
)

var unambiguousTemplates = []string{
	kcatTemplate,
	firehoseTemplate,
	`{"messageType":"DATA_MESSAGE","logGroup":"g","logEvents":[{"id":"1","timestamp":1783069200000,"message":$Q}]}`,
	`{"ingestType":"s2s","messageCreated":"2026-07-03T09:00:00Z","writeKey":"outer","type":"page","httpPayload":$E}`,
	`{"schema":{"type":"string","optional":true},"payload":$Q}`,
	`{"schema":null,"payload":$E}`,
	`$Q`,
}

var ambiguousTemplates = []string{
	`{"batch":[$E]}`,
	`{"key":"k","value":$E,"offset":4}`,
	`{"key":"aw==","value":$B,"headers":[],"metadata":{"offset":4}}`,
	`{"topic":"t","value":$Q,"source":"s"}`,
	`{"userId":"u","payload":$E,"createdAt":"2026-07-03T09:00:00Z"}`,
	`{"job_id":7,"event_payload":$Q}`,
	`{"date":1783069200.0,"log":$Q,"stream":"stdout"}`,
	`{"message":$Q,"source_type":"kafka","timestamp":"2026-07-03T09:00:00Z"}`,
}

func TestDecoder_DecodesEveryBuiltInEnvelope(t *testing.T) {
	templates := slices.Concat(unambiguousTemplates, ambiguousTemplates)
	for _, outer := range templates {
		expectItems(t, Options{}, expand(outer, event), event)
		for _, inner := range templates {
			if inner != "$Q" {
				expectItems(t, Options{}, expand(outer, expand(inner, event)), event)
			}
		}
	}
}

func TestDecoder_AppliesOnlyUnambiguousEnvelopesToMappedEvents(t *testing.T) {
	for _, template := range unambiguousTemplates {
		expectItems(t, Options{IsMapped: true}, expand(template, customEvent), customEvent)
	}
	for _, template := range append(ambiguousTemplates, `{"schema":"order.v1","payload":$E}`, `{"value":null}`) {
		text := expand(template, event)
		expectItems(t, Options{IsMapped: true}, text, text)
	}
}

func TestDecoder_NeverDecodesOrdinaryEvent(t *testing.T) {
	for _, name := range []string{"payload", "message", "value", "log", "event_payload", "rawData"} {
		for _, template := range []string{
			`{"type":"track","userId":"u","NAME":$E}`,
			`{"type":"track","NAME":$Q}`,
			`{"type":"record","NAME":$B}`,
			`{"type":"track","userId":"u","NAME":null}`,
			`{"event":"Order Completed","userId":"u","NAME":$E}`,
			`{"_metarouter":{},"NAME":$E}`,
			`{"id":"e1","NAME":"text"}`,
		} {
			text := expand(strings.ReplaceAll(template, "NAME", name), event)
			expectItems(t, Options{}, text, text)
		}
	}
	for _, text := range []string{customEvent, `{"id":1,"value":{"type":"card"}}`, `{"id":1,"value":null}`, `{"level":"info","message":"{\"a\":1}"}`, `{"value":3}`, `"text"`} {
		expectItems(t, Options{}, text, text)
	}
}

func TestDecoder_FiltersTombstones(t *testing.T) {
	for _, text := range []string{`null`, `{"key":"k","value":null,"offset":1}`, `{"value":null}`, `{"schema":null,"payload":null}`, strings.Replace(kcatTemplate, "$Q", "null", 1)} {
		expectItems(t, Options{}, text, "tombstone")
	}
	expectItems(t, Options{}, `{"messageType":"CONTROL_MESSAGE","logEvents":[{"id":"","message":"health check"}]}`)
}

func TestDecoder_JitsuEventInheritsFields(t *testing.T) {
	expectItems(t, Options{}, `{"ingestType":"browser","messageCreated":"T","writeKey":"w","messageId":"m","type":"page","httpPayload":{"type":"page"}}`,
		`{"type":"page","writeKey":"w","messageId":"m","receivedAt":"T"}`)
}

func TestDecoder_ContentIsAllEventsOrOneReject(t *testing.T) {
	for _, template := range []string{kcatTemplate, firehoseTemplate} {
		for _, content := range []string{"$E\n$E\n", "$E$E", "$E,$E,", "[$E,\n $Q]"} {
			expectItems(t, Options{}, expand(template, expand(content, event)), event, event)
		}
		for _, content := range []string{"", "text", `$E{"type":`, `{"batch":[$E$E]}`, "$E 7"} {
			expectItems(t, Options{}, expand(template, expand(content, event)), "invalid_json")
		}
	}
	expectItems(t, Options{}, expand(`{"messageType":"DATA_MESSAGE","logEvents":[{"message":"START"},7,{"message":$Q}]}`, event), "invalid_json", "invalid_json", event)
}

func TestDecoder_DecodesConfiguredEnvelope(t *testing.T) {
	options := Options{Path: []string{"data", "body"}}
	for template, expected := range map[string][]string{
		`{"type":"wrap","userId":"u","data":{"body":$E}}`: {event},
		`{"data":{"body":$Q}}`:                            {event},
		`{"data":{"body":[$E,{"batch":[$E]}]}}`:           {event, event},
		`{"data":{"body":null}}`:                          {"tombstone"},
		`{"data":{"body":$B}}`:                            {"invalid_json"},
		`$E`:                                              {"missing_field"},
	} {
		expectItems(t, options, expand(template, event), expected...)
	}
	options = Options{Path: []string{"data"}, IsBase64: true, IsMapped: true}
	expectItems(t, options, expand(`{"data":$B}`, customEvent), customEvent)
	expectItems(t, options, `{"data":"`+base64.RawURLEncoding.EncodeToString([]byte(event))+`"}`, event)
	expectItems(t, options, expand(`{"data":$E}`, event), "invalid_json")
	expectItems(t, options, `{"data":"not base64!"}`, "invalid_json")
}

func TestDecoder_LimitsDepth(t *testing.T) {
	for _, template := range []string{`{"batch":[$E]}`, `{"payload":$E}`, firehoseTemplate} {
		text := event
		for range MaxDepth {
			text = expand(template, text)
		}
		expectItems(t, Options{}, text, event)
		expectItems(t, Options{}, expand(template, text), "too_large")
	}
}

func TestDecoder_LimitsDecodedSize(t *testing.T) {
	const contextBytes = 1 << 20
	outer, _ := parseItem([]byte(`{"writeKey":"` + strings.Repeat("x", contextBytes) + `","batch":[{}` + strings.Repeat(",{}", 100_000) + `]}`))
	counts := map[record.Decision]int{}
	new(Decoder).Decode(outer, func(item *record.Item) bool {
		counts[item.Decision]++
		return true
	})
	if counts[record.Accepted] != MaxDecodedBytes/contextBytes || counts[record.TooLarge] != 1 {
		t.Errorf("got %v, expected %d events and one reject", counts, MaxDecodedBytes/contextBytes)
	}
}

func TestDecoder_LegacyModeKeepsItems(t *testing.T) {
	var decoder Decoder
	decoder.Reset(Options{}, true)
	kcat := expand(kcatTemplate, event)
	for text, expected := range map[string]string{
		kcat:             kcat,
		`null`:           `null`,
		`{"value":null}`: `{"value":null}`,
		customEvent:      `{"n":1.10}`,
		`{"value":{"value":{"value":{"value":{}}}}}`: `{"value":{}}`,
	} {
		if actual := decodeText(t, &decoder, text); !slices.Equal(actual, []string{expected}) {
			t.Errorf("%s: got %q, expected %s", text, actual, expected)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for _, template := range slices.Concat(unambiguousTemplates, ambiguousTemplates) {
		f.Add([]byte(expand(template, event)))
		f.Add([]byte(expand(template, expand(`{"context":{"ip":"x"},"batch":[$E,$Q]}`, event))))
		f.Add([]byte(expand(template, event+"\n"+event)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		checkDecoding(t, data)
		// Mutations seldom keep an encoding intact, so data is also the content of envelopes.
		quoted, _ := json.Marshal(string(data))
		checkDecoding(t, []byte(strings.Replace(kcatTemplate, "$Q", string(quoted), 1)))
		checkDecoding(t, []byte(strings.Replace(firehoseTemplate, "$B", encodeBase64(string(data)), 1)))
	})
}

// checkDecoding checks that each event is one line of valid JSON, and that a decoder keeps no state between values.
func checkDecoding(t *testing.T, data []byte) {
	data = bytes.ReplaceAll(data, []byte("\n"), []byte(" "))
	if _, isValid := parseItem(data); !isValid {
		return
	}
	var decoder Decoder
	for i, options := range []Options{{}, {}, {IsMapped: true}, {Path: []string{"payload"}}, {Path: []string{"rawData"}, IsBase64: true}} {
		decoder.Reset(options, i == 0)
		items := decodeText(t, &decoder, string(data))
		for _, item := range items {
			isReason := slices.Contains([]string{"tombstone", "invalid_json", "missing_field", "too_large"}, item)
			if _, isValid := parseItem([]byte(item)); !isReason && (!isValid || strings.Contains(item, "\n")) {
				t.Fatalf("%q with %+v: accepted %q, expected one line of valid JSON", data, options, item)
			}
		}
		if repeated := decodeText(t, &decoder, string(data)); !slices.Equal(repeated, items) {
			t.Fatalf("%q with %+v: got %q, and then %q", data, options, items, repeated)
		}
	}
}
