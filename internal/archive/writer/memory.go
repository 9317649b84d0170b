package writer

import (
	"slices"
	"sync"
)

// MemoryBudget limits the batches of all the archivers that share it, so a busy topic can use what idle ones do not.
// It is safe for concurrent use.
type MemoryBudget struct {
	limitBytes int
	// enforceMutex keeps two archivers from both flushing early for the same excess.
	enforceMutex sync.Mutex

	mu sync.Mutex
	// writers is replaced, never modified.
	writers []*partitionWriter
}

// NewMemoryBudget returns a budget of limitBytes.
func NewMemoryBudget(limitBytes int) *MemoryBudget { return &MemoryBudget{limitBytes: limitBytes} }

func (b *MemoryBudget) addWriter(writer *partitionWriter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writers = append(slices.Clone(b.writers), writer)
}

func (b *MemoryBudget) removeWriter(writer *partitionWriter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writers = slices.DeleteFunc(slices.Clone(b.writers), func(other *partitionWriter) bool { return other == writer })
}

func (b *MemoryBudget) listWriters() []*partitionWriter {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.writers
}

// enforceLimit returns when the writers are within the budget.
func (b *MemoryBudget) enforceLimit() {
	b.enforceMutex.Lock()
	defer b.enforceMutex.Unlock()
	enforceMemoryLimit(b.listWriters(), b.limitBytes)
}

// usageSummary aggregates one memory counter over partition writers.
type usageSummary struct {
	totalBytes   int
	largestBytes int
	// largest is the writer that uses largestBytes, or nil if totalBytes is zero.
	largest *partitionWriter
}

func (s *usageSummary) addUsage(writer *partitionWriter, bytes int64) {
	s.totalBytes += int(bytes)
	if int(bytes) > s.largestBytes {
		s.largestBytes = int(bytes)
		s.largest = writer
	}
}

// enforceMemoryLimit returns when writers use at most limitBytes. It compresses text, waits for
// commits, and flushes early, each time on the writer where that frees the most memory.
func enforceMemoryLimit(writers []*partitionWriter, limitBytes int) {
	for {
		var uncompressed, buffered, inFlight usageSummary
		for _, writer := range writers {
			uncompressed.addUsage(writer, writer.uncompressedBytes.Load())
			buffered.addUsage(writer, writer.bufferedBytes.Load())
			inFlight.addUsage(writer, writer.inFlightBytes.Load())
		}
		switch {
		case uncompressed.totalBytes > limitBytes/3:
			writer := uncompressed.largest
			writer.withLock(func() { writer.batch.compressAll() })
		case inFlight.totalBytes > 0 && buffered.totalBytes+inFlight.totalBytes > limitBytes:
			writer := inFlight.largest
			writer.withLock(writer.pendingCommit.Wait)
		case buffered.totalBytes > limitBytes*7/8:
			writer := buffered.largest
			writer.withLock(writer.flush)
		default:
			return
		}
	}
}
