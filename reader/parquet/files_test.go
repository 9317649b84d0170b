package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/eventreplay/replay/reader/readertest"
	"github.com/eventreplay/replay/reader/rowjson"
)

var codecs = []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Lz4Raw, &parquet.Brotli}

type product struct {
	Name *string   `parquet:"name,dict"`
	Grid [][]int32 `parquet:"grid,list"`
}

// everyType has each type in each of its encodings.
type everyType struct {
	ID       int64             `parquet:"id,delta"`
	Small    int32             `parquet:"small,delta"`
	Unsigned uint64            `parquet:"unsigned"`
	Flag     bool              `parquet:"flag"`
	Float    float32           `parquet:"float,split"`
	Double   float64           `parquet:"double,dict"`
	Plain    string            `parquet:"plain,plain"`
	Prefixed string            `parquet:"prefixed,delta"`
	Optional *string           `parquet:"optional"`
	Bytes    []byte            `parquet:"bytes"`
	UUID     [16]byte          `parquet:"uuid,uuid"`
	Price    int64             `parquet:"price,decimal(2:18)"`
	Day      int32             `parquet:"day,date"`
	Time     time.Time         `parquet:"time,timestamp(microsecond)"`
	Legacy   deprecated.Int96  `parquet:"legacy"`
	JSON     string            `parquet:"json,json"`
	Bare     []int32           `parquet:"bare"`
	Products []product         `parquet:"products,list"`
	Map      map[int32]*string `parquet:"map"`
	Group    *product          `parquet:"group"`
}

func generateEveryType(rowCount int) (rows []everyType, expected []string) {
	for i := range rowCount {
		row := everyType{
			ID: math.MaxInt64 - int64(i*i)<<40, Small: int32(-i * i), Unsigned: math.MaxUint64, Flag: i%3 == 0, Float: float32(i) + 0.1, Double: float64(i % 5),
			Plain: "é\"\n", Prefixed: fmt.Sprint("prefix-", i), Bytes: []byte{0xff, 0}, UUID: [16]byte{1}, Price: -1990, Day: 1,
			Time: time.UnixMicro(1), Legacy: deprecated.Int96{5, 0, unixEpochJulianDay + 1}, JSON: "{\n\"a\": 1.10}", Map: map[int32]*string{1: nil},
		}
		optional, nested := "", `"bare":[],"products":[],"map":{}`
		if i%2 == 1 {
			row.Optional = new(fmt.Sprint(i))
			row.Bare = []int32{1, 2}
			row.Products = []product{{Name: new("a"), Grid: [][]int32{{1, 2}, {}, {3}}}, {}}
			row.Map[2] = new("b")
			row.Group = &product{}
			optional = fmt.Sprintf(`"optional":"%d",`, i)
			nested = `"bare":[1,2],"products":[{"name":"a","grid":[[1,2],[],[3]]},{"grid":[]}],"map":{"2":"b"},"group":{"grid":[]}`
		}
		rows = append(rows, row)
		expected = append(expected, fmt.Sprintf(`{"id":%d,"small":%d,"unsigned":18446744073709551615,"flag":%t,"float":%d.1,"double":%d,`+
			`"plain":"é\"\n","prefixed":"prefix-%d",%s"bytes":"/wA=","uuid":"01000000-0000-0000-0000-000000000000","price":-19.90,"day":"1970-01-02",`+
			`"time":"1970-01-01T00:00:00.000001Z","legacy":"1970-01-02T00:00:00.000000005Z","json":{"a":1.10},%s}`,
			row.ID, row.Small, row.Flag, i, i%5, i, optional, nested))
	}
	return rows, expected
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile[Row any](t testing.TB, rows []Row, options ...parquet.WriterOption) []byte {
	t.Helper()
	var output bytes.Buffer
	writer := parquet.NewGenericWriter[Row](&output, options...)
	var err error
	for i := range rows { // a page ends only between calls
		_, writeErr := writer.Write(rows[i : i+1])
		err = errors.Join(err, writeErr)
	}
	requireNoError(t, errors.Join(err, writer.Close()))
	return output.Bytes()
}

func encodeThrift(t testing.TB, value any) []byte {
	t.Helper()
	encoded, err := thrift.Marshal(&compactProtocol, value)
	requireNoError(t, err)
	return encoded
}

func appendFooter(pages, footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(append(pages, footer...), uint32(len(footer))), Magic...)
}

