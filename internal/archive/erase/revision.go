package erase

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/metadata"
	"github.com/eventreplay/replay/internal/archive/writer"
	"github.com/eventreplay/replay/internal/record"
)

// memberBytes is the size of the text that is compressed at a time.
const memberBytes = 512 << 10

// revisionBuilder copies the lines and rows of one object, without the erased events.
type revisionBuilder struct {
	inspector            *erasure.Inspector
	codec                *writer.Codec
	isRaw, isQuarantined bool

	// storedLine and storedRow are those of the next record. storedRow is nil if the object has no metadata.
	storedLine []byte
	storedRow  *metadata.Decoder

	data       []byte
	text       []byte // the lines that follow data
	rows       metadata.Encoder
	headers    []kgo.RecordHeader
	eventCount int
}

func newRevisionBuilder(object *index.Object, s *subjects) *revisionBuilder {
	b := &revisionBuilder{
		inspector:     &erasure.Inspector{Users: s.matcher, OnErased: func(*record.Item) {}},
		codec:         writer.FindCodec(object.Key),
		isRaw:         index.IsRawKey(object.Key),
		isQuarantined: object.Quarantined,
	}
	if b.isRaw {
		b.text = archive.AppendRawHeader(nil)
	}
	return b
}

func (b *revisionBuilder) setStoredLine(text []byte, row *metadata.Decoder) {
	b.storedLine = text
	b.storedRow = row
}

// addRecord adds what remains of item, the record of the stored line.
func (b *revisionBuilder) addRecord(item *record.Item) (err error) {
	line := b.storedLine
	row := b.copyRow()
	finding := b.inspector.Inspect(item)
	b.eventCount += finding.EventCount
	switch {
	case finding.RemovesRecord():
		line = []byte(archive.ErasedPlaceholder)
		row = metadata.Record{Offset: row.Offset, Timestamp: row.Timestamp, IsErased: true}
		b.headers = b.headers[:0]
	case finding.RemainingValue != nil && b.isQuarantined:
		line, err = archive.ReplaceQuarantinedValue(line, finding.RemainingValue)
	case finding.RemainingValue != nil:
		line = finding.RemainingValue
		row.Patch = metadata.Patch{}
	}
	if finding.RemovesKey {
		row.SetKey(nil, nil)
	}
	if b.storedRow != nil {
		b.rows.AddRecord(&row, b.headers, line)
	}
	b.appendLine(line)
	return err
}

// copyRow returns the stored row, and sets b.headers.
func (b *revisionBuilder) copyRow() metadata.Record {
	if b.storedRow == nil {
		return metadata.Record{}
	}
	b.headers = b.headers[:0]
	source := record.Record{Headers: b.storedRow.Headers}
	for name, value := range source.SourceHeaders() {
		b.headers = append(b.headers, kgo.RecordHeader{Key: string(name), Value: value})
	}
	return b.storedRow.Record
}

func (b *revisionBuilder) appendLine(line []byte) {
	if len(b.text) >= memberBytes {
		b.compressText()
	}
	if b.isRaw {
		b.text = archive.AppendRawValue(b.text, line)
		return
	}
	b.text = append(b.text, line...)
	b.text = append(b.text, '\n')
}

// compressText appends b.text to b.data as one member.
func (b *revisionBuilder) compressText() {
	b.data = append(b.data, b.codec.Compress(b.text)...)
	b.text = b.text[:0]
}

// addPadding changes the size of the finished data, and not its lines.
func (b *revisionBuilder) addPadding() {
	if !b.isRaw {
		b.text = append(b.text, '\n')
	}
	b.compressText()
}
