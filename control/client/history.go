package client

import (
	"cmp"

	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// ListHistory returns the commands for a run that [Client.FindRun] has found, oldest first: the one that
// created it, and the latest [schema.MaxHistoryEntries] others. Their text is as the senders wrote it, unescaped.
func (c *Client) ListHistory(run *schema.Run) []schema.HistoryEntry {
	var history *schema.History
	if run.IsExport {
		history = c.readExportHistory(run)
	} else {
		history = c.readRunHistory(run)
	}
	if len(history.Entries) > 0 {
		history.Entries[0].OmittedCount = history.TotalCount - len(history.Entries)
	}
	entries := append([]schema.HistoryEntry{describeCreation(run)}, history.Entries...)
	for i := range entries {
		entries[i].Position = nil
	}
	return entries
}

func describeCreation(run *schema.Run) schema.HistoryEntry {
	entry := schema.HistoryEntry{At: run.CreatedAt, Command: string(command.Create), Attribution: run.Submission}
	switch {
	case run.State == schema.Invalid:
		entry.Command = cmp.Or(run.RefusedCommand, "unknown")
		entry.Error = run.Error
	case run.RetryOf != "":
		entry.Command = string(command.Retry)
	case run.Owner == schema.Foreground:
		entry.Command = schema.RunCommand
	}
	return entry
}

func (c *Client) readRunHistory(run *schema.Run) *schema.History {
	keys := state.RunKeys(run.ID)
	// The foreground process's entries take precedence, because only it knows whether it refused a command.
	history := keys.History(schema.Foreground).GetOrZero(c.View)
	history.Merge(keys.History(schema.Service).GetOrZero(c.View))

	retryID := cmp.Or(run.RetriedBy, schema.DefaultRetryID(run.ID))
	if retry := state.RunKeys(retryID).Record().Get(c.View); retry != nil && retry.RetryOf == run.ID {
		addRetryEntry(history, retry)
	}
	return history
}

// readExportHistory omits the other exports that have used the run's id.
func (c *Client) readExportHistory(run *schema.Run) *schema.History {
	history := new(schema.History)
	for _, export := range c.View.ListExports(run.ID) {
		if export.CreatedAt.Equal(run.CreatedAt) && !export.ProcessStartedAt.Equal(run.CreatedAt) {
			history.Append(schema.HistoryEntry{At: export.ProcessStartedAt, Command: schema.ContinueCommand, Attribution: export.Attribution})
		}
	}
	retry := c.findLatestExport(schema.DefaultRetryID(run.ID))
	if retry != nil && retry.RetryOf == run.ID && retry.CreatedAt.After(run.CreatedAt) {
		addRetryEntry(history, convertExport(retry))
	}
	return history
}

func addRetryEntry(history *schema.History, retry *schema.Run) {
	entry := describeCreation(retry)
	entry.NewRunID = retry.ID
	history.Merge(&schema.History{Entries: []schema.HistoryEntry{entry}})
}
