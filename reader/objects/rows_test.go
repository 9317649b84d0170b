package objects

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/store/storetest"
	"github.com/eventreplay/replay/internal/storeurl"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/envelope"
)

type bodyRow struct {
	Timestamp string  `parquet:"timestamp" avro:"timestamp"`
	Body      *string `parquet:"body,plain" avro:"body"`
}

var bodyEnvelope = envelope.Options{Path: []string{"body"}}

func createBodyRows(bodies []string) []bodyRow {
	rows := make([]bodyRow, len(bodies))
	for i := range bodies {
		rows[i] = bodyRow{Timestamp: "2026-07-03T00:00:00Z", Body: &bodies[i]}
	}
	return rows
}

// encodeParquet and encodeAvro put each row in a row group or a block of its own.
func encodeParquet(t *testing.T, bodies ...string) string {
	t.Helper()
	var output bytes.Buffer
	if err := parquet.Write(&output, createBodyRows(bodies), parquet.MaxRowsPerRowGroup(1), parquet.SkipPageBounds("body"), parquet.SkipPageStatistics("body")); err != nil {
		t.Fatal(err)
	}
	return output.String()
}

func encodeAvro(t *testing.T, bodies ...string) string {
	t.Helper()
	var output bytes.Buffer
	writer, err := ocf.NewWriter(&output, avro.MustSchemaFor[bodyRow](), ocf.WithBlockCount(1), ocf.WithCodec(ocf.SnappyCodec()))
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range createBodyRows(bodies) {
		err = errors.Join(err, writer.Encode(&row))
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	return output.String()
}

func runForRowFormats(t *testing.T, test func(t *testing.T, encode func(*testing.T, ...string) string)) {
	t.Run("Parquet", func(t *testing.T) { test(t, encodeParquet) })
	t.Run("Avro", func(t *testing.T) { test(t, encodeAvro) })
}

func TestSource_ReadsAnyRangeOfOrdinalsFromRows(t *testing.T) {
	large := `{"type":"page","userId":"` + strings.Repeat("x", rowBlockBytes) + `"}`
	bodies := []string{eventA, `{"batch":[` + eventB + "," + eventA + "]}", `{"batch":[]}`, "{", large, strings.Repeat(" ", minValueLimitBytes+1), eventB}
	expected := []string{"1: " + eventA, "2: " + eventB, "2: " + eventA, "4: invalid_json", "5: " + large, "6: too_large", "7: " + eventB}
	ordinals := []int64{0, 1_000_000, 1_000_001, 3_000_000, 4_000_000, 5_000_000, 6_000_000}
	runForRowFormats(t, func(t *testing.T, encode func(*testing.T, ...string) string) {
		data := encode(t, bodies...)
		for i, ordinal := range ordinals {
			before, beforeErr := readRequest(t, data, reader.Request{Envelope: bodyEnvelope, To: ordinal + 1})
			after, afterErr := readRequest(t, data, reader.Request{Envelope: bodyEnvelope, From: ordinal + 1})
			if err := errors.Join(beforeErr, afterErr); err != nil || !slices.Equal(before, expected[:i+1]) || !slices.Equal(after, expected[i+1:]) {
				t.Errorf("split after ordinal %d: got %.80q, then %.80q, and %v", ordinal, before, after, err)
			}
		}
	})
}

func TestSource_RetryRequiresSameLeadingRows(t *testing.T) {
	const third = `{"type":"page","userId":"third"}`
	runForRowFormats(t, func(t *testing.T, encode func(*testing.T, ...string) string) {
		valid := encode(t, eventA, eventB, third)
		first, err := readRequest(t, strings.Replace(valid, "third", "THIRD", 1), reader.Request{Envelope: bodyEnvelope})
		failure, isObjectError := errors.AsType[*reader.ObjectError](err)
		if !isObjectError || len(first) != 2 || !strings.Contains(err.Error(), "checksum") {
			t.Fatalf("got %q and %v, expected two items and a checksum error", first, err)
		}
		retry := reader.Request{Envelope: bodyEnvelope, From: ordinalsPerRow + 1, Object: reader.Object{Start: ordinalsPerRow + 1, Digest: failure.Digest}}
		if items, err := readRequest(t, valid, retry); err != nil || !slices.Equal(items, []string{"3: " + third}) {
			t.Errorf("got %q and %v, expected the third row", items, err)
		}
		for _, changed := range [][]string{{eventA, third, third}, {eventA, `{"batch":[]}`, third}, {eventA}} {
			if items, err := readRequest(t, encode(t, changed...), retry); !errors.Is(err, errObjectChanged) || items != nil {
				t.Errorf("got %q and %v, expected that the object changed", items, err)
			}
		}
	})
}

func TestSource_LegacyRunRefusesRowFormats(t *testing.T) {
	runForRowFormats(t, func(t *testing.T, encode func(*testing.T, ...string) string) {
		items, err := readRequest(t, encode(t, eventA), reader.Request{IsLegacy: true})
		if err == nil || !strings.Contains(err.Error(), "not JSON events") || items != nil {
			t.Errorf("got %q and %v, expected a format error", items, err)
		}
	})
}

func TestSource_RefusesRowWithTooManyEvents(t *testing.T) {
	data := encodeAvro(t, "["+strings.Repeat("1,", ordinalsPerRow)+"1]")
	_, err := readRequest(t, data, reader.Request{Envelope: bodyEnvelope, From: ordinalsPerRow - 1})
	if err == nil || !strings.Contains(err.Error(), "row 1 holds more than the limit of 1000000 events") {
		t.Errorf("got %v, expected the limit on events", err)
	}
}

func TestSource_FailsParquetThatChangesBetweenRanges(t *testing.T) {
	body := fmt.Sprintf(`{"type":"page","padding":%q}`, strings.Repeat("x", 3<<20))
	directory := t.TempDir()
	source := Source{Store: storetest.Open(t, storeurl.Location{Kind: storeurl.Dir, Bucket: directory}), MaxEventBytes: 512_000}
	stored := storetest.Put(t, source.Store, "o", []byte(encodeParquet(t, body, body, body)))
	var envelopeTimes []time.Time
	err := source.Read(t.Context(), reader.Request{
		Object:        reader.Object{Key: stored.Key, Size: stored.Size, Version: stored.Version},
		Envelope:      bodyEnvelope,
		ReserveMemory: func(int) error { return nil },
		Visit: func(item *record.Item) error {
			envelopeTimes = append(envelopeTimes, item.EnvelopeTime)
			return os.Chtimes(filepath.Join(directory, "o"), time.Time{}, time.Unix(1, 0))
		},
	})
	if !errors.As(err, new(*reader.ObjectError)) || !errors.Is(err, store.ErrChanged) {
		t.Errorf("got %v, expected that the object changed", err)
	}
	if len(envelopeTimes) != 2 || envelopeTimes[0].Format(time.DateOnly) != "2026-07-03" {
		t.Errorf("got the envelope times %v, expected the timestamps of the two rows in the first range", envelopeTimes)
	}
}

func TestSource_SkipsRowGroupsOutsideTimeRange(t *testing.T) {
	type timedRow struct {
		Text       string     `parquet:"text,plain"`
		ReceivedAt *time.Time `parquet:"receivedAt,timestamp(microsecond)"`
		Other      time.Time  `parquet:"other,timestamp(millisecond)"`
	}
	type envelopeRow struct {
		ReceivedAt time.Time `parquet:"receivedAt,timestamp(microsecond)"`
		Payload    string    `parquet:"payload"`
	}
	getTime := func(second int64) *time.Time { return new(time.Unix(1_783_036_800+second, 0)) }
	rows := []timedRow{
		{"a", getTime(1), *getTime(5)}, {"\xff", getTime(2), *getTime(5)}, // before the range
		{"\xff", getTime(3), *getTime(0)}, {"b", getTime(4), *getTime(0)}, // ends at its first bound
		{"c", getTime(6), *getTime(0)}, {strings.Repeat("x", minValueLimitBytes), getTime(7), *getTime(0)}, // starts at its last bound
		{"d", getTime(8), *getTime(0)}, {"e", nil, *getTime(0)}, // has a null
		{"f", getTime(9), *getTime(0)}, // after the range
	}
	var timedFile, envelopeFile bytes.Buffer
	var mapping eventjson.Mapping
	err := errors.Join(
		parquet.Write(&timedFile, rows, parquet.MaxRowsPerRowGroup(2), parquet.SkipPageBounds("text"), parquet.SkipPageStatistics("text")),
		parquet.Write(&envelopeFile, []envelopeRow{{*getTime(0), eventA}}),
		mapping.AddPath(eventjson.FieldTime, "other"))
	if err != nil {
		t.Fatal(err)
	}
	timeRange := config.Range{From: config.Bound{Time: *getTime(4)}, To: config.Bound{Time: *getTime(6)}}
	for name, c := range map[string]struct {
		file    *bytes.Buffer
		request reader.Request
		// expected has one letter for each item: f if the source filtered it, and otherwise r.
		expected string
	}{
		"receivedAt": {&timedFile, reader.Request{TimeRange: timeRange}, "fffrrfrrf"},
		"resumed":    {&timedFile, reader.Request{TimeRange: timeRange, From: ordinalsPerRow}, "ffrrfrrf"},
		"mapped":     {&timedFile, reader.Request{TimeRange: timeRange, Mapping: &mapping}, "rrfffffff"},
		"no range":   {&timedFile, reader.Request{}, "rrrrrrrrr"},
		"envelope":   {&envelopeFile, reader.Request{TimeRange: timeRange}, "r"},
	} {
		items, err := readRequest(t, c.file.String(), c.request)
		var got strings.Builder
		for _, item := range items {
			if strings.HasSuffix(item, ": time_range") {
				got.WriteString("f")
			} else {
				got.WriteString("r")
			}
		}
		if err != nil || got.String() != c.expected {
			t.Errorf("%s: got %s and %v, expected %s", name, &got, err, c.expected)
		}
	}
}
