package scheduler

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
)

const maxCommandsPerCommit = 500

// HandleCommand applies or refuses one command, and advances the position, so that no command is applied twice.
// If it returns true, the caller must commit the changes before the next command.
func (s *Scheduler) HandleCommand(received command.Received, now time.Time) (needsCommit bool) {
	if received.Offset < s.position.Offset {
		return false
	}
	s.position.Offset = received.Offset + 1
	s.positionChanged = true
	if s.Owner == schema.Foreground {
		s.handleForegroundCommand(received, now)
		return false
	}
	err := received.DecodeErr
	if err == nil {
		err = s.applyCommand(received, now)
		s.recordCommand(received, err)
	}
	if err != nil {
		s.refuseCommand(received, err, now)
		return false
	}
	s.changes.Applied = append(s.changes.Applied, received)
	// Later commands look up secrets and claims in the view.
	isLookedUp := received.Secret != nil || received.Type == command.Claim
	return isLookedUp || len(s.changes.Applied) >= maxCommandsPerCommit
}

func (s *Scheduler) handleForegroundCommand(received command.Received, now time.Time) {
	run := s.findRunByName(received.RunID)
	if received.DecodeErr != nil || !slices.Contains(s.active, run) {
		return
	}
	s.saveRun(run) // commits the position even if nothing else changes
	if received.Type.IsRunControl() {
		refusal := s.controlRun(run, received.Command, now) // the sender sees a refusal in the run's state
		s.recordCommand(received, refusal)
	}
}

// findRunByName accepts a run id or a workflow name.
func (s *Scheduler) findRunByName(name string) *schema.Run {
	if run := s.findRun(name); run != nil {
		return run
	}
	return s.findRun(strings.TrimPrefix(name, schema.WorkflowPrefix))
}

func (s *Scheduler) isClaimed(id string) bool { return state.RunKeys(id).Claim().Exists(s.View) }

func (s *Scheduler) isTaken(id string) bool { return s.findRun(id) != nil || s.isClaimed(id) }

func (s *Scheduler) applyCommand(c command.Received, now time.Time) error {
	switch c.Type {
	case command.Create:
		run := schema.NewRun(s.chooseRunID(c), schema.Service, c.Replay, c.PublishedAt)
		run.Submission = c.Attribution
		return s.Enqueue(run, c.Offset)
	case command.RecordExport:
		s.AddEntry(state.NewExportEntry(c.Export))
		return nil
	case command.Claim:
		if run := s.findRun(c.RunID); run == nil || run.Owner == schema.Foreground {
			s.AddEntry(state.RunKeys(c.RunID).Claim().Set(new(c.ToClaim())))
		}
		return nil
	case command.PutSecret:
		return s.putSecret(c)
	case command.DeleteSecret:
		return s.deleteSecret(c.Secret.ID)
	}
	run := s.findRunByName(c.RunID)
	isServiceRun := run != nil && run.Owner == schema.Service
	switch {
	case run == nil && !s.isClaimed(c.RunID):
		return fmt.Errorf("cannot %s run %q: there is no such run", c.Type, text.Truncate(c.RunID, 120))
	case isServiceRun && c.Type == command.Retry:
		return s.retryRun(run, c)
	case isServiceRun && c.Type == command.Resume:
		return s.resumeRun(run, c, now)
	case isServiceRun:
		return s.controlRun(run, c.Command, now)
	case c.Type == command.Retry:
		return fmt.Errorf("run %s belongs to `replayctl run`; `replayctl retry` retries it in the foreground", c.RunID)
	case c.Type == command.Cancel && run != nil:
		s.requestCancel(run, c.Offset, now)
	}
	return nil // the foreground process reads the command itself
}

// requestCancel stores a cancel command for a foreground run, in case the run has no process that reads it.
func (s *Scheduler) requestCancel(run *schema.Run, commandOffset int64, now time.Time) {
	keys := state.RunKeys(run.ID)
	applied := keys.ControlPosition().GetOrZero(s.View)
	precedesRun := schema.MayBeSameTopic(applied.TopicID, s.position.TopicID) && applied.Offset > commandOffset
	if run.CanContinue() && !precedesRun {
		s.AddEntry(keys.CancelRequest().Set(&schema.CancelRequest{At: now}))
	}
}

