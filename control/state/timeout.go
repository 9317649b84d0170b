package state

import "time"

const (
	// minTransactionTimeout limits how long a dead writer, or one unavailable partition, blocks live consumers.
	minTransactionTimeout = 1500 * time.Millisecond
	// timeoutWindowSize is the number of commits in sequence from which a lower timeout is computed.
	timeoutWindowSize = 5
	// timeoutHeadroom is the ratio of a lowered timeout to the slowest of those commits.
	timeoutHeadroom = 2
)

// adaptiveTimeout is a writer's transaction timeout. The writer abandons a commit after it, and declares it to
// Kafka, from where the replicas read it. They therefore never abort a commit that its writer still waits for.
type adaptiveTimeout struct {
	current time.Duration
	limit   time.Duration

	commitCount   int // in the current window
	slowestCommit time.Duration
}

func newAdaptiveTimeout(limit time.Duration) adaptiveTimeout {
	return adaptiveTimeout{current: minTransactionTimeout, limit: max(limit, minTransactionTimeout)}
}

// recordExpiry doubles the timeout, up to the limit, so that a transaction on a slow cluster eventually commits.
func (t *adaptiveTimeout) recordExpiry() {
	t.current = min(2*t.current, t.limit)
	t.resetWindow()
}

// recordCommit reports whether it lowered the timeout. A change needs a new connection, so it ignores a small one.
func (t *adaptiveTimeout) recordCommit(duration time.Duration) (isLowered bool) {
	t.commitCount++
	t.slowestCommit = max(t.slowestCommit, duration)
	if t.commitCount < timeoutWindowSize {
		return false
	}
	sufficient := max(minTransactionTimeout, timeoutHeadroom*t.slowestCommit)
	t.resetWindow()
	isWorthwhile := sufficient <= t.current/2 || sufficient == minTransactionTimeout
	if !isWorthwhile || sufficient == t.current {
		return false
	}
	t.current = sufficient
	return true
}

func (t *adaptiveTimeout) resetWindow() {
	t.commitCount = 0
	t.slowestCommit = 0
}
