package config

import (
	"slices"
	"strings"
	"testing"
)

func TestValidateRouting_RefusesValuesThatRouteToNobody(t *testing.T) {
	listed := Integrations{{Name: "Amplitude", ID: "amplitude-eu"}, {Name: "Google Ads", ID: "ads-1"}, {Name: "Acme, Inc"}}
	cases := []struct {
		list     Integrations
		scopes   Scopes
		expected string // a fragment of the error, or "" for none
	}{
		{listed, Scopes{Integrations: []string{"google_ads", "acme, inc"}, IntegrationIDs: []string{"amplitude-eu"}}, ""},
		{listed, Scopes{Failed: &Failed{File: "ids.txt"}}, ""},
		{listed, Scopes{Integrations: []string{"google ads", "amplitdue"}}, `integrations[1]: the setting integrations has no name "amplitdue"; did you mean "Amplitude"?`},
		{listed, Scopes{Integrations: []string{"braze"}}, "the list has Amplitude, Google Ads"},
		{listed, Scopes{Integrations: []string{"ads-1"}}, "use integrationIds"},
		{listed, Scopes{Integrations: []string{"amplitude,google ads"}}, "has a comma"},
		{listed, Scopes{IntegrationIDs: []string{"ADS-1"}}, `did you mean "ads-1"?`},
		{listed, Scopes{Failed: &Failed{IntegrationID: "amplitude"}}, `failed.integrationId: "amplitude" is the name of an integration, not an id; did you mean "amplitude-eu"?`},
		{nil, Scopes{Integrations: []string{"any"}, IntegrationIDs: []string{"any"}}, ""},
		{nil, Scopes{Integrations: []string{"a,b"}}, "has a comma"},
		{nil, Scopes{IntegrationIDs: []string{"a,b"}}, "has a comma"},
		{nil, Scopes{Failed: &Failed{IntegrationID: "a,b"}}, "has a comma"},
	}
	for _, c := range cases {
		err := c.list.ValidateRouting(&c.scopes)
		if (err == nil) != (c.expected == "") || (err != nil && !strings.Contains(err.Error(), c.expected)) {
			t.Errorf("%+v: got error %v, expected %q", c.scopes, err, c.expected)
		}
	}
}

func TestLoad_ReadsIntegrationsFromEnvironment(t *testing.T) {
	t.Setenv("REPLAY_INTEGRATIONS", "Amplitude=007, Google Ads = YQ==,Braze")
	settings, err := Load("")
	if err != nil {
		t.Fatal(err)
	}
	expected := Integrations{{Name: "Amplitude", ID: "007"}, {Name: "Google Ads", ID: "YQ=="}, {Name: "Braze"}}
	if !slices.Equal(settings.Integrations, expected) {
		t.Errorf("got %v, expected %v", settings.Integrations, expected)
	}
	for value, key := range map[string]string{"a=1,=2": "integrations[1].name", "a=1,b=1": "integrations[1].id"} {
		t.Setenv("REPLAY_INTEGRATIONS", value)
		if _, err := Load(""); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: got error %v, expected one about %s", value, err, key)
		}
	}
}
