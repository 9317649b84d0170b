package console

import (
	"slices"
	"testing"
	"time"
)

var chartStart = time.Date(2026, 7, 3, 12, 0, 0, 0, time.UTC)

func TestTimeAxis_CoversRangeWithBoundedBucketsAndTicks(t *testing.T) {
	from := chartStart.Add(1234 * time.Millisecond)
	for _, length := range []time.Duration{0, time.Minute, 90 * time.Minute, day, 30 * day, maxTimelineLength} {
		axis := newTimeAxis(from, from.Add(length), maxTimelineBuckets)
		end := axis.getBucketStart(axis.BucketCount)
		if axis.Start.After(from) || end.Before(from.Add(length)) || axis.BucketCount > maxTimelineBuckets+1 {
			t.Errorf("a range of %v has the axis %+v", length, axis)
		}
		if count := len(axis.listTicks()); count == 0 || count > maxTimeTicks {
			t.Errorf("a range of %v has %d ticks, expected 1 to %d", length, count, maxTimeTicks)
		}
	}
}

func TestThroughputChart_ShowsRateBetweenSamples(t *testing.T) {
	c := newThroughputChart([]progressSample{
		{chartStart, 0}, {chartStart.Add(2 * time.Second), 4000}, {chartStart.Add(3 * time.Second), 4000}, {chartStart.Add(3500 * time.Millisecond), 4500},
	})
	var titles, labels []string
	for _, bar := range c.Rectangles {
		titles = append(titles, bar.Title)
	}
	for _, tick := range c.ValueTicks {
		labels = append(labels, tick.Label)
	}
	expected := []string{
		"2026-07-03 12:00:00 UTC: 2,000 events/s (delivered)",
		"2026-07-03 12:00:01 UTC: 2,000 events/s (delivered)",
		"2026-07-03 12:00:03 UTC: 1,000 events/s (delivered)",
	}
	if !slices.Equal(titles, expected) || !slices.Equal(labels, []string{"0", "1k", "2k"}) {
		t.Errorf("the bars are %q on the axis %q, expected %q", titles, labels, expected)
	}
}

func TestSampleSeries_StaysBoundedAndKeepsItsStart(t *testing.T) {
	var s sampleSeries
	const sampleCount = 100 * maxSamplesPerRun
	for n := range int64(sampleCount) {
		s.add(progressSample{at: chartStart.Add(time.Duration(n) * time.Second), deliveredCount: n})
	}
	last := s.samples[len(s.samples)-1]
	if len(s.samples) > maxSamplesPerRun || s.samples[0].deliveredCount != 0 || last.deliveredCount < 0.99*sampleCount {
		t.Errorf("the series has %d samples, from %v to %v", len(s.samples), s.samples[0], last)
	}
}
