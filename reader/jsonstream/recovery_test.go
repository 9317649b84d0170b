package jsonstream

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/sample"
)

// layout is a way to write a list of values.
type layout struct{ name, start, separator, end string }

var layouts = []layout{
	{"lines", "", "\n", "\n"},
	{"concatenated", "", "", ""},
	{"comma-separated", "", ",", ","},
	{"comma-separated lines", "", ",\n", "\n"},
	{"one-line array", "[", ",", "]"},
	{"array of lines", "[\n", ",\n", "\n]\n"},
}

func (l layout) join(values []string) string {
	return l.start + strings.Join(values, l.separator) + l.end
}

// generateEvent returns an event whose properties have the given extra members.
func generateEvent(random *rand.Rand, id, extraProperties string) string {
	properties := []string{
		`"total":12.50,"paid":true`,
		`"products":[{"sku":"a","price":1},{"sku":"b","price":2},{"sku":"c","price":3}]`,
		`"tags":["x","]","}{"],"note":"a \"quote\", {brace} and \\ at 09:00"`,
		`"json":"{\"type\":\"page\",\"userId\":\"quoted\"}","grid":[[1,2],[3]]`,
	}[random.IntN(4)]
	return fmt.Sprintf(`{"type":"track","messageId":%q,"userId":"u","properties":{%s%s},"context":{"os":{"name":"n"}},"sentAt":"2026-07-03T09:00:00Z"}`,
		id, properties, extraProperties)
}

// corruptValue truncates value, or deletes, replaces or inserts one byte.
func corruptValue(random *rand.Rand, value string) string {
	index := 1 + random.IntN(len(value)-1)
	const bytes = "\"{}[],:\\x\x00"
	inserted := string(bytes[random.IntN(len(bytes))])
	switch random.IntN(5) {
	case 0:
		return value[:index] + value[index+1:]
	case 1:
		return value[:index] + inserted + value[index+1:]
	case 2:
		return value[:index] + inserted + value[index:]
	}
	return value[:index]
}

// readAccepted returns the accepted items of text, and the number of the others. An unterminated array counts as one.
func readAccepted(text string, maxValueBytes int) (accepted []string, rejectCount int) {
	var r Reader
	r.Reset(strings.NewReader(text), maxValueBytes, reserveUnlimited)
	err := r.ReadItems(func(item *record.Item) bool {
		if item.Decision == record.Accepted {
			accepted = append(accepted, string(item.Raw))
		} else {
			rejectCount++
		}
		return true
	})
	if err != nil {
		rejectCount++
	}
	return accepted, rejectCount
}

func getPropertyTrialCount() int {
	if os.Getenv("TEST_SOAK") == "1" {
		return 1_000_000
	}
	return 4000
}

// isMalformed reports whether no reading of value consists of valid values only.
func isMalformed(value string) bool {
	_, rejectCount := readAccepted(value, 1<<20)
	return rejectCount > 0
}

// endsWhereObjectMayFollow reports whether an object directly after value would be valid as a part of it.
func endsWhereObjectMayFollow(value string) bool {
	var item record.Item
	text := value + `{"a":1}`
	length, _ := item.Scan([]byte(text))
	return length == len(text)
}

func TestRecovery_LosesOnlyMalformedValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 18))
	for range getPropertyTrialCount() {
		layout := layouts[random.IntN(len(layouts))]
		var values []string
		for i := range 5 {
			values = append(values, generateEvent(random, fmt.Sprint("m", i), ""))
		}
		index := random.IntN(len(values))
		malformed := corruptValue(random, values[index])
		expected := slices.Delete(slices.Clone(values), index, index+1)
		values[index] = malformed
		if !isMalformed(malformed) || strings.HasPrefix(malformed, "{{") {
			continue
		}
		isInterrupted := layout.separator == "" || (layout.separator == "\n" && index < len(expected) && random.IntN(2) == 0)
		if isInterrupted && index < len(expected) {
			values = slices.Replace(values, index, index+2, malformed+values[index+1])
		}
		accepted, _ := readAccepted(layout.join(values), 1<<20)
		// What remains of the malformed value may be a value itself, as in a valid event with a stray byte after it.
		accepted = slices.DeleteFunc(accepted, func(value string) bool { return strings.HasPrefix(malformed, value) || value == malformed+"}" })
		if isInterrupted && index < len(expected) && endsWhereObjectMayFollow(malformed) && !slices.Contains(accepted, expected[index]) {
			expected = slices.Delete(expected, index, index+1) // the documented exception
		}
		if !slices.Equal(accepted, expected) {
			t.Fatalf("%s, value %d: %q\n     got %q\nexpected %q", layout.name, index, malformed, accepted, expected)
		}
	}
}

