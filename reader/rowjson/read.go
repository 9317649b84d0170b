package rowjson

import (
	"errors"
	"io"
)

// minGrowthBytes is the first capacity that ReadUpTo allocates for a longer input.
const minGrowthBytes = 64 << 10

// ReadUpTo appends from source until buffer has length bytes or source ends. The buffer grows as
// the bytes arrive, so a length that the input only claims allocates nothing.
func (b *Budget) ReadUpTo(buffer []byte, source io.Reader, length int) ([]byte, error) {
	for len(buffer) < length {
		var err error
		if len(buffer) == cap(buffer) {
			buffer, err = b.Grow(buffer, min(length, max(2*len(buffer), minGrowthBytes)))
			if err != nil {
				return buffer, err
			}
		}
		n, err := source.Read(buffer[len(buffer):min(length, cap(buffer))])
		buffer = buffer[:len(buffer)+n]
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return buffer, err
		}
	}
	return buffer, nil
}
