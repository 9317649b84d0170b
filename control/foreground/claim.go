package foreground

import (
	"cmp"
	"context"
	"math"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/duplicate"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/control/supervisor"
	"github.com/eventreplay/replay/internal/schema"
)

// admitNewRun validates run and claims its id. applied is the leader's position, read before the run was looked up in view.
func admitNewRun(ctx context.Context, view *state.View, s *supervisor.Supervisor, run *schema.Run, applied schema.ControlPosition) error {
	if err := s.Scheduler.Validator.ValidateRun(run); err != nil {
		return err
	}
	detector := s.Scheduler.Duplicates
	// The scheduler checks again. This check spares a refused run its claim.
	if err := detector.Check(run, math.MaxInt64); err != nil {
		return err
	}
	position, err := s.Commands.PublishClaim(ctx, run.ID, detector.ComputeFingerprint(run))
	if err != nil {
		return err
	}
	s.Scheduler.SetPosition(position)
	if !schema.MayBeSameTopic(applied.TopicID, position.TopicID) {
		applied.Offset = 0
	}
	if applied.Offset >= position.Offset || state.RunKeys(run.ID).Claim().Exists(view) {
		return nil
	}
	return readPendingCommands(ctx, s.Commands, detector, run.ID, applied.Offset, position.Offset)
}

// readPendingCommands passes the runs that are requested from startOffset up to claimOffset to detector. It fails if the
// service was the first to be asked for runID. The leader reads the same commands in the same order, so the two agree.
func readPendingCommands(ctx context.Context, commands *command.Topic, detector *duplicate.Detector, runID string, startOffset, claimOffset int64) error {
	isClaimed := false
	for received, err := range commands.ReadToEnd(ctx, startOffset) {
		if err != nil || received.Offset >= claimOffset {
			return err
		}
		switch {
		case received.DecodeErr != nil:
		case received.RequestedRunID() != runID:
			addPendingCommand(detector, received)
		case received.Type == command.Claim:
			isClaimed = true
		case !isClaimed:
			return config.Invalid("run id", "%s was submitted to the service first; follow it with `replayctl wait`, or choose another", runID)
		}
	}
	return nil
}

func addPendingCommand(detector *duplicate.Detector, received command.Received) {
	switch received.Type {
	case command.Claim:
		detector.AddClaim(received.RunID, received.ToClaim())
	case command.Create:
		id := cmp.Or(received.RunID, received.Replay.DefaultRunID(received.PublishedAt))
		claim := received.ToClaim()
		claim.Fingerprint = detector.ComputeFingerprint(schema.NewRun(id, schema.Service, received.Replay, received.PublishedAt))
		detector.AddClaim(id, claim)
	case command.Cancel:
		detector.RemoveClaim(received.RunID)
	default:
	}
}
