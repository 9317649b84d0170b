package console

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// loadWait is how long a page waits for a load before it shows the earlier result, or that it is loading.
	loadWait    = 200 * time.Millisecond
	loadTimeout = 5 * time.Minute
	// maxLoads limits the keys of a loader, and maxConcurrentLoads its loads in progress.
	maxLoads           = 16
	maxConcurrentLoads = 2
	// idleFactor is the least ratio of a result's lifetime to the duration of its load.
	idleFactor = 4
)

// loader runs slow queries in the background, and caches their results. Requests with one key share one query.
type loader[V any] struct {
	tasks  *taskGroup
	maxAge time.Duration
	slots  chan struct{}

	mutex sync.Mutex
	// loads is in order of last use.
	loads []*load[V]
}

// load is the state of one key. The loader's mutex guards it.
type load[V any] struct {
	key    string
	result loadResult[V]
	// finished is closed when the latest query ends, and cancel ends it.
	finished  chan struct{}
	cancel    context.CancelFunc
	expiresAt time.Time
}

// loadResult is the outcome of the latest query that has ended. LoadedAt is zero if none has.
type loadResult[V any] struct {
	Value     V
	Err       error
	LoadedAt  time.Time
	IsLoading bool
}

func newLoader[V any](tasks *taskGroup, maxAge time.Duration) *loader[V] {
	return &loader[V]{tasks: tasks, maxAge: maxAge, slots: make(chan struct{}, maxConcurrentLoads)}
}

// start calls query in the background, unless key has a fresh result or a query in progress. The returned
// function waits for the query until its context ends.
func (l *loader[V]) start(key string, query func(context.Context) (V, error)) (wait func(context.Context) loadResult[V]) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	current := l.useLoad(key)
	if !current.result.IsLoading && time.Now().After(current.expiresAt) {
		l.startQuery(current, query)
	}
	finished := current.finished
	return func(ctx context.Context) loadResult[V] {
		select {
		case <-finished:
		case <-ctx.Done():
		}
		l.mutex.Lock()
		defer l.mutex.Unlock()
		return current.result
	}
}

// useLoad finds or adds the load of key, and evicts the least recently used.
func (l *loader[V]) useLoad(key string) *load[V] {
	current := &load[V]{key: key}
	if i := slices.IndexFunc(l.loads, func(known *load[V]) bool { return known.key == key }); i >= 0 {
		current = l.loads[i]
		l.loads = slices.Delete(l.loads, i, i+1)
	}
	l.loads = append(l.loads, current)
	if len(l.loads) > maxLoads {
		l.loads[0].cancel()
		l.loads = slices.Delete(l.loads, 0, 1)
	}
	return current
}

func (l *loader[V]) startQuery(current *load[V], query func(context.Context) (V, error)) {
	ctx, cancel := context.WithTimeout(l.tasks.ctx, loadTimeout)
	current.cancel = cancel
	current.finished = make(chan struct{})
	current.result.IsLoading = true
	l.tasks.start(func(context.Context) {
		defer cancel()
		l.slots <- struct{}{}
		startedAt := time.Now()
		value, err := query(ctx)
		<-l.slots
		l.mutex.Lock()
		defer l.mutex.Unlock()
		current.result = loadResult[V]{Value: value, Err: err, LoadedAt: startedAt}
		lifetime := l.maxAge
		if err == nil {
			lifetime = max(lifetime, idleFactor*time.Since(startedAt))
		}
		current.expiresAt = time.Now().Add(lifetime)
		close(current.finished)
	})
}
