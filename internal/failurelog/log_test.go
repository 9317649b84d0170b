package failurelog

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/reader/kafkalog"
)

func TestEncodeLine_MatchesStoredFormat(t *testing.T) {
	const quarantined = `{"partition":1,"offset":7,"record_time":"2026-07-03T00:00:00Z",`
	tests := []struct{ name, report, expected string }{
		{"valid", `{"message_id":"m","integration_id":"i","payload":1}`,
			`{"message_id":"m","integration_id":"i","failed_at":"2026-07-03T00:00:00Z","offset":7}`},
		{"not an object", `[]`,
			quarantined + `"reason":"invalid_json","detail":"a report is one JSON object"}`},
		{"missing id", `{"failed_at":"x"}`,
			quarantined + `"reason":"missing_field","detail":"it has no message_id"}`},
		{"oversized id", `{"message_id":"` + strings.Repeat("m", MaxIDBytes+1) + `"}`,
			quarantined + `"reason":"missing_field","detail":"its message_id is longer than 1024 bytes","failed_at":"2026-07-03T00:00:00Z"}`},
		{"invalid time", `{"message_id":"m","integration_id":"i","received_at":"x"}`,
			quarantined + `"reason":"missing_field","detail":"its received_at is not RFC 3339 or epoch seconds or milliseconds",` +
				`"integration_id":"i","failed_at":"2026-07-03T00:00:00Z"}`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			timestamp := time.Date(2026, 7, 3, 0, 0, 0, 0, time.UTC)
			kafkaRecord := &kgo.Record{Partition: 1, Offset: 7, Timestamp: timestamp, Value: []byte(test.report)}
			line := encodeLine(new(kafkalog.RecordItem), kafkaRecord)
			if string(line.Text) != test.expected {
				t.Errorf("got %s, expected %s", line.Text, test.expected)
			}
		})
	}
}
