package parquet

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/format"

	"github.com/eventreplay/replay/reader/rowjson"
)

const (
	// maxSnappyRatio follows from the format: three bytes copy at most 64.
	maxSnappyRatio = 22
	// Snappy's reference encoder compresses fragments of snappyFragmentBytes independently,
	// each to at most maxCompressedFragmentBytes.
	snappyFragmentBytes        = 64 << 10
	maxCompressedFragmentBytes = 32 + snappyFragmentBytes + snappyFragmentBytes/6
	// minLongLiteralTag is the first tag of a literal whose length follows in 1 to 4 bytes.
	minLongLiteralTag = 60 << 2
)

// decodeSnappy fills buffer, whose length is the expected one.
func decodeSnappy(buffer, compressed []byte) ([]byte, error) {
	length, err := s2.DecodedLen(compressed)
	if err != nil {
		return nil, err
	}
	if length != len(buffer) {
		return nil, fmt.Errorf("the Snappy data holds %d bytes, expected %d", length, len(buffer))
	}
	return s2.Decode(buffer, compressed)
}

// snappyStream decompresses a large page one fragment at a time. DuckDB writes pages of 100 MB. The format does not
// require independent fragments, so at the first one that is not, the stream decompresses the whole page.
type snappyStream struct {
	budget *rowjson.Budget
	input  *window
	reload func() ([]byte, error)
	// length is the size of the page's content, of which decodedBytes have been decompressed.
	length, decodedBytes int

	fragment []byte // compressed, after a length of its own
	buffer   []byte
	unread   []byte
}

func (s *snappyStream) reset(input *window, length int, reload func() ([]byte, error)) error {
	s.input = input
	s.reload = reload
	s.length = length
	s.decodedBytes = 0
	s.unread = nil
	prefix, err := input.peek(binary.MaxVarintLen32)
	if err != nil {
		return err
	}
	storedLength, prefixBytes := binary.Uvarint(prefix)
	if prefixBytes <= 0 || storedLength != uint64(length) {
		return fmt.Errorf("a page's Snappy data holds %d bytes, expected %d", storedLength, length)
	}
	return input.discard(int64(prefixBytes))
}

func (s *snappyStream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		if s.decodedBytes == s.length {
			return 0, io.EOF
		}
		if err := s.decodeFragment(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *snappyStream) decodeFragment() error {
	compressed, err := s.input.peek(maxCompressedFragmentBytes)
	if err != nil {
		return err
	}
	length := min(snappyFragmentBytes, s.length-s.decodedBytes)
	compressedBytes := measureSnappyFragment(compressed, length)
	if compressedBytes == 0 {
		return s.decodeWholePage()
	}
	s.fragment, err = s.budget.Grow(s.fragment[:0], binary.MaxVarintLen32+compressedBytes)
	if err != nil {
		return err
	}
	s.buffer, err = s.budget.Grow(s.buffer[:0], length)
	if err != nil {
		return err
	}
	s.fragment = append(binary.AppendUvarint(s.fragment, uint64(length)), compressed[:compressedBytes]...)
	s.unread, err = decodeSnappy(s.buffer[:length], s.fragment)
	if err != nil {
		return s.decodeWholePage()
	}
	s.decodedBytes += length
	return s.input.discard(int64(compressedBytes))
}

func (s *snappyStream) decodeWholePage() error {
	compressed, err := s.reload()
	if err != nil {
		return err
	}
	whole := decompressor{budget: s.budget}
	content, err := whole.decompress(s.buffer, compressed, format.Snappy, s.length)
	if err != nil {
		return err
	}
	s.buffer = content
	s.unread = content[s.decodedBytes:]
	s.decodedBytes = s.length
	return nil
}

// snappyElements holds the encoded and the decoded length of the element that each tag starts, except for long literals.
var snappyElements = func() (elements [256]struct{ encodedBytes, decodedBytes uint8 }) {
	for tag := range elements {
		element := &elements[tag]
		element.decodedBytes = uint8(tag>>2) + 1
		switch tag & 3 {
		case 0:
			element.encodedBytes = 1 + element.decodedBytes
		case 1:
			element.encodedBytes = 2
			element.decodedBytes = 4 + uint8(tag>>2&7)
		case 2:
			element.encodedBytes = 3
		case 3:
			element.encodedBytes = 5
		}
	}
	return elements
}()

// measureSnappyFragment returns how many bytes of compressed decode to exactly length bytes, or 0 if no element ends there.
func measureSnappyFragment(compressed []byte, length int) int {
	offset := 0
	for length > 0 && offset < len(compressed) {
		tag := compressed[offset]
		if tag < minLongLiteralTag || tag&3 != 0 {
			offset += int(snappyElements[tag].encodedBytes)
			length -= int(snappyElements[tag].decodedBytes)
			continue
		}
		lengthBytes := int(tag-minLongLiteralTag)>>2 + 1
		var encodedLength [4]byte
		copy(encodedLength[:lengthBytes], compressed[offset+1:])
		literalBytes := int(binary.LittleEndian.Uint32(encodedLength[:])) + 1
		offset += 1 + lengthBytes + literalBytes
		length -= literalBytes
	}
	if length != 0 || offset > len(compressed) {
		return 0
	}
	return offset
}
