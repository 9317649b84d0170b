package pipeline

import (
	"context"
	"io"
	"runtime"
	"sync"
	"time"
)

// readAheadBuffer holds a queue of chunks for each open object, under one byte budget. The commit loop drains the
// queues in order. The first queue may always hold reservedBytes; otherwise the others could fill the budget and deadlock.
type readAheadBuffer struct {
	limitBytes    int
	reservedBytes int
	coreCount     int

	mu            sync.Mutex
	memoryFreed   sync.Cond
	queues        []*objectQueue
	usedBytes     int
	queuedBytes   int  // the part of usedBytes that is in chunks
	activeReaders int  // readers that are not waiting for memory
	closed        bool // no more queues will be added
	changed       chan struct{}
}

type objectQueue struct {
	chunks      []*chunk
	queuedBytes int
	isReading   bool
	lastError   string // the transient error that the reader is retrying
}

func newReadAheadBuffer(ctx context.Context, limitBytes, reservedBytes int) *readAheadBuffer {
	b := &readAheadBuffer{limitBytes: limitBytes, reservedBytes: reservedBytes, coreCount: runtime.GOMAXPROCS(0), changed: make(chan struct{}, 1)}
	b.memoryFreed.L = &b.mu
	context.AfterFunc(ctx, func() { b.release(0) })
	return b
}

// update calls change under the lock, and wakes the commit loop.
func (b *readAheadBuffer) update(change func()) {
	b.mu.Lock()
	change()
	b.mu.Unlock()
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

func (b *readAheadBuffer) addQueue() *objectQueue {
	queue := new(objectQueue)
	b.update(func() { b.queues = append(b.queues, queue) })
	return queue
}

func (b *readAheadBuffer) close() { b.update(func() { b.closed = true }) }

// acquire waits until the queue's reader may use more memory. The bytes count as used even if ctx ends.
func (b *readAheadBuffer) acquire(ctx context.Context, queue *objectQueue, bytes int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.markIdle(queue)
	for !b.canAcquire(queue, bytes) && ctx.Err() == nil {
		b.memoryFreed.Wait()
	}
	b.usedBytes += bytes
	b.activeReaders++
	queue.isReading = true
	return ctx.Err()
}

// canAcquire also leaves one core to the commit loop while that has a backlog. Readers on every
// core would slow the commits, and then be idle while the commits catch up.
func (b *readAheadBuffer) canAcquire(queue *objectQueue, bytes int) bool {
	first := b.queues[0]
	if queue == first && queue.queuedBytes < b.reservedBytes {
		return true
	}
	if b.usedBytes+bytes > b.limitBytes {
		return false
	}
	hasBacklog := first.queuedBytes > 0 && b.queuedBytes > b.limitBytes/3
	return !hasBacklog || b.activeReaders < b.coreCount-1
}

// readersExceedLimit reports whether the readers' own buffers are larger than the whole limit, as for a wide Parquet row group.
func (b *readAheadBuffer) readersExceedLimit() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.usedBytes-b.queuedBytes > b.limitBytes
}

func (b *readAheadBuffer) markIdle(queue *objectQueue) {
	if queue.isReading {
		b.activeReaders--
		queue.isReading = false
	}
}

func (b *readAheadBuffer) release(bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.usedBytes -= bytes
	b.memoryFreed.Broadcast()
}

func (b *readAheadBuffer) push(ctx context.Context, queue *objectQueue, c *chunk) error {
	size := c.size()
	if err := b.acquire(ctx, queue, size); err != nil {
		return err
	}
	b.update(func() {
		queue.chunks = append(queue.chunks, c)
		queue.queuedBytes += size
		queue.lastError = ""
		b.queuedBytes += size
		if c.isLast {
			b.markIdle(queue)
			b.memoryFreed.Signal()
		}
	})
	return nil
}

// next returns nil if no chunk arrives before deadline, and io.EOF after the last chunk.
func (b *readAheadBuffer) next(ctx context.Context, deadline <-chan time.Time) (*chunk, error) {
	for {
		if c, err := b.pop(); c != nil || err != nil {
			return c, err
		}
		select {
		case <-b.changed:
		case <-deadline:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (b *readAheadBuffer) pop() (*chunk, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queues) == 0 && b.closed {
		return nil, io.EOF
	}
	if len(b.queues) == 0 || len(b.queues[0].chunks) == 0 {
		return nil, nil
	}
	first := b.queues[0]
	c := first.chunks[0]
	first.chunks[0] = nil
	first.chunks = first.chunks[1:]
	size := c.size()
	first.queuedBytes -= size
	b.usedBytes -= size
	b.queuedBytes -= size
	if c.isLast {
		b.queues = b.queues[1:]
	}
	b.memoryFreed.Broadcast()
	return c, nil
}

// lastError returns the error that the first queue's reader is retrying, or "".
func (b *readAheadBuffer) lastError() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queues) == 0 {
		return ""
	}
	return b.queues[0].lastError
}
