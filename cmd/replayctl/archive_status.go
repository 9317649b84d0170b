package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/retention"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/status"
	"github.com/eventreplay/replay/internal/text"
)

// archiveStatus is the output of `archive status`.
type archiveStatus struct {
	*status.Report
	// Pins is nil if the state cannot be read.
	Pins []retention.Pin `json:"pins"`
}

func (a *app) printArchiveStatus(ctx context.Context, deps *control.Dependencies, opened *archive.Archive) error {
	coverage, err := status.ReadReport(ctx, opened, deps.Settings, deps.ProbeLiveTopics(ctx))
	if err != nil {
		return err
	}
	var output table
	output.addField("archive", coverage.URL)
	addCoverageFields(&output, "events", "write keys", &coverage.Events)
	for _, topic := range coverage.Topics {
		name := topic.Topic
		if !topic.IsListed {
			name += " (not in archive.topics, so nothing is added or expired)"
		}
		output.addField("topic", name)
		addCoverageFields(&output, "  events", "write keys", &topic.Coverage)
	}
	addCoverageFields(&output, "failures", "integrations", &coverage.Failures)
	pins, err := deps.ListRetentionPins(ctx)
	if err != nil {
		deps.Logger.Warn("cannot list the runs that pin retention", "error", err)
		output.addField("pinned by", "unknown")
	}
	for _, pin := range pins {
		output.addField("pinned by", formatPin(pin))
	}
	return a.print(archiveStatus{Report: coverage, Pins: pins}, output.String())
}

func addCoverageFields(output *table, logLabel, streamsLabel string, c *status.Coverage) {
	output.addField(logLabel, fmt.Sprintf("%d in %d objects of %d bytes", c.Count, c.ObjectCount, c.Bytes))
	if c.Count > 0 {
		output.addField("  cover", display.FormatTime(c.FirstTime)+" to "+display.FormatTime(c.LastTime))
	}
	streamCounts := maps.Clone(c.StreamCounts)
	if count, found := streamCounts[""]; found {
		delete(streamCounts, "")
		streamCounts["(none)"] = count
	}
	output.addField("  "+streamsLabel, text.Truncate(display.FormatPairs(streamCounts), 400))
	if c.QuarantinedCount > 0 {
		output.addField("  quarantined", fmt.Sprint(c.QuarantinedCount, " invalid records"))
	}
	if c.TombstoneCount > 0 {
		output.addField("  tombstones", fmt.Sprint(c.TombstoneCount))
	}
	if c.StaleObjectCount > 0 {
		output.addField("  stale index", fmt.Sprint(c.StaleObjectCount, " objects are indexed under another payload or mapping, "+
			"so replays open more of them; `replayctl archive rebuild` indexes them again"))
	}
	output.addField("  last flush", display.FormatTime(c.LastFlush))
	for _, pending := range c.Pending {
		output.addField("  pending", pending.String())
	}
	for _, gap := range c.Gaps {
		output.addField("  gap", gap)
	}
}

func formatPin(pin retention.Pin) string {
	var ranges []string
	if pin.Events != nil {
		label := "events "
		if pin.Topic != "" {
			label = "events of " + pin.Topic + " "
		}
		ranges = append(ranges, label+formatPinnedRange(pin.Events))
	}
	if pin.Failures != nil {
		ranges = append(ranges, "failures "+formatPinnedRange(pin.Failures))
	}
	return fmt.Sprintf("run %s (%s): %s", pin.RunID, pin.State, strings.Join(ranges, "; "))
}

func formatPinnedRange(r *retention.TimeRange) string {
	return fmt.Sprintf("from %s to %s", cmp.Or(display.FormatTime(r.From), "the start"), cmp.Or(display.FormatTime(r.To), "the end"))
}
