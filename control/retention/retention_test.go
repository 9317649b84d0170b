package retention

import (
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

func parseSource(t *testing.T, url string) *config.SourceConfig {
	t.Helper()
	source := new(config.SourceConfig)
	if err := source.SetSource(url); err != nil {
		t.Fatal(err)
	}
	return source
}

func TestCanMatchArchive_FollowsGlob(t *testing.T) {
	dir := t.TempDir()
	for _, root := range []string{"s3://shop/", dir + "/"} {
		for globPattern, expected := range map[string]bool{
			"": true, "kept": true, "k*/**.gz": true, "{other,kept}": true, "kept/events/write_key=web/*/*/*": true,
			"other/**": false, "{other,more}/**": false, "kept/*.json": false, "kept/events.json": false,
		} {
			if got := canMatchArchive(parseSource(t, root+globPattern), root+"kept/events"); got != expected {
				t.Errorf("%s%s: got %v", root, globPattern, got)
			}
		}
		if canMatchArchive(parseSource(t, "s3://another/kept/events/"), root+"kept/events") {
			t.Errorf("another bucket matches the archive in %s", root)
		}
	}
}

func TestPins_ApplyToTheTopicThatTheRunReads(t *testing.T) {
	settings := config.Defaults()
	settings.Ingest.Topic = "live"
	settings.Archive.URL = "s3://shop/events"
	settings.Archive.Topics = []config.ArchivedTopic{{Topic: "orders"}}
	const none, bounded, all = "none", "bounded", "all"
	for _, test := range []struct {
		source         string
		mapping        config.Mapping
		ingest, orders string
	}{
		{source: "archive", ingest: bounded, orders: none},
		{source: "archive://live", ingest: bounded, orders: none},
		{source: "archive://orders", ingest: none, orders: bounded},
		{source: "archive://orders", mapping: config.Mapping{Time: []string{"at"}}, ingest: none, orders: all},
		{source: "s3://shop/events/_topics/orders/", ingest: all, orders: all},
	} {
		spec := &config.Spec{SourceConfig: *parseSource(t, test.source)}
		spec.SourceConfig.Mapping = test.mapping
		spec.SourceConfig.Scopes.TimeRange.Start = "-1h"
		view := state.NewView()
		entry := state.RunKeys("a").Record().Set(schema.NewRun("a", schema.Service, spec, time.Now()))
		if err := (state.MemoryWriter{View: view}).Commit(t.Context(), nil, entry); err != nil {
			t.Fatal(err)
		}
		for topic, expected := range map[string]string{"": test.ingest, "orders": test.orders} {
			actual := none
			for _, pinned := range (Pins{View: view, Settings: settings}).ListEventRanges(topic) {
				actual = all
				if pinned.HasTimeBound() {
					actual = bounded
				}
			}
			if actual != expected {
				t.Errorf("%s with mapping %v pins %s of topic %q, expected %s", test.source, test.mapping, actual, topic, expected)
			}
		}
	}
}
