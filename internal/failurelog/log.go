package failurelog

import (
	"encoding/json"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/kafkalog"
)

// MaxFlushInterval limits how long the archiver buffers a report.
const MaxFlushInterval = 30 * time.Second

// notAnObjectDetail is a stored value of a quarantined record's "detail" field.
const notAnObjectDetail = "a report is one JSON object"

// Log is the archive's log of the failures topic. Its objects are not events, so they are under
// a prefix that globs skip.
var Log = &archive.Log{
	Name:         archive.FailureLogName,
	ObjectPrefix: reader.ManifestPrefix + "/failure-log/",
	StreamColumn: "integration_id",
	EncodeLine:   encodeLine,
}

// storedFailure is the stored format of a line of the failure log.
type storedFailure struct {
	Failure
	Offset int64 `json:"offset"`
}

// decodeRecord sets f from a record of the failures topic, using buffer. It returns nil if the record is valid.
func (f *Failure) decodeRecord(buffer *eventjson.Event, kafkaRecord *kgo.Record) *MalformedReport {
	if !buffer.Parse(kafkaRecord.Value) || !eventjson.IsObject(buffer.JSON()) {
		return newMalformedReport(kafkaRecord, record.InvalidJSON, notAnObjectDetail)
	}
	members := findMembers(buffer)
	err := f.parseMembers(&members)
	if err == nil {
		if f.FailedAt.IsZero() {
			f.FailedAt = kafkaRecord.Timestamp.UTC()
		}
		return nil
	}
	malformed := newMalformedReport(kafkaRecord, record.MissingField, err.storedDetail)
	malformed.IntegrationID = f.IntegrationID
	malformed.WriteKey = f.WriteKey
	malformed.FailedAt = f.FailedAt
	if eventjson.IsAbsent(members.failedAt) {
		malformed.FailedAt = malformed.RecordTime
	}
	return malformed
}

func encodeLine(item *kafkalog.RecordItem, kafkaRecord *kgo.Record) archive.Line {
	var failure Failure
	malformed := failure.decodeRecord(&item.Event, kafkaRecord)
	if malformed != nil {
		return malformed.encodeLine()
	}
	text, _ := json.Marshal(storedFailure{Failure: failure, Offset: kafkaRecord.Offset}) // its times are encodable
	return archive.Line{Text: text, Stream: []byte(failure.IntegrationID), Time: failure.FailedAt}
}
