package executor

import (
	"context"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/control/verification"
	"github.com/eventreplay/replay/internal/lists"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
)

func (x *execution) newVerifier() *verification.Verifier {
	return &verification.Verifier{Cluster: x.Cluster, Run: x.Run, FailuresTopic: x.Settings.Namespace.Name(state.FailuresTopic)}
}

// planVerification adds to a new plan what verify.group needs.
func (x *execution) planVerification(ctx context.Context, plan *producer.Plan) (err error) {
	if x.Run.Spec.Verify != nil && x.destination.Capabilities().Delivers {
		plan.Verification, err = x.newVerifier().Prepare(ctx)
	}
	return err
}

// verify is the whole attempt at a run that has committed all its events.
func (x *execution) verify(ctx context.Context) error {
	rules, err := x.compileRules(lists.Suppression{})
	if err != nil {
		return err
	}
	verifier := x.newVerifier()
	verifier.Mapping = rules.Mapping()
	x.watchdog.SetWait(metrics.WaitVerify, "")
	keys := state.RunKeys(x.Run.ID)
	return verifier.Wait(ctx, keys.Plan().GetOrZero(x.View).Verification, func(status *schema.Verification) error {
		return state.CommitWithRetries(ctx, x.Writer, keys.Verification().Set(status))
	})
}
