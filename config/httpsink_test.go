package config

import (
	"strings"
	"testing"
)

func TestHTTPSink_ValidationNamesKeyAndHidesValue(t *testing.T) {
	const webhook = `url: "https://example.com/in", protocol: webhook, `
	for settings, expected := range map[string]string{
		webhook + `secretRef: s, headers: {Authorization: "Bearer $$secret.KEY$$", X-Team: data}`: "",
		`url: "http://127.0.0.1:1", protocol: rudderstack`:                                        "",
		`url: "http://example.com", protocol: webhook, allowPlainHttp: true`:                      "",
		`url: "http://example.com/hunter2", protocol: webhook`:                                    "allowPlainHttp",
		`url: "https://u:hunter2@example.com", protocol: webhook`:                                 "http.url",
		`url: "https://example.com"`:                                                              "http.protocol: is required",
		`url: "https://example.com", protocol: segment`:                                           "With derive",
		`url: "https://example.com/v1/batch", protocol: rudderstack`:                              "/v1/batch",
		`url: "https://example.com", protocol: rudderstack, writeKeys: {web: hunter2}`:            "writeKeys.web",
		webhook + `headers: {X-Api-Key: hunter2}`:                                                 "X-Api-Key: is a credential",
		webhook + `headers: {X-Api-Key: $$secret.KEY$$}`:                                          "secretRef",
		webhook + `headers: {X-Team: "a\r\nb: hunter2"}`:                                          "line break",
		webhook + `headers: {Idempotency-Key: a}`:                                                 "sets itself",
		webhook + `concurrency: 65`:                                                               "from 1 to 64",
	} {
		parsed := Defaults()
		_, err := Decode("settings", strings.NewReader("sinks: {api: {http: {"+settings+"}}}"), parsed)
		if err == nil {
			err = parsed.validate()
		}
		if (err == nil) != (expected == "") || (err != nil && (!strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "hunter2"))) {
			t.Errorf("%s: error %v, expected %q and no value", settings, err, expected)
		}
	}
}
