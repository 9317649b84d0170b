package extsort

import (
	"context"
	"sync/atomic"
)

// memoryBudget counts the bytes of a sorter's segments until their last reference is released.
type memoryBudget struct {
	limitBytes int
	usedBytes  atomic.Int64
	freed      chan struct{} // wakes the one goroutine that may wait
}

// waitForSpace returns once size more bytes fit in the limit, or no memory is used.
func (m *memoryBudget) waitForSpace(ctx context.Context, size int) error {
	for {
		usedBytes := int(m.usedBytes.Load())
		if usedBytes == 0 || usedBytes+size <= m.limitBytes {
			return nil
		}
		select {
		case <-m.freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (m *memoryBudget) free(size int) {
	m.usedBytes.Add(-int64(size))
	select {
	case m.freed <- struct{}{}:
	default:
	}
}