// fileEdit changes a file. Each function may be nil.
type fileEdit struct {
	// editPage returns the page's stored bytes. CompressedPageSize follows them, unless editPage changes it.
	editPage   func(header *format.PageHeader, stored []byte) []byte
	editFooter func(*format.FileMetaData)
}

// apply also removes the pages' checksums, which would hide any corruption from the decoders.
func (e fileEdit) apply(t testing.TB, file []byte) []byte {
	t.Helper()
	opened, err := parquet.OpenFile(bytes.NewReader(file), int64(len(file)))
	requireNoError(t, err)
	metadata := opened.Metadata()
	output := []byte(Magic)
	for _, group := range metadata.RowGroups {
		for i := range group.Columns {
			chunk := &group.Columns[i].MetaData
			pages := file[cmp.Or(chunk.DictionaryPageOffset, chunk.DataPageOffset):][:chunk.TotalCompressedSize]
			pages = e.applyToPages(t, pages)
			group.Columns[i] = format.ColumnChunk{MetaData: format.ColumnMetaData{
				Codec: chunk.Codec, NumValues: chunk.NumValues, DataPageOffset: int64(len(output)), TotalCompressedSize: int64(len(pages)),
				Statistics: selectFixedWidthStatistics(chunk),
			}}
			output = append(output, pages...)
		}
	}
	if e.editFooter != nil {
		e.editFooter(metadata)
	}
	return appendFooter(output, encodeThrift(t, metadata))
}

// selectFixedWidthStatistics keeps the seeds of the fuzzer small.
func selectFixedWidthStatistics(chunk *format.ColumnMetaData) format.Statistics {
	if chunk.Type != format.Int64 {
		return format.Statistics{}
	}
	return format.Statistics{MinValue: chunk.Statistics.MinValue, MaxValue: chunk.Statistics.MaxValue}
}

func (e fileEdit) applyToPages(t testing.TB, pages []byte) (edited []byte) {
	t.Helper()
	for len(pages) > 0 {
		length, _, err := scanThrift(pages)
		requireNoError(t, err)
		var header format.PageHeader
		requireNoError(t, decodeThrift(pages, &header))
		storedBytes := header.CompressedPageSize
		stored := bytes.Clone(pages[length:][:storedBytes])
		pages = pages[length+len(stored):]
		header.CRC = 0
		header.DataPageHeader.V.Statistics = format.Statistics{}
		header.DataPageHeaderV2.V.Statistics = format.Statistics{}
		if e.editPage != nil {
			stored = e.editPage(&header, stored)
		}
		if header.CompressedPageSize == storedBytes {
			header.CompressedPageSize = int32(len(stored))
		}
		edited = append(append(edited, encodeThrift(t, &header)...), stored...)
	}
	return edited
}

func newReadFunc(file File, selection Selection) readertest.ReadRowsFunc {
	return func(request rowjson.Request) error { return Read(file, selection, request) }
}

func readSelection(t testing.TB, file File, selection Selection, firstRow int) readertest.Rows {
	t.Helper()
	return readertest.CollectRows(t, newReadFunc(file, selection), rowjson.Request{FirstRow: int64(firstRow), MaxRowBytes: 4096}, math.MaxInt)
}

func readRows(t testing.TB, file []byte, firstRow int) readertest.Rows {
	t.Helper()
	return readSelection(t, NewMemoryFile(file), Selection{}, firstRow)
}
