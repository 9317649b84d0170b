package routing

import (
	"encoding/json"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/event"
)

// Header is a routing header, of a Kafka record or of an HTTP request.
type Header struct {
	Name  string
	Value []byte
}

// ListHeaders returns the headers that restrict a run with these scopes to its integrations.
func ListHeaders(scopes *config.Scopes) (headers []Header) {
	addHeader := func(name string, values []string) {
		if len(values) > 0 {
			encoded, _ := json.Marshal(values) // strings always encode
			headers = append(headers, Header{Name: name, Value: encoded})
		}
	}
	addHeader(event.HeaderIntegrations, scopes.Integrations)
	addHeader(event.HeaderIntegrationIDs, scopes.ListRoutedIDs())
	return headers
}
