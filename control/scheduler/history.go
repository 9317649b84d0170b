package scheduler

import (
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// AppendHistory adds entry to the history of a run, in the next commit.
func (s *Scheduler) AppendHistory(runID string, entry schema.HistoryEntry) {
	history := s.changedHistories[runID]
	if history == nil {
		history = state.RunKeys(runID).History(s.Owner).GetOrZero(s.View)
		s.changedHistories[runID] = history
	}
	history.Append(entry)
}

// recordCommand adds a valid command to the history of the run that it names. refusal is nil if the command was applied.
// A command that created a run is not added, because that run's record holds its attribution.
func (s *Scheduler) recordCommand(received command.Received, refusal error) {
	isRefusedRetry := received.Type == command.Retry && refusal != nil
	if !received.Type.IsRunControl() && !isRefusedRetry {
		return
	}
	runID := received.RunID
	if run := s.findRunByName(runID); run != nil {
		runID = run.ID
	} else if !s.isClaimed(runID) {
		return
	}
	s.AppendHistory(runID, received.ToHistoryEntry(s.position.TopicID, refusal))
}
