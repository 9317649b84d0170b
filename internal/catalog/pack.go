package catalog

import (
	"bufio"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/eventreplay/replay/internal/catalog/summary"
)

// A pack starts with packMagic, packVersion, the number of entries in 4 little-endian bytes, and the id of each entry.
// A section follows for each [summary.Detail], so that a lookup reads only a prefix of the pack. A section has, for
// each entry, a length as a varint and that part of its summary, sealed with AES-GCM.
const (
	packMagic       = "RPCT"
	packVersion     = 1
	packHeaderBytes = len(packMagic) + 1 + 4
	sectionCount    = summary.MessageIDs + 1
)

var errCorruptPack = errors.New("the pack is corrupt")

// packBuilder collects the entries of one pack.
type packBuilder struct {
	startedAt time.Time
	// prefix is the longest one that all the objects' locations have, and that is empty or ends in a slash.
	prefix     string
	entryCount int
	size       int
	ids        []byte
	sections   [sectionCount][][]byte
}

// sealedEntry holds each part of an entry, with its length.
type sealedEntry struct {
	id    entryID
	parts [sectionCount][]byte
}

func sealEntry(key *entryKey, objectSummary *summary.Summary) *sealedEntry {
	entry := &sealedEntry{id: key.getID()}
	aead := key.newCipher()
	var plaintext []byte
	for detail := range sectionCount {
		plaintext = objectSummary.AppendPart(plaintext[:0], detail)
		length := binary.AppendUvarint(nil, uint64(len(plaintext)+aead.Overhead()))
		entry.parts[detail] = aead.Seal(length, nil, plaintext, []byte{byte(detail)})
	}
	return entry
}

func newPackBuilder(firstLocation string) *packBuilder {
	return &packBuilder{startedAt: time.Now(), prefix: getParentPrefix(firstLocation), size: packHeaderBytes}
}

func (b *packBuilder) add(location string, entry *sealedEntry) {
	for !strings.HasPrefix(location, b.prefix) {
		b.prefix = getParentPrefix(b.prefix)
	}
	b.entryCount++
	b.ids = append(b.ids, entry.id[:]...)
	b.size += len(entry.id)
	for detail, part := range entry.parts {
		b.sections[detail] = append(b.sections[detail], part)
		b.size += len(part)
	}
}

func (b *packBuilder) encode() []byte {
	data := append(make([]byte, 0, b.size), packMagic...)
	data = append(data, packVersion)
	data = binary.LittleEndian.AppendUint32(data, uint32(b.entryCount))
	data = append(data, b.ids...)
	for _, part := range slices.Concat(b.sections[:]...) {
		data = append(data, part...)
	}
	return data
}

// packReader reads one pack from its start. Its errors are errCorruptPack or those of input.
type packReader struct {
	input *bufio.Reader
	size  int64 // of the pack, which limits what a corrupt length can allocate
}

// packEntry is an entry that a lookup needs.
type packEntry struct {
	objectIndex int
	aead        cipher.AEAD
	summary     summary.Summary
}

func (r *packReader) readBytes(length uint64) ([]byte, error) {
	if length > uint64(r.size) {
		return nil, errCorruptPack
	}
	data := make([]byte, length)
	_, err := io.ReadFull(r.input, data)
	return data, classifyEOF(err)
}

// classifyEOF returns errCorruptPack for the end of the input. A store's error that wraps io.EOF is a failed download.
func classifyEOF(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // see above
		return errCorruptPack
	}
	return err
}

func (r *packReader) readIDs() ([]entryID, error) {
	header, err := r.readBytes(uint64(packHeaderBytes))
	if err != nil {
		return nil, err
	}
	if string(header[:len(packMagic)]) != packMagic || header[len(packMagic)] != packVersion {
		return nil, errCorruptPack // the names of another version's packs differ
	}
	entryCount := binary.LittleEndian.Uint32(header[len(packMagic)+1:])
	data, err := r.readBytes(uint64(entryCount) * uint64(len(entryID{})))
	if err != nil {
		return nil, err
	}
	ids := make([]entryID, 0, entryCount)
	for id := range slices.Chunk(data, len(entryID{})) {
		ids = append(ids, entryID(id))
	}
	return ids, nil
}

// readSection decodes the next section into entries, which parallels the pack's ids. It skips a nil element.
func (r *packReader) readSection(detail summary.Detail, entries []*packEntry) error {
	for _, entry := range entries {
		length, err := r.readLength()
		if err != nil {
			return err
		}
		if entry == nil {
			_, err = r.input.Discard(int(length))
		} else {
			err = r.readPart(detail, length, entry)
		}
		if err != nil {
			return classifyEOF(err)
		}
	}
	return nil
}

func (r *packReader) readLength() (uint64, error) {
	prefix, err := r.input.Peek(binary.MaxVarintLen64) // a sealed part is longer than that
	if err != nil {
		return 0, classifyEOF(err)
	}
	length, lengthBytes := binary.Uvarint(prefix)
	if lengthBytes <= 0 || length > uint64(r.size) {
		return 0, errCorruptPack
	}
	_, err = r.input.Discard(lengthBytes)
	return length, err
}

func (r *packReader) readPart(detail summary.Detail, length uint64, entry *packEntry) error {
	sealed, err := r.readBytes(length)
	if err != nil {
		return err
	}
	plaintext, err := entry.aead.Open(sealed[:0], nil, sealed, []byte{byte(detail)})
	if err != nil || entry.summary.DecodePart(plaintext, detail) != nil {
		return errCorruptPack
	}
	return nil
}
