package config

import (
	"cmp"
	"time"
)

const defaultVerifyTimeout = 15 * time.Minute

// Verify makes a run onto a topic wait, after its last commit, until a consumer group has processed its records.
type Verify struct {
	// Group is the consumer group that delivers the events to their destination.
	Group string `json:"group"`
	// Timeout ends the wait, and makes the run partial; the default is 15m.
	Timeout Duration `json:"timeout,omitempty"`
}

// GetTimeout returns Timeout or its default.
func (v *Verify) GetTimeout() time.Duration {
	return cmp.Or(time.Duration(v.Timeout), defaultVerifyTimeout)
}

func (v *Verify) validate() error {
	return require(v == nil || !isBlank(v.Group), "verify.group", "is required to verify a run (--verify-group)")
}
