package writer

import (
	"bytes"
	"io"
	"path"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Codec compresses the members of objects. It is safe for concurrent use. A nil Codec does not compress.
type Codec struct {
	extension   string
	compressors sync.Pool
}

// compressor is a pooled encoder with its output buffer.
type compressor struct {
	encoder interface {
		io.WriteCloser
		Reset(io.Writer)
	}
	output bytes.Buffer
}

// NewCodec returns the codec for compression, which is "gzip", "zstd", or empty for none.
func NewCodec(compression string) *Codec {
	switch compression {
	case "":
		return nil
	case "zstd":
		return &Codec{extension: ".zst", compressors: sync.Pool{New: newZstdCompressor}}
	default:
		return &Codec{extension: ".gz", compressors: sync.Pool{New: newGzipCompressor}}
	}
}

func newZstdCompressor() any {
	encoder, _ := zstd.NewWriter(nil, // the options are valid
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	return &compressor{encoder: encoder}
}

func newGzipCompressor() any {
	encoder, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return &compressor{encoder: encoder}
}

// getExtension returns the extension of an object. A raw object is always compressed.
func (c *Codec) getExtension(isRaw bool) string {
	switch {
	case c == nil:
		return ".jsonl"
	case isRaw:
		return ".raw" + c.extension
	}
	return ".ndjson" + c.extension
}

// FindCodec returns the codec that wrote the object at key.
func FindCodec(key string) *Codec { return codecsByExtension[path.Ext(key)] }

var codecsByExtension = map[string]*Codec{".gz": NewCodec("gzip"), ".zst": NewCodec("zstd")}

// Compress returns text as one member, in a new slice.
func (c *Codec) Compress(text []byte) []byte {
	if c == nil {
		return bytes.Clone(text)
	}
	pooled := c.compressors.Get().(*compressor)
	defer c.compressors.Put(pooled)
	pooled.output.Reset()
	pooled.encoder.Reset(&pooled.output)
	_, _ = pooled.encoder.Write(text) // the buffer cannot fail
	_ = pooled.encoder.Close()
	return bytes.Clone(pooled.output.Bytes())
}
