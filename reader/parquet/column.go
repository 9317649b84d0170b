package parquet

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/eventreplay/replay/reader/rowjson"
)

var errInconsistentLevels = errors.New("the levels are missing, or do not match the schema or the other columns")

// column is a cursor over the entries of one column. An entry is a value, a null or an empty list, as its levels show.
type column struct {
	// definitionLevel and repetitionLevel are those of the current entry. Both are 0 if hasEntry is false.
	definitionLevel, repetitionLevel uint32
	hasEntry                         bool
	// pageEntries and chunkEntries count the entries after the current one in its page, and in the later pages.
	pageEntries, chunkEntries int64

	maxDefinitionLevel, maxRepetitionLevel uint32
	definitionLevels, repetitionLevels     hybridDecoder

	usesDictionary bool
	dictionary     dictionary
	// values is nil until the page's first value is read, because a page of nulls may have no valid encoding of none.
	values        valueDecoder
	encoding      format.Encoding
	width         int
	maxValueBytes int
	appendJSON    appendFunc
	// err is why no entry follows. It is reported only when an entry is needed, so that the rows before it are read.
	err error

	field                                *schemaField
	pages                                pageReader
	definitionStorage, repetitionStorage []byte
	decoderStorage                       decoderStorage
}

func newColumn(field *schemaField, pages pageReader) (c *column, err error) {
	c = &column{field: field, pages: pages, maxDefinitionLevel: field.definitionLevel, maxRepetitionLevel: field.repetitionLevel, maxValueBytes: MaxPageBytes}
	if _, isDecimal := getLogicalType(field.SchemaElement).(*format.DecimalType); isDecimal {
		c.maxValueBytes = rowjson.MaxDecimalBytes
	}
	c.width, err = getValueWidth(field.SchemaElement)
	if err != nil {
		return nil, c.wrapError(err)
	}
	c.appendJSON, err = newAppendFunc(field.SchemaElement)
	if err != nil {
		return nil, c.wrapError(err)
	}
	return c, nil
}

func (c *column) wrapError(err error) error {
	return fmt.Errorf("column %.200q: %w", c.field.formatPath(), err)
}

// getEntryError returns the error for an entry that is missing or has unexpected levels.
func (c *column) getEntryError() error {
	switch {
	case c.err != nil:
		return c.wrapError(c.err)
	case !c.hasEntry:
		return c.wrapError(errors.New("the values end before the rows that the row group claims"))
	}
	return c.wrapError(errInconsistentLevels)
}

// start moves to the first entry of row firstRow of a chunk. A row has at most maxRowEntries.
func (c *column) start(chunk *fetchedChunk, metadata *chunkMetadata, firstRow int64, maxRowEntries int) error {
	c.pages.reset(chunk, metadata.Codec)
	c.dictionary.reset()
	c.pageEntries = 0
	c.chunkEntries = metadata.ValueCount
	if c.maxRepetitionLevel == 0 {
		var err error
		firstRow, err = c.openDataPage(firstRow)
		if err != nil {
			return c.wrapError(err)
		}
	}
	c.advance()
	for range firstRow {
		if err := c.skipRow(maxRowEntries); err != nil {
			return err
		}
	}
	return nil
}

func (c *column) skipRow(maxEntries int) error {
	for range maxEntries {
		if err := c.skipEntry(); err != nil || c.repetitionLevel == 0 {
			return err
		}
	}
	return c.wrapError(newElementLimitError(maxEntries))
}

func (c *column) skipEntry() error {
	if !c.hasEntry {
		return c.getEntryError()
	}
	if c.definitionLevel == c.maxDefinitionLevel {
		if _, _, err := c.readValue(); err != nil {
			return err
		}
	}
	c.advance()
	return nil
}

// advance moves to the next entry. If the current one has a value, readValue must have been called.
func (c *column) advance() {
	if c.pageEntries == 0 && !c.openNextPage() {
		return
	}
	c.pageEntries--
	c.hasEntry = true
	c.definitionLevel = c.definitionLevels.readValue()
	c.repetitionLevel = c.repetitionLevels.readValue()
	if c.definitionLevel > c.maxDefinitionLevel || c.repetitionLevel > c.maxRepetitionLevel {
		c.stop(errInconsistentLevels)
	}
}

// stop ends the entries. err is nil at the end of the chunk.
func (c *column) stop(err error) {
	c.err = err
	c.hasEntry = false
	c.definitionLevel = 0
	c.repetitionLevel = 0
}

func (c *column) openNextPage() bool {
	err := c.pages.finishPage()
	if err == nil && c.chunkEntries > 0 {
		_, err = c.openDataPage(0)
	}
	if err != nil || c.pageEntries == 0 {
		c.stop(err)
		return false
	}
	return true
}

// readValue returns the current entry's value, which is valid until advance. isJSON means that appendJSON has converted it.
func (c *column) readValue() (value []byte, isJSON bool, err error) {
	if !c.hasEntry || c.definitionLevel != c.maxDefinitionLevel {
		return nil, false, c.getEntryError()
	}
	if c.values == nil && !c.usesDictionary {
		if err := c.openValues(); err != nil {
			return nil, false, c.wrapError(err)
		}
	}
	if c.usesDictionary {
		value, err = c.dictionary.readEntry()
	} else {
		value, err = c.readStoredValue()
	}
	if err != nil {
		return nil, false, c.wrapError(err)
	}
	return value, c.usesDictionary, nil
}

