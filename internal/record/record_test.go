package record

import (
	"reflect"
	"testing"
	"time"
)

func TestRecord_RoundTripsThroughEncoding(t *testing.T) {
	var decoded Record // reused, so Decode must also clear a flag
	for _, lacksUser := range []bool{true, false} {
		expected := Record{
			Decision:   MissingField,
			Position:   Position{3, 1 << 40, 3},
			Line:       9,
			Time:       time.Unix(-5, 7).UTC(),
			LacksUser:  lacksUser,
			HasRunTime: !lacksUser,
			Key:        []byte{},
			Headers:    AppendHeader(nil, "h", nil),
			Value:      []byte(`{"type":"track"}`),
		}
		encoded := expected.Encode(nil)
		decoded.Decode(JoinEncoded(encoded.Header, encoded.Value))
		if !reflect.DeepEqual(decoded, expected) {
			t.Errorf("got %+v, expected %+v", decoded, expected)
		}
	}
}
