package eventjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func decodeJSON[T any](text []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// firstText returns the first of some decoded values that is a number or a string with text in it.
func firstText(values ...any) string {
	for _, v := range values {
		if s, _ := v.(string); s != "" {
			return s
		} else if n, ok := v.(json.Number); ok {
			return n.String()
		}
	}
	return ""
}

func checkAgainstStandardLibrary(t *testing.T, line []byte) {
	var e Event
	isValid := e.Parse(line)
	if isValid != json.Valid(line) {
		t.Fatalf("Parse(%q) = %v, expected %v", line, isValid, !isValid)
	}
	if !isValid {
		return
	}
	if e.HasInvalidUTF8() == utf8.Valid(line) {
		t.Fatalf("HasInvalidUTF8 is %v for %q", e.HasInvalidUTF8(), line)
	}
	object, _ := decodeJSON[map[string]any](line)
	if IsObject(e.JSON()) != (object != nil) {
		t.Fatalf("%q: encoding/json finds the object %v", line, object)
	}
	checkFields(t, &e, object)
	var compact bytes.Buffer
	if err := json.Compact(&compact, line); err != nil || !bytes.Equal(e.Compact(nil), compact.Bytes()) {
		t.Fatalf("%q is compacted to %q", line, e.JSON())
	}
	checkFields(t, &e, object)
}

func checkFields(t *testing.T, e *Event, object map[string]any) {
	metadata, isCustom := object[metadataMemberName].(map[string]any)
	writeKey := object["writeKey"]
	messageID := object["messageId"]
	name := firstText(object["type"])
	eventTime := object["timestamp"]
	if isCustom {
		writeKey = metadata["writeKey"]
		messageID = metadata["eventID"]
		name = firstText(metadata["eventName"])
		eventTime = metadata["timestamp"]
	} else if strings.EqualFold(name, "track") {
		name = firstText(object["event"], name)
	}
	expected := []string{firstText(writeKey), firstText(messageID), firstText(object["type"]), NormalizeName(name),
		firstText(metadata["userID"], object["userId"]), firstText(metadata["anonymousID"], object["anonymousId"])}
	var actual []string
	for _, field := range [][]byte{e.WriteKey(), e.MessageID(), e.Type(), e.Name(), e.UserID(), e.AnonymousID()} {
		actual = append(actual, string(bytes.Runes(field))) // Event preserves bytes that are not UTF-8, and encoding/json replaces them
	}
	if !slices.Equal(actual, expected) || e.IsCustom() != isCustom {
		t.Fatalf("%q: got %q, expected %q", e.JSON(), actual, expected)
	}

	if received := object["receivedAt"]; received != nil && received != "" {
		eventTime = received
	}
	expectedTime, isValid := ParseTime([]byte(firstText(eventTime)))
	isAbsent := eventTime == nil || eventTime == ""
	actualTime, err := e.Time()
	errorMatches := (err == nil) == isValid && errors.Is(err, ErrNoTime) == isAbsent
	if !errorMatches || (isValid && !actualTime.Equal(expectedTime)) {
		t.Fatalf("%q: the time is %v, %v; expected that of %v", e.JSON(), actualTime, err, eventTime)
	}

	for key, expected := range object {
		if strings.ContainsRune(key, utf8.RuneError) {
			continue
		}
		actual, err := decodeJSON[any](e.Get(key))
		if err != nil || !reflect.DeepEqual(actual, expected) {
			t.Fatalf("%q: member %q is %v, expected %v", e.JSON(), key, actual, expected)
		}
	}
}

// mutateBytes changes or drops up to two bytes.
func mutateBytes(random *rand.Rand, seed, alphabet string) []byte {
	text := []byte(seed)
	for range random.IntN(3) {
		i := random.IntN(len(text))
		text[i] = alphabet[random.IntN(len(alphabet))]
		if random.IntN(3) == 0 {
			text = slices.Delete(text, i, i+1)
		}
	}
	return text
}

var eventSeeds = []string{trackEvent, customEvent, `{"東京":["Zürich \n😀 �",{"é":"€"}]}`,
	`{"type":"\ud800\u0041\udc00\/","userId":-0.1E+2,"userId":""}`, ` [1,{"a":[]}] `, `"x"`,
	"{ \"receivedAt\" : \"2026-07-03 10:00:00\",\r\n\t\"a\": [ 1, { } ] , \"event\": \"\\\\ \\u00e9 caf\xe9 and a tail\", \"type\": \"TRACK\" }"}

func TestParse_AgreesWithStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	const alphabet = "{}[]\",:\\u01eE.-+ \n\t\x00\x1f\x7f\xff\x80\xa2\xdc\xed!#tn"
	for range 30_000 {
		checkAgainstStandardLibrary(t, mutateBytes(random, eventSeeds[random.IntN(len(eventSeeds))], alphabet))
	}
	for _, depth := range []int{MaxDepth, MaxDepth + 1} {
		checkAgainstStandardLibrary(t, []byte(strings.Repeat(`{"a":`, depth)+"1"+strings.Repeat("}", depth)))
	}
}

