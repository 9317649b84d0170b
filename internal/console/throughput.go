package console

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
)

const (
	sampleInterval       = time.Second
	maxSampledRuns       = 200
	maxSamplesPerRun     = 512
	maxThroughputBuckets = 72
	// minThroughputWindow keeps the first bars of a run narrow.
	minThroughputWindow = 30 * time.Second
)

// progressSample is a run's count of delivered events at one time.
type progressSample struct {
	at             time.Time
	deliveredCount int64
}

// sampleSeries is in time order.
type sampleSeries struct {
	samples []progressSample
	// minInterval grows whenever the series is full, and every second sample is dropped.
	minInterval time.Duration
}

// throughputRecorder samples the unfinished runs, because the state holds only a run's latest counters.
type throughputRecorder struct {
	mutex  sync.Mutex
	series map[string]*sampleSeries
	// runIDs holds the keys of series, oldest first.
	runIDs []string
}

func newThroughputRecorder() *throughputRecorder {
	return &throughputRecorder{series: map[string]*sampleSeries{}}
}

// sampleRuns returns when ctx ends.
func (t *throughputRecorder) sampleRuns(ctx context.Context, connection *connection) {
	for retry.Sleep(ctx, sampleInterval) == nil {
		current, err := connection.getSession()
		if err != nil {
			continue
		}
		for _, state := range []schema.State{schema.Running, schema.Paused} {
			for _, r := range current.index.FindRuns(client.RunQuery{State: state, Limit: maxSampledRuns / 2}).Reports {
				t.addSample(r, time.Now())
			}
		}
	}
}

// takeSample dates a recent checkpoint by its own time, so that the rate does not depend on when it was seen.
func takeSample(r *report.Report, now time.Time) progressSample {
	sample := progressSample{at: now, deliveredCount: r.Events.Delivered}
	switch {
	case !r.FinishedAt.IsZero():
		sample.at = r.FinishedAt
	case now.Sub(r.UpdatedAt).Abs() < 2*sampleInterval:
		sample.at = r.UpdatedAt
	}
	return sample
}

func (t *throughputRecorder) addSample(r *report.Report, now time.Time) {
	if r.IsExport { // it reports too rarely
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	s := t.series[r.RunID]
	if s == nil {
		s = &sampleSeries{minInterval: sampleInterval / 2}
		t.series[r.RunID] = s
		t.runIDs = append(t.runIDs, r.RunID)
	}
	s.add(takeSample(r, now))
	if len(t.runIDs) > maxSampledRuns {
		delete(t.series, t.runIDs[0])
		t.runIDs = t.runIDs[1:]
	}
}

func (s *sampleSeries) add(sample progressSample) {
	if len(s.samples) > 0 && sample.at.Sub(s.samples[len(s.samples)-1].at) < s.minInterval {
		return
	}
	if len(s.samples) == maxSamplesPerRun {
		for i := range maxSamplesPerRun / 2 {
			s.samples[i] = s.samples[2*i]
		}
		s.samples = s.samples[:maxSamplesPerRun/2]
		s.minInterval = sample.at.Sub(s.samples[0].at) / (maxSamplesPerRun / 2)
	}
	s.samples = append(s.samples, sample)
}

// listSamples returns the samples of a started run, from its start to its current counters.
func (t *throughputRecorder) listSamples(r *report.Report, now time.Time) []progressSample {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	latest := takeSample(r, now)
	samples := []progressSample{{at: r.StartedAt}}
	if s := t.series[r.RunID]; s != nil && !r.IsExport {
		for _, sample := range s.samples {
			if sample.at.After(r.StartedAt) && sample.at.Before(latest.at) {
				samples = append(samples, sample)
			}
		}
	}
	return append(samples, latest)
}

// newThroughputChart takes at least two samples. The rate between two of them is their average.
func newThroughputChart(samples []progressSample) *chart {
	first := samples[0].at
	last := samples[len(samples)-1].at
	axis := newTimeAxis(first, first.Add(max(last.Sub(first), minThroughputWindow)), maxThroughputBuckets)
	rates := make([]float64, axis.BucketCount)
	for bucket := range rates {
		from := slices.MaxFunc([]time.Time{axis.getBucketStart(bucket), first}, time.Time.Compare)
		to := slices.MinFunc([]time.Time{axis.getBucketStart(bucket + 1), last}, time.Time.Compare)
		if to.After(from) {
			rates[bucket] = (interpolateCount(samples, to) - interpolateCount(samples, from)) / to.Sub(from).Seconds()
		}
	}
	return newChart(axis, "events/s", series{name: "delivered", values: rates})
}

// interpolateCount takes a time from that of the first sample to that of the last.
func interpolateCount(samples []progressSample, at time.Time) float64 {
	i, isExact := slices.BinarySearchFunc(samples, at, func(s progressSample, at time.Time) int { return s.at.Compare(at) })
	if isExact {
		return float64(samples[i].deliveredCount)
	}
	before := samples[i-1]
	after := samples[i]
	fraction := at.Sub(before.at).Seconds() / after.at.Sub(before.at).Seconds()
	return float64(before.deliveredCount) + fraction*float64(after.deliveredCount-before.deliveredCount)
}
