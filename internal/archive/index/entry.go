package index

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
)

// FormatVersion is the version of the index, and of the objects that it references. Version 2 adds
// Object.Metadata and Object.Replayed; an object without them is the same in both versions.
const FormatVersion = 2

const readBufferBytes = 32 << 10

// Limits of [Object.NameCounts].
const (
	maxNames     = 200
	maxNameBytes = 200
)

// Entry lists the objects and gaps for the offsets [From, To) of one partition. It is a stored
// format, with times in Unix milliseconds.
type Entry struct {
	Version    int      `json:"version"`
	From       int64    `json:"from"`
	To         int64    `json:"to"`
	ArchivedAt int64    `json:"archived"`
	Objects    []Object `json:"objects,omitempty"`
	Gaps       []Gap    `json:"gaps,omitempty"`

	// DataEnd is the offset at which the partition's last objects or gap ended. The keys of the
	// next objects start from it, so that keys alone show that no earlier object is missing.
	DataEnd int64 `json:"since"`
	// LastEventTime is the time of the partition's last event before To.
	LastEventTime int64 `json:"latest,omitempty"`
	// ErasureGeneration is the number of erasures that the archiver applied to the flush. A rollup has none.
	ErasureGeneration int `json:"erasures,omitempty"`
}

// Object describes one data object, whose lines are in offset order. It is a stored format.
type Object struct {
	Key  string `json:"key"` // relative to the archive's root
	Size int64  `json:"size"`
	// Stream is the write key or integration id of every line. It is empty if Quarantined or Replayed is set,
	// and if the lines have none, or several.
	Stream      string `json:"stream,omitempty"`
	Quarantined bool   `json:"aside,omitempty"`
	// Replayed marks an object of placeholders for the records that a replay produced.
	Replayed   bool     `json:"replayed,omitempty"`
	LineCount  int64    `json:"lines"`
	Offsets    Interval `json:"offsets"`
	EventTimes Interval `json:"times"`
	// RecordTimes bounds the Kafka timestamps. It is zero in a rebuilt index, unless the object has Metadata.
	RecordTimes Interval `json:"logged,omitzero"`
	// NameCounts counts events by name. Names beyond maxNames or maxNameBytes count under "".
	NameCounts map[string]int64 `json:"names,omitempty"`
	// Metadata is the file with the keys, headers and timestamps of the object's records, or zero.
	Metadata schema.MetadataFile `json:"metadata,omitzero"`
	// IDs covers the ids of the object's events. A filter is nil if the index has none, or if it was not loaded.
	IDs summary.IDFilters `json:"-"`
	// Digests identifies the format under which Stream, EventTimes and NameCounts were computed.
	Digests archive.FormatDigests `json:"format,omitzero"`
	// TombstoneCount is the number of lines of a quarantined object that are tombstones, and not invalid.
	TombstoneCount int64 `json:"tombstones,omitempty"`
	// ErasedCount is the number of lines that are placeholders of erased records. EventTimes may still include their times.
	ErasedCount int64 `json:"erased,omitempty"`
}

// GetKind returns what the object holds.
func (o *Object) GetKind() schema.ArchivedKind {
	switch {
	case o.Quarantined:
		return schema.ArchivedQuarantined
	case o.Replayed:
		return schema.ArchivedReplayed
	default:
		return schema.ArchivedEvents
	}
}

// Resolve returns the object as an entry of a run's plan.
func (o *Object) Resolve(a *archive.Archive) reader.Object {
	resolved := a.ResolveObject(o.Key, o.Size)
	resolved.Archived = &schema.ArchivedObject{Kind: o.GetKind(), LineCount: o.LineCount, Metadata: o.Metadata}
	return resolved
}

// GetMetadataKey returns the key of the object's metadata file, or "" if it has none.
func (o *Object) GetMetadataKey() string {
	if o.Metadata.Number > 0 && GetRevision(o.Key) > 0 {
		return FormatRevisionMetadataKey(o.Key, o.Size)
	}
	return o.GetSharedMetadataKey()
}

// GetSharedMetadataKey is [Object.GetMetadataKey] for the original of a revision.
func (o *Object) GetSharedMetadataKey() string {
	if o.Metadata.Number == 0 {
		return ""
	}
	flush, _, _ := ParseObjectKey(o.Key)
	return FormatMetadataKey(flush, o.Metadata.Number)
}

