package parquet

import (
	"encoding/binary"
	"math"
)

// invalidValue is what a hybridDecoder returns after the end of its data. It exceeds every level and dictionary index.
const invalidValue = math.MaxUint32

// hybridDecoder decodes the hybrid of run-length encoding and bit packing that stores levels and dictionary
// indexes. It expands no run, so a run's length allocates nothing.
type hybridDecoder struct {
	repeatCount   int
	repeatedValue uint32

	packed      []byte
	packedCount int
	bitOffset   uint

	bitWidth  uint
	valueMask uint32
	input     *window
	inMemory  window // the input after reset
}

// reset starts on data, whose values have at most 32 bits.
func (d *hybridDecoder) reset(data []byte, bitWidth int) {
	d.resetToWindow(&d.inMemory, bitWidth)
	d.inMemory.resetToBytes(data)
}

// resetToWindow is reset for the rest of input, of which it holds one run at a time.
func (d *hybridDecoder) resetToWindow(input *window, bitWidth int) {
	*d = hybridDecoder{input: input, bitWidth: uint(bitWidth), valueMask: 1<<bitWidth - 1}
	if bitWidth == 0 {
		d.repeatCount = math.MaxInt
	}
}

func (d *hybridDecoder) readValue() uint32 {
	if d.repeatCount > 0 {
		d.repeatCount--
		return d.repeatedValue
	}
	return d.readOutsideRun()
}

func (d *hybridDecoder) readOutsideRun() uint32 {
	for d.packedCount == 0 {
		if !d.startRun() {
			return invalidValue
		}
		if d.repeatCount > 0 {
			d.repeatCount--
			return d.repeatedValue
		}
	}
	bitOffset := d.bitOffset
	d.bitOffset += d.bitWidth
	d.packedCount--
	if word := d.packed[bitOffset/8:]; len(word) >= 8 {
		return uint32(binary.LittleEndian.Uint64(word)>>(bitOffset%8)) & d.valueMask
	}
	return uint32(unpackBits(d.packed, bitOffset, d.bitWidth))
}

// startRun reports whether another run follows, and can be read.
func (d *hybridDecoder) startRun() bool {
	prefix, err := d.input.peek(binary.MaxVarintLen32)
	header, headerBytes := binary.Uvarint(prefix)
	if err != nil || headerBytes <= 0 || header > math.MaxUint32 {
		return false
	}
	d.input.unread = prefix[headerBytes:]
	count := int64(header >> 1)
	if header&1 == 0 {
		value, err := d.input.take(int64(d.bitWidth+7) / 8)
		if err != nil {
			return false
		}
		d.repeatCount = int(count)
		d.repeatedValue = uint32(unpackBits(value, 0, 8*uint(len(value))))
		return true
	}
	// count groups of eight values follow, the last of which may lack its padding.
	length := min(count*int64(d.bitWidth), d.input.countRemaining())
	d.packed, err = d.input.peek(length)
	if err != nil {
		return false
	}
	d.input.unread = d.packed[length:]
	d.packedCount = int(length) * 8 / int(d.bitWidth)
	d.bitOffset = 0
	return true
}

// unpackBits returns the bitWidth bits at bitOffset, which data must hold. bitWidth is at most 64.
func unpackBits(data []byte, bitOffset, bitWidth uint) uint64 {
	data = data[bitOffset/8:]
	shift := bitOffset % 8
	if len(data) < 9 {
		var padded [9]byte
		copy(padded[:], data)
		data = padded[:]
	}
	word := binary.LittleEndian.Uint64(data)>>shift | uint64(data[8])<<(64-shift)
	return word & (1<<bitWidth - 1)
}
