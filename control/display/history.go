package display

import (
	"strings"

	"github.com/eventreplay/replay/internal/schema"
)

// FormatHistoryCommand returns the command of entry with its argument.
func FormatHistoryCommand(entry *schema.HistoryEntry) string {
	switch {
	case entry.Rate != 0:
		return entry.Command + " " + entry.Rate.String()
	case entry.NewRunID != "":
		return entry.Command + " as " + entry.NewRunID
	}
	return entry.Command
}

// FormatHistoryReason returns the reason of entry, and why it was refused, if it was.
func FormatHistoryReason(entry *schema.HistoryEntry) string {
	if entry.Error == "" {
		return entry.Reason
	}
	return strings.TrimSpace(entry.Reason + " (refused: " + entry.Error + ")")
}

// FormatSubmitter is shorter than [schema.Sender.String].
func FormatSubmitter(sender schema.Sender) string {
	if sender.User != "" {
		sender.Principal = ""
	}
	return sender.String()
}
