package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	maxDeltaBlockValues = 1 << 20
	maxDeltaHeaderBytes = 4 * binary.MaxVarintLen64
)

// deltaHeader starts integers in the encoding DELTA_BINARY_PACKED.
type deltaHeader struct {
	miniblockCount  int // in each block
	miniblockValues int
	valueCount      uint64
	firstValue      int64
}

// parseDeltaHeader also returns the header's length.
func parseDeltaHeader(data []byte) (deltaHeader, int, error) {
	var fields [4]uint64
	length := 0
	for i := range fields {
		var n int
		fields[i], n = binary.Uvarint(data[length:])
		if n <= 0 {
			return deltaHeader{}, 0, errShortData
		}
		length += n
	}
	blockValues, miniblockCount := fields[0], fields[1]
	if blockValues > maxDeltaBlockValues || miniblockCount == 0 || miniblockCount > blockValues || blockValues%(8*miniblockCount) != 0 {
		return deltaHeader{}, 0, fmt.Errorf("a delta block has %d values in %d miniblocks", blockValues, miniblockCount)
	}
	return deltaHeader{
		miniblockCount:  int(miniblockCount),
		miniblockValues: int(blockValues / miniblockCount),
		valueCount:      fields[2],
		firstValue:      int64(fields[3]>>1) ^ -int64(fields[3]&1),
	}, length, nil
}

// measureDeltas returns the length of the delta-encoded integers at the start of body, which it does not consume.
func measureDeltas(body *window) (int64, error) {
	data, err := body.peek(maxDeltaHeaderBytes)
	if err != nil {
		return 0, err
	}
	header, length, err := parseDeltaHeader(data)
	if err != nil {
		return 0, err
	}
	for count := uint64(1); count < header.valueCount; {
		data, err = body.peek(int64(length + binary.MaxVarintLen64 + header.miniblockCount))
		if err != nil {
			return 0, err
		}
		_, n := binary.Varint(data[min(length, len(data)):])
		length += n + header.miniblockCount
		if n <= 0 || length > len(data) {
			return 0, errShortData
		}
		for _, bitWidth := range data[length-header.miniblockCount : length] {
			if count < header.valueCount { // later miniblocks take no space
				length += int(bitWidth) * header.miniblockValues / 8
				count += uint64(header.miniblockValues)
			}
		}
	}
	return int64(length), nil
}

// deltaDecoder decodes DELTA_BINARY_PACKED one integer at a time.
type deltaDecoder struct {
	deltaHeader
	unread    []byte
	readCount uint64
	previous  int64

	minDelta  int64
	bitWidths []byte // of the block's later miniblocks

	packed              []byte
	packedCount         int
	bitOffset, bitWidth uint
}

func (d *deltaDecoder) reset(data []byte) error {
	header, length, err := parseDeltaHeader(data)
	*d = deltaDecoder{deltaHeader: header, unread: data[length:], previous: header.firstValue}
	return err
}

// resetToPrefix consumes the integers at the start of body, and keeps them in *storage if body is a stream.
func (d *deltaDecoder) resetToPrefix(body *window, storage *[]byte) error {
	length, err := measureDeltas(body)
	if err != nil {
		return err
	}
	data, err := body.takeRetained(length, storage)
	if err != nil {
		return err
	}
	return d.reset(data)
}

// readInteger returns a 32-bit integer in the low half of its result.
func (d *deltaDecoder) readInteger() (int64, error) {
	if d.readCount == d.valueCount {
		return 0, errShortData
	}
	d.readCount++
	if d.readCount == 1 {
		return d.previous, nil
	}
	if d.packedCount == 0 {
		if err := d.startMiniblock(); err != nil {
			return 0, err
		}
	}
	if d.bitOffset+d.bitWidth > 8*uint(len(d.packed)) {
		return 0, errShortData
	}
	d.previous += d.minDelta + int64(unpackBits(d.packed, d.bitOffset, d.bitWidth))
	d.bitOffset += d.bitWidth
	d.packedCount--
	return d.previous, nil
}

func (d *deltaDecoder) startMiniblock() error {
	if len(d.bitWidths) == 0 {
		minDelta, n := binary.Varint(d.unread)
		if n <= 0 || n+d.miniblockCount > len(d.unread) {
			return errShortData
		}
		d.minDelta = minDelta
		d.bitWidths = d.unread[n : n+d.miniblockCount]
		d.unread = d.unread[n+d.miniblockCount:]
	}
	d.bitWidth = uint(d.bitWidths[0])
	d.bitWidths = d.bitWidths[1:]
	if d.bitWidth > 64 {
		return errors.New("a delta is wider than 64 bits")
	}
	d.packed = d.unread
	d.packedCount = d.miniblockValues
	d.bitOffset = 0
	d.unread = d.unread[min(int(d.bitWidth)*d.miniblockValues/8, len(d.unread)):]
	return nil
}
