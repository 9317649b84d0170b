package routing

import (
	"testing"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/event"
)

// A consumer that reads only the body must decide like one that reads the headers and the original body.
func TestWriter_BodyAdmitsSameIntegrationsAsHeaders(t *testing.T) {
	list := config.Integrations{
		{Name: "Google Ads", ID: "ads"}, {Name: "Braze", ID: "braze"},
		{Name: "Snowflake", ID: "snowflake", IsWarehouse: true}, {Name: "Redshift", ID: "redshift", IsWarehouse: true},
	}
	allScopes := []config.Scopes{
		{Integrations: []string{"google_ads"}},
		{IntegrationIDs: []string{"snowflake"}},
		{Integrations: []string{"Braze", "redshift"}, IntegrationIDs: []string{"braze", "ads"}},
	}
	ownSettings := []string{
		`null`, `{}`, `{"All":false}`, `{"google ads":false}`, `{"All":false,"Google Ads":{"key":1}}`, `{"Braze":true,"Snowflake":false}`,
		`{"Warehouses":{"all":false}}`, `{"Warehouses":{"all":false},"Snowflake":true}`, `{"All":false,"Warehouses":{"all":true}}`,
	}
	for _, scopes := range allScopes {
		resolved, err := list.ResolveBodyRouting(&scopes)
		if err != nil {
			t.Fatal(err)
		}
		headers := map[string][]byte{}
		for _, header := range ListHeaders(&scopes) {
			headers[header.Name] = header.Value
		}
		for _, own := range ownSettings {
			rewritten := append(NewWriter(resolved).AppendMember([]byte("{"), []byte(own)), '}')
			for _, integration := range list {
				to := event.Integration{Name: integration.Name, ID: integration.ID, IsWarehouse: integration.IsWarehouse}
				expected := event.Admits(to, func(name string) []byte { return headers[name] }, []byte(`{"integrations":`+own+`}`))
				if event.Admits(to, func(string) []byte { return nil }, rewritten) != expected {
					t.Errorf("%s with %s becomes %s; expected the result %v for %s", headers, own, rewritten, expected, to.Name)
				}
			}
		}
	}
}

func TestResolveBodyRouting_RefusesIDWithoutUniqueName(t *testing.T) {
	list := config.Integrations{{Name: "Amplitude", ID: "eu"}, {Name: "Amplitude", ID: "us"}}
	for _, id := range []string{"eu", "unknown"} {
		if _, err := list.ResolveBodyRouting(&config.Scopes{IntegrationIDs: []string{id}}); err == nil {
			t.Errorf("id %s was accepted", id)
		}
	}
}

func TestWriter_KeepsOptionsUnderAnySpellingOfName(t *testing.T) {
	writer := NewWriter(&config.BodyRouting{Targets: []config.Integration{{Name: "Amplitude"}}})
	const expected = `"integrations":{"All":false,"Amplitude":{"session_id":1},"Warehouses":{"all":false}}`
	if actual := writer.AppendMember(nil, []byte(`{"amplitude":{"session_id":1}}`)); string(actual) != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}
}
