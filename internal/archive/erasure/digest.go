package erasure

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"github.com/eventreplay/replay/filter"
)

// Digest is the hash of an id. It is stored as 32 hexadecimal digits.
type Digest filter.Fingerprint

const digestBytes = 16

// ComputeDigest returns the digest of id.
func ComputeDigest(id []byte) Digest { return Digest(filter.ComputeDigest(id)) }

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x%016x", d[0], d[1]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Digest) UnmarshalText(text []byte) error {
	decoded, err := hex.AppendDecode(make([]byte, 0, digestBytes), text)
	if err != nil || len(decoded) != digestBytes {
		return fmt.Errorf("digest %.40q is not %d hexadecimal digits", text, 2*digestBytes)
	}
	*d = Digest{binary.BigEndian.Uint64(decoded), binary.BigEndian.Uint64(decoded[8:])}
	return nil
}
