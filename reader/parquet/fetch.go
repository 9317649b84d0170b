package parquet

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/reader/rowjson"
)

const (
	// batchBytes is how much of the selected column chunks is downloaded into memory at once. The largest
	// chunks of a row group that exceeds it are streamed, each through one request.
	batchBytes = 8 << 20
	// minStreamedBytes is about the memory that a stream needs.
	minStreamedBytes = 256 << 10
	// Two chunks share a request if at most maxGapBytes lie between them, up to maxBatchGapBytes in all.
	maxGapBytes      = 1 << 20
	maxBatchGapBytes = 4 << 20

	requestConcurrency = 16
)

// File gives access to one version of a stored file.
type File struct {
	Size int64
	// OpenRange returns length bytes at offset. It is called concurrently, and must send no request before the first read.
	OpenRange func(offset, length int64) io.ReadCloser
}

// NewMemoryFile returns the File whose content is data.
func NewMemoryFile(data []byte) File {
	openRange := func(offset, length int64) io.ReadCloser {
		return io.NopCloser(io.NewSectionReader(bytes.NewReader(data), offset, length))
	}
	return File{Size: int64(len(data)), OpenRange: openRange}
}

type byteRange struct{ offset, length int64 }

func (r byteRange) getEnd() int64 { return r.offset + r.length }

// readRange reuses buffer if that is large enough.
func (f File) readRange(r byteRange, buffer []byte, budget *rowjson.Budget) ([]byte, error) {
	buffer, err := budget.Grow(buffer[:0], int(r.length))
	if err != nil {
		return nil, err
	}
	return buffer[:r.length], f.readAt(buffer[:r.length], r.offset)
}

func (f File) readAt(buffer []byte, offset int64) error {
	body := f.OpenRange(offset, int64(len(buffer)))
	defer body.Close()
	n, err := io.ReadFull(body, buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file ends before byte %d, expected %d bytes", offset+int64(n)+1, f.Size)
	}
	return err
}

// fetchedChunk is the pages of one column in one row group, either in memory or as a stream.
type fetchedChunk struct {
	byteRange
	data   []byte
	stream *bufio.Reader
}

// span is one request, for chunks that lie close together.
type span struct {
	byteRange
	chunks []*fetchedChunk
}

// fetcher downloads one batch of chunks at a time.
type fetcher struct {
	file    File
	budget  *rowjson.Budget
	buffer  []byte
	streams []io.Closer
}

// fetch sets the data or the stream of each chunk, and invalidates those of the previous batch. It sends
// its requests concurrently, so that a batch costs few round trips.
func (f *fetcher) fetch(chunks []*fetchedChunk) (err error) {
	f.closeStreams()
	buffered, streamed := partitionBySize(chunks)
	spans := mergeRanges(buffered)
	totalBytes := int64(0)
	for _, span := range spans {
		totalBytes += span.length
	}
	f.buffer, err = f.budget.Grow(f.buffer[:0], int(totalBytes))
	if err != nil {
		return err
	}
	var requests errgroup.Group
	requests.SetLimit(requestConcurrency)
	free := f.buffer[:totalBytes]
	for _, span := range spans {
		data := free[:span.length]
		free = free[span.length:]
		for _, chunk := range span.chunks {
			chunk.data = data[chunk.offset-span.offset:][:chunk.length]
		}
		requests.Go(func() error { return f.file.readAt(data, span.offset) })
	}
	for _, chunk := range streamed {
		body := f.file.OpenRange(chunk.offset, chunk.length)
		f.streams = append(f.streams, body)
		chunk.stream = bufio.NewReader(body)
		requests.Go(func() error {
			_, err := chunk.stream.Peek(1)
			return err
		})
	}
	return requests.Wait()
}

func (f *fetcher) closeStreams() {
	for _, stream := range f.streams {
		_ = stream.Close() // read-only
	}
	f.streams = nil
}

func partitionBySize(chunks []*fetchedChunk) (buffered, streamed []*fetchedChunk) {
	sorted := slices.SortedFunc(slices.Values(chunks), func(a, b *fetchedChunk) int { return cmp.Compare(a.length, b.length) })
	totalBytes := int64(0)
	for i, chunk := range sorted {
		totalBytes += chunk.length
		if totalBytes > batchBytes && chunk.length >= minStreamedBytes {
			return sorted[:i], sorted[i:]
		}
	}
	return sorted, nil
}

// mergeRanges reorders chunks.
func mergeRanges(chunks []*fetchedChunk) []*span {
	slices.SortFunc(chunks, func(a, b *fetchedChunk) int { return cmp.Compare(a.offset, b.offset) })
	var spans []*span
	var last *span
	gapAllowance := int64(maxBatchGapBytes)
	for _, chunk := range chunks {
		if last == nil || chunk.offset-last.getEnd() > min(maxGapBytes, gapAllowance) {
			last = &span{byteRange: chunk.byteRange}
			spans = append(spans, last)
		}
		gapAllowance -= max(0, chunk.offset-last.getEnd())
		last.length = max(last.length, chunk.getEnd()-last.offset)
		last.chunks = append(last.chunks, chunk)
	}
	return spans
}
