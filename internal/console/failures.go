package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/status"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/store"
)

const (
	defaultFailuresFrom  = "-24h"
	maxTimelineBuckets   = 96
	maxTimelineLength    = 10 * 366 * day
	maxIntegrationsShown = 30
	maxGapsShown         = 20
	volumeMaxAge         = 10 * time.Second
	failuresMaxAge       = 2 * time.Second
)

var rangePresets = []string{"-1h", "-6h", "-24h", "-7d", "-30d"}

// failuresContent is the content of the page "failures".
type failuresContent struct {
	From, To string
	// RangeError is why From and To are invalid. The other fields, but Presets, are then not set.
	RangeError string
	Presets    []link
	Start, End time.Time

	HasArchive              bool
	Archive, Failures       loadStatus
	Topics                  []topicTimeline
	Integrations            []integrationTimeline
	OmittedIntegrationCount int
	// Gaps holds the first maxGapsShown of GapCount descriptions.
	Gaps     []string
	GapCount int
}

// loadStatus is a [loadResult] without its value.
type loadStatus struct {
	LoadedAt time.Time
	Error    string
}

type topicTimeline struct {
	Name       string
	EventCount float64
	LastFlush  time.Time
	Chart      *chart
}

type integrationTimeline struct {
	ledger.IntegrationSummary
	Chart *chart
	// ReplayURL is the form for a failed-only replay of the range, or "".
	ReplayURL string
}

func (c *Console) showFailures(r *http.Request) (*page, error) {
	parameters := r.URL.Query()
	content := &failuresContent{
		From:       cmp.Or(strings.TrimSpace(parameters.Get("from")), defaultFailuresFrom),
		To:         strings.TrimSpace(parameters.Get("to")),
		HasArchive: c.deps.Settings.Archive.URL != "",
	}
	for _, preset := range rangePresets {
		isCurrent := content.From == preset && content.To == ""
		content.Presets = append(content.Presets, link{Label: preset[1:], URL: "/failures?from=" + preset, IsCurrent: isCurrent})
	}
	result := &page{template: "failures", Title: "Failures and archive", Section: "failures", Content: content}
	query, err := content.resolveRange(time.Now())
	if err != nil {
		content.RangeError = err.Error()
		result.status = http.StatusUnprocessableEntity
		return result, nil
	}
	result.IsLive = true
	axis := newTimeAxis(content.Start, content.End, maxTimelineBuckets)

	ctx, cancel := context.WithTimeout(r.Context(), loadWait)
	defer cancel()
	key := fmt.Sprintf("%q %q %d", content.From, content.To, axis.BucketSize)
	waitForFailures := c.failures.start(key, func(ctx context.Context) (*ledger.Summary, error) {
		return c.summarizeFailures(ctx, query, axis.BucketSize)
	})
	if content.HasArchive {
		volumes := c.volumes.start("", c.readVolumes)(ctx)
		content.Archive = loadStatus{LoadedAt: volumes.LoadedAt, Error: c.describeLoadError(volumes.Err)}
		for _, volume := range volumes.Value {
			content.addTopic(cmp.Or(volume.Topic, c.deps.Settings.Ingest.Topic), volume, axis)
		}
	}
	failures := waitForFailures(ctx)
	content.Failures = loadStatus{LoadedAt: failures.LoadedAt, Error: c.describeLoadError(failures.Err)}
	if failures.Value != nil {
		content.addIntegrations(failures.Value, axis, c.options.IsReadOnly)
	}
	content.GapCount = len(content.Gaps)
	slices.Sort(content.Gaps)
	content.Gaps = content.Gaps[:min(len(content.Gaps), maxGapsShown)]
	return result, nil
}

// resolveRange sets Start and End, and returns the query for them.
func (f *failuresContent) resolveRange(now time.Time) (ledger.Query, error) {
	window, err := config.ResolveTimeFlags(f.From, f.To, now)
	if err != nil {
		return ledger.Query{}, err
	}
	f.Start = window.From.Time
	f.End = cmp.Or(window.To.Time, now)
	if length := f.End.Sub(f.Start); length < 0 || length > maxTimelineLength {
		return ledger.Query{}, config.Invalid("--from", "must be before the end of the range, by at most ten years")
	}
	return ledger.Query{From: window.From.Time, To: window.To.Time}, nil
}

