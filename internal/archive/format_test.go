package archive

import (
	"testing"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/reader/kafkalog"
)

func TestFormat_DigestsAreStable(t *testing.T) {
	for _, test := range []struct {
		format   config.RecordFormat
		expected FormatDigests
	}{
		{config.RecordFormat{Payload: config.JSONPayload, Mapping: config.Mapping{UserID: []string{"u"}}}, FormatDigests{}},
		{config.RecordFormat{Payload: config.RawPayload}, FormatDigests{Times: "d7439bee24773bcb", Scopes: "d7439bee24773bcb"}},
		{
			config.RecordFormat{Mapping: config.Mapping{Time: []string{"a", "b"}, Name: []string{"n"}, WriteKey: []string{"w"}}},
			FormatDigests{Times: "a743059f31e33055", Scopes: "3ecc4d66c9447127"},
		},
	} {
		if digests := CompileFormat(test.format).Digests; digests != test.expected {
			t.Errorf("%+v: got %+v, expected %+v", test.format, digests, test.expected)
		}
	}
}

func TestEncodeLine_OmitsBinaryStreamAndName(t *testing.T) {
	mapping := config.Mapping{WriteKey: []string{"record.key"}, Name: []string{"record.key"}}
	log := NewEventLog(CompileFormat(config.RecordFormat{Payload: config.RawPayload, Mapping: mapping}))
	line := log.EncodeLine(new(kafkalog.RecordItem), &kgo.Record{Key: []byte{0xff}, Value: []byte{1}})
	if line.Quarantined || len(line.Stream) > 0 || !utf8.Valid(line.EventName) {
		t.Errorf("got %+v, expected an event with no stream and a name in UTF-8", line)
	}
}
