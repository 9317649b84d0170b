package client

import (
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/event"
	"github.com/eventreplay/replay/internal/kafka"
)

// TailRecord is a record that a run has committed. It is a line of `replayctl tail --json`, so members are only added.
type TailRecord struct {
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Timestamp time.Time `json:"timestamp"`
	// Key is nil for a null key.
	Key *string `json:"key"`
	// Integrations and IntegrationIDs are the routing. If both are empty, the record is for every integration.
	Integrations   []string          `json:"integrations"`
	IntegrationIDs []string          `json:"integration_ids"`
	Headers        map[string]string `json:"headers"`
	// Value is empty if the value is not UTF-8. ValueBase64 then holds it.
	Value       string `json:"value"`
	ValueBase64 []byte `json:"value_base64,omitempty"`
}

func newTailRecord(record *kgo.Record) TailRecord {
	tailed := TailRecord{
		Partition:      record.Partition,
		Offset:         record.Offset,
		Timestamp:      record.Timestamp.UTC(),
		Integrations:   decodeRoutingHeader(record, event.HeaderIntegrations),
		IntegrationIDs: decodeRoutingHeader(record, event.HeaderIntegrationIDs),
		Headers:        map[string]string{},
	}
	if record.Key != nil {
		tailed.Key = new(string(record.Key))
	}
	for _, header := range record.Headers {
		tailed.Headers[header.Key] = string(header.Value)
	}
	if utf8.Valid(record.Value) {
		tailed.Value = string(record.Value)
	} else {
		tailed.ValueBase64 = record.Value
	}
	return tailed
}

func decodeRoutingHeader(record *kgo.Record, name string) []string {
	values := []string{}
	if header := kafka.FindHeader(record, name); header != nil {
		_ = json.Unmarshal(header, &values) // the run wrote the header, and Headers shows it anyway
	}
	return values
}
