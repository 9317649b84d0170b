package config

import (
	"strings"
	"testing"
)

func TestArchivedTopics_Validation(t *testing.T) {
	for topics, expected := range map[string]string{
		`[a, {topic: b}]`:                    "",
		`[a, a]`:                             "archive.topics[1]: topic a is listed twice",
		`[live]`:                             "archive.topics[0]: live is ingest.topic",
		`[".."]`:                             "archive.topics[0].topic: takes a topic's name",
		`[{}]`:                               "archive.topics[0].topic: takes a topic's name",
		"[" + strings.Repeat("a,", 65) + "]": "lists 65 topics; the limit is 64",
	} {
		settings := Defaults()
		text := "ingest: {topic: live}\narchive: {topics: " + topics + "}"
		if _, err := Decode("settings", strings.NewReader(text), settings); err != nil {
			t.Fatal(err)
		}
		expectErrorContaining(t, topics, settings.validate(), expected)
	}
}

// expectErrorContaining expects no error if fragment is empty.
func expectErrorContaining(t *testing.T, subject string, err error, fragment string) {
	t.Helper()
	if (err == nil) != (fragment == "") || (err != nil && !strings.Contains(err.Error(), fragment)) {
		t.Errorf("%s: got error %v, expected %q", subject, err, fragment)
	}
}

func TestResolveSinkName_DefaultsToSinkOfArchivedTopic(t *testing.T) {
	sinkTopics := map[string]string{IngestSink: "live", "copy": "live", "orders": "o", "first": "shared", "second": "shared", "files": ""}
	for _, test := range []struct{ source, sink, expectedName, expectedError string }{
		{source: "archive", expectedName: IngestSink},
		{source: "kafka://o", expectedName: IngestSink},
		{source: "archive://live", expectedName: IngestSink},
		{source: "archive://o", expectedName: "orders"},
		{source: "archive://o", sink: "files", expectedName: "files"},
		{source: "archive://shared", expectedError: "the sinks first, second all have the topic shared"},
		{source: "archive://other", expectedError: "no sink has the topic other"},
	} {
		spec := &Spec{Sink: test.sink}
		if err := spec.SourceConfig.SetSource(test.source); err != nil {
			t.Fatal(err)
		}
		name, err := spec.ResolveSinkName(sinkTopics)
		expectErrorContaining(t, test.source, err, test.expectedError)
		if name != test.expectedName {
			t.Errorf("%s: got sink %q, expected %q", test.source, name, test.expectedName)
		}
	}
}
