package harness

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// LiveConsumer is a read_committed consumer of a whole topic, with a producer of live records. Those have no headers.
type LiveConsumer struct {
	// Stop closes the producer and the consumer. It is also called when the test ends.
	Stop func()

	d                  *Deployment
	mu                 sync.Mutex
	pending            map[string]time.Time // by key, when each live record that has not arrived was produced
	delays             []time.Duration      // of the live records
	transactionalCount int
}

// StartLiveConsumer produces one live record to topic at each interval.
func (d *Deployment) StartLiveConsumer(topic string, interval time.Duration) *LiveConsumer {
	d.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(d.Broker), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0),
		kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	RequireNoError(d.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var goroutines sync.WaitGroup
	live := &LiveConsumer{d: d, pending: map[string]time.Time{}}
	live.Stop = sync.OnceFunc(func() {
		cancel()
		goroutines.Wait()
		client.Close()
	})
	d.t.Cleanup(live.Stop)
	goroutines.Go(func() {
		ticks := time.Tick(interval)
		for ctx.Err() == nil {
			client.Produce(ctx, live.newRecord(), nil)
			<-ticks
		}
	})
	goroutines.Go(func() {
		for ctx.Err() == nil {
			client.PollFetches(ctx).EachRecord(live.handleRecord)
		}
	})
	return live
}

func (l *LiveConsumer) newRecord() *kgo.Record {
	key := rand.Text()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending[key] = time.Now()
	return kgo.KeyStringRecord(key, "live")
}

func (l *LiveConsumer) handleRecord(record *kgo.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(record.Headers) == 0 {
		l.delays = append(l.delays, time.Since(record.Timestamp))
		delete(l.pending, string(record.Key))
	} else if record.Attrs.IsTransactional() {
		l.transactionalCount++
	}
}

// CountTransactionalRecords returns the number of replayed records that were produced in a transaction.
func (l *LiveConsumer) CountTransactionalRecords() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.transactionalCount
}

// WaitUntilCaughtUp returns once every live record that was produced before the call has arrived.
func (l *LiveConsumer) WaitUntilCaughtUp() {
	l.d.t.Helper()
	calledAt := time.Now()
	l.d.WaitUntil("the live consumer to catch up", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, producedAt := range l.pending {
			if producedAt.Before(calledAt) {
				return false
			}
		}
		return true
	})
}

// MeasureDelays returns the 99th percentile and the maximum delay of the live records that arrive while work runs.
func (l *LiveConsumer) MeasureDelays(work func()) (p99, maximum time.Duration) {
	l.mu.Lock()
	l.delays = nil
	l.mu.Unlock()
	work()
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.delays) == 0 {
		l.d.t.Fatalf("no live record arrived, expected at least one")
	}
	slices.Sort(l.delays)
	return l.delays[len(l.delays)*99/100], slices.Max(l.delays)
}
