package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

var now = time.Date(2026, 7, 10, 12, 0, 0, 0, time.UTC)

func loadSpec(source string) (*Spec, error) {
	spec, document, err := ReadSpec("spec.yaml", strings.NewReader(source))
	if err == nil {
		err = document.AddLocation(spec.Validate(now))
	}
	return spec, err
}

func TestReadSpec_AcceptsEncodingsAndSyntaxVariants(t *testing.T) {
	clean, err := loadSpec(ExampleSpec)
	if err != nil {
		t.Fatal(err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(ExampleSpec)
	for name, source := range map[string]string{
		"CRLF":         strings.ReplaceAll(ExampleSpec, "\n", "\r\n"),
		"BOM":          "\ufeff" + ExampleSpec,
		"UTF-16":       utf16,
		"quoted time":  strings.Replace(ExampleSpec, "2026-07-03T00:00:00Z", `"2026-07-03T00:00:00Z"`, 1),
		"single value": strings.Replace(ExampleSpec, "[web_prod]", "web_prod", 1),
		"markers":      "---\n" + ExampleSpec + "---\n",
		"JSON":         "\ufeff" + string(clean.encode()),
	} {
		if got, err := loadSpec(source); err != nil || got.Digest() != clean.Digest() {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestReadSpec_ErrorsNameLocationAndCause(t *testing.T) {
	const s3 = "sourceConfig:\n  source:\n    s3: {bucket: b}\n"
	for source, expected := range map[string]string{
		s3 + "  scopes:\n    writekey: [a]":           `line 5: sourceConfig.scopes.writekey: unknown key; did you mean "writeKeys"?`,
		"{\n\"id\": \"\\ud83d\\ude00\",\n\"rat\": 1}": `line 3: rat: unknown key; did you mean "rate"?`,
		s3 + "rate: 0":                                                     `line 4: rate: "0" is not a rate`,
		s3 + "rate: 1\nrate: 2":                                            "line 5: rate: already set on line 4",
		s3 + "order: random":                                               `line 4: order: "random" is not one of`,
		s3 + "  scopes: {timeRange: {end: -1h}}":                           "line 4: sourceConfig.scopes.timeRange.start: is required",
		s3 + "  scopes: {timeRange: {start: -1h, end: -2h}}":               "is before the start",
		s3 + "  scopes: {timeRange: {start: 03/07/2026}}":                  `"03/07/2026" is not a time`,
		s3 + "  scopes: {events: [a, ~]}":                                  "events[1]: is empty",
		s3 + "  globPattern: $$secret.A$$":                                 "credential fields only",
		s3 + "---\nid: b":                                                  "a second document",
		"sourceConfig: {source: {kafka: {topic: t}}}":                      "needs a start",
		"sourceConfig: {source: {archive: , dir: {path: /a}}}":             "exactly one of",
		"id: " + strings.Repeat("x", MaxDocumentBytes):                     "larger than the limit",
		strings.Replace(s3, "b}", "b, endpoint: 'http://u:hunter2@h'}", 1): "no login",
		strings.Replace(s3, "b}", "b, credentials: {accessKey: hunter2, secretKey: hunter2}}", 1): "line 3: sourceConfig.source.s3.credentials.accessKey: takes only a reference",
	} {
		_, err := loadSpec(source)
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.200s\n got %v\nexpected %s", source, err, expected)
		}
	}
}

func TestResolveRange_BoundsAreInclusive(t *testing.T) {
	for end, expected := range map[string]string{
		"2026-07-05":                "2026-07-05T23:59:59.999999999Z",
		"2026-07-05T10:00:00+02:00": "2026-07-05T08:00:00.999999999Z",
		"2026-07-05T10:00:00.5Z":    "2026-07-05T10:00:00.5Z",
		"-1d1h30m":                  "2026-07-09T10:30:00Z",
	} {
		r, err := resolveRange("r", "2026-07-05", end, now, false)
		if got := r.To.Time.Format(time.RFC3339Nano); err != nil || got != expected || r.From.Time.Hour() != 0 {
			t.Errorf("%s: got %s, %v", end, got, err)
		}
	}
	r, err := resolveRange("r", "0:1200, 1:80", "1783072800", now, true)
	expected := Range{Bound{Offsets: map[int32]int64{0: 1200, 1: 80}}, Bound{Offsets: map[int32]int64{AllPartitions: 1783072800}}}
	if err != nil || !reflect.DeepEqual(r, expected) {
		t.Errorf("got %v, %v", r, err)
	}
}

func TestLoad_EnvironmentOverridesFileAndDefaults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings.yaml")
	file := "namespace: file\nmaxEventBytes: 1\nkafka: {clientId: file}\nsinks: {pq: {dir: /a, format: ndjson}}"
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{"CONFIG": path, "NAMESPACE": "env", "MAX_EVENT_BYTES": "2", "KAFKA_BROKERS": "a:1, b:2",
		"KAFKA_SASL_MECHANISM": Scram256, "KAFKA_SASL_USERNAME": "null", "KAFKA_SASL_PASSWORD": "p,q", "SINKS_PQ_DIR": "/b", "PORT": "tcp://x"} {
		t.Setenv("REPLAY_"+name, value)
	}
	got, err := Load("")
	expected := Defaults()
	expected.Namespace = "env"
	expected.MaxEventBytes = 2
	expected.Sinks = map[string]Sink{"pq": {Dir: "/b", Format: NDJSON}}
	expected.Kafka.ClientID = "file"
	expected.Kafka.Brokers = []string{"a:1", "b:2"}
	expected.Kafka.SASL = SASL{Mechanism: Scram256, Username: "null", Password: "p,q"}
	if err != nil || !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAuthorizeSpec_EnforcesAllowlist(t *testing.T) {
	listed, other := t.TempDir(), t.TempDir()
	if err := os.Symlink(other, filepath.Join(listed, "link")); err != nil {
		t.Fatal(err)
	}
	settings := Settings{Sources: Sources{Dirs: []string{listed}, Endpoints: []string{"http://127.0.0.1:1/"}, Topics: []string{"t"}}}
	for source, expected := range map[string]bool{
		"dir: {path: " + listed + "/new}":                   true,
		"dir: {path: " + listed + "x}":                      false,
		"dir: {path: " + listed + "/..}":                    false,
		"dir: {path: " + listed + "/link/new}":              false,
		"s3: {bucket: b}":                                   true,
		"s3: {bucket: b, endpoint: 'http://127.0.0.1:1'}":   true,
		"gcs: {bucket: b, endpoint: 'http://127.0.0.1:11'}": false,
		"kafka: {topic: t}":                                 true,
		"kafka: {topic: u}":                                 false,
	} {
		spec, err := loadSpec("sourceConfig: {scopes: {timeRange: {start: -1h}}, source: {" + source + "}}")
		if err != nil {
			t.Fatal(err)
		}
		if err := settings.AuthorizeSpec(spec); (err == nil) != expected {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestLoad_RejectsUnknownSchemeInSinkDirectory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings.yaml")
	if err := os.WriteFile(path, []byte("sinks: {pq: {dir: 'ftp://exports/replays'}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), "sinks.pq.dir: unknown scheme") {
		t.Errorf("got %v", err)
	}
}