func (c *column) readStoredValue() ([]byte, error) {
	value, err := c.values.readValue()
	if len(value) > c.maxValueBytes {
		return nil, fmt.Errorf("a value of %d bytes exceeds the limit of %d", len(value), c.maxValueBytes)
	}
	return value, err
}

func (c *column) openValues() (err error) {
	if c.encoding == format.RLEDictionary || c.encoding == format.PlainDictionary { //nolint:staticcheck // version 1 writers still use it
		c.usesDictionary = true
		return c.dictionary.startPage(&c.pages.body)
	}
	c.values, err = newValueDecoder(&c.pages.body, c.encoding, c.field.Type.V, c.width, &c.decoderStorage)
	return err
}

// openDataPage opens the page that holds the entry after the next skipCount, and returns the index of that entry in it.
// It does not decompress the data pages before that one.
func (c *column) openDataPage(skipCount int64) (int64, error) {
	for {
		header, err := c.pages.readHeader()
		if err != nil {
			return 0, err
		}
		entryCount, err := c.countEntries(header)
		if err != nil {
			return 0, err
		}
		c.chunkEntries -= entryCount
		switch {
		case header.Type == format.DictionaryPage:
			err = c.loadDictionary(header)
		case entryCount <= skipCount:
			skipCount -= entryCount
			err = c.pages.skipPage(header)
		default:
			c.pageEntries = entryCount
			return skipCount, c.openLevels(header)
		}
		if err != nil {
			return 0, err
		}
	}
}

// countEntries returns 0 unless header is that of a data page.
func (c *column) countEntries(header *format.PageHeader) (int64, error) {
	var count int64
	switch header.Type {
	case format.DataPage:
		count = int64(header.DataPageHeader.V.NumValues)
	case format.DataPageV2:
		count = int64(header.DataPageHeaderV2.V.NumValues)
	}
	if count < 0 || count > c.chunkEntries {
		return 0, fmt.Errorf("a page claims %d values, where its column chunk has %d left", count, c.chunkEntries)
	}
	return count, nil
}

func (c *column) loadDictionary(header *format.PageHeader) error {
	if header.UncompressedPageSize > MaxPageBytes {
		return fmt.Errorf("a dictionary of %d bytes exceeds the limit of %d", header.UncompressedPageSize, MaxPageBytes)
	}
	if err := c.pages.openPage(header); err != nil {
		return err
	}
	if err := c.pages.openBody(header, c.pages.codec, int(header.UncompressedPageSize)); err != nil {
		return err
	}
	c.encoding = format.Plain
	if err := c.openValues(); err != nil {
		return err
	}
	if err := c.dictionary.load(c, header.DictionaryPageHeader.V.NumValues, c.pages.body.budget); err != nil {
		return err
	}
	return c.pages.finishPage()
}

// openLevels starts the level decoders of a data page, and leaves its body at the first value.
func (c *column) openLevels(header *format.PageHeader) error {
	c.values = nil
	c.usesDictionary = false
	if err := c.pages.openPage(header); err != nil {
		return err
	}
	if header.Type == format.DataPageV2 {
		return c.openLevelsV2(header)
	}
	details := &header.DataPageHeader.V
	c.encoding = details.Encoding
	if err := c.pages.openBody(header, c.pages.codec, int(header.UncompressedPageSize)); err != nil {
		return err
	}
	if err := c.readLevelsV1(&c.repetitionLevels, c.maxRepetitionLevel, details.RepetitionLevelEncoding, &c.repetitionStorage); err != nil {
		return err
	}
	return c.readLevelsV1(&c.definitionLevels, c.maxDefinitionLevel, details.DefinitionLevelEncoding, &c.definitionStorage)
}

func (c *column) readLevelsV1(levels *hybridDecoder, maxLevel uint32, encoding format.Encoding, storage *[]byte) error {
	if maxLevel == 0 {
		levels.reset(nil, 0)
		return nil
	}
	if encoding != format.RLE {
		return fmt.Errorf("encoding %v is not supported for levels", encoding)
	}
	length, err := readLength(&c.pages.body)
	if err != nil {
		return err
	}
	data, err := c.pages.body.takeRetained(length, storage)
	levels.reset(data, bits.Len32(maxLevel))
	return err
}

// openLevelsV2 reads levels that precede the compressed part of the page.
func (c *column) openLevelsV2(header *format.PageHeader) error {
	details := &header.DataPageHeaderV2.V
	c.encoding = details.Encoding
	repetitions, err := c.pages.stored.takeRetained(int64(details.RepetitionLevelsByteLength), &c.repetitionStorage)
	if err != nil {
		return err
	}
	definitions, err := c.pages.stored.takeRetained(int64(details.DefinitionLevelsByteLength), &c.definitionStorage)
	if err != nil {
		return err
	}
	c.repetitionLevels.reset(repetitions, bits.Len32(c.maxRepetitionLevel))
	c.definitionLevels.reset(definitions, bits.Len32(c.maxDefinitionLevel))
	codec := c.pages.codec
	if details.IsCompressed.Valid && !details.IsCompressed.V {
		codec = format.Uncompressed
	}
	valueBytes := int(header.UncompressedPageSize) - len(repetitions) - len(definitions)
	if valueBytes < 0 {
		return errShortData
	}
	return c.pages.openBody(header, codec, valueBytes)
}
