package command

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/schema"
)

func TestDecodeRecord_TruncatesAttributionAndReplacesInvalidUTF8(t *testing.T) {
	sent := schema.Attribution{Sender: schema.Sender{Principal: "ops", User: "al\xffice", Host: "laptop"}, Reason: strings.Repeat("x", 5000)}
	received := decodeRecord(&kgo.Record{Value: []byte(`{"type":"pause","run_id":"a"}`), Headers: encodeAttribution(sent)})
	expected := sent
	expected.Sender.User = "al\uFFFDice"
	expected.Reason = sent.Reason[:schema.MaxReasonBytes] + "…"
	if received.DecodeErr != nil || received.Attribution != expected {
		t.Errorf("got %+v and error %v, expected %+v", received.Attribution, received.DecodeErr, expected)
	}
}

func TestDecodeRecord_AcceptsOnlyAStorableExportOfTheSameRun(t *testing.T) {
	for header, isValid := range map[string]bool{
		`{"run_id":"a","state":"running"}`: true,
		`{"run_id":"b"}`:                   false,
		`{"run_id":`:                       false,
		`null`:                             false,
		`{"run_id":"a","source":"` + strings.Repeat("x", maxExportBytes) + `"}`: false,
	} {
		headers := []kgo.RecordHeader{{Key: exportHeader, Value: []byte(header)}}
		received := decodeRecord(&kgo.Record{Value: []byte(`{"type":"record_export","run_id":"a"}`), Headers: headers})
		if (received.DecodeErr == nil) != isValid {
			t.Errorf("%.40s: the error is %v, expected validity %v", header, received.DecodeErr, isValid)
		}
	}
}
