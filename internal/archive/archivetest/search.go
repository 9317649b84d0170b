package archivetest

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/eventreplay/replay/internal/archive"
)

var zstdMagic = []byte("\x28\xb5\x2f\xfd")

// DecodeAllBytes returns the stored bytes of a file, followed by the content of its gzip
// members, of every zstd frame in it, and of the quarantined records in its lines.
func DecodeAllBytes(stored []byte) []byte {
	all := bytes.NewBuffer(bytes.Clone(stored))
	if members, err := gzip.NewReader(bytes.NewReader(stored)); err == nil {
		_, _ = io.Copy(all, members) // the bytes before an error are searched too
	}
	frames, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)) // the option is valid
	defer frames.Close()
	for start := range stored {
		if bytes.HasPrefix(stored[start:], zstdMagic) && frames.Reset(bytes.NewReader(stored[start:])) == nil {
			_, _ = io.Copy(all, frames) // other bytes follow a frame in a metadata file
		}
	}
	for line := range bytes.Lines(stored) {
		if value, _, err := archive.DecodeQuarantinedLine(line); err == nil {
			all.Write(value)
		}
	}
	return all.Bytes()
}

// FindText returns the paths of the archive's files that hold text in any form that [DecodeAllBytes] decodes.
func (f *Fixture) FindText(text string) (paths []string) {
	f.t.Helper()
	for _, path := range f.FindFiles("") {
		stored, err := os.ReadFile(path)
		f.ExpectNoError(err)
		if bytes.Contains(DecodeAllBytes(stored), []byte(text)) {
			paths = append(paths, path)
		}
	}
	return paths
}
