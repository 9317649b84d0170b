package index

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/eventreplay/replay/internal/catalog/summary"
)

// The id filters of an entry's objects follow its JSON, in the extra fields of empty gzip members. So a lookup
// takes no additional request, a reader that needs no filters stops before them, and any gzip reader sees only the JSON.
//
// There are two sections, each split over as many members as it needs. A section has, for each object, the
// length of its filter as a varint and the filter, and then the CRC-32 of all that in 4 little-endian bytes.
const (
	// subfieldHeaderBytes is the size of the id and the length of a subfield, as RFC 1952 defines it.
	subfieldHeaderBytes = 4
	maxSubfieldBytes    = 1<<16 - 1 - subfieldHeaderBytes
)

// filterSection describes the section of one kind of filter.
type filterSection struct {
	subfieldID string // also serves as the version of the layout
	detail     summary.Detail
	locate     func(*Object) *summary.IDFilter
}

var filterSections = []filterSection{
	{subfieldID: "RU", detail: summary.UserIDs, locate: func(o *Object) *summary.IDFilter { return &o.IDs.Users }},
	{subfieldID: "RM", detail: summary.MessageIDs, locate: func(o *Object) *summary.IDFilter { return &o.IDs.Messages }},
}

// SumFilterBytes returns the size of the id filters of the entry's objects.
func (e *Entry) SumFilterBytes() (size int) {
	for i := range e.Objects {
		size += e.Objects[i].IDs.Size()
	}
	return size
}

// writeFilters appends the members that hold the filters of e to output. It resets compressor.
func (e *Entry) writeFilters(output io.Writer, compressor *gzip.Writer) {
	if e.SumFilterBytes() == 0 {
		return
	}
	for _, section := range filterSections {
		for part := range slices.Chunk(section.encode(e.Objects), maxSubfieldBytes) {
			compressor.Reset(output)
			extra := binary.LittleEndian.AppendUint16([]byte(section.subfieldID), uint16(len(part)))
			compressor.Extra = append(extra, part...)
			_ = compressor.Close() // output is a buffer
		}
	}
}

func (s *filterSection) encode(objects []Object) (data []byte) {
	for i := range objects {
		filter := *s.locate(&objects[i])
		data = binary.AppendUvarint(data, uint64(len(filter)))
		data = append(data, filter...)
	}
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// decode sets the filters of objects, unless data is corrupt.
func (s *filterSection) decode(data []byte, objects []Object) {
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return
	}
	var filters []summary.IDFilter
	for rest := data[:end]; len(rest) > 0; {
		length, lengthBytes := binary.Uvarint(rest)
		if lengthBytes <= 0 || length > uint64(len(rest)-lengthBytes) {
			return
		}
		rest = rest[lengthBytes:]
		filters = append(filters, summary.IDFilter(rest[:length:length]))
		rest = rest[length:]
	}
	if len(filters) != len(objects) {
		return
	}
	for i, filter := range filters {
		if len(filter) > 0 {
			*s.locate(&objects[i]) = filter
		}
	}
}

// readFilters sets the filters that detail includes from input, which follows the JSON of e. An object whose
// filter is missing or corrupt has none, so every lookup reads it.
func (e *Entry) readFilters(input *bufio.Reader, decompressor *gzip.Reader, detail summary.Detail) {
	if detail < summary.UserIDs {
		return
	}
	subfieldID, part := readSubfield(input, decompressor)
	for _, section := range filterSections {
		if section.detail > detail {
			return
		}
		var parts [][]byte
		for subfieldID == section.subfieldID {
			parts = append(parts, part)
			subfieldID, part = readSubfield(input, decompressor)
		}
		section.decode(slices.Concat(parts...), e.Objects)
	}
}

// readSubfield returns the extra field of the next member. subfieldID is empty if there is no valid one.
func readSubfield(input *bufio.Reader, decompressor *gzip.Reader) (subfieldID string, data []byte) {
	if decompressor.Reset(input) != nil {
		return "", nil
	}
	decompressor.Multistream(false)
	extra := decompressor.Extra
	_, err := decompressor.Read(make([]byte, 1))
	if err != io.EOF || len(extra) < subfieldHeaderBytes { //nolint:errorlint // the member must be empty
		return "", nil
	}
	return string(extra[:2]), extra[subfieldHeaderBytes:]
}

// Summarize returns the summary of an object of kind [schema.ArchivedEvents].
func (o *Object) Summarize() *summary.Summary {
	s := &summary.Summary{
		EventCount:       o.LineCount,
		MinTime:          ToTime(o.EventTimes[0]),
		MaxTime:          ToTime(o.EventTimes[1]).Add(time.Millisecond - time.Nanosecond), // the index rounds down
		HasUnlistedNames: o.NameCounts[""] > 0,
		IDs:              o.IDs,
	}
	unnamedCount := o.LineCount
	for _, name := range slices.Sorted(maps.Keys(o.NameCounts)) {
		s.Groups = append(s.Groups, summary.Group{WriteKey: o.Stream, Name: name, Count: o.NameCounts[name]})
		unnamedCount -= o.NameCounts[name]
	}
	if unnamedCount > 0 {
		s.Groups = append(s.Groups, summary.Group{WriteKey: o.Stream, Count: unnamedCount})
	}
	return s
}
