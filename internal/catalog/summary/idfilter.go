package summary

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/FastFilter/xorfilter"
	"github.com/zeebo/xxh3"

	"github.com/eventreplay/replay/internal/eventjson"
)

// idFilterVersion is the first byte of an [IDFilter]. It covers the layout, hashID and the probing of xorfilter.
const idFilterVersion = 1

// maxSegmentBits is the base 2 logarithm of the longest segment that xorfilter builds.
const maxSegmentBits = 18

// IDFilter is an encoded membership filter over hashed ids. It has no false negatives. A filter that is
// empty, malformed or of another version may contain any id.
//
// After the version, a byte gives the size of a fingerprint, and 8 bytes the digest of the mapped paths that the ids
// were read from. A sequence of binary fuse filters follows, each for a part of the ids: the seed in 8 bytes, the
// logarithm of the segment length in 1, the segment count in 4, and the fingerprints. Integers are little-endian.
type IDFilter []byte

// IDFilters holds the filters of one object.
type IDFilters struct {
	// Users covers every [eventjson.IdentityList] id. Its false positive rate is 1/256 for each part.
	Users IDFilter
	// Messages covers the message ids. Its rate is 1/65,536 for each part, because a failed-only run looks up thousands.
	Messages IDFilter
}

// Size returns the encoded size in bytes.
func (f *IDFilters) Size() int { return len(f.Users) + len(f.Messages) }

// hashID never returns zero, which marks an empty slot in removeDuplicates.
func hashID(id []byte) uint64 { return max(xxh3.Hash(id), 1) }

// pathDigests identifies the paths from which a mapping reads the ids of each filter.
type pathDigests struct{ users, messages uint64 }

// computePathDigests accepts a nil mapping.
func computePathDigests(mapping *eventjson.Mapping) pathDigests {
	var userPaths, messagePaths []byte
	for _, path := range mapping.Paths() {
		switch path.Field {
		case eventjson.FieldUserID, eventjson.FieldAnonymousID:
			userPaths = fmt.Appendf(userPaths, "%s=%q", path.Field, path.Text)
		case eventjson.FieldMessageID:
			messagePaths = fmt.Appendf(messagePaths, "%q", path.Text)
		}
	}
	return pathDigests{users: xxh3.Hash(userPaths), messages: xxh3.Hash(messagePaths)}
}

const filterHeaderBytes = 1 + 1 + 8

// mayContainAny is false only if f covers the ids at the paths with pathDigest, and none of them has one of hashes.
func (f IDFilter) mayContainAny(hashes []uint64, pathDigest uint64) bool {
	if len(f) < filterHeaderBytes || f[0] != idFilterVersion {
		return true
	}
	if binary.LittleEndian.Uint64(f[2:]) != pathDigest {
		return true
	}
	switch f[1] {
	case 1:
		return probeParts[uint8](f[filterHeaderBytes:], hashes)
	case 2:
		return probeParts[uint16](f[filterHeaderBytes:], hashes)
	}
	return true
}

func probeParts[T xorfilter.Unsigned](parts []byte, hashes []uint64) bool {
	var part xorfilter.BinaryFuse[T]
	for len(parts) > 0 {
		var isValid bool
		parts, isValid = decodePart(parts, &part)
		if !isValid {
			return true
		}
		for _, hash := range hashes {
			if part.Contains(hash) {
				return true
			}
		}
	}
	return false
}

const partHeaderBytes = 8 + 1 + 4

func appendPart[T xorfilter.Unsigned](filter IDFilter, part *xorfilter.BinaryFuse[T]) IDFilter {
	filter = binary.LittleEndian.AppendUint64(filter, part.Seed)
	filter = append(filter, byte(bits.TrailingZeros32(part.SegmentLength)))
	filter = binary.LittleEndian.AppendUint32(filter, part.SegmentCount)
	filter, _ = binary.Append(filter, binary.LittleEndian, part.Fingerprints) // T has a fixed size
	return filter
}

// decodePart overwrites part with the filter at the start of data. It validates the geometry, so that no probe is out of range.
func decodePart[T xorfilter.Unsigned](data []byte, part *xorfilter.BinaryFuse[T]) (rest []byte, isValid bool) {
	if len(data) < partHeaderBytes || data[8] > maxSegmentBits {
		return nil, false
	}
	part.Seed = binary.LittleEndian.Uint64(data)
	part.SegmentLength = 1 << data[8]
	part.SegmentLengthMask = part.SegmentLength - 1
	part.SegmentCount = binary.LittleEndian.Uint32(data[9:])
	part.SegmentCountLength = part.SegmentCount * part.SegmentLength
	data = data[partHeaderBytes:]

	// A probe reads three consecutive segments.
	fingerprintCount := (int64(part.SegmentCount) + 2) * int64(part.SegmentLength)
	if part.SegmentCount == 0 || fingerprintCount > int64(len(data)) {
		return nil, false
	}
	part.Fingerprints = slices.Grow(part.Fingerprints[:0], int(fingerprintCount))[:fingerprintCount]
	size, err := binary.Decode(data, binary.LittleEndian, part.Fingerprints)
	return data[size:], err == nil
}

// UserProbe looks up user, anonymous and previous ids in the filters of many objects.
type UserProbe struct {
	hashes     []uint64
	pathDigest uint64
}

// HashUserID returns the value by which a [UserProbe] finds id. Erasures store its results.
func HashUserID(id []byte) uint64 { return hashID(id) }

// NewUserProbe takes results of [HashUserID], and the mapping that locates the ids, which may be nil.
func NewUserProbe(hashes []uint64, mapping *eventjson.Mapping) UserProbe {
	return UserProbe{hashes: hashes, pathDigest: computePathDigests(mapping).users}
}

// MayMatch is false only if filters shows that its object has none of the ids.
func (p UserProbe) MayMatch(filters *IDFilters) bool {
	return filters.Users.mayContainAny(p.hashes, p.pathDigest)
}
