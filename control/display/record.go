package display

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/producer"
)

// Record is a copy of a Kafka record, for display.
type Record struct {
	Key     string            `json:"key"`
	Headers map[string]string `json:"headers"`
	Value   string            `json:"value"`
	// KeyBase64 and ValueBase64 repeat a Key and a Value that are not UTF-8.
	KeyBase64   []byte `json:"key_base64,omitempty"`
	ValueBase64 []byte `json:"value_base64,omitempty"`
}

// NewRecord copies record.
func NewRecord(record *kgo.Record) Record {
	displayed := Record{Key: string(record.Key), Headers: map[string]string{}, Value: string(record.Value)}
	displayed.KeyBase64 = producer.CloneIfBinary(record.Key)
	displayed.ValueBase64 = producer.CloneIfBinary(record.Value)
	for _, header := range record.Headers {
		displayed.Headers[header.Key] = string(header.Value)
	}
	return displayed
}
