package ledger

import (
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/kafkalog"
)

const (
	// unreadableStream holds the settlements that have no integration id.
	unreadableStream = "_unreadable"
	// offsetMember is added to a settlement when it is archived.
	offsetMember = "offset"

	// maxClockSkew is how far a report's failed_at may be ahead of the clock that settles it.
	maxClockSkew = 24 * time.Hour
	// retentionMargin keeps a settlement until the reports that it covers have expired, with the rest of their index files.
	retentionMargin = 2 * maxClockSkew
)

// Log is the archive's log of the ledger topic.
var Log = &archive.Log{
	Name:         "ledger",
	ObjectPrefix: reader.ManifestPrefix + "/ledger-log/",
	StreamColumn: "integration_id",
	EncodeLine:   encodeLine,
}

// NewRetention returns the retention of [Log], given that of the failure log and the ranges of it that are in use.
func NewRetention(failureRetention time.Duration, listFailureRanges func() []config.Range) compact.Retention {
	if failureRetention == 0 {
		return compact.Retention{}
	}
	// The failure log keeps everything after a pinned report, and a settlement can follow its report by any delay.
	listRangesInUse := func() []config.Range {
		if len(listFailureRanges()) == 0 {
			return nil
		}
		return []config.Range{{}}
	}
	return compact.Retention{MaxAge: failureRetention + retentionMargin, ListRangesInUse: listRangesInUse}
}

// parseVersioned reports whether value is a settlement of any version. Readers ignore other records.
func parseVersioned(buffer *eventjson.Event, value []byte) bool {
	return buffer.Parse(value) && eventjson.IsObject(buffer.JSON()) && buffer.Get("version") != nil
}

// encodeLine keeps every member, so that a settlement of a later version survives this archiver.
func encodeLine(item *kafkalog.RecordItem, kafkaRecord *kgo.Record) archive.Line {
	settlement := &item.Event
	if !parseVersioned(settlement, kafkaRecord.Value) {
		return archive.EncodeQuarantinedLine(kafkaRecord, record.InvalidJSON, "a settlement is a JSON object with a version", nil)
	}
	line := archive.Line{Stream: []byte(unreadableStream), Time: kafkaRecord.Timestamp}
	if integrationID := eventjson.DecodeText(settlement.Get("integration_id")); integrationID != nil {
		line.Stream = integrationID
	}
	if settledAt := settlement.FindTime("at"); !settledAt.IsZero() {
		line.Time = settledAt
	}
	_ = settlement.Set([]string{offsetMember}, strconv.AppendInt(nil, kafkaRecord.Offset, 10)) // the top level is an object
	line.Text = eventjson.AppendCompact(nil, settlement.JSON())
	return line
}
