package avro

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/eventreplay/replay/reader/readertest"
	"github.com/eventreplay/replay/reader/rowjson"
)

const (
	syncMarker = "0123456789abcdef"
	// linkedListSchema has one more level for each value 1 in its data, and ends at a 0.
	linkedListSchema = `{"type":"record","name":"a.Node","fields":[{"name":"next","type":["null","Node"]}]}`

	everyTypeSchema = `{"type":"record","name":"Event","namespace":"test","fields":[
		{"name":"id","type":"long"},{"name":"absent","type":["null","string"]},{"name":"text","type":["null","string"]},
		{"name":"flag","type":"boolean"},{"name":"float","type":"float"},{"name":"double","type":"double"},{"name":"bytes","type":"bytes"},
		{"name":"kind","type":{"type":"enum","name":"Kind","symbols":["A","B"]}},{"name":"again","type":"Kind"},
		{"name":"time","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"day","type":{"type":"int","logicalType":"date"}},
		{"name":"clock","type":{"type":"int","logicalType":"time-millis"}},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}},
		{"name":"uuid","type":{"type":"fixed","name":"ID","size":16,"logicalType":"uuid"}},
		{"name":"list","type":{"type":"array","items":["null","int"]}},
		{"name":"map","type":{"type":"map","values":["null",{"type":"record","name":"other.Inner","fields":[{"name":"kind","type":"test.Kind"}]}]}}]}`
	everyTypeJSON = `{"id":%d,"text":"é\"\n","flag":true,"float":0.1,"double":1.5,"bytes":"/wA=","kind":"B","again":"A",` +
		`"time":"2026-07-03T00:00:00.000001Z","day":"2026-07-03","clock":"00:00:01.000","price":-19.90,` +
		`"uuid":"01000000-0000-0000-0000-000000000000","list":[1,null],"map":{"k":{"kind":"A"}}}`
)

func createCodecs() map[string]ocf.WriterOpt {
	return map[string]ocf.WriterOpt{
		"null":      ocf.WithMetadata(map[string][]byte{"writer": []byte("test")}),
		"deflate":   ocf.WithCodec(ocf.DeflateCodec(flate.BestSpeed)),
		"snappy":    ocf.WithCodec(ocf.SnappyCodec()),
		"zstandard": ocf.WithCodec(ocf.MustZstdCodec(nil, nil)),
	}
}

