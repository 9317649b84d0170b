package filter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/reader/envelope"
)

// IDSet is a set of user ids, at about 20 bytes each. Every Add must precede the
// first lookup; lookups are safe for concurrent use.
type IDSet struct {
	// Each shard grows without copying the others, and sorts within the CPU cache.
	shards    [256][]Fingerprint
	indexOnce sync.Once
	// bloomFilter has three bits set for each id, and answers most lookups without a search.
	bloomFilter []uint64
}

const bloomFilterBitsPerID = 16

// NewIDSet returns an empty set.
func NewIDSet() *IDSet { return new(IDSet) }

// Add adds an id.
func (s *IDSet) Add(id []byte) { s.addFingerprint(computeFingerprint(id)) }

func (s *IDSet) addFingerprint(fingerprint Fingerprint) {
	shardIndex := byte(fingerprint[0])
	s.shards[shardIndex] = append(s.shards[shardIndex], fingerprint)
}

// buildIndex sorts the shards and populates bloomFilter.
func (s *IDSet) buildIndex() {
	idCount := 0
	for _, shard := range s.shards {
		idCount += len(shard)
	}
	s.bloomFilter = make([]uint64, idCount*bloomFilterBitsPerID/64+1)
	for _, shard := range s.shards {
		slices.SortFunc(shard, Fingerprint.compare)
		for _, fingerprint := range shard {
			word, mask := s.locateBloomBits(fingerprint)
			*word |= mask
		}
	}
}

// locateBloomBits returns the word of bloomFilter for f, and the mask of f's bits in it.
func (s *IDSet) locateBloomBits(f Fingerprint) (word *uint64, mask uint64) {
	word = &s.bloomFilter[f[1]%uint64(len(s.bloomFilter))]
	mask = 1<<(f[0]>>8&63) | 1<<(f[0]>>16&63) | 1<<(f[0]>>24&63)
	return word, mask
}

func (s *IDSet) contains(id []byte) bool { return s.containsFingerprint(computeFingerprint(id)) }

func (s *IDSet) containsFingerprint(fingerprint Fingerprint) bool {
	s.indexOnce.Do(s.buildIndex)
	word, mask := s.locateBloomBits(fingerprint)
	if *word&mask != mask {
		return false
	}
	_, found := slices.BinarySearchFunc(s.shards[byte(fingerprint[0])], fingerprint, Fingerprint.compare)
	return found
}

// ContainsString reports whether id is in the set.
func (s *IDSet) ContainsString(id string) bool { return s.contains([]byte(id)) }

func (s *IDSet) containsAnyOf(ids *eventjson.IdentityList) bool {
	for _, id := range ids {
		if id != nil && s.contains(id) {
			return true
		}
	}
	return false
}

// maxEmbeddedJSONDepth is how many levels of JSON within a string are searched for an id.
const maxEmbeddedJSONDepth = 3

// embeddedJSONPattern matches the start of an object or array that contains a string, and may itself be quoted.
var embeddedJSONPattern = regexp.MustCompile(`[{[][\s{[\\]*"`)

// memberStartPattern matches an object's first member name, which random bytes seldom contain.
var memberStartPattern = regexp.MustCompile(`\{\s*\\*"[ -~]+?"\s*:`)

// compressedPrefixes are the magic bytes of gzip and zstd.
var compressedPrefixes = [][]byte{[]byte("\x1f\x8b\x08"), []byte("\x28\xb5\x2f\xfd")}

// containsAnyID reports whether any string or number in rawJSON is in the set, including those in JSON
// embedded in a string, as text or in base64. It also returns true if any of that JSON is malformed or
// compressed, or if depth exceeds maxEmbeddedJSONDepth.
func (s *IDSet) containsAnyID(rawJSON []byte, depth int) bool {
	if depth > maxEmbeddedJSONDepth {
		return true
	}
	decoder := json.NewDecoder(bytes.NewReader(rawJSON))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
		text := fmt.Append(nil, token)
		if s.contains(text) {
			return true
		}
		if embeddedJSONPattern.Match(text) && s.containsAnyID(text, depth+1) {
			return true
		}
		if s.containsBase64ID(text, depth+1) {
			return true
		}
	}
}

// containsBase64ID is containsAnyID for text that may be JSON in base64.
func (s *IDSet) containsBase64ID(text []byte, depth int) bool {
	decoded, _ := envelope.AppendBase64Decoded(nil, text) // the bytes before an error still reveal their ids
	if slices.ContainsFunc(compressedPrefixes, func(prefix []byte) bool { return bytes.HasPrefix(decoded, prefix) }) {
		return true
	}
	return memberStartPattern.Match(decoded) && s.containsAnyID(decoded, depth)
}
