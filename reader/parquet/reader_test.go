package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/eventreplay/replay/reader/readertest"
	"github.com/eventreplay/replay/reader/rowjson"
)

func TestRead_ConvertsEveryTypeInEveryCodecFromAnyRow(t *testing.T) {
	rows, expected := generateEveryType(400)
	for i, codec := range codecs {
		for _, version := range []int{1, 2} {
			t.Run(fmt.Sprint(codec, version), func(t *testing.T) {
				file := writeFile(t, rows, parquet.Compression(codec), parquet.DataPageVersion(version), parquet.MaxRowsPerRowGroup(300), parquet.PageBufferSize(500<<i))
				for _, firstRow := range []int{0, 1, 170, 299, 300, 399, 400} {
					readRows(t, file, firstRow).ExpectTexts(t, expected[firstRow:]...)
				}
			})
		}
	}
}

func TestRead_FollowsLegacyListRules(t *testing.T) {
	type element struct {
		Value int32 `parquet:"value"`
	}
	type list struct {
		Elements []element `parquet:"elements"`
	}
	type row struct {
		List list `parquet:"list"`
	}
	file := writeFile(t, []row{{list{[]element{{1}, {2}}}}})
	for name, expected := range map[string]string{"bag": `{"list":[1,2]}`, "array": `{"list":[{"value":1},{"value":2}]}`, "list_tuple": `{"list":[{"value":1},{"value":2}]}`} {
		edit := fileEdit{editFooter: func(footer *format.FileMetaData) {
			footer.Schema[1].ConvertedType.Set(deprecated.List)
			footer.Schema[2].Name = name
		}}
		readRows(t, edit.apply(t, file), 0).ExpectTexts(t, expected)
	}
}

func TestRead_DecodesBothFramingsOfDeprecatedLZ4(t *testing.T) {
	rows, expected := generateEveryType(20)
	file := writeFile(t, rows, parquet.Compression(&parquet.Lz4Raw), parquet.DataPageVersion(1))
	edit := fileEdit{editFooter: func(footer *format.FileMetaData) {
		for i := range footer.RowGroups[0].Columns {
			footer.RowGroups[0].Columns[i].MetaData.Codec = format.Lz4
		}
	}}
	readRows(t, edit.apply(t, file), 0).ExpectTexts(t, expected...)
	edit.editPage = func(header *format.PageHeader, stored []byte) []byte {
		lengths := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(header.UncompressedPageSize)), uint32(len(stored)))
		return append(lengths, stored...)
	}
	readRows(t, edit.apply(t, file), 0).ExpectTexts(t, expected...)
}

func TestRead_SelectsPayloadColumn(t *testing.T) {
	type wrapper struct {
		Body *string `parquet:"body,dict"`
	}
	type row struct {
		Unread  int32   `parquet:"unread"`
		Time    int32   `parquet:"time"`
		Wrapper wrapper `parquet:"wrapper"`
		Binary  []byte  `parquet:"binary"`
	}
	file := NewMemoryFile(writeFile(t, []row{{1, 2, wrapper{new(`{"a": 1}`)}, []byte("{}")}, {3, 4, wrapper{}, []byte(strings.Repeat("x", 5000))}}))
	for _, c := range []struct {
		selection Selection
		expected  []string
	}{
		{Selection{Path: []string{"wrapper", "body"}, OtherMembers: []string{"time"}}, []string{`{"time":2} {"a": 1}`, `{"time":4}`}},
		{Selection{Path: []string{"wrapper", "body"}, IsBase64: true}, []string{`{"wrapper":{"body":"{\"a\": 1}"}}`, `{"wrapper":{}}`}},
		{Selection{Path: []string{"wrapper"}}, []string{`{"wrapper":{"body":"{\"a\": 1}"}}`, `{"wrapper":{}}`}},
		{Selection{Path: []string{"binary"}, IsBase64: true}, []string{`{} {}`, readertest.TooLargeRow}},
		{Selection{Path: []string{"missing"}}, []string{`{"unread":1,"time":2,"wrapper":{"body":"{\"a\": 1}"},"binary":"e30="}`, readertest.TooLargeRow}},
	} {
		readSelection(t, file, c.selection, 0).ExpectTexts(t, c.expected...)
	}
}

