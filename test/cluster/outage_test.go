//go:build integration

package cluster

import (
	"context"
	"sync"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

// outageKind is one way to make a broker unavailable, and its inverse.
type outageKind struct {
	name  string
	start func(*stack.Kafka, context.Context) error
	end   func(*stack.Kafka, context.Context) error
}

var (
	stopOutage   = outageKind{"stop", stopBroker, (*stack.Kafka).Restart}
	killOutage   = outageKind{"kill", killBroker, (*stack.Kafka).Restart}
	freezeOutage = outageKind{"freeze", (*stack.Kafka).Freeze, (*stack.Kafka).Unfreeze}
)

func stopBroker(broker *stack.Kafka, _ context.Context) error {
	broker.Stop()
	return nil
}

func killBroker(broker *stack.Kafka, _ context.Context) error {
	broker.Kill()
	return nil
}

// startOutage returns once the cluster has fenced broker. endOutage returns once broker is in sync and
// leads its partitions again. It is also called when the test ends, so that a failure leaves the cluster usable.
func (d *deployment) startOutage(kind outageKind, broker *stack.Kafka) (endOutage func()) {
	d.t.Helper()
	ctx := context.Background() // t.Context ends before the cleanup
	harness.RequireNoError(d.t, kind.start(broker, ctx))
	restoreBroker := sync.OnceValue(func() error {
		if err := kind.end(broker, ctx); err != nil {
			return err
		}
		if err := d.kafka.WaitUntilInSync(ctx); err != nil {
			return err
		}
		return d.kafka.ElectPreferredLeaders(ctx)
	})
	endOutage = func() { harness.RequireNoError(d.t, restoreBroker()) }
	d.t.Cleanup(endOutage)
	harness.RequireNoError(d.t, d.kafka.WaitUntilFenced(ctx, broker))
	return endOutage
}
