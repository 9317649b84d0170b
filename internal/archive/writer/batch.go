package writer

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/metadata"
	"github.com/eventreplay/replay/internal/catalog/summary"
)

const (
	// memberBytes is the size of the text that is compressed at a time. gzip and zstd members
	// can be concatenated, so a few compressors serve any number of streams.
	memberBytes = 512 << 10
	// maxBatchObjects limits the size of an index entry, however many write keys a topic has.
	maxBatchObjects = 5000
	// objectOverheadBytes estimates the memory of an object's metadata.
	objectOverheadBytes = 1 << 10
)

// Batch buffers the records of a partition's next index entry. It is not safe for concurrent use.
type Batch struct {
	entry     index.Entry // without Objects
	log       *archive.Log
	codec     *Codec
	startedAt time.Time // when the batch stopped being empty

	objects          []*objectBuffer
	streamObjects    map[string]*objectBuffer // the latest object of each stream
	quarantineObject *objectBuffer            // the latest one
	replayedObject   *objectBuffer            // the latest one

	erasures     *erasure.Record  // nil unless the batch applies erasures
	erasedEvents erasure.EventSet // the events that the batch omits

	// advice is the first Line.Advice.
	advice string

	lineCount int // without the placeholders of replayed records
	// uncompressedBytes is the part of totalBytes that holds uncompressed text.
	uncompressedBytes, totalBytes int
}

// objectBuffer is an object that is not uploaded yet.
type objectBuffer struct {
	index.Object
	hour    int64 // in Unix milliseconds
	isRaw   bool
	codec   *Codec
	members [][]byte
	text    []byte // the lines that follow members
	rows    metadata.Encoder
	ids     summary.IDBuilder
}

// NewBatch returns an empty batch of log that starts at the end of previous.
func NewBatch(log *archive.Log, previous *index.Entry, codec *Codec) *Batch {
	return &Batch{
		entry:         index.Entry{From: previous.To, To: previous.To, DataEnd: previous.DataEnd, LastEventTime: previous.LastEventTime},
		log:           log,
		codec:         codec,
		streamObjects: map[string]*objectBuffer{},
	}
}

// Offsets returns the range [from, to) that the batch covers.
func (b *Batch) Offsets() (from, to int64) { return b.entry.From, b.entry.To }

func (b *Batch) isEmpty() bool { return b.entry.To == b.entry.From }

// AdvanceTo sets the exclusive end of the batch to offset.
func (b *Batch) AdvanceTo(offset int64) {
	if b.isEmpty() {
		b.startedAt = time.Now()
	}
	b.entry.To = offset
}

// SkipTo starts an empty batch with a gap that ends at offset.
func (b *Batch) SkipTo(offset int64) {
	gap := index.Gap{
		From:  b.entry.To,
		To:    offset,
		Times: index.Interval{index.NoLowerBound, time.Now().UnixMilli()},
		Cause: index.GapTruncated,
	}
	if gap.From == 0 {
		gap.Cause = index.GapBeforeArchive
	} else if b.entry.LastEventTime != 0 {
		gap.Times[0] = b.entry.LastEventTime
	}
	b.AdvanceTo(offset)
	b.entry.Gaps = []index.Gap{gap}
	b.entry.DataEnd = offset
}

// AddLine appends line, the stored form of record, to its stream. A stream starts a new object for
// each later hour and never returns to an earlier one, so a late event stays in offset order.
func (b *Batch) AddLine(record *kgo.Record, line *archive.Line) {
	recordTime := record.Timestamp.UnixMilli()
	eventTime := min(line.Time.UnixMilli(), recordTime) // a future event time must not advance the stream's hour
	hour := index.ToTime(eventTime).Truncate(time.Hour).UnixMilli()
	var object *objectBuffer
	switch {
	case line.Replayed:
		object = b.replayedObject
	case line.Quarantined:
		object = b.quarantineObject
		b.advice = cmp.Or(b.advice, line.Advice)
		b.lineCount++
	default:
		object = b.streamObjects[string(line.Stream)]
		b.recordEventTime(eventTime, recordTime)
		b.lineCount++
	}
	if object == nil || hour > object.hour {
		object = b.startObject(object, line, hour)
		object.Offsets[0] = record.Offset
		object.RecordTimes = index.Empty
	}
	object.CountLine(line)
	object.Offsets[1] = record.Offset
	object.RecordTimes = object.RecordTimes.Union(index.Interval{recordTime, recordTime})
	if len(object.text)+len(line.Text) >= memberBytes {
		b.compressText(object)
	}
	if object.isRaw {
		b.setText(object, archive.AppendRawValue(object.text, line.Text))
	} else {
		text := append(object.text, line.Text...)
		b.setText(object, append(text, '\n'))
	}
	if line.Item != nil {
		previousBytes := object.ids.MemoryBytes()
		object.ids.AddEvent(line.Item)
		b.totalBytes += object.ids.MemoryBytes() - previousBytes
	}
	if b.log.HasMetadata {
		previousBytes := object.rows.MemoryBytes()
		object.rows.AddRecord(&line.Metadata, line.Headers, line.Text)
		b.totalBytes += object.rows.MemoryBytes() - previousBytes
	}
}