type textRow struct {
	Text *string `parquet:"text,plain"`
}

// generateTexts returns rows of about 1000 bytes, of which randomBytes are incompressible.
func generateTexts(rowCount, randomBytes int) (rows []textRow, expected []string) {
	random := rand.NewChaCha8([32]byte{})
	noise := make([]byte, randomBytes)
	for i := range rowCount {
		_, _ = random.Read(noise)
		text := fmt.Sprint(i, hex.EncodeToString(noise), strings.Repeat("x", 1000-2*randomBytes))
		rows = append(rows, textRow{&text})
		expected = append(expected, `{"text":"`+text+`"}`)
	}
	return rows, expected
}

// compressFragments compresses as Snappy's reference encoder does, in independent fragments of fragmentBytes.
func compressFragments(content []byte, fragmentBytes int) []byte {
	compressed := binary.AppendUvarint(nil, uint64(len(content)))
	for fragment := range slices.Chunk(content, fragmentBytes) {
		encoded := s2.EncodeSnappy(nil, fragment)
		_, prefixBytes := binary.Uvarint(encoded)
		compressed = append(compressed, encoded[prefixBytes:]...)
	}
	return compressed
}

func newSnappyEdit(fragmentBytes int) fileEdit {
	return fileEdit{
		editPage:   func(_ *format.PageHeader, stored []byte) []byte { return compressFragments(stored, fragmentBytes) },
		editFooter: func(footer *format.FileMetaData) { footer.RowGroups[0].Columns[0].MetaData.Codec = format.Snappy },
	}
}

func TestRead_StreamsLargePages(t *testing.T) {
	const pageBytes = 10 << 20
	rows, expected := generateTexts(12_000, 8)
	write := func(options ...parquet.WriterOption) []byte {
		return writeFile(t, rows, append([]parquet.WriterOption{parquet.PageBufferSize(pageBytes), parquet.DataPageVersion(1)}, options...)...)
	}
	uncompressed := write()
	for name, file := range map[string][]byte{
		"uncompressed":    fileEdit{}.apply(t, uncompressed),
		"snappy":          newSnappyEdit(snappyFragmentBytes).apply(t, uncompressed),
		"gzip, checksum":  write(parquet.Compression(&parquet.Gzip)),
		"gzip, version 2": fileEdit{}.apply(t, write(parquet.Compression(&parquet.Gzip), parquet.DataPageVersion(2))),
	} {
		t.Run(name, func(t *testing.T) {
			got := readRows(t, file, 7)
			got.ExpectTexts(t, expected[7:]...)
			if got.ReservedBytes > pageBytes*3/4 {
				t.Errorf("reserved %d bytes for pages of %d", got.ReservedBytes, pageBytes)
			}
		})
	}
	readRows(t, write(parquet.Compression(&parquet.Zstd)), 0).ExpectTexts(t, expected...)
	readRows(t, write(parquet.Compression(&parquet.Brotli)), 0).ExpectTexts(t, expected...)
	// These fragments refer to earlier ones.
	readRows(t, newSnappyEdit(3*snappyFragmentBytes).apply(t, uncompressed), 0).ExpectTexts(t, expected...)
}

