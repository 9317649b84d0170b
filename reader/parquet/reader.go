// Package parquet reads the rows of a Parquet file as JSON, through ranged requests.
//
// It uses parquet-go for the metadata, and decodes the pages itself. The library holds a whole page in memory
// and boxes every value, whereas this package streams large pages, and appends JSON directly from their bytes.
package parquet

import (
	"errors"
	"fmt"

	"github.com/eventreplay/replay/reader/rowjson"
)

// The magic numbers that start and end a file.
const (
	Magic          = "PAR1"
	EncryptedMagic = "PARE"
)

const (
	// MaxFooterBytes limits a file's metadata.
	MaxFooterBytes = 32 << 20
	// MaxColumns limits the leaves of a file's schema.
	MaxColumns = 10_000
	// MaxPageBytes limits a dictionary, a value, and a page that cannot be streamed, after decompression.
	MaxPageBytes = 128 << 20

	// bytesPerColumn is the memory of a column's cursor and nodes.
	bytesPerColumn = 2 << 10
)

// plannedGroup is a row group with rows to visit.
type plannedGroup struct {
	*rowGroup
	number    int   // from 1, for messages
	firstRow  int64 // its index in the file
	isSkipped bool  // by its statistics
	chunks    []*fetchedChunk
}

type fileReader struct {
	request rowjson.Request
	fetcher fetcher
	encoder rowEncoder

	columns    []*column
	members    []member
	payload    *column     // nil unless the selection has one
	timeColumn *timeColumn // nil unless the selection's filter applies
	row        rowjson.Row
	// bytesPerRow is the file's size divided by its rows.
	bytesPerRow float64
}

// Read visits the rows of file. It requests only the selected columns of the row groups from request.FirstRow on.
func Read(file File, selection Selection, request rowjson.Request) error {
	budget := rowjson.NewBudget(request.ReserveMemory)
	metadata, err := readFooter(file, budget)
	if err != nil {
		return fmt.Errorf("read the Parquet footer: %w", err)
	}
	root, columnCount, err := parseSchema(metadata.Schema)
	if err != nil {
		return fmt.Errorf("read the Parquet schema: %w", err)
	}
	if err := budget.Add(columnCount * bytesPerColumn); err != nil {
		return err
	}
	r := &fileReader{
		request: request,
		fetcher: fetcher{file: file, budget: budget},
		encoder: rowEncoder{output: rowjson.NewBuffer(request.MaxRowBytes, budget), maxElements: elementsPerRowByte * request.MaxRowBytes},
	}
	shared := &decompressor{budget: budget}
	defer shared.close()
	defer r.close()
	if err := r.compileSchema(root, selection, shared); err != nil {
		return fmt.Errorf("read the Parquet schema: %w", err)
	}
	groups, err := r.planGroups(metadata.RowGroups, columnCount)
	if err != nil {
		return err
	}
	return r.readGroups(groups)
}

func (r *fileReader) close() {
	r.fetcher.closeStreams()
	for _, c := range r.columns {
		c.pages.streamDecompressor.close()
	}
}

func (r *fileReader) compileSchema(root *schemaField, selection Selection, shared *decompressor) (err error) {
	fields, payloadField := selection.apply(root)
	compiler := compiler{file: r.fetcher.file, decompressor: shared}
	r.members, err = compiler.compileMembers(fields)
	if err != nil {
		return err
	}
	if payloadField != nil {
		r.payload, err = compiler.addColumn(payloadField)
		if err != nil {
			return err
		}
		r.payload.appendJSON = appendStored
	}
	r.columns = compiler.columns
	if r.payload == nil {
		r.timeColumn = selection.TimeFilter.findColumn(root, r.columns)
	}
	if r.timeColumn != nil {
		r.encoder.timeColumn = r.timeColumn.column
	}
	return nil
}

func (r *fileReader) planGroups(groups []rowGroup, columnCount int) ([]plannedGroup, error) {
	var planned []plannedGroup
	rowCount := int64(0)
	for i := range groups {
		group := &groups[i]
		if err := group.validate(columnCount, r.fetcher.file.Size); err != nil {
			return nil, fmt.Errorf("read the Parquet footer: row group %d: %w", i+1, err)
		}
		if group.RowCount > 0 && rowCount+group.RowCount > r.request.FirstRow {
			planned = append(planned, plannedGroup{rowGroup: group, number: i + 1, firstRow: rowCount, isSkipped: r.timeColumn.excludesGroup(group)})
		}
		rowCount += group.RowCount
		if rowCount > maxRowCount {
			return nil, fmt.Errorf("read the Parquet footer: the file claims more than the limit of %d rows", int64(maxRowCount))
		}
	}
	r.bytesPerRow = float64(r.fetcher.file.Size) / float64(max(1, rowCount))
	return planned, nil
}

