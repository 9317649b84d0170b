package archive

import (
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/record"
)

// quarantinedRecord is the stored format of a record that is invalid for its topic.
type quarantinedRecord struct {
	Partition  int32     `json:"partition"`
	Offset     int64     `json:"offset"`
	RecordTime time.Time `json:"record_time"`
	Reason     string    `json:"reason"`
	Detail     string    `json:"detail,omitempty"`
	// The record's value is in Text if it is valid UTF-8, and otherwise in Base64.
	Text   string `json:"text,omitempty"`
	Base64 []byte `json:"base64,omitempty"`
}

// EncodeQuarantinedLine returns the line for an invalid kafkaRecord. It stores value, which may
// be nil, as the record's value.
func EncodeQuarantinedLine(kafkaRecord *kgo.Record, decision record.Decision, detail string, value []byte) Line {
	quarantined := quarantinedRecord{
		Partition:  kafkaRecord.Partition,
		Offset:     kafkaRecord.Offset,
		RecordTime: kafkaRecord.Timestamp.UTC(),
		Reason:     decision.Reason(),
		Detail:     detail,
	}
	quarantined.setValue(value)
	text, _ := json.Marshal(quarantined) // a fetched timestamp is within the years 1678 to 2262
	return Line{Text: text, Time: kafkaRecord.Timestamp, Quarantined: true}
}

// DecodeQuarantinedLine returns the value and the timestamp of the record that line holds. The value is never nil.
func DecodeQuarantinedLine(line []byte) (value []byte, recordTime time.Time, err error) {
	var quarantined quarantinedRecord
	if err := json.Unmarshal(line, &quarantined); err != nil {
		return nil, time.Time{}, err
	}
	if quarantined.Base64 != nil {
		return quarantined.Base64, quarantined.RecordTime, nil
	}
	return []byte(quarantined.Text), quarantined.RecordTime, nil
}

// ReplaceQuarantinedValue returns line with value as its record's value.
func ReplaceQuarantinedValue(line, value []byte) ([]byte, error) {
	var quarantined quarantinedRecord
	if err := json.Unmarshal(line, &quarantined); err != nil {
		return nil, err
	}
	quarantined.setValue(value)
	return json.Marshal(quarantined)
}

func (q *quarantinedRecord) setValue(value []byte) {
	q.Text = ""
	q.Base64 = nil
	if utf8.Valid(value) {
		q.Text = string(value)
	} else {
		q.Base64 = value
	}
}
