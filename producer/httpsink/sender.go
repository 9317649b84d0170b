package httpsink

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/producer"
)

const (
	// After maxAttempts at one request, or a Retry-After longer than maxRetryAfterWait, the commit
	// loop takes over the retries, because it reports the wait and obeys a pause.
	maxAttempts       = 4
	maxRetryAfterWait = time.Second
	// maxInitialRefusals refused events before any accepted one mean that the settings are wrong, and not the events.
	maxInitialRefusals = 100
)

// sender sends the requests of one attempt at a run. It is safe for concurrent use.
type sender struct {
	runID    string
	endpoint *endpoint
	metrics  *metrics.Metrics

	hasDelivered atomic.Bool
	refusedCount atomic.Int64

	mu sync.Mutex
	// No request starts before notBefore, which throttleErr's Retry-After gave.
	notBefore   time.Time
	throttleErr error
}

func newSender(runID string, endpoint *endpoint, m *metrics.Metrics) *sender {
	return &sender{runID: runID, endpoint: endpoint, metrics: m}
}

// sendSequence removes each request from pending once the endpoint has accepted or refused its events.
func (s *sender) sendSequence(ctx context.Context, pending *sequence, events []record.Record) error {
	for len(pending.requests) > 0 {
		first := pending.requests[0]
		err := s.sendWithRetries(ctx, first, events)
		failure, isStatusErr := errors.AsType[*statusError](err)
		switch {
		case err == nil:
			s.hasDelivered.Store(true)
			pending.requests = pending.requests[1:]
		case !isStatusErr || !failure.refusesContent():
			return err
		case len(first.eventIndexes) > 1:
			pending.splitFirstRequest()
		case s.refusedCount.Add(1) >= maxInitialRefusals && !s.hasDelivered.Load():
			return fmt.Errorf("%w; that was the answer to each of the first %d events, so check the sink's url, protocol and writeKeys", err, maxInitialRefusals)
		default:
			pending.refusals = append(pending.refusals, newRefusal(first.eventIndexes[0], failure))
			pending.requests = pending.requests[1:]
		}
	}
	return nil
}

func newRefusal(eventIndex int, failure *statusError) producer.Refusal {
	decision := record.SinkRefused
	if failure.statusCode == http.StatusRequestEntityTooLarge {
		decision = record.TooLarge
	}
	return producer.Refusal{Index: eventIndex, Decision: decision, Detail: failure.Error()}
}

func (s *sender) sendWithRetries(ctx context.Context, r *request, events []record.Record) error {
	content := s.endpoint.encodeRequest(s.runID, r, events)
	attemptCount := 0
	policy := retry.Policy{IsRetryable: func(err error) bool { return attemptCount < maxAttempts && errors.Is(err, retry.ErrRetryable) }}
	return retry.Do(ctx, policy, func() error {
		attemptCount++
		if err := s.waitForRetryAfter(ctx); err != nil {
			attemptCount = maxAttempts
			return err
		}
		start := time.Now()
		err := s.endpoint.post(ctx, content)
		s.metrics.ObserveHTTPRequest(classifyResult(err), time.Since(start))
		s.recordRetryAfter(err)
		return err
	})
}

// waitForRetryAfter returns a retryable error, without waiting, if the wait exceeds maxRetryAfterWait.
func (s *sender) waitForRetryAfter(ctx context.Context) error {
	s.mu.Lock()
	notBefore := s.notBefore
	throttleErr := s.throttleErr
	s.mu.Unlock()
	remaining := time.Until(notBefore)
	switch {
	case remaining <= 0:
		return nil
	case remaining > maxRetryAfterWait:
		return fmt.Errorf("%w; its Retry-After allows the next request at %s", throttleErr, notBefore.UTC().Format(time.RFC3339))
	}
	return retry.Sleep(ctx, remaining)
}

func (s *sender) recordRetryAfter(err error) {
	failure, isStatusErr := errors.AsType[*statusError](err)
	if !isStatusErr || !failure.isRetryable() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if failure.retryAt.After(s.notBefore) {
		s.notBefore = failure.retryAt
		s.throttleErr = err
	}
}

func classifyResult(err error) string {
	failure, isStatusErr := errors.AsType[*statusError](err)
	switch {
	case err == nil:
		return metrics.HTTPAccepted
	case isStatusErr && failure.statusCode == http.StatusTooManyRequests:
		return metrics.HTTPThrottled
	case isStatusErr && failure.refusesContent():
		return metrics.HTTPRefused
	}
	return metrics.HTTPFailed
}
