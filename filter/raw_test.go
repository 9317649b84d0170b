package filter

import (
	"strings"
	"testing"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

func TestCompile_RefusesWhatRawRecordsLack(t *testing.T) {
	const source = "source: {kafka: {topic: t, payload: raw}}"
	unset := []config.Step{{Unset: []string{"a"}}}
	for _, test := range []struct {
		spec     string
		sink     config.Sink
		expected string
	}{
		{spec: "sourceConfig: {" + source + ", scopes: {where: event.a == 1}}", expected: "scopes.where: reads event"},
		{spec: "sourceConfig: {" + source + ", scopes: {events: a}}", expected: "--map name=record.headers.NAME"},
		{spec: "sourceConfig: {" + source + ", scopes: {writeKeys: a}}", expected: "--map writeKey=record.headers.NAME"},
		{spec: "sourceConfig: {" + source + ", scopes: {userIds: a}}", expected: "--map userId=record.headers.NAME"},
		{spec: "sourceConfig: {" + source + ", mapping: {userId: user.id}}", expected: "mapping.userId: user.id names a part of the value"},
		{spec: "{sourceConfig: {" + source + "}, transform: {unset: a}}", expected: "transform: needs JSON"},
		{spec: "sourceConfig: {" + source + "}", sink: config.Sink{Transform: unset}, expected: "ingest.transform: needs JSON"},
		{spec: "sourceConfig: {" + source + "}", sink: config.Sink{Where: "has(event.a)"}, expected: "ingest.where: reads event"},
		{spec: "sourceConfig: {scopes: {where: record.value == 1}}", expected: `record has no member "value"`},
	} {
		if _, err := compileSpec(test.spec, test.sink); err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%s: got %v, expected %q", test.spec, err, test.expected)
		}
	}
}

func newKafkaItem(key []byte) *record.Item {
	item := &record.Item{FromKafka: true, Key: key, Raw: []byte(`{"type":"page","writeKey":"w","userId":"u","items":[{"key":1}]}`)}
	item.Headers = record.AppendHeader(item.Headers, "x-region", []byte("us"))
	item.Headers = record.AppendHeader(item.Headers, "x-region", []byte("eu"))
	item.Headers = record.AppendHeader(item.Headers, "empty", []byte{})
	item.Headers = record.AppendHeader(item.Headers, "null", nil)
	item.Parse(item.Raw)
	return item
}

func TestEvaluator_WhereReadsKeyAndHeaders(t *testing.T) {
	for where, key := range map[string][]byte{
		`record.key == "k" && event.type == "page" && record.key.startsWith("k")`: []byte("k"),
		`!has(record.key) && record.key != "k" && !record.key.startsWith("k")`:    nil,
		`has(record.key) && bytes(record.key) == b"\x00\xff"`:                     {0, 0xff},
		`record.headers["x-region"] == "eu" && record.headers.empty == ""`:        nil,
		`!has(record.headers.missing) && !("null" in record.headers)`:             nil,
		`record.headers.exists(name, record.headers[name] == "eu")`:               nil,
		`size(record.headers) == 2 && size(record) == 2`:                          nil,
		`event.items.exists(record, record.key == 1)`:                             []byte("k"),
	} {
		rules := mustCompile(t, "sourceConfig: {}", config.Sink{Where: where})
		if result := rules.NewEvaluator("").Evaluate(newKafkaItem(key)); result.Decision != record.Accepted {
			t.Errorf("%s: got %s %s, expected the event to be accepted", where, result.Decision.Reason(), result.Detail)
		}
	}
}

func TestEvaluator_TransformCopiesOnlyKeysInUTF8(t *testing.T) {
	evaluator := mustCompile(t, "transform: {set: {source: record.key}}", config.Sink{}).NewEvaluator("")
	if result := evaluator.Evaluate(newKafkaItem([]byte("k"))); !strings.Contains(string(result.Value), `"source":"k"`) {
		t.Errorf("got %s, expected the key in the event", result.Value)
	}
	if result := evaluator.Evaluate(newKafkaItem([]byte{0xff})); result.Decision != record.ExpressionError {
		t.Errorf("got %q, expected an expression error for a binary key", result.Value)
	}
}
