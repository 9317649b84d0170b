package sinks

import (
	"slices"
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
)

func newMappedRegistry(userPath string) *Registry {
	settings := config.Defaults()
	settings.Ingest.Topic = "live"
	settings.Ingest.Mapping.UserID = []string{userPath}
	return &Registry{Settings: settings}
}

func newSourceRun(t *testing.T, source string) *schema.Run {
	t.Helper()
	spec := new(config.Spec)
	if err := spec.SourceConfig.SetSource(source); err != nil {
		t.Fatal(err)
	}
	return schema.NewRun("run", schema.Service, spec, time.Now())
}

func TestResolveMapping_AppliesIngestMappingToItsTopicAndArchive(t *testing.T) {
	registry := newMappedRegistry("user.id")
	for source, expected := range map[string]bool{"kafka://live": true, "archive": true, "kafka://other": false, "s3://bucket/": false} {
		run := newSourceRun(t, source)
		if actual := registry.resolveMapping(run).HasUser(); actual != expected {
			t.Errorf("%s: HasUser is %v, expected %v", source, actual, expected)
		}
		run.RulesVersion = record.RulesV0
		if mapping := registry.resolveMapping(run); !mapping.IsZero() {
			t.Errorf("%s: got %+v under rules version 0, expected no mapping", source, mapping)
		}
	}
}

func TestResolveMapping_RetryKeepsMappingOfFirstRun(t *testing.T) {
	for _, expected := range [][]string{{"first.id"}, nil} {
		run := newSourceRun(t, "archive")
		run.Snapshot = &schema.Snapshot{Mapping: config.Mapping{UserID: expected}}
		run.State = schema.Partial
		run.Counters = new(schema.RunCounters)
		run.Counters.Objects.Failed = 1
		retry, err := run.NewRetry("retry", time.Now())
		if err != nil {
			t.Fatal(err)
		}
		if actual := newMappedRegistry("changed.id").resolveMapping(retry).UserID; !slices.Equal(actual, expected) {
			t.Errorf("the retry maps userId to %q, expected %q", actual, expected)
		}
	}
}
