package preview

import (
	"context"
	"time"

	"github.com/eventreplay/replay/config"
)

// estimateTimeout limits how long an estimate delays the prompt.
const estimateTimeout = 3 * time.Second

// Estimate is the number of events that a run would deliver, according to the catalog or the archive's index.
type Estimate struct {
	// EventCount covers KnownObjectCount of the run's ObjectCount objects.
	EventCount                    int64
	KnownObjectCount, ObjectCount int
	// IsUpperBound is set if the run has a scope or option that removes events which the summaries count.
	IsUpperBound bool
}

// Estimator returns the estimate for a spec, or nil if nothing is known about its source.
type Estimator func(ctx context.Context, spec *config.Spec) *Estimate

// AddEstimate sets p.Estimate, unless estimate takes longer than estimateTimeout, or the run continues an existing one.
func (p *Preview) AddEstimate(ctx context.Context, spec *config.Spec, estimate Estimator) {
	if p.Existing != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, estimateTimeout)
	defer cancel()
	results := make(chan *Estimate, 1)
	go func() { results <- estimate(ctx, spec) }() // a store's search for credentials ignores ctx
	select {
	case p.Estimate = <-results:
	case <-ctx.Done():
	}
}