func TestRead_StreamsSmallerSnappyPagesOfWideFile(t *testing.T) {
	const columnCount = 40
	const pageBytes = 1_500_000
	rows, _ := generateTexts(pageBytes/1000, 8)
	edit := newSnappyEdit(snappyFragmentBytes)
	setCodec := edit.editFooter
	edit.editFooter = func(footer *format.FileMetaData) {
		setCodec(footer)
		footer.Schema = append(footer.Schema[:1], slices.Repeat(footer.Schema[1:], columnCount)...)
		footer.Schema[0].NumChildren.V = columnCount
		footer.RowGroups[0].Columns = slices.Repeat(footer.RowGroups[0].Columns, columnCount)
		// The columns share one chunk, and together must not claim more than the file holds.
		footer.CreatedBy = strings.Repeat(" ", columnCount*int(footer.RowGroups[0].Columns[0].MetaData.TotalCompressedSize))
	}
	file := edit.apply(t, writeFile(t, rows, parquet.PageBufferSize(2*pageBytes), parquet.DataPageVersion(1)))
	lastRow := len(rows) - 1
	request := rowjson.Request{FirstRow: int64(lastRow), MaxRowBytes: 1 << 20}
	got := readertest.CollectRows(t, newReadFunc(NewMemoryFile(file), Selection{}), request, math.MaxInt)
	got.ExpectTexts(t, "{"+strings.Repeat(`,"text":"`+*rows[lastRow].Text+`"`, columnCount)[1:]+"}")
	if got.ReservedBytes > columnCount*pageBytes*2/3 {
		t.Errorf("reserved %d bytes for %d pages of %d", got.ReservedBytes, columnCount, pageBytes)
	}
}

func TestRead_StreamsLargeDeltaPages(t *testing.T) {
	type row struct {
		Prefixed string  `parquet:"prefixed,delta"`
		Lengths  *string `parquet:"lengths"`
	}
	texts, _ := generateTexts(5000, 8)
	var rows []row
	var expected []string
	for _, text := range texts {
		rows = append(rows, row{*text.Text, text.Text})
		expected = append(expected, fmt.Sprintf(`{"prefixed":%q,"lengths":%[1]q}`, *text.Text))
	}
	file := writeFile(t, rows, parquet.PageBufferSize(3<<20), parquet.Compression(&parquet.Snappy))
	readRows(t, file, 0).ExpectTexts(t, expected...)
}

// requestCounter counts the requests for a file, and their bytes.
type requestCounter struct{ requestCount, byteCount atomic.Int64 }

func (c *requestCounter) wrapFile(data []byte) File {
	file := NewMemoryFile(data)
	return File{Size: file.Size, OpenRange: func(offset, length int64) io.ReadCloser {
		c.requestCount.Add(1)
		c.byteCount.Add(length)
		return file.OpenRange(offset, length)
	}}
}

func TestRead_SendsFewRequestsForOnlyTheNeededBytes(t *testing.T) {
	type row struct {
		Before  int32  `parquet:"before"`
		Text    string `parquet:"text,plain"`
		Payload string `parquet:"payload,plain"`
	}
	rows := slices.Repeat([]row{{1, strings.Repeat("x", 1000), "{}"}}, 12_000)
	manyGroups := writeFile(t, rows, parquet.MaxRowsPerRowGroup(200), parquet.SkipPageBounds("text"))
	oneGroup := writeFile(t, rows)
	for name, c := range map[string]struct {
		file                  []byte
		selection             Selection
		firstRow              int
		maxRequests, maxBytes int64
	}{
		"many row groups": {manyGroups, Selection{}, 0, 3, 13 << 20},
		"resumed":         {manyGroups, Selection{}, 11_900, 2, 1 << 20},
		"one row group":   {oneGroup, Selection{}, 0, 4, 13 << 20},
		"one column":      {oneGroup, Selection{Path: []string{"payload"}}, 0, 2, 1 << 20},
	} {
		var counter requestCounter
		got := readSelection(t, counter.wrapFile(c.file), c.selection, c.firstRow)
		if got.Err != nil || len(got.Texts) != len(rows)-c.firstRow || counter.requestCount.Load() > c.maxRequests || counter.byteCount.Load() > c.maxBytes {
			t.Errorf("%s: got %d rows and %v from %d requests for %d bytes", name, len(got.Texts), got.Err, counter.requestCount.Load(), counter.byteCount.Load())
		}
	}
}

type listRow struct {
	Items []string `parquet:"items"`
}

func TestRead_ContinuesAfterOversizedRow(t *testing.T) {
	file := writeFile(t, []listRow{{[]string{strings.Repeat("x", 5000)}}, {make([]string, 5000)}, {}})
	readRows(t, file, 0).ExpectTexts(t, readertest.TooLargeRow, readertest.TooLargeRow, `{"items":[]}`)
}

