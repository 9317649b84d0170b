package pipeline

import (
	"context"
	"iter"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/eventreplay/replay/internal/record"
)

// Small objects are latency-bound and large ones CPU-bound, so an object's weight grows with its size.
const (
	maxOpenObjects = 96
	bytesPerWeight = 64 << 10
)

// objectRead is an object to read, from an ordinal or from its start, whichever is later.
type objectRead struct {
	rank, index int
	fromOrdinal int64
	fromElement int32
}

// listReadsFrom yields the job's objects in archive order, from cursor on.
func (j *Job) listReadsFrom(cursor record.Position) iter.Seq[objectRead] {
	return func(yield func(objectRead) bool) {
		for index := cursor.Object; index < len(j.Objects); index++ {
			read := objectRead{rank: index, index: index}
			if index == cursor.Object {
				read.fromOrdinal = cursor.Ordinal
				read.fromElement = cursor.Element
			}
			if j.includes(index) && !yield(read) {
				return
			}
		}
	}
}

// startReaders reads and evaluates objects, until stop is called. With a sort buffer, the
// records to be sorted go into blocks, and are in the returned buffer's chunks without their values.
func (j *Job) startReaders(ctx context.Context, reads iter.Seq[objectRead], memory int, sorter *sortBuffer) (buffer *readAheadBuffer, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	buffer = newReadAheadBuffer(ctx, memory*3/4, memory/4)
	slots := semaphore.NewWeighted(maxOpenObjects)
	maxWeight := int64(maxOpenObjects / min(runtime.GOMAXPROCS(0)+2, 12))
	pool := goroutinePool{tasks: make(chan func())}
	pool.running.Go(func() {
		defer buffer.close()
		defer close(pool.tasks)
		for read := range reads {
			weight := min(1+j.Objects[read.index].Size/bytesPerWeight, maxWeight)
			if slots.Acquire(ctx, weight) != nil {
				return
			}
			r := j.newObjectReader(read, buffer, sorter)
			pool.submit(func() {
				defer slots.Release(weight)
				r.run(ctx)
			})
		}
	})
	return buffer, func() {
		cancel()
		pool.running.Wait()
	}
}

// goroutinePool reuses goroutines, because growing a new stack for each store request is expensive.
type goroutinePool struct {
	tasks   chan func() // closed after the last submit
	running sync.WaitGroup
}

func (p *goroutinePool) submit(first func()) {
	select {
	case p.tasks <- first:
	default:
		p.running.Go(func() {
			first()
			for task := range p.tasks {
				task()
			}
		})
	}
}