func (b *Batch) recordEventTime(eventTime, recordTime int64) {
	// The first valid record after a gap bounds it. recordTime is used because the event may be late.
	if len(b.streamObjects) == 0 && len(b.entry.Gaps) > 0 {
		gap := &b.entry.Gaps[0]
		start := gap.Times[0]
		gap.Times = index.Interval{min(start, recordTime), max(start, recordTime)}
	}
	b.entry.LastEventTime = eventTime
}

// startObject adds an object for the stream of line. It reuses the text buffer of previous, which may be nil.
func (b *Batch) startObject(previous *objectBuffer, line *archive.Line, hour int64) *objectBuffer {
	description := index.Object{Stream: string(line.Stream), Quarantined: line.Quarantined, Replayed: line.Replayed, Digests: b.log.Format.Digests}
	object := &objectBuffer{Object: description, hour: hour}
	if previous != nil {
		b.compressText(previous)
		object.text = previous.text
		previous.text = nil
	}
	switch {
	case line.Replayed:
		object.codec = b.codec
		b.replayedObject = object
	case line.Quarantined:
		b.quarantineObject = object
	default:
		object.codec = b.codec
		object.isRaw = b.log.Format.IsRaw
		b.streamObjects[object.Stream] = object
	}
	if object.isRaw {
		b.setText(object, archive.AppendRawHeader(object.text))
	}
	b.objects = append(b.objects, object)
	b.totalBytes += objectOverheadBytes + len(object.Stream)
	return object
}

// setText replaces the text buffer of object, and updates the batch's memory usage.
func (b *Batch) setText(object *objectBuffer, text []byte) {
	addedBytes := cap(text) - cap(object.text)
	object.text = text
	b.uncompressedBytes += addedBytes
	b.totalBytes += addedBytes
}

// compressText moves the text of object into a new member. The text buffer stays allocated.
func (b *Batch) compressText(object *objectBuffer) {
	if len(object.text) == 0 {
		return
	}
	member := object.codec.Compress(object.text)
	object.members = append(object.members, member)
	object.text = object.text[:0]
	object.Size += int64(len(member))
	b.totalBytes += cap(member)
}

// compressAll compresses the text and metadata of every object, and releases their buffers.
func (b *Batch) compressAll() {
	for _, object := range b.objects {
		b.compressText(object)
		b.setText(object, nil)
		previousBytes := object.rows.MemoryBytes()
		object.rows.Flush()
		b.totalBytes += object.rows.MemoryBytes() - previousBytes
	}
}

// buildEntry assigns the objects their keys and returns the batch's entry, whose Objects parallels
// b.objects, and its metadata files.
func (b *Batch) buildEntry(partition index.PartitionID, attempt string) (*index.Entry, []metadataFile) {
	b.compressAll()
	entry := b.entry
	flush := index.FlushID{Partition: partition, From: entry.DataEnd, To: entry.To, Attempt: attempt, ObjectCount: len(b.objects)}
	var metadataFiles []metadataFile
	if b.log.HasMetadata {
		metadataFiles = buildMetadataFiles(flush, b.objects)
	}
	for i, object := range b.objects {
		object.Key = index.FormatObjectKey(b.log, &object.Object, object.hour, flush, i+1, object.codec.getExtension(object.isRaw))
		object.IDs = object.ids.Finish(object.LineCount)
		entry.Objects = append(entry.Objects, object.Object)
	}
	entry.DataEnd = b.getDataEnd()
	entry.ArchivedAt = time.Now().UnixMilli()
	return &entry, metadataFiles
}

// getDataEnd returns the partition's [index.Entry.DataEnd] after this batch.
func (b *Batch) getDataEnd() int64 {
	if len(b.objects) > 0 {
		return b.entry.To
	}
	return b.entry.DataEnd
}

// newSuccessor returns the empty batch that follows b.
func (b *Batch) newSuccessor() *Batch {
	successor := NewBatch(b.log, &b.entry, b.codec)
	successor.entry.DataEnd = b.getDataEnd()
	if b.erasures != nil {
		successor.ApplyErasures(b.erasures)
	}
	return successor
}
