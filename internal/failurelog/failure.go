// Package failurelog parses, stores and reads reports of failed deliveries, which a failed-only run replays.
package failurelog

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/text"
)

// MaxIDBytes and maxReasonBytes limit the fields of a report, so that it cannot carry an event's payload.
const (
	MaxIDBytes     = 1024
	maxReasonBytes = 200
)

// Failure reports that one event did not reach one integration. It is the format of the failures topic.
type Failure struct {
	MessageID     string    `json:"message_id"`
	WriteKey      string    `json:"write_key,omitempty"`
	IntegrationID string    `json:"integration_id"`
	FailedAt      time.Time `json:"failed_at,omitzero"`
	ReceivedAt    time.Time `json:"received_at,omitzero"`
	Reason        string    `json:"reason,omitempty"`
	// SourceTopic is the topic that the event was consumed from, or "" if it may be any.
	SourceTopic string `json:"source_topic,omitempty"`
	// Position is set by [Reader.Read].
	Position Position `json:"-"`
}

// Position locates a report in the failure log.
type Position struct {
	// Partition is a key of [EndOffsets].
	Partition string
	Offset    int64
}

// fieldError is a validation error in one field of a report.
type fieldError struct {
	message string
	// storedDetail is the value of the "detail" field of the quarantined record.
	storedDetail string
}

func (e *fieldError) Error() string { return e.message }

func newMissingFieldError(field string) *fieldError {
	return &fieldError{message: fmt.Sprintf("missing required field %q", field), storedDetail: archive.MissingFieldDetail + field}
}

func newInvalidFieldError(field, violation string) *fieldError {
	return &fieldError{message: fmt.Sprintf("field %q %s", field, violation), storedDetail: "its " + field + " " + violation}
}

// ParseFailure validates report and returns its known fields. Times may have any format that an event's may.
func ParseFailure(report *eventjson.Event) (Failure, error) {
	var failure Failure
	members := findMembers(report)
	if err := failure.parseMembers(&members); err != nil {
		return Failure{}, err
	}
	return failure, nil
}

// reportMembers holds the raw values of the known members of a report, or of a line of the log.
type reportMembers struct {
	messageID, writeKey, integrationID, failedAt, receivedAt, reason, sourceTopic, offset []byte
}

// findMembers takes the last of several members with one name.
func findMembers(report *eventjson.Event) (members reportMembers) {
	for name, value := range report.Members() {
		switch string(name) {
		case "message_id":
			members.messageID = value
		case "write_key":
			members.writeKey = value
		case "integration_id":
			members.integrationID = value
		case "failed_at":
			members.failedAt = value
		case "received_at":
			members.receivedAt = value
		case "reason":
			members.reason = value
		case "source_topic":
			members.sourceTopic = value
		case "offset":
			members.offset = value
		}
	}
	return members
}

// parseMembers sets the fields of a report, the invalid ones to zero, and returns the error of the first invalid one.
// A string field that keeps its value is not allocated again.
func (f *Failure) parseMembers(members *reportMembers) *fieldError {
	messageIDErr := parseRequiredID(&f.MessageID, members.messageID, "message_id")
	writeKeyErr := parseID(&f.WriteKey, members.writeKey, "write_key")
	integrationIDErr := parseRequiredID(&f.IntegrationID, members.integrationID, "integration_id")
	failedAtErr := parseTime(&f.FailedAt, members.failedAt, "failed_at")
	receivedAtErr := parseTime(&f.ReceivedAt, members.receivedAt, "received_at")
	sourceTopicErr := parseID(&f.SourceTopic, members.sourceTopic, "source_topic")
	parseString(&f.Reason, members.reason)
	f.Reason = text.Truncate(f.Reason, maxReasonBytes)
	return cmp.Or(messageIDErr, writeKeyErr, integrationIDErr, failedAtErr, receivedAtErr, sourceTopicErr)
}

func parseString(target *string, raw []byte) {
	value := eventjson.DecodeText(raw)
	if *target == string(value) {
		return
	}
	*target = string(value)
	if !utf8.Valid(value) {
		*target = strings.ToValidUTF8(*target, "\ufffd")
	}
}

func parseID(target *string, raw []byte, field string) *fieldError {
	parseString(target, raw)
	if len(*target) > MaxIDBytes {
		*target = ""
		return newInvalidFieldError(field, fmt.Sprintf("is longer than %d bytes", MaxIDBytes))
	}
	return nil
}

func parseRequiredID(target *string, raw []byte, field string) *fieldError {
	err := parseID(target, raw, field)
	if err == nil && *target == "" {
		return newMissingFieldError(field)
	}
	return err
}

// parseTime sets target to the zero time if the field is absent.
func parseTime(target *time.Time, raw []byte, field string) *fieldError {
	*target = time.Time{}
	value := eventjson.DecodeText(raw)
	if value == nil {
		return nil
	}
	parsed, ok := eventjson.ParseTime(value)
	year := parsed.Year()
	if !ok || year < 0 || year > 9999 { // JSON has no other years
		return newInvalidFieldError(field, "is not RFC 3339 or epoch seconds or milliseconds")
	}
	*target = parsed
	return nil
}