func FuzzEvent(f *testing.F) {
	for _, seed := range eventSeeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(checkAgainstStandardLibrary)
}

var (
	timeSeeds = []string{"2026-07-03T10:00:00.123456789+02:00", "2024-02-29 23:59:59", "2026-12-31t00:00:00.5-0930", "2026-07-03T10:00:00Z",
		"1783072800.5", "1783072800123", "0000-01-01T00:00:00+01", "2026-07-03 10:00:00,25 UTC", "2026-07-03 10:00:00 +0000",
		"1783072800123456.5", "1783072800123456789"}
	calendarPattern = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d:\d\d(?:[.,]\d+)?)(?: UTC| ?[Zz]| ?([+-](?:[01]\d|2[0-3]))(?::?([0-5]\d))?)?$`)
	epochPattern    = regexp.MustCompile(`^([1-9]\d{8,19})(\.\d+)?$`)
	// legacyPattern matches the forms that rules version 0 accepts, among those that ParseTime accepts.
	legacyPattern = regexp.MustCompile(`^(.{10}[Tt ][^ ,]*|\d{9,14}(\.\d+)?)$`)
)

// parseReferenceTime reads the documented forms with the standard library.
func parseReferenceTime(text string) (time.Time, bool) {
	if m := calendarPattern.FindStringSubmatch(text); m != nil {
		eventTime, err := time.Parse(time.RFC3339, m[1]+"T"+m[2]+cmp.Or(m[3], "+00")+":"+cmp.Or(m[4], "00"))
		return eventTime, err == nil && eventTime.UTC().Year() >= 0 && eventTime.UTC().Year() <= 9999
	}
	m := epochPattern.FindStringSubmatch(text)
	if m == nil {
		return time.Time{}, false
	}
	digits := m[1]
	secondsLength := len(digits)
	for secondsLength > 11 {
		secondsLength -= 3
	}
	seconds, _ := strconv.ParseInt(digits[:secondsLength], 10, 64)
	fraction, _ := time.Parse("05", "00."+digits[secondsLength:]+strings.TrimPrefix(m[2], ".")+"0")
	return time.Unix(seconds, int64(fraction.Nanosecond())), true
}

func checkTime(t *testing.T, text string) {
	actual, ok := ParseTime([]byte(text))
	expected, isValid := parseReferenceTime(text)
	if ok != isValid || (ok && !actual.Equal(expected)) {
		t.Fatalf("%q: got %v, %v; expected %v, %v", text, actual, ok, expected, isValid)
	}
	if ok && isExtendedTime([]byte(text)) == legacyPattern.MatchString(text) {
		t.Fatalf("%q: isExtendedTime is %v, expected the opposite", text, isExtendedTime([]byte(text)))
	}
	reparsed, _ := ParseTime(DecodeText(appendTime(nil, actual)))
	if ok && !reparsed.Equal(actual) {
		t.Fatalf("%q is formatted as %s", text, appendTime(nil, actual))
	}
}

func TestParseTime_AgreesWithStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 30_000 {
		checkTime(t, string(mutateBytes(random, timeSeeds[random.IntN(len(timeSeeds))], "0123456789012369:-+.,TZz e")))
	}
}

func FuzzTime(f *testing.F) {
	for _, seed := range timeSeeds {
		f.Add(seed)
	}
	f.Fuzz(checkTime)
}
