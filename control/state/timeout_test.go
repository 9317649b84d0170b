package state

import (
	"testing"
	"time"
)

func TestAdaptiveTimeout_DoublesToLimitAndFallsToHeadroom(t *testing.T) {
	timeout := newAdaptiveTimeout(10 * time.Second)
	for _, expected := range []time.Duration{3 * time.Second, 6 * time.Second, 10 * time.Second, 10 * time.Second} {
		timeout.recordExpiry()
		if timeout.current != expected {
			t.Fatalf("the timeout is %v after an expiry, expected %v", timeout.current, expected)
		}
	}
	for _, window := range []struct{ slowestCommit, expected time.Duration }{
		{3 * time.Second, 10 * time.Second},
		{1500 * time.Millisecond, 3 * time.Second},
		{900 * time.Millisecond, 3 * time.Second},
		{time.Millisecond, minTransactionTimeout},
		{time.Millisecond, minTransactionTimeout},
	} {
		previous := timeout.current
		isLowered := timeout.recordCommit(window.slowestCommit)
		for range timeoutWindowSize - 1 {
			isLowered = timeout.recordCommit(time.Millisecond)
		}
		if timeout.current != window.expected || isLowered != (window.expected < previous) {
			t.Errorf("the timeout is %v (lowered: %t) after a commit of %v, expected %v", timeout.current, isLowered, window.slowestCommit, window.expected)
		}
	}
}
