// Package watchdog measures what an attempt at a run waits on, and fails the attempt when it stalls.
package watchdog

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventreplay/replay/internal/metrics"
)

// StallTimeout is how long an attempt may make no progress, unless its wait is intentional.
const StallTimeout = 30 * time.Minute

const sampleInterval = 500 * time.Millisecond

// Watchdog is safe for concurrent use.
type Watchdog struct {
	waitSeconds *prometheus.CounterVec

	mu           sync.Mutex
	timeout      time.Duration
	cause        string
	causeSince   time.Time
	waited       map[string]time.Duration // by cause, since the last sample
	details      map[string]string        // by cause
	lastProgress time.Time
}

// New returns a watchdog that adds the time of each wait to waitSeconds, by cause.
func New(waitSeconds *prometheus.CounterVec) *Watchdog {
	now := time.Now()
	return &Watchdog{
		waitSeconds:  waitSeconds,
		timeout:      StallTimeout,
		cause:        metrics.WaitSource,
		causeSince:   now,
		waited:       map[string]time.Duration{},
		details:      map[string]string{},
		lastProgress: now,
	}
}

// IsIntentional reports whether a waiting_on value is a pause, backpressure, or a wait for another run or a consumer, which is never a stall.
func IsIntentional(waitingOn string) bool {
	cause, _, _ := strings.Cut(waitingOn, ":")
	switch cause {
	case metrics.WaitPaused, metrics.WaitProtect, metrics.WaitLedger, metrics.WaitVerify:
		return true
	}
	return false
}

// SetWait records that the attempt waits on cause from now on. detail may be empty.
func (w *Watchdog) SetWait(cause, detail string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.accumulateWait()
	w.cause = cause
	w.details[cause] = detail
}

// RecordProgress restarts the stall timeout.
func (w *Watchdog) RecordProgress() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastProgress = time.Now()
}

// Delegate is for an attempt whose work is done by other attempts, with their own watchdogs. It stops the
// reports and metrics, and extends the timeout by a minute, so that their more specific errors come first.
func (w *Watchdog) Delegate() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waitSeconds = nil
	w.timeout = StallTimeout + time.Minute
}

// Run calls work with a context that is cancelled on a stall, and returns the error of work or the cause of
// the cancellation. It calls report, which may block, whenever the longest wait of a sample interval changes.
func (w *Watchdog) Run(ctx context.Context, report func(ctx context.Context, waitingOn string), work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	changes := make(chan string)
	var goroutines sync.WaitGroup
	goroutines.Go(func() {
		defer close(changes)
		cancel(w.monitor(ctx, changes))
	})
	goroutines.Go(func() {
		for waitingOn := range changes {
			report(ctx, waitingOn)
		}
	})
	defer goroutines.Wait()
	defer cancel(nil)

	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// monitor returns an error on a stall, and nil when ctx ends.
func (w *Watchdog) monitor(ctx context.Context, changes chan<- string) error {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	reported := ""
	for {
		select {
		case <-ctx.Done():
			_, _ = w.takeSample() // adds the last wait to the metric
			return nil
		case <-ticker.C:
		}
		waitingOn, err := w.takeSample()
		if err != nil {
			return err
		}
		if waitingOn == reported || waitingOn == "" {
			continue
		}
		select {
		case changes <- waitingOn:
			reported = waitingOn
		default: // the previous report is in progress
		}
	}
}

// takeSample returns the longest wait since the last sample, or "" after Delegate.
func (w *Watchdog) takeSample() (waitingOn string, stall error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.accumulateWait()
	defer clear(w.waited)
	for cause, duration := range w.waited {
		if duration > w.waited[waitingOn] {
			waitingOn = cause
		}
	}
	if detail := w.details[waitingOn]; detail != "" {
		waitingOn += ": " + detail
	}
	if time.Since(w.lastProgress) > w.timeout {
		stall = fmt.Errorf("no progress for %v, waiting on %s", w.timeout, waitingOn)
	}
	if w.waitSeconds == nil {
		return "", stall
	}
	for cause, duration := range w.waited {
		w.waitSeconds.WithLabelValues(cause).Add(duration.Seconds())
	}
	return waitingOn, stall
}

func (w *Watchdog) accumulateWait() {
	now := time.Now()
	w.waited[w.cause] += now.Sub(w.causeSince)
	w.causeSince = now
	if IsIntentional(w.cause) {
		w.lastProgress = now
	}
}