// chooseRunID returns the requested id, or else the first free default id from the command's timestamp on.
func (s *Scheduler) chooseRunID(c command.Received) string {
	if c.RunID != "" {
		return c.RunID
	}
	for timestamp := c.PublishedAt; ; timestamp = timestamp.Add(time.Millisecond) {
		if id := c.Replay.DefaultRunID(timestamp); !s.isTaken(id) {
			return id
		}
	}
}

// Enqueue validates a run and appends it to the queue. It does nothing if the run exists with the same spec.
func (s *Scheduler) Enqueue(run *schema.Run, commandOffset int64) error {
	if known := s.findRun(run.ID); known != nil {
		return known.CheckSameSpec(run.SpecDigest)
	}
	if s.Owner == schema.Service && s.isClaimed(run.ID) {
		return config.Invalid("run id", "%s is taken by `replayctl run`; choose another", run.ID)
	}
	if err := s.Validator.ValidateRun(run); err != nil {
		return err
	}
	if err := s.Duplicates.Check(run, commandOffset); err != nil {
		return err
	}
	s.Duplicates.AddRun(run)
	s.lastSequence++
	run.Sequence = s.lastSequence
	run.CommandOffset = commandOffset
	s.recordChange(run, "")
	return nil
}

func (s *Scheduler) retryRun(original *schema.Run, c command.Received) error {
	retry, err := original.NewRetry(cmp.Or(c.NewRunID, schema.DefaultRetryID(original.ID)), c.PublishedAt)
	if err != nil {
		return err
	}
	retry.Submission = c.Attribution
	if err := s.Enqueue(retry, c.Offset); err != nil {
		return err
	}
	original.RetriedBy = retry.ID
	s.saveRun(original)
	return nil
}

func (s *Scheduler) resumeRun(run *schema.Run, c command.Received, now time.Time) error {
	if err := s.Duplicates.CheckResume(run, c.Offset); err != nil {
		return err
	}
	return s.controlRun(run, c.Command, now)
}

// controlRun applies a pause, resume, cancel or throttle.
func (s *Scheduler) controlRun(run *schema.Run, c *command.Command, now time.Time) error {
	previousState := run.State
	if err := c.ApplyTo(run, now); err != nil {
		return err
	}
	if previousState == schema.Failed && run.State == schema.Queued {
		run.RejectedAtResume = s.View.ReadCounters(run).Events.Rejected
	}
	if run.State != previousState || c.Type == command.Throttle {
		s.recordChange(run, previousState)
	}
	return nil
}

func (s *Scheduler) putSecret(c command.Received) error {
	secret := c.Secret
	ciphertext, err := base64.StdEncoding.DecodeString(secret.Ciphertext)
	if err != nil {
		return config.Invalid("secret.ciphertext", "is not base64")
	}
	keys, err := s.Validator.ValidateSecret(secret.ID, ciphertext)
	if err != nil {
		return err
	}
	stored := &schema.EncryptedSecret{ID: secret.ID, Description: secret.Description, Keys: keys, Ciphertext: ciphertext, UpdatedAt: c.PublishedAt}
	stored.Attribution = c.Attribution
	s.AddEntry(state.SecretKey(secret.ID).Set(stored))
	return nil
}

func (s *Scheduler) deleteSecret(id string) error {
	if !state.SecretKey(id).Exists(s.View) {
		return fmt.Errorf("there is no stored secret %q", id)
	}
	s.AddEntry(state.SecretKey(id).Delete())
	return nil
}

// refuseCommand stores why a command had no effect. The command itself is not stored, because it may hold a credential.
func (s *Scheduler) refuseCommand(c command.Received, cause error, now time.Time) {
	id := c.RunID
	if c.Type != command.Create || config.CheckRunID("", id) != nil || s.isTaken(id) {
		id = command.FormatRefusalID(schema.ControlPosition{TopicID: s.position.TopicID, Offset: c.Offset})
	}
	refusal := &schema.Run{ID: id, Owner: schema.Service, State: schema.Invalid, CommandOffset: c.Offset, CreatedAt: c.PublishedAt, FinishedAt: now}
	refusal.Submission = c.Attribution
	refusal.RefusedCommand = text.Truncate(string(c.Type), 40)
	refusal.Error, refusal.Fault = schema.DescribeError(cause)
	s.AddEntry(state.RunKeys(id).Refusal().Set(refusal))
	s.changes.Refusals = append(s.changes.Refusals, refusal)
}
