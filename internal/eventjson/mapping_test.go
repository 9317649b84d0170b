package eventjson

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func mustBuildMapping(t testing.TB, pathsByField map[Field]string) *Mapping {
	t.Helper()
	mapping := new(Mapping)
	for field, paths := range pathsByField {
		for path := range strings.FieldsSeq(paths) {
			if err := mapping.AddPath(field, path); err != nil {
				t.Fatal(err)
			}
		}
	}
	return mapping
}

var testPaths = map[Field]string{
	FieldMessageID: `id event.id`, FieldTime: "meta.at.utc meta.ts", FieldName: `meta.name a\.b`, FieldUserID: "user.id user",
}

func formatFields(e *Event) string {
	return string(bytes.Join([][]byte{e.MessageID(), e.Name(), e.WriteKey(), e.UserID(), e.AnonymousID()}, []byte("|")))
}

func TestSetMapping_LocatesFields(t *testing.T) {
	mapping := mustBuildMapping(t, testPaths)
	var reused Event
	for text, expected := range map[string]string{
		`{"id":"e1","meta":{"name":"Cart Viewed"},"user":{"id":7}}`:           "e1|cart_viewed||7|",
		`{ "id" : null , "event" : { "id" : "e\u00e9" }, "user":"u\/1" }`:     "eé|||u/1|",
		`{"id":"","event":"x","a.b":"dotted","user":{"id":{"n":1}}}`:          "|dotted|||",
		`{"user":{"id":"first"},"us\u0065r":{"\u0069d":"last"}}`:              "|||last|",
		`{"user":{"id":"first"},"user":true,"meta":[{"name":"in an array"}]}`: "||||",
		`{"userId":"replaced","writeKey":"kept","anonymousId":"kept"}`:        "||kept||kept",
		`{}`: "||||",
	} {
		// The first event resolves nested paths after its scan, and the reused one during it.
		for _, e := range []*Event{new(Event), &reused} {
			e.Parse([]byte(text))
			e.SetMapping(mapping)
			if actual := formatFields(e); actual != expected || e.FindMissingField() != "" {
				t.Errorf("%s: got %s, missing %q; expected %s", text, actual, e.FindMissingField(), expected)
			}
		}
	}
}

func TestSetMapping_EndsAtNextScan(t *testing.T) {
	const text = `{"id":"mapped","messageId":"built-in"}`
	e := mustParse(t, text)
	e.SetMapping(mustBuildMapping(t, testPaths))
	e.Parse([]byte(text))
	if actual := string(e.MessageID()); actual != "built-in" {
		t.Errorf("got %q, expected the built-in message id", actual)
	}
}

func TestSetMapping_DefaultsChangeNoByte(t *testing.T) {
	const text = `{"id":"e1"}`
	e := mustParse(t, text)
	e.SetMapping(mustBuildMapping(t, testPaths))
	e.SetDefault("writeKey", []byte(`"web"`))
	e.SetDefaultReceivedAt(time.Now())
	if string(e.JSON()) != text || string(e.WriteKey()) != "web" {
		t.Errorf("got %s with the write key %q, expected the same bytes and web", e.JSON(), e.WriteKey())
	}
}

func TestSetMapping_AllocatesNothing(t *testing.T) {
	mapping := mustBuildMapping(t, testPaths)
	text := []byte(`{"id":"e\u00e9","meta":{"name":"Cart\/Viewed","at":{"utc":1783072800}},"user":{"id":7}}`)
	var e Event
	readFields := func() {
		e.Scan(text)
		e.SetMapping(mapping)
		if _, err := e.Time(); err != nil || e.Name() == nil || e.Identities()[0] == nil {
			t.Fatalf("a field is absent, or the time has the error %v", err)
		}
	}
	readFields()
	if count := testing.AllocsPerRun(10, readFields); count != 0 {
		t.Errorf("got %v allocations for each event, expected none", count)
	}
}

func TestAddPath_RefusesInvalidPaths(t *testing.T) {
	for _, path := range []string{"", "a..b", "items[0].id", "record.headers."} {
		if err := new(Mapping).AddPath(FieldName, path); err == nil {
			t.Errorf("%q: expected an error", path)
		}
	}
	full := mustBuildMapping(t, map[Field]string{FieldName: "a b c d"})
	if err := full.AddPath(FieldName, "e"); err == nil {
		t.Errorf("expected an error for path number %d", MaxPathsPerField+1)
	}
}

var mappingSeeds = []string{
	`{"id":"e1","event":{"id":2},"meta":{"at":{"utc":"x"},"ts":1,"name":"n\n"},"user":{"id":7},"a.b":1}`,
	`{"user":{"id":1},"user":{"i\u0064":2,"id":null},"meta":{"at":{},"at":{"utc":3}},"meta":{"ts":4}}`,
}

// checkMappedValues compares the value of each path with that of Get, after a scan and after each edit.
func checkMappedValues(t *testing.T, e *Event, mapping *Mapping, text []byte) {
	isValid := e.Parse(text)
	if expected := new(Event).Parse(text); isValid != expected {
		t.Fatalf("%s: valid is %v, expected %v as without a mapping", text, isValid, expected)
	}
	e.SetMapping(mapping)
	if !isValid || !IsObject(e.JSON()) {
		return
	}
	for _, edit := range []func(){
		func() {},
		func() { e.Unset([]string{"id"}) },
		func() { _ = e.Set([]string{"meta", "at", "utc"}, []byte(`"edited"`)) },
		func() { e.Compact(nil) },
	} {
		edit()
		for index, path := range mapping.Paths() {
			if actual, expected := e.GetPathValue(index), DecodeText(e.Get(path.Names...)); !bytes.Equal(actual, expected) {
				t.Fatalf("%s: %s is %q, expected %q", e.JSON(), path.Text, actual, expected)
			}
		}
	}
}

func TestSetMapping_AgreesWithGet(t *testing.T) {
	mapping := mustBuildMapping(t, testPaths)
	random := rand.New(rand.NewPCG(3, 4))
	var e Event
	for range 20_000 {
		checkMappedValues(t, &e, mapping, mutateBytes(random, mappingSeeds[random.IntN(len(mappingSeeds))], `{}[]":, \1dn`))
	}
}

func FuzzMapping(f *testing.F) {
	for _, seed := range mappingSeeds {
		f.Add([]byte(seed))
	}
	mapping := mustBuildMapping(f, testPaths)
	f.Fuzz(func(t *testing.T, text []byte) {
		var e Event
		checkMappedValues(t, &e, mapping, []byte(mappingSeeds[0]))
		checkMappedValues(t, &e, mapping, text)
	})
}