// CountLine adds line to LineCount, EventTimes and NameCounts.
func (o *Object) CountLine(line *archive.Line) {
	eventTime := line.Time.UnixMilli()
	if o.LineCount == 0 {
		o.EventTimes = Empty
	}
	o.LineCount++
	o.EventTimes = o.EventTimes.Union(Interval{eventTime, eventTime})
	if line.IsTombstone {
		o.TombstoneCount++
	}
	if line.EventName == nil {
		return
	}
	if o.NameCounts == nil {
		o.NameCounts = map[string]int64{}
	}
	_, isKnown := o.NameCounts[string(line.EventName)]
	isWithinLimits := len(o.NameCounts) < maxNames && len(line.EventName) <= maxNameBytes
	if isKnown || isWithinLimits {
		o.NameCounts[string(line.EventName)]++
	} else {
		o.NameCounts[""]++
	}
}

// CountPlaceholder adds the placeholder of an erased record to LineCount and ErasedCount.
func (o *Object) CountPlaceholder() {
	if o.LineCount == 0 {
		o.EventTimes = Empty
	}
	o.LineCount++
	o.ErasedCount++
}

// ComputeTimes returns the interval that contains the times of the entry's events and gaps.
func (e *Entry) ComputeTimes() Interval {
	times := ComputeEventTimes(e.Objects)
	for _, gap := range e.Gaps {
		times = times.Union(gap.Times)
	}
	return times
}

// mixedDigest stands for several digests, and equals that of no format.
const mixedDigest = "mixed"

// ComputeTimesDigest returns the Digests.Times that all the entry's objects have, or else a value that no format has.
// It returns "" for an entry without objects.
func (e *Entry) ComputeTimesDigest() (digest string) {
	for i := range e.Objects {
		if i > 0 && e.Objects[i].Digests.Times != digest {
			return mixedDigest
		}
		digest = e.Objects[i].Digests.Times
	}
	return digest
}

// ComputeEventTimes returns the interval that contains the event times of objects.
func ComputeEventTimes(objects []Object) Interval {
	times := Empty
	for i := range objects {
		times = times.Union(objects[i].EventTimes)
	}
	return times
}

// Append merges next, which starts at e.To, into e.
func (e *Entry) Append(next *Entry) {
	e.To = next.To
	e.DataEnd = next.DataEnd
	e.LastEventTime = next.LastEventTime
	e.ArchivedAt = max(e.ArchivedAt, next.ArchivedAt)
	e.Objects = append(e.Objects, next.Objects...)
	e.Gaps = append(e.Gaps, next.Gaps...)
}

// Encode sets Version and returns the entry as gzipped JSON, followed by its id filters.
func (e *Entry) Encode() []byte {
	e.Version = FormatVersion
	var encoded bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&encoded, gzip.BestSpeed) // the level is valid
	_ = json.NewEncoder(compressor).Encode(e)                      // every field is encodable, and the buffer cannot fail
	_ = compressor.Close()
	e.writeFilters(&encoded, compressor)
	return encoded.Bytes()
}

// entryDecoder holds the buffers for decoding an entry. Allocating them costs more than decoding a small one.
type entryDecoder struct {
	input        *bufio.Reader
	decompressor gzip.Reader
	text         bytes.Buffer
}

var entryDecoderPool = sync.Pool{New: func() any { return &entryDecoder{input: bufio.NewReaderSize(nil, readBufferBytes)} }}

// decodeEntry is the inverse of Encode, with the filters that detail includes. url names the file in errors.
func decodeEntry(url string, input io.Reader, detail summary.Detail) (*Entry, error) {
	entry := new(Entry)
	decoder := entryDecoderPool.Get().(*entryDecoder)
	defer entryDecoderPool.Put(decoder)
	err := decoder.unmarshalGzip(input, entry, detail)
	if entry.Version > FormatVersion {
		return nil, config.Invalid(url, "has format version %d, and this release reads up to %d; upgrade", entry.Version, FormatVersion)
	}
	if err != nil || entry.To <= entry.From {
		return nil, fmt.Errorf("index file %s is corrupt; fix the index with `replayctl archive rebuild`", url)
	}
	return entry, nil
}

func (d *entryDecoder) unmarshalGzip(input io.Reader, entry *Entry, detail summary.Detail) error {
	d.input.Reset(input)
	defer d.input.Reset(nil)
	if err := d.decompressor.Reset(d.input); err != nil {
		return err
	}
	d.decompressor.Multistream(false)
	d.text.Reset()
	if _, err := d.decompressor.WriteTo(&d.text); err != nil {
		return err
	}
	if err := json.Unmarshal(d.text.Bytes(), entry); err != nil {
		return err
	}
	entry.readFilters(d.input, &d.decompressor, detail)
	return nil
}