func (r *fileReader) readGroups(groups []plannedGroup) error {
	for len(groups) > 0 {
		batch, chunks := r.selectBatch(groups)
		groups = groups[len(batch):]
		if err := r.fetcher.fetch(chunks); err != nil {
			return fmt.Errorf("read Parquet row group %d: %w", batch[0].number, err)
		}
		for _, group := range batch {
			if err := r.readGroup(group); err != nil {
				return fmt.Errorf("read Parquet row group %d: %w", group.number, err)
			}
		}
	}
	return nil
}

// selectBatch returns the first group and those after it that fit in batchBytes, with their selected chunks.
func (r *fileReader) selectBatch(groups []plannedGroup) (batch []plannedGroup, chunks []*fetchedChunk) {
	totalBytes := int64(0)
	for _, group := range groups {
		group.chunks = r.selectChunks(group)
		for _, chunk := range group.chunks {
			totalBytes += chunk.length
		}
		if len(batch) > 0 && totalBytes > batchBytes {
			break
		}
		batch = append(batch, group)
		chunks = append(chunks, group.chunks...)
	}
	return batch, chunks
}

func (r *fileReader) selectChunks(group plannedGroup) (chunks []*fetchedChunk) {
	if group.isSkipped {
		return nil
	}
	for _, c := range r.columns {
		chunks = append(chunks, &fetchedChunk{byteRange: group.Columns[c.field.columnIndex].Metadata.getRange()})
	}
	return chunks
}

func (r *fileReader) visitSkippedRows(group plannedGroup) error {
	r.row = rowjson.Row{IsOutsideTimeRange: true}
	for index := max(group.firstRow, r.request.FirstRow); index < group.firstRow+group.RowCount; index++ {
		r.setRowIndex(index)
		if err := r.request.Visit(&r.row); err != nil {
			return err
		}
	}
	return nil
}

func (r *fileReader) setRowIndex(index int64) {
	r.row.Index = index
	r.row.ConsumedBytes = int64(float64(index+1) * r.bytesPerRow)
}

func (r *fileReader) readGroup(group plannedGroup) error {
	if group.isSkipped {
		return r.visitSkippedRows(group)
	}
	skipCount := max(0, r.request.FirstRow-group.firstRow)
	for i, c := range r.columns {
		if err := c.start(group.chunks[i], &group.Columns[c.field.columnIndex].Metadata, skipCount, r.encoder.maxElements); err != nil {
			return err
		}
	}
	for index := group.firstRow + skipCount; index < group.firstRow+group.RowCount; index++ {
		if err := r.loadRow(index); err != nil {
			return fmt.Errorf("row %d: %w", index+1, err)
		}
		if err := r.request.Visit(&r.row); err != nil {
			return err
		}
		if r.payload != nil {
			r.payload.advance()
		}
	}
	for _, c := range r.columns {
		if c.err != nil {
			return c.getEntryError()
		}
		if c.hasEntry {
			return c.wrapError(errors.New("values follow the last row"))
		}
	}
	return nil
}

// loadRow sets r.row. It leaves the payload column at its entry, to which the row refers.
func (r *fileReader) loadRow(index int64) error {
	if err := r.encoder.encodeRow(r.members); err != nil {
		return err
	}
	if err := r.encoder.output.MoveTo(&r.row); err != nil {
		return err
	}
	r.setRowIndex(index)
	r.row.IsOutsideTimeRange = r.timeColumn != nil && r.timeColumn.excludesValue(r.encoder.timeJSON)
	if r.payload == nil {
		return nil
	}
	return r.loadPayload()
}

func (r *fileReader) loadPayload() (err error) {
	r.row.Payload = nil
	r.row.HasPayload = false
	if r.payload.hasEntry && r.payload.definitionLevel < r.payload.maxDefinitionLevel {
		return nil
	}
	payload, _, err := r.payload.readValue()
	if err != nil {
		return err
	}
	if len(payload) > r.request.MaxRowBytes {
		r.row.JSON = payload[:min(len(payload), rowjson.PrefixBytes)]
		r.row.IsTooLarge = true
		return nil
	}
	r.row.Payload = payload
	r.row.HasPayload = true
	return nil
}
