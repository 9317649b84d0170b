package schema

import (
	"time"

	"github.com/eventreplay/replay/config"
)

// Export is the record of one process of a foreground run whose checkpoint is not in Kafka: a run into a directory, or
// from objects to an HTTP sink. It serves only as an audit trail, and does not reserve the run id.
type Export struct {
	RunID string `json:"run_id"`
	// CreatedAt is the same for the processes of one run, and differs between runs with the same id.
	CreatedAt        time.Time `json:"created_at"`
	ProcessStartedAt time.Time `json:"process_started_at"`
	UpdatedAt        time.Time `json:"updated_at"`
	// Attribution is that of this process, and Submission that of the run's first.
	Attribution
	Submission Attribution `json:"submission,omitzero"`

	State          State       `json:"state"`
	Error          string      `json:"error,omitempty"`
	Fault          Fault       `json:"fault,omitempty"`
	Counters       RunCounters `json:"counters"`
	Progress       float64     `json:"progress"`
	RunningSeconds float64     `json:"running_seconds"`

	RetryOf  string `json:"retry_of,omitempty"`
	Source   string `json:"source"`
	Output   string `json:"output,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
	// Spec is nil after runRetention.
	Spec *config.Spec `json:"spec,omitempty"`
}