func TestRead_RefusesRowWithTooManyElements(t *testing.T) {
	file := writeFile(t, []listRow{{make([]string, elementsPerRowByte*4096+1)}, {}})
	for firstRow := range 2 {
		readRows(t, file, firstRow).ExpectError(t, "the limit of 16384 list and map elements")
	}
}

func TestRead_VisitsRowsBeforeCorruptPage(t *testing.T) {
	rows, _ := generateTexts(100, 0)
	file := writeFile(t, rows, parquet.PageBufferSize(10_000), parquet.SkipPageBounds("text"), parquet.SkipPageStatistics("text"))
	file[bytes.Index(file, []byte("55x"))] = '6'
	got := readRows(t, file, 0)
	got.ExpectError(t, `row group 1: row 51: column "text": a page's checksum is`)
	if len(got.Texts) != 50 {
		t.Errorf("got %d rows, expected the 50 of the earlier pages", len(got.Texts))
	}
}

func TestRead_RefusesCorruptFileWithLittleMemory(t *testing.T) {
	rows, _ := generateTexts(10, 0)
	valid := writeFile(t, rows, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1))
	editFooter := func(edit func(*format.FileMetaData)) []byte { return fileEdit{editFooter: edit}.apply(t, valid) }
	editChunk := func(edit func(*format.ColumnChunk)) []byte {
		return editFooter(func(footer *format.FileMetaData) { edit(&footer.RowGroups[0].Columns[0]) })
	}
	editHeader := func(codec format.CompressionCodec, edit func(*format.PageHeader)) []byte {
		return fileEdit{
			editPage: func(header *format.PageHeader, stored []byte) []byte {
				edit(header)
				return stored
			},
			editFooter: func(footer *format.FileMetaData) { footer.RowGroups[0].Columns[0].MetaData.Codec = codec },
		}.apply(t, valid)
	}
	claimBytes := func(codec format.CompressionCodec, length int32) []byte {
		return editHeader(codec, func(header *format.PageHeader) { header.UncompressedPageSize = length })
	}
	oneChildGroup := format.SchemaElement{Name: "group", NumChildren: thrift.New[int32](1)}
	for _, c := range []struct {
		file     []byte
		expected string
	}{
		{[]byte(Magic), "cannot hold a footer"},
		{valid[:len(valid)-1], "truncated or still being written"},
		{[]byte("PARE....PARE...PARE"), "encrypted"},
		{[]byte("PAR1....\xff\xff\xff\x7fPAR1"), "the footer claims 2147483647 bytes"},
		{appendFooter([]byte(Magic), make([]byte, MaxFooterBytes+1)), "exceeds the limit of 33554432"},
		{appendFooter([]byte(Magic), bytes.Repeat([]byte{0xfc}, 100_000)), "nests deeper than the limit of 32"},
		{appendFooter([]byte(Magic), []byte("\x29\xfc\xff\xff\xff\x7f\x00")), "the footer is corrupt"},
		{editFooter(func(f *format.FileMetaData) { f.Schema = slices.Repeat([]format.SchemaElement{oneChildGroup}, 101) }), "the limit of 100 levels"},
		{editFooter(func(f *format.FileMetaData) { f.Schema[0].NumChildren.V = math.MaxInt32 }), "more than the schema holds"},
		{editFooter(func(f *format.FileMetaData) {
			f.Schema = append(f.Schema, slices.Repeat(f.Schema[1:], MaxColumns)...)
			f.Schema[0].NumChildren.V = MaxColumns + 1
		}), "the limit of 10000 columns"},
		{editFooter(func(f *format.FileMetaData) { f.Schema[1].LogicalType.Value = &format.DecimalType{Scale: 1 << 30} }), "a scale of 1073741824"},
		{editFooter(func(f *format.FileMetaData) { f.Schema[1].LogicalType.Value = &format.DecimalType{} }), "exceeds the limit of 128"},
		{editFooter(func(f *format.FileMetaData) { f.RowGroups[0].NumRows = 1 << 30 }), "10 values for 1073741824 rows"},
		{editFooter(func(f *format.FileMetaData) { f.RowGroups[0].NumRows = 9 }), "values follow the last row"},
		{editChunk(func(c *format.ColumnChunk) { c.MetaData.TotalCompressedSize = 1 << 40 }), "claims 1099511627776 bytes"},
		{editChunk(func(c *format.ColumnChunk) { c.MetaData.NumValues = 1 << 40 }), "the data ends before"},
		{editChunk(func(c *format.ColumnChunk) { c.MetaData.Codec = format.LZO }), "codec LZO is not supported"},
		{editChunk(func(c *format.ColumnChunk) { c.FilePath = "other.parquet" }), "stored in another file"},
		{editHeader(format.Snappy, func(h *format.PageHeader) { h.CompressedPageSize = math.MaxInt32 }), "a page claims 2147483647 bytes"},
		{editHeader(format.Snappy, func(h *format.PageHeader) { h.DataPageHeader.V.NumValues = math.MaxInt32 }), "a page claims 2147483647 values"},
		{editHeader(format.Snappy, func(h *format.PageHeader) { h.DataPageHeader.V.Encoding = format.RLEDictionary }), "a dictionary that its column chunk lacks"},
		{editHeader(format.Snappy, func(h *format.PageHeader) {
			*h = format.PageHeader{Type: format.DictionaryPage, UncompressedPageSize: MaxPageBytes + 1, CompressedPageSize: h.CompressedPageSize}
		}), "a dictionary of 134217729 bytes"},
		{claimBytes(format.Snappy, math.MaxInt32), "expected 2147483647"},
		{claimBytes(format.Lz4Raw, MaxPageBytes), "claims to hold 134217728"},
		{claimBytes(format.Lz4Raw, MaxPageBytes+1), "exceeds the limit of 134217728"},
	} {
		got := readRows(t, c.file, 0)
		got.ExpectError(t, c.expected)
		if got.ReservedBytes > 4<<20 {
			t.Errorf("%s: reserved %d bytes", c.expected, got.ReservedBytes)
		}
	}
}

