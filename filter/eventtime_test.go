package filter

import (
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
)

func TestCanChangeEventTimes_IncludesMappedTime(t *testing.T) {
	for path, expected := range map[string]bool{"meta": true, "meta.at": true, "meta.id": false} {
		spec := &config.Spec{Transform: []config.Step{{Unset: []string{path}}}}
		spec.SourceConfig.Mapping = config.Mapping{Time: []string{"record.key", "meta.at"}, MessageID: []string{"meta.id"}}
		rules, err := Compile(spec, config.Sink{}, time.Now(), 1000)
		if err != nil {
			t.Fatal(err)
		}
		if rules.CanChangeEventTimes() != expected {
			t.Errorf("%s: expected %v", path, expected)
		}
	}
}

func TestCanChangeEventTimes_DependsOnTransformPaths(t *testing.T) {
	for path, expected := range map[string]bool{
		"receivedAt": true, "timestamp": true, "sentAt": true, "originalTimestamp": true, "_metarouter": true, "_metarouter.timestamp": true,
		"context.ip": false, "properties.timestamp": false, "_metarouter.writeKey": false,
	} {
		spec := &config.Spec{Transform: []config.Step{{Set: map[string]string{path: "'x'"}}}}
		specRules, err := Compile(spec, config.Sink{}, time.Now(), 1000)
		if err != nil {
			t.Fatal(err)
		}
		sink := config.Sink{Transform: []config.Step{{Unset: []string{path}}}}
		sinkRules, err := Compile(new(config.Spec), sink, time.Now(), 1000)
		if err != nil {
			t.Fatal(err)
		}
		if specRules.CanChangeEventTimes() != expected || sinkRules.CanChangeEventTimes() != expected {
			t.Errorf("%s: expected %v for a transform of the spec and of the sink", path, expected)
		}
	}
}
