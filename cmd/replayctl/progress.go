package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/text"
)

const (
	progressBarInterval  = 200 * time.Millisecond
	progressLineInterval = 2 * time.Second
	progressBarWidth     = 20
	eraseLine            = "\r\x1b[K"
)

// showProgress draws a bar on a terminal, or else writes plain lines, until stop is called.
func showProgress(view *state.View, runID string) (stop func()) {
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width <= 1 {
		return startReporting(view, runID, progressLineInterval, func(r *report.Report) { printStderr("%s", formatProgress(r)) })
	}
	stopDrawing := startReporting(view, runID, progressBarInterval, func(r *report.Report) { drawProgressBar(r, width) })
	return func() {
		stopDrawing()
		fmt.Fprint(os.Stderr, eraseLine)
	}
}

// startReporting calls show with the run's report at each interval. stop returns after the last call.
func startReporting(view *state.View, runID string, interval time.Duration, show func(*report.Report)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for retry.Sleep(ctx, interval) == nil {
			if run := view.FindRun(runID); run != nil {
				show(report.Build(view, run, 0))
			}
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}

func drawProgressBar(r *report.Report, terminalWidth int) {
	filled := strings.Repeat("#", min(progressBarWidth, int(r.Progress*progressBarWidth)))
	line := fmt.Sprintf("[%-*s] %s", progressBarWidth, filled, formatProgress(r))
	fmt.Fprintf(os.Stderr, "%s%.*s", eraseLine, terminalWidth-1, line)
}

// formatDelivered returns the count of delivered events with its verb.
func formatDelivered(r *report.Report) string {
	if r.DryRun {
		return fmt.Sprintf("would deliver %d", r.Events.Delivered)
	}
	return fmt.Sprintf("%d delivered", r.Events.Delivered)
}

func formatProgress(r *report.Report) string {
	line := fmt.Sprintf("%s %.0f%%, %s, %.0f/s", r.State, 100*r.Progress, formatDelivered(r), r.EventsPerSecond)
	if r.SecondsLeft > 0 {
		line += fmt.Sprintf(", %s left", display.FormatSeconds(r.SecondsLeft))
	}
	if r.InSortCount > 0 {
		line += fmt.Sprintf(", %d in the sort", r.InSortCount)
	}
	if r.WaitingOn != "" {
		line += ", waiting on " + text.EscapeNonPrintable(display.FormatWait(r))
	}
	return line
}
