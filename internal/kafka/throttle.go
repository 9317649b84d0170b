package kafka

import (
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ThrottleTracker is a hook that records when a broker's quota throttles a producer. It is safe for concurrent use.
type ThrottleTracker struct {
	mu sync.Mutex
	// interval is the length of the throttle that ends last, at endsAt.
	interval time.Duration
	endsAt   time.Time
}

var _ kgo.HookBrokerThrottle = (*ThrottleTracker)(nil)

// OnBrokerThrottle implements [kgo.HookBrokerThrottle].
func (t *ThrottleTracker) OnBrokerThrottle(_ kgo.BrokerMetadata, interval time.Duration, isAfterResponse bool) {
	endsAt := time.Now()
	if isAfterResponse {
		endsAt = endsAt.Add(interval)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if endsAt.After(t.endsAt) {
		t.interval = interval
		t.endsAt = endsAt
	}
}

// DescribeTimeout returns the error for requests that have just exceeded timeout. It names
// the quota if a throttle lasted into the second half of that time.
func (t *ThrottleTracker) DescribeTimeout(timeout time.Duration) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.endsAt) > timeout/2 {
		return fmt.Errorf("no answer from Kafka within %v", timeout)
	}
	return fmt.Errorf("a Kafka quota throttled the producer for %v, and the transaction exceeded %v; lower the run's rate, or raise producer_byte_rate for this user or kafka.clientId",
		t.interval, timeout)
}
