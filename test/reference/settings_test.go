//go:build !integration

package reference

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/test/harness"
)

const sinkKeys = "Key under `ingest` or `sinks.NAME`"

// listSettingKeys returns every dotted key, with NAME for a sink's name.
func listSettingKeys() []string {
	all := config.Defaults()
	anyName := map[string]string{"NAME": ""}
	all.Ingest.HTTP = config.HTTPSink{Headers: anyName, WriteKeys: anyName}
	all.Sinks = map[string]config.Sink{"NAME": all.Ingest.Sink}
	return slices.Sorted(maps.Keys(all.Keys()))
}

func TestSettingsPage_ListsEveryKey(t *testing.T) {
	const page = "docs/settings.md"
	documented := readTableColumn(t, page, "Key", 0)
	for _, key := range readTableColumn(t, page, sinkKeys, 0) {
		documented = append(documented, "ingest."+key, "sinks.NAME."+key)
	}
	expectSameNames(t, page, documented, listSettingKeys())
}

// Decoding only the documented defaults must yield config.Defaults.
func TestSettingsPage_MatchesDefaults(t *testing.T) {
	const page = "docs/settings.md"
	documented := harness.Document{}
	set := func(key, text string) {
		var value yaml.Node
		harness.RequireNoError(t, yaml.Unmarshal([]byte(text), &value))
		documented.Set(key, value.Content[0])
	}
	for _, row := range readTableRows(t, page, "Key") {
		for _, value := range findCodeSpans(row[1]) {
			set(findCodeSpans(row[0])[0], value)
		}
	}
	for _, row := range readTableRows(t, page, sinkKeys) {
		for i, value := range findCodeSpans(row[2]) { // a key for both gives the topic's default first
			sink := "ingest."
			if i > 0 || strings.TrimSpace(row[1]) == "directory" {
				sink = "sinks.files."
			}
			set(sink+findCodeSpans(row[0])[0], value)
		}
	}
	text, err := yaml.Marshal(documented.Set("sinks.files.dir", "/out"))
	harness.RequireNoError(t, err)
	got := &config.Settings{ScratchDir: os.TempDir()}
	expected := config.Defaults()
	_, err = config.Decode(page, bytes.NewReader(text), got)
	harness.RequireNoError(t, err)
	expected.Ingest.Sink = expected.Ingest.WithDefaults()
	expected.Sinks = map[string]config.Sink{"files": config.Sink{Dir: "/out"}.WithDefaults()}
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("%s gives\n%+v\nand the code\n%+v", page, got, expected)
	}
}

type valuesSchema struct {
	Ref                     string `json:"$ref"`
	Properties, Definitions map[string]*valuesSchema
	AdditionalProperties    json.RawMessage
}

func TestChartSchema_AcceptsEverySettingNotSetByChart(t *testing.T) {
	const file = "charts/replayd/values.schema.json"
	var values valuesSchema
	harness.RequireNoError(t, json.Unmarshal([]byte(readFile(t, file)), &values))
	var documented []string
	var walk func(key string, s *valuesSchema)
	walk = func(key string, s *valuesSchema) {
		if name, ok := strings.CutPrefix(s.Ref, "#/definitions/"); ok {
			s = values.Definitions[name]
		}
		entry := new(valuesSchema)
		if json.Unmarshal(s.AdditionalProperties, entry) == nil {
			walk(key+".NAME", entry)
		} else if s.Properties == nil {
			documented = append(documented, key[1:])
		}
		for name, property := range s.Properties {
			walk(key+"."+name, property)
		}
	}
	walk("", values.Properties["settings"])

	fromOtherValues := []string{"http.listen", "scratchDir", "scratchLimit", "secrets.dir", "secrets.identityFile", "kafka.sasl.password"}
	expected := slices.DeleteFunc(listSettingKeys(), func(key string) bool { return slices.Contains(fromOtherValues, key) })
	expectSameNames(t, file, documented, expected)
}