func (c *Console) summarizeFailures(ctx context.Context, query ledger.Query, bucketSize time.Duration) (*ledger.Summary, error) {
	opened, err := client.OpenLedger(ctx, c.deps.Cluster, c.deps.Settings, c.deps.Metrics)
	if err != nil {
		return nil, &pageError{cause: err} // it has read no report
	}
	defer opened.Close()
	return opened.Summarize(ctx, query, bucketSize)
}

// readVolumes has one key in its loader, so it is never called concurrently.
func (c *Console) readVolumes(ctx context.Context) ([]*status.Volume, error) {
	opened, err := c.deps.OpenArchive(ctx)
	if err != nil {
		return nil, &pageError{cause: err}
	}
	defer opened.Close()
	return c.volumeReader.ReadVolumes(ctx, opened, c.deps.Settings)
}

// describeLoadError returns "" for nil. A read-only console shows only the errors that cannot quote a record.
func (c *Console) describeLoadError(err error) string {
	if err == nil {
		return ""
	}
	isAccessError := kafka.IsAuthorizationError(err) || errors.As(err, new(*store.Error)) || errors.As(err, new(*pageError))
	if c.options.IsReadOnly && !isAccessError {
		return report.HiddenText
	}
	return err.Error()
}

func (f *failuresContent) addTopic(name string, volume *status.Volume, axis timeAxis) {
	counts := volume.CountEvents(axis.Start, axis.BucketSize, axis.BucketCount)
	timeline := topicTimeline{Name: name, LastFlush: volume.LastFlush}
	timeline.Chart = newChart(axis, "events per "+axis.formatBucketSize(), series{name: "archived", values: counts})
	timeline.Chart.IsSelectable = true
	for _, count := range counts {
		timeline.EventCount += count
	}
	axisEnd := axis.getBucketStart(axis.BucketCount)
	for _, gap := range volume.ListGaps(f.Start, f.End) {
		from := index.ToTime(max(gap.Times[0], axis.Start.UnixMilli()))
		to := index.ToTime(min(gap.Times[1], axisEnd.UnixMilli()))
		timeline.Chart.addGap(from, to, gap.Description)
		f.Gaps = append(f.Gaps, name+", "+gap.Description)
	}
	f.Topics = append(f.Topics, timeline)
}

// addIntegrations puts those with the most pending events first.
func (f *failuresContent) addIntegrations(summary *ledger.Summary, axis timeAxis, isReadOnly bool) {
	f.Gaps = append(f.Gaps, summary.Gaps...)
	integrations := slices.Clone(summary.Integrations)
	slices.SortStableFunc(integrations, func(a, b *ledger.IntegrationSummary) int { return cmp.Compare(b.Pending, a.Pending) })
	shownCount := min(len(integrations), maxIntegrationsShown)
	f.OmittedIntegrationCount = len(integrations) - shownCount
	for _, integration := range integrations[:shownCount] {
		timeline := integrationTimeline{IntegrationSummary: *integration, Chart: newFailureChart(integration.Buckets, axis)}
		if isReadOnly {
			timeline.Reasons = nil // a consumer's reason can quote the event
		} else if integration.Pending > integration.Unreadable {
			timeline.ReplayURL = f.formatReplayURL(integration.IntegrationID)
		}
		f.Integrations = append(f.Integrations, timeline)
	}
}

// formatReplayURL has absolute times, so that the range does not move before the run is confirmed.
func (f *failuresContent) formatReplayURL(integrationID string) string {
	parameters := map[string]string{sourceField: "archive", "failed-at": integrationID, "from": display.FormatTime(f.Start)}
	if f.To != "" {
		parameters["to"] = display.FormatTime(f.End)
	}
	return formatLink("/new", parameters)
}

func newFailureChart(buckets []ledger.Bucket, axis timeAxis) *chart {
	pending := make([]float64, axis.BucketCount)
	settled := make([]float64, axis.BucketCount)
	for _, bucket := range buckets {
		// A cached summary of a relative range can start before the axis.
		position := math.Floor(bucket.Start.Sub(axis.Start).Seconds() / axis.BucketSize.Seconds())
		i := min(max(int(position), 0), axis.BucketCount-1)
		pending[i] += float64(bucket.Pending)
		settled[i] += float64(bucket.Reports - bucket.Pending)
	}
	c := newChart(axis, "failures per "+axis.formatBucketSize(), series{name: "pending", values: pending}, series{name: "settled", values: settled})
	c.IsSelectable = true
	return c
}
