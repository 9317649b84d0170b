package main

import (
	"fmt"
	"strings"

	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/text"
)

// printReport prints a run, and any records that it sampled.
func (a *app) printReport(result *report.Report, samples ...display.Record) error {
	plain := []string{formatReport(result)}
	for _, sample := range samples {
		plain = append(plain, formatRecord(sample))
	}
	return a.print(struct {
		*report.Report
		Samples []display.Record `json:"samples,omitempty"`
	}{result, samples}, strings.Join(plain, "\n"))
}

// printOutcome prints a run that has ended, and returns its outcome.
func (a *app) printOutcome(result *report.Report, samples ...display.Record) error {
	if err := a.printReport(result, samples...); err != nil {
		return err
	}
	if result.Error != "" {
		printStderr("replayctl: %s", text.EscapeNonPrintable(result.Error))
	}
	return getExitCode(result)
}

func formatReport(r *report.Report) string {
	var s table
	s.addField("run_id", r.RunID)
	s.addField("workflow_name", r.WorkflowName)
	if !r.State.IsEnded() {
		s.addField("state", formatProgress(r))
	} else {
		s.addField("state", fmt.Sprintf("%s after %s", r.State, display.FormatSeconds(r.RunningSeconds)))
	}
	s.addField("error", r.Error)
	s.addField("to continue", r.ContinueCommand)
	s.addFields(display.DescribeDefinition(r))
	e := r.Events
	s.addField("events", fmt.Sprintf("%d read: %s, %d filtered, %d suppressed, %d duplicate, %d rejected",
		e.Read, formatDelivered(r), e.Filtered, e.Suppressed, e.Duplicate, e.Rejected))
	s.addField("no events", r.NoEventsCause)
	s.addField("reasons", display.FormatPairs(r.Reasons))
	s.addFields(display.DescribeResults(r))
	for _, slice := range r.Slices {
		s.addField(fmt.Sprint("slice ", slice.Slice), fmt.Sprintf("%d delivered on %s", slice.Delivered, slice.Replica))
	}
	if r.DryRun {
		addDryRunFields(&s, r)
	}
	return s.String()
}

func addDryRunFields(s *table, r *report.Report) {
	s.addField("dry run", fmt.Sprintf("nothing is sent; the objects contain %d bytes", r.Bytes))
	if r.EstimatedSeconds > 0 {
		s.addField("would take", fmt.Sprintf("%s at %s events per second", display.FormatSeconds(r.EstimatedSeconds), r.Rate))
	}
	if r.DryRunStats == nil {
		return
	}
	s.addField("write keys", display.FormatPairs(r.DryRunStats.WriteKeys))
	s.addField("event names", display.FormatPairs(r.DryRunStats.Events))
}
