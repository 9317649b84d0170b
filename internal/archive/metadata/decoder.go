package metadata

import (
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/eventreplay/replay/internal/record"
)

// maxBlockBytes limits a decompressed block, which ends with a row of any size.
const maxBlockBytes = 256 << 20

var errMalformedRow = errors.New("the record metadata has a malformed row")

var getDecompressor = sync.OnceValue(func() *zstd.Decoder {
	decompressor, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlockBytes)) // the option is valid
	return decompressor
})

// Decoder reads the rows of a section in order. Call [Decoder.Reset] first.
type Decoder struct {
	// Record and Headers describe the current row, and are valid until the next is read.
	Record Record
	// Headers has the encoding of [record.Record.Headers].
	Headers []byte

	section *Section
	blocks  fieldReader
	// The unread parts of the current block's columns.
	rows, timestamps, checksums fieldReader
	blockBuffer                 []byte
	rowCount                    int64
	// lineChecksum is the low byte of the checksum of the current row's line.
	lineChecksum byte
	checksum     uint32 // of the lines that VerifyLine has received
}

// Reset starts at the first row of section, and keeps the decoder's buffers.
func (d *Decoder) Reset(section *Section) {
	*d = Decoder{section: section, blocks: fieldReader{data: section.blocks}, blockBuffer: d.blockBuffer, Headers: d.Headers}
}

// ReadRow advances to the next row. Reading more than Section.LineCount rows is an error.
func (d *Decoder) ReadRow() error {
	if len(d.rows.data) == 0 {
		if err := d.readBlock(); err != nil {
			return err
		}
	}
	rows := &d.rows
	flags := rows.readByte()
	row := &d.Record
	row.Offset += rows.readDelta()
	row.Timestamp += d.timestamps.readDelta()
	d.lineChecksum = d.checksums.readByte()
	row.HasNullValue = flags&flagNullValue != 0
	row.IsErased = flags&flagErased != 0
	row.KeySource = KeySource(flags & keySourceMask)
	row.Key = nil
	if row.KeySource == KeyLiteral {
		row.Key = rows.readBytes()
	}
	d.Headers = d.Headers[:0]
	if flags&flagHeaders != 0 {
		d.readHeaders()
	}
	row.Patch = Patch{}
	if flags&flagPadding != 0 {
		row.Patch.Leading = rows.readBytes()
		row.Patch.Trailing = rows.readBytes()
	}
	if flags&flagEdit != 0 {
		row.Patch.AddedBytes = rows.readCount()
		row.Patch.SuffixBytes = rows.readCount()
		row.Patch.Original = rows.readBytes()
	}
	isMalformed := rows.isMalformed || d.timestamps.isMalformed || d.checksums.isMalformed
	if isMalformed || row.KeySource >= keySourceCount {
		return errMalformedRow
	}
	d.rowCount++
	return nil
}

func (d *Decoder) readBlock() (err error) {
	d.checksums = fieldReader{data: d.blocks.readBytes()}
	d.blockBuffer, err = getDecompressor().DecodeAll(d.blocks.readBytes(), d.blockBuffer[:0])
	if err != nil {
		return fmt.Errorf("decompress the record metadata: %w", err)
	}
	d.rows = fieldReader{data: d.blockBuffer}
	d.timestamps = fieldReader{data: d.rows.readBytes()}
	return nil
}

func (d *Decoder) readHeaders() {
	for range d.rows.readCount() {
		name := d.rows.readBytes()
		value := d.rows.readBytes()
		if d.rows.isMalformed {
			return
		}
		d.Headers = record.AppendHeader(d.Headers, string(name), value)
	}
}

// VerifyLine checks that the current row was written for line. One byte of checksum for each row
// stops the read where rows and lines diverge, and the last row checks all lines with 32 bits.
func (d *Decoder) VerifyLine(line []byte) error {
	lineChecksum := computeChecksum(line)
	d.checksum = foldChecksum(d.checksum, lineChecksum)
	patch := &d.Record.Patch
	if byte(lineChecksum) != d.lineChecksum || patch.AddedBytes+patch.SuffixBytes > len(line) {
		return fmt.Errorf("line %d does not match its checksum", d.rowCount)
	}
	if d.rowCount == d.section.LineCount && d.checksum != d.section.checksum {
		return fmt.Errorf("the checksum of the object's %d lines is %08x, expected %08x", d.rowCount, d.checksum, d.section.checksum)
	}
	return nil
}
