package console

import (
	"strings"
	"testing"

	"github.com/eventreplay/replay/config"
)

func TestForm_ShowsErrorBesideItsField(t *testing.T) {
	for name, value := range map[string]string{
		"source":    " ",
		"from":      "yesterday",
		"to":        "tomorrow",
		"where":     "event.type ==",
		"rate":      "0",
		"limit":     "many",
		"order":     "random",
		"replay-id": ".hidden",
		"reason":    strings.Repeat("x", 501),
		"spec":      "sourceConfig: {source: {archive: {}}}\nrait: 1",
	} {
		form := replayForm{sourceField: {"archive"}}
		form[name] = []string{value}
		_, err := form.parse()
		if err == nil {
			t.Errorf("%s: %q is accepted", name, value)
			continue
		}
		if actual, _ := form.findErrorField(err); actual != name {
			t.Errorf("the error %q is beside the field %q, expected %q", err, actual, name)
		}
	}
}

func TestNewFormFromSpec_GivesSameSpec(t *testing.T) {
	for specText, expectsFields := range map[string]bool{
		`{sourceConfig: {source: {archive: {}}, scopes: {failed: {integrationId: crm, start: -2h}}}, rate: unlimited, dedupe: true}`: true,
		`{sourceConfig: {source: {s3: {bucket: b}}, globPattern: "events/**", scopes: {events: ["a, b", c]}}, limit: 5}`:             true,
		`{sourceConfig: {source: {s3: {bucket: b, region: eu-west-1}}, globPattern: "**", scopes: {events: ["true", "1", "a: b"]}}}`: false,
		`{sourceConfig: {source: {archive: {}}, scopes: {events: [" padded"]}}}`:                                                     false,
		`{sourceConfig: {source: {archive: {}}}, transform: [{set: {a.b: "'x'"}}]}`:                                                  false,
	} {
		spec, _, err := config.ReadSpec("spec", strings.NewReader(specText))
		requireNoError(t, err)
		form, err := newFormFromSpec(spec)
		requireNoError(t, err)
		request, err := form.parse()
		requireNoError(t, err)
		if form.hasSpec() == expectsFields || request.spec.Digest() != spec.Digest() {
			t.Errorf("%s gives the form %v, expected the same spec, in fields: %v", specText, form, expectsFields)
		}
	}
}