func TestRecovery_NeverPromotesPartOfMalformedValue(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 18))
	for range getPropertyTrialCount() {
		part := func() string { return generateEvent(random, "part", "") }
		parts := part() + "," + part() + "," + part()
		whole := []string{
			generateEvent(random, "whole", `,"original":`+part()),
			generateEvent(random, "whole", `,"history":[`+parts+`]`),
			`{"batch":[` + parts + `],"writeKey":"ios"}`,
			`{"writeKey":"ios","batch":[` + parts + `]}`,
		}[random.IntN(4)]
		malformed := corruptValue(random, whole)
		var item record.Item
		if _, isValid := item.Scan([]byte(malformed)); isValid && !strings.Contains(string(item.JSON()), "whole") {
			continue // a batch that is still valid, or that closes early and keeps its array
		}
		if malformed[1:] == whole {
			continue // a stray byte before a valid value
		}
		layout := layouts[random.IntN(len(layouts))]
		values := []string{generateEvent(random, "m0", ""), generateEvent(random, "m1", "")}
		values = slices.Insert(values, random.IntN(3), malformed)
		accepted, _ := readAccepted(layout.join(values), 1<<20)
		for _, value := range accepted {
			isWhole := item.Parse([]byte(malformed)) || strings.HasPrefix(whole, value) || strings.Contains(value, "whole")
			isNeighbor := strings.Contains(value, `"m0"`) || strings.Contains(value, `"m1"`)
			if !isWhole && !isNeighbor {
				t.Fatalf("%s: %q\npromoted %s", layout.name, malformed, value)
			}
		}
	}
}

func TestRecovery_SplitsKnownCases(t *testing.T) {
	const event = `{"type":"page","userId":"a","properties":{"n":1}}`
	for name, test := range map[string]struct{ text, expected string }{
		"interrupted after a name":   {`{"type":"page","userId"A`, "1: invalid_json|1: A"},
		"interrupted after a colon":  {`{"type":"page","userId":A`, "1: invalid_json|1: A"},
		"interrupted twice":          {`{"type":"pa{"type":"page","userId":"09:A`, "1: invalid_json|1: invalid_json|1: A"},
		"ambiguous member":           {`{"type":"page","properties":A` + "\nA", "1: invalid_json|2: A"},
		"NUL bytes":                  {"A\x00\x00A\n\x00A", "1: A|1: invalid_json|1: A|2: invalid_json|2: A"},
		"commas":                     {"A,A , A,\nA\n,A,", "1: A|1: A|1: A|2: A|3: A"},
		"brace that closes early":    {`[A,{"type":"page","userId":"x"},"n":1},A]`, "1: A|1: invalid_json|1: A"},
		"no opening brace":           {`[A,"type":"page"},A]`, "1: A|1: invalid_json|1: A"},
		"two malformed neighbors":    {`[{"a":NaN},{"a":NaN},A]`, "1: invalid_json|1: invalid_json|1: A"},
		"several errors in an array": {`{"type":"page","h":[{"a":NaN},A,{"a":NaN},A]}` + "\nA", "1: invalid_json|2: A"},
		"elements on lines":          {"{\"a\":NaN,\"h\":[\nA,\nA\n]}\nA", "1: invalid_json|4: invalid_json|5: A"},
		"truncated batch of lines":   {"{\"batch\":[\nA,\nA,\n{\"ty\nA", "1: invalid_json|4: invalid_json|5: A"},
		"end of a batch":             {`ge"},A,A],"writeKey":"ios"}` + "\nA", "1: invalid_json|2: A"},
		"pretty, interrupted":        {"{\n  \"type\": \"pa" + sample.IndentJSON(event) + "\nA", "1: invalid_json|2: A|9: A"},
	} {
		expand := strings.NewReplacer("NaN", "NaN", "A", event).Replace
		items, err := readText(expand(test.text))
		if actual := strings.Join(items, "|"); err != nil || actual != expand(test.expected) {
			t.Errorf("%s: got %s, %v; expected %s", name, actual, err, test.expected)
		}
	}
}

func TestRecovery_HandlesTextLongerThanWindow(t *testing.T) {
	const event = `{"type":"page","userId":"a"}`
	events := strings.Repeat(","+event, 200)
	for name, test := range map[string]struct {
		text          string
		expectedCount int
	}{
		"unclosed nested array": {`[{"type":"page","userId":"a","tags":[1` + events + "]", 200},
		"unclosed string":       {`[{"type":"pa` + events + "]", 200},
		"NUL bytes":             {`[{"type":"pa` + strings.Repeat("\x00", 5000) + events + "]", 200},
		"oversized batch":       {`{"batch":[` + event + events + "]}," + event, 1},
		"malformed batch":       {`{"batch":[{"a":"x}` + events + "]}\n" + event, 1},
		"oversized event":       {`{"type":"page","userId":"a","h":[` + event + events + "]}," + event, 1},
	} {
		accepted, rejectCount := readAccepted(test.text, 1000)
		if len(accepted) != test.expectedCount || rejectCount != 1 {
			t.Errorf("%s: got %d events and %d rejects, expected %d and 1", name, len(accepted), rejectCount, test.expectedCount)
		}
	}
}

func TestRecovery_FailedScansAreLinear(t *testing.T) {
	const maxValueBytes = 8 << 10
	for _, unit := range []string{`{"a":`, `{"a":[1,`, `{"a":[1,{"a":1},`, "1,{\"a\":[\n", "{\"a\":[\n", `{"batch":[`, `x{"a":1},`, "{\n\"a\":", `{"`} {
		text := strings.Repeat(unit, (256<<10)/len(unit))
		var r Reader
		r.Reset(strings.NewReader(text), maxValueBytes, reserveUnlimited)
		if err := r.ReadItems(func(*record.Item) bool { return true }); err != nil {
			t.Fatal(err)
		}
		if limit := int64(2 * rescanFactor * len(text)); r.splitter.failedScanBytes > limit {
			t.Errorf("%q: failed scans read %d bytes, expected at most %d", unit, r.splitter.failedScanBytes, limit)
		}
	}
}
