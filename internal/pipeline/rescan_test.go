package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
)

// truncatedSource is a log of one partition whose records before logStart were deleted.
type truncatedSource struct {
	*memorySource
	logStart int64
}

func (s *truncatedSource) Read(ctx context.Context, request reader.Request) error {
	if request.From < s.logStart {
		if err := request.ReportGap(request.From, s.logStart); err != nil {
			return err
		}
		request.From = s.logStart
	}
	return s.memorySource.Read(ctx, request)
}

func TestSortedJob_ResumesAfterGap(t *testing.T) {
	const firstLogStart = 100
	var lines []line
	for ordinal := range int64(1500) {
		lines = append(lines, line{at: record.Position{Ordinal: ordinal}, time: time.Unix(-ordinal, 0).UTC(), user: "a", name: "page", padding: strings.Repeat("x", 1000)})
	}
	for _, test := range []struct {
		name             string
		dedupe           bool
		resumedLogStart  int64
		expectedGapCount int
		expectedError    string
	}{
		{name: "same gap", resumedLogStart: firstLogStart, expectedGapCount: 1},
		{name: "same gap with dedupe", dedupe: true, resumedLogStart: firstLogStart, expectedGapCount: 1},
		{name: "larger gap", resumedLogStart: 150, expectedGapCount: 2},
		{name: "larger gap with dedupe", dedupe: true, resumedLogStart: 150, expectedError: "offsets 100 to 149 of object-0"},
	} {
		t.Run(test.name, func(t *testing.T) {
			source := &truncatedSource{memorySource: &memorySource{objects: [][]line{lines}}, logStart: firstLogStart}
			configureJob := func(j *Job) {
				j.Source = source
				j.Order = config.OrderReceived
				j.Dedupe = test.dedupe
			}
			sink := newSink(nil)
			runUntilFirstDelivery := func() error {
				eventCount := len(sink.events)
				sink.decideOutcome = func() (bool, error) {
					if len(sink.events) > eventCount {
						return false, errCrash
					}
					return alwaysCommit()
				}
				return runAttempt(t, source.memorySource, sink, configureJob)
			}
			err := runUntilFirstDelivery()
			if !errors.Is(err, errCrash) {
				t.Fatalf("got %v, expected a crash during delivery", err)
			}
			source.logStart = test.resumedLogStart
			for errors.Is(err, errCrash) {
				err = runUntilFirstDelivery()
			}
			if test.expectedError != "" {
				if err == nil || !strings.Contains(err.Error(), test.expectedError) {
					t.Fatalf("got %v, expected an error with %q", err, test.expectedError)
				}
				return
			}
			var progress schema.Progress
			if err := errors.Join(err, json.Unmarshal(sink.progress, &progress)); err != nil {
				t.Fatal(err)
			}
			if progress.Gaps.Count != test.expectedGapCount {
				t.Errorf("got the gaps %+v, expected %d", progress.Gaps, test.expectedGapCount)
			}
			sink.expectEqual(t, model(slices.Clone(lines[source.logStart:]), config.OrderReceived, test.dedupe))
		})
	}
}