func FuzzRead(f *testing.F) {
	rows, _ := generateEveryType(5)
	for i, codec := range codecs {
		file := writeFile(f, rows, parquet.Compression(codec), parquet.DataPageVersion(1+i%2))
		f.Add(fileEdit{}.apply(f, file), "", uint8(i))
	}
	f.Add(fileEdit{}.apply(f, writeFile(f, rows, parquet.MaxRowsPerRowGroup(3))), "optional", uint8(4))
	f.Add(fileEdit{}.apply(f, writeFile(f, []listRow{{[]string{"a", "b"}}, {}})), "", uint8(1))
	f.Add(fileEdit{}.apply(f, writeFile(f, []product{{new("a"), [][]int32{{1}, {}}}, {}}, parquet.DataPageVersion(1))), "", uint8(1))
	streamed := []textRow{{new("a")}, {new(strings.Repeat("x", maxBufferedPageBytes))}}
	f.Add(fileEdit{}.apply(f, writeFile(f, streamed, parquet.Compression(&parquet.Zstd))), "text", uint8(1))
	f.Fuzz(func(t *testing.T, file []byte, path string, firstRow uint8) {
		var selection Selection
		if path != "" {
			selection.Path = strings.Split(path, ".")
		}
		if firstRow%8 == 4 {
			selection.TimeFilter = &TimeFilter{Path: []string{"time"}, First: time.UnixMicro(2)}
		}
		readertest.CheckArbitraryFile(t, newReadFunc(NewMemoryFile(file), selection), int(firstRow))
	})
}

func BenchmarkRead(b *testing.B) {
	rows, expected := generateEveryType(20_000)
	file := NewMemoryFile(writeFile(b, rows, parquet.Compression(&parquet.Snappy)))
	b.SetBytes(int64(len(strings.Join(expected, ""))))
	request := rowjson.Request{MaxRowBytes: 4096, ReserveMemory: func(int) error { return nil }, Visit: func(*rowjson.Row) error { return nil }}
	for b.Loop() {
		requireNoError(b, Read(file, Selection{}, request))
	}
}