// writeEveryType returns a file with blocks of three rows, and the JSON of each row.
func writeEveryType(t testing.TB, rowCount int, codec ocf.WriterOpt) (file []byte, expected []string) {
	t.Helper()
	var output bytes.Buffer
	writer, err := ocf.NewWriter(&output, avro.MustParse(everyTypeSchema), codec, ocf.WithBlockCount(3))
	if err != nil {
		t.Fatal(err)
	}
	day := time.Date(2026, 7, 3, 0, 0, 0, 0, time.UTC)
	for i := range int64(rowCount) {
		err = errors.Join(err, writer.Encode(map[string]any{
			"id": math.MaxInt64 - i, "absent": nil, "text": "é\"\n", "flag": true, "float": float32(0.1), "double": 1.5, "bytes": []byte{0xff, 0},
			"kind": "B", "again": "A", "time": day.Add(time.Microsecond), "day": day, "clock": time.Second, "price": big.NewRat(-199, 10),
			"uuid": [16]byte{1}, "list": []any{1, nil}, "map": map[string]any{"k": map[string]any{"kind": "A"}, "absent": nil},
		}))
		expected = append(expected, fmt.Sprintf(everyTypeJSON, math.MaxInt64-i))
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	return output.Bytes(), expected
}

func encodeLong(value int) string     { return string(binary.AppendVarint(nil, int64(value))) }
func encodeString(text string) string { return encodeLong(len(text)) + text }

func encodeHeader(schema, codec string) string {
	return Magic + encodeLong(2) + encodeString("avro.schema") + encodeString(schema) + encodeString("avro.codec") + encodeString(codec) + encodeLong(0) + syncMarker
}

func encodeBlock(rowCount int, data string) string {
	return encodeLong(rowCount) + encodeString(data) + syncMarker
}

func newReadFunc(file []byte) readertest.ReadRowsFunc {
	return func(request rowjson.Request) error { return Read(bufio.NewReader(bytes.NewReader(file)), request) }
}

func readRows(t testing.TB, file []byte, firstRow int) readertest.Rows {
	t.Helper()
	return readertest.CollectRows(t, newReadFunc(file), rowjson.Request{FirstRow: int64(firstRow), MaxRowBytes: 4096}, math.MaxInt)
}

func TestRead_ConvertsEveryTypeInEveryCodecFromAnyRow(t *testing.T) {
	for name, codec := range createCodecs() {
		t.Run(name, func(t *testing.T) {
			file, expected := writeEveryType(t, 8, codec)
			for firstRow := range len(expected) + 1 {
				readRows(t, file, firstRow).ExpectTexts(t, expected[firstRow:]...)
			}
		})
	}
}

func TestRead_DoesNotDecompressBlocksBeforeFirstRow(t *testing.T) {
	encoder, _ := zstd.NewWriter(nil)
	file := encodeHeader(`"long"`, "zstandard") + encodeBlock(5, "corrupt") + encodeBlock(1, string(encoder.EncodeAll([]byte(encodeLong(7)), nil)))
	readRows(t, []byte(file), 5).ExpectTexts(t, "7")
}

func TestRead_AcceptsCountsWithByteSizes(t *testing.T) {
	array := encodeLong(-2) + encodeString(encodeLong(1)+encodeLong(2)) + encodeLong(1) + encodeLong(3) + encodeLong(0)
	readRows(t, []byte(encodeHeader(`{"type":"array","items":"int"}`, "null")+encodeBlock(1, array)), 0).ExpectTexts(t, "[1,2,3]")
}

func TestRead_FollowsRecursiveSchemaToMaxDepth(t *testing.T) {
	const links = rowjson.MaxDepth - 1
	file := encodeHeader(linkedListSchema, "null") + encodeBlock(1, strings.Repeat(encodeLong(1), links)+encodeLong(0))
	readRows(t, []byte(file), 0).ExpectTexts(t, strings.Repeat(`{"next":`, links)+"{}"+strings.Repeat("}", links))
}

func TestRead_ContinuesAfterOversizedRow(t *testing.T) {
	oneLongItem := encodeLong(1) + encodeString(strings.Repeat("x", 5000)) + encodeLong(0)
	manyItems := encodeLong(5000) + strings.Repeat(encodeString("x"), 5000) + encodeLong(0)
	file := encodeHeader(`{"type":"array","items":"string"}`, "null") + encodeBlock(3, oneLongItem+manyItems+encodeLong(0))
	readRows(t, []byte(file), 0).ExpectTexts(t, readertest.TooLargeRow, readertest.TooLargeRow, "[]")
}

// formatDoublingSchema returns a schema whose one value takes no bytes, and has 2^depth fields.
func formatDoublingSchema(depth int) string {
	schema := `{"type":"record","name":"R0","fields":[]}`
	for i := range depth {
		schema = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`, i+1, schema, i)
	}
	return schema
}

func TestRead_RefusesCorruptFileWithLittleMemory(t *testing.T) {
	longs := encodeHeader(`"long"`, "null")
	snappy := encodeHeader(`"long"`, "snappy")
	encodeFile := func(schema, row string) string { return encodeHeader(schema, "null") + encodeBlock(1, row) }
	for _, c := range []struct{ file, expected string }{
		{Magic + encodeLong(1) + encodeLong(MaxHeaderBytes), "the metadata exceeds the limit of 1048576"},
		{encodeHeader(`{"type":`, "null"), "invalid avro.schema"},
		{encodeHeader(strings.Repeat(`{"type":"array","items":`, 5000)+`"int"`+strings.Repeat("}", 5000), "null"), "invalid avro.schema"},
		{encodeHeader(`{"type":"bytes","logicalType":"decimal","precision":400,"scale":400}`, "null"), "a scale of 400"},
		{encodeHeader(`"long"`, "lzo"), `codec "lzo" is not supported`},
		{longs + encodeLong(1) + encodeLong(MaxBlockBytes+1), "the limit of 67108864"},
		{longs + encodeLong(1) + encodeLong(MaxBlockBytes) + "short", "unexpected EOF"},
		{longs + encodeBlock(-1, ""), "the row count is -1"},
		{longs + encodeBlock(3, "\x02\x02"), "block 1: row 3: an integer is truncated"},
		{longs + encodeBlock(1, "\x02\x02"), "1 bytes follow the block's 1 rows"},
		{longs + encodeLong(1) + encodeString("\x02") + strings.ToUpper(syncMarker), "sync marker"},
		{snappy + encodeBlock(1, "\x01\x00\x02sum!"), "the checksum is"},
		{snappy + encodeBlock(1, "\x80\x80\x80\x10sum!"), "claim to hold 33554432"},
		{snappy + encodeBlock(1, "\x80\x80\x80\x40sum!"), "decompressed block exceeds the limit"},
		{encodeHeader(`"long"`, "deflate") + encodeBlock(1, "\x00\xff"), "the deflate data is incomplete"},
		{encodeHeader(`"null"`, "null") + encodeBlock(1<<60, ""), "values for each of its bytes"},
		{encodeFile(`{"type":"array","items":"null"}`, encodeLong(math.MinInt64)+encodeLong(0)), "values for each of its bytes"},
		{encodeFile(formatDoublingSchema(60), ""), "values for each of its bytes"},
		{encodeFile(linkedListSchema, strings.Repeat(encodeLong(1), rowjson.MaxDepth)+encodeLong(0)), "the limit of 100 levels"},
		{encodeFile(`"string"`, encodeLong(1<<40)), "past the end of the block"},
		{encodeFile(`["null","int"]`, encodeLong(2)), "branch 2 of a union of 2"},
		{encodeFile(`{"type":"enum","name":"E","symbols":["A"]}`, encodeLong(-1)), "has the value -1"},
		{encodeFile(`{"type":"bytes","logicalType":"decimal","precision":9}`, encodeString(strings.Repeat("1", 129))), "a decimal of 129 bytes"},
	} {
		rows := readRows(t, []byte(c.file), 0)
		rows.ExpectError(t, c.expected)
		if rows.ReservedBytes > 8<<20 {
			t.Errorf("%s: reserved %d bytes", c.expected, rows.ReservedBytes)
		}
	}
}

func TestRead_RefusesBlockThatDecompressesBeyondLimit(t *testing.T) {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	block := encoder.EncodeAll(make([]byte, MaxBlockBytes+1), nil)
	readRows(t, []byte(encodeHeader(`"long"`, "zstandard")+encodeBlock(1, string(block))), 0).ExpectError(t, "decompressed block exceeds the limit")
}

func TestRead_ReportsTruncationAfterCompleteBlocks(t *testing.T) {
	file, _ := writeEveryType(t, 8, createCodecs()["deflate"])
	rows := readRows(t, file[:len(file)-1], 0)
	if len(rows.Texts) != 6 || !errors.Is(rows.Err, io.ErrUnexpectedEOF) {
		t.Errorf("got %d rows and %v, expected 6 and an unexpected EOF", len(rows.Texts), rows.Err)
	}
}

// FuzzRead takes the schema apart from the blocks too, because a mutation of a header's schema seldom keeps its length.
func FuzzRead(f *testing.F) {
	for name, codec := range createCodecs() {
		file, _ := writeEveryType(f, 4, codec)
		f.Add("", file, uint8(len(name)%4))
	}
	f.Add(linkedListSchema, []byte("\x02\x02\x00"), uint8(1))
	f.Add(formatDoublingSchema(3), []byte{}, uint8(2))
	f.Add(everyTypeSchema, make([]byte, 42), uint8(1))
	f.Fuzz(func(t *testing.T, schema string, data []byte, firstRow uint8) {
		if schema != "" {
			data = []byte(encodeHeader(schema, "null") + encodeBlock(1, string(data)) + encodeBlock(2, string(data)+string(data)))
		}
		readertest.CheckArbitraryFile(t, newReadFunc(data), int(firstRow))
	})
}
