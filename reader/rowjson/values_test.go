package rowjson

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
)

func TestAppendString_RoundTripsEveryByteAtEveryOffset(t *testing.T) {
	for c := range rune(0x100) {
		for offset := range 18 {
			text := strings.Repeat("a", offset) + string(c) + "é and a suffix"
			var decoded string
			if err := json.Unmarshal(AppendString(nil, []byte(text)), &decoded); err != nil || decoded != text {
				t.Fatalf("got %q and %v, expected %q", decoded, err, text)
			}
		}
	}
}

func TestAppend_WritesExactValues(t *testing.T) {
	for expected, got := range map[string][]byte{
		`[-0.005`:                          AppendDecimal([]byte("["), -5, 3),
		`0.00`:                             AppendBigDecimal(nil, nil, 2),
		`-1.28`:                            AppendBigDecimal(nil, []byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x80"), 2),
		`922337203685477580.8`:             AppendBigDecimal(nil, []byte("\x00\x80\x00\x00\x00\x00\x00\x00\x00"), 1),
		`-18446744073709551616`:            AppendBigDecimal(nil, []byte("\xff\x00\x00\x00\x00\x00\x00\x00\x00"), 0),
		`0.1`:                              AppendFloat(nil, float64(float32(0.1)), 32),
		`1e+21`:                            AppendFloat(nil, 1e21, 64),
		`"NaN"`:                            AppendFloat(nil, math.NaN(), 64),
		`"-Infinity"`:                      AppendFloat(nil, math.Inf(-1), 64),
		`"1970-01-01T00:00:00.000Z"`:       AppendTimestamp(nil, ConvertUnixTime(0, time.Nanosecond)),
		`"1969-12-31T23:59:59.999999Z"`:    AppendTimestamp(nil, ConvertUnixTime(-1, time.Microsecond)),
		`"1970-01-01T00:00:00.000000010Z"`: AppendTimestamp(nil, ConvertUnixTime(10, time.Nanosecond)),
		`"1969-12-31"`:                     AppendDate(nil, -1),
		`"01:00:00.500"`:                   AppendTimeOfDay(nil, 3_600_500, time.Millisecond),
	} {
		if string(got) != expected {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}

func TestBudget_RefusesMoreThanMaxMemoryBytes(t *testing.T) {
	reservedBytes := 0
	budget := NewBudget(func(bytes int) error {
		reservedBytes += bytes
		return nil
	})
	if err := budget.Add(MaxMemoryBytes - 10); err != nil || reservedBytes != MaxMemoryBytes-10 {
		t.Fatalf("reserved %d bytes with the error %v", reservedBytes, err)
	}
	if buffer, err := budget.Grow(nil, 11); err == nil || buffer != nil {
		t.Errorf("got a buffer of %d bytes and %v, expected an error", cap(buffer), err)
	}
}
