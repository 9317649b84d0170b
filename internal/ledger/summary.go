package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/failurelog"
)

const (
	// maxCountedReasons limits the distinct reasons of one integration. Later ones count as otherReason.
	maxCountedReasons = 1000
	maxListedReasons  = 5

	otherReason      = "(other)"
	absentReason     = "(none)"
	unreadableReason = "(unreadable report)"
)

// Summary is the result of [Ledger.Summarize].
type Summary struct {
	// Integrations is ordered by id, and is not nil.
	Integrations []*IntegrationSummary `json:"integrations"`
	// Gaps describes the missing parts of the failure log and the ledger.
	Gaps []string `json:"gaps,omitempty"`
}

// IntegrationSummary counts the distinct events that failed at one integration, and each unreadable report as one more.
// It is an element of the output of `failures --json`, whose members are only ever added.
type IntegrationSummary struct {
	// IntegrationID is empty for the unreadable reports that name no integration.
	IntegrationID string `json:"integration_id"`
	// Failed is the sum of Redelivered, Dismissed and Pending.
	Failed      int64 `json:"failed"`
	Redelivered int64 `json:"redelivered"`
	Dismissed   int64 `json:"dismissed"`
	Pending     int64 `json:"pending"`
	// Unreadable is the part of Pending that is malformed reports.
	Unreadable    int64     `json:"unreadable"`
	OldestPending time.Time `json:"oldest_pending,omitzero"`
	// Reasons holds the most frequent reasons of all reports, the most frequent first.
	Reasons []ReasonCount `json:"reasons"`
	// Buckets is in time order, and omits those without reports.
	Buckets []Bucket `json:"buckets,omitempty"`
}

// ReasonCount is the number of reports with one reason.
type ReasonCount struct {
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
}

// Bucket counts the reports of the failures in one interval. An event that was reported twice counts twice.
type Bucket struct {
	Start   time.Time `json:"start"`
	Reports int64     `json:"reports"`
	Pending int64     `json:"pending"`
}

// Summarize counts the reports that q selects, by integration. An event is pending if any of those reports is.
// With a bucketSize above zero, it also counts them by time of failure.
func (l *Ledger) Summarize(ctx context.Context, q Query, bucketSize time.Duration) (*Summary, error) {
	counters := map[string]*integrationCounter{}
	getCounter := func(integrationID string) *integrationCounter {
		counter := counters[integrationID]
		if counter == nil {
			counter = newIntegrationCounter(integrationID, bucketSize)
			counters[integrationID] = counter
		}
		return counter
	}
	result, err := l.scanReports(ctx, q, reportVisitor{
		visitFailure: func(failure *failurelog.Failure, status Status) {
			getCounter(failure.IntegrationID).addFailure(failure, status)
		},
		visitUnreadable: func(report *failurelog.MalformedReport, status Status) {
			getCounter(report.IntegrationID).addUnreadable(report, status)
		},
	})
	if err != nil {
		return nil, err
	}
	summary := &Summary{Integrations: []*IntegrationSummary{}, Gaps: result.Gaps}
	for _, integrationID := range slices.Sorted(maps.Keys(counters)) {
		summary.Integrations = append(summary.Integrations, counters[integrationID].finish())
	}
	return summary, nil
}

// statusSet holds the statuses of an event's reports.
type statusSet uint8

const (
	hasRedelivered statusSet = 1 << iota
	hasDismissed
	hasPending

	statusBits = uint64(hasRedelivered | hasDismissed | hasPending)
)

func newStatusSet(status Status) statusSet {
	switch status {
	case Pending:
		return hasPending
	case Dismissed:
		return hasDismissed
	}
	return hasRedelivered
}

// integrationCounter builds an [IntegrationSummary].
type integrationCounter struct {
	summary IntegrationSummary
	// reportKeys holds, for each report, a hash of its event whose statusBits are replaced by its status. Sorting them is
	// faster than a map. Among a million events, a count is off by one with a probability of 2e-7.
	reportKeys   []uint64
	reasonCounts map[string]int64
	bucketSize   time.Duration
	buckets      map[int64]*Bucket // by start, in Unix milliseconds
}

func newIntegrationCounter(integrationID string, bucketSize time.Duration) *integrationCounter {
	return &integrationCounter{
		summary:      IntegrationSummary{IntegrationID: integrationID},
		reasonCounts: map[string]int64{},
		bucketSize:   bucketSize,
		buckets:      map[int64]*Bucket{},
	}
}

func (c *integrationCounter) addFailure(failure *failurelog.Failure, status Status) {
	key := filter.ComputeEventKey([]byte(failure.WriteKey), []byte(failure.MessageID))
	c.reportKeys = append(c.reportKeys, key[0]&^statusBits|uint64(newStatusSet(status)))
	c.countReport(failure.FailedAt, cmp.Or(failure.Reason, absentReason), status)
}

func (c *integrationCounter) addUnreadable(report *failurelog.MalformedReport, status Status) {
	c.countEvent(newStatusSet(status))
	if status == Pending {
		c.summary.Unreadable++
	}
	failedAt := report.FailedAt
	if failedAt.IsZero() {
		failedAt = report.RecordTime
	}
	c.countReport(failedAt, unreadableReason, status)
}

func (c *integrationCounter) countReport(failedAt time.Time, reason string, status Status) {
	if len(c.reasonCounts) >= maxCountedReasons && c.reasonCounts[reason] == 0 {
		reason = otherReason
	}
	c.reasonCounts[reason]++
	oldest := &c.summary.OldestPending
	if status == Pending && (oldest.IsZero() || failedAt.Before(*oldest)) {
		*oldest = failedAt.UTC()
	}
	if c.bucketSize > 0 {
		c.countInBucket(failedAt, status)
	}
}

func (c *integrationCounter) countInBucket(failedAt time.Time, status Status) {
	start := failedAt.Truncate(c.bucketSize)
	bucket := c.buckets[start.UnixMilli()]
	if bucket == nil {
		bucket = &Bucket{Start: start.UTC()}
		c.buckets[start.UnixMilli()] = bucket
	}
	bucket.Reports++
	if status == Pending {
		bucket.Pending++
	}
}

func (c *integrationCounter) countEvent(statuses statusSet) {
	c.summary.Failed++
	switch {
	case statuses&hasPending != 0:
		c.summary.Pending++
	case statuses&hasDismissed != 0:
		c.summary.Dismissed++
	default:
		c.summary.Redelivered++
	}
}

// countReportedEvents counts each run of reportKeys with one hash as an event.
func (c *integrationCounter) countReportedEvents() {
	keys := c.reportKeys
	slices.Sort(keys)
	var statuses statusSet
	for i, key := range keys {
		statuses |= statusSet(key & statusBits)
		isLastOfEvent := i+1 == len(keys) || keys[i+1]&^statusBits != key&^statusBits
		if isLastOfEvent {
			c.countEvent(statuses)
			statuses = 0
		}
	}
}

// finish returns a copy, which does not keep the counter's memory alive.
func (c *integrationCounter) finish() *IntegrationSummary {
	c.countReportedEvents()
	summary := c.summary
	for reason, count := range c.reasonCounts {
		summary.Reasons = append(summary.Reasons, ReasonCount{Reason: reason, Count: count})
	}
	slices.SortFunc(summary.Reasons, func(a, b ReasonCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason))
	})
	summary.Reasons = summary.Reasons[:min(len(summary.Reasons), maxListedReasons)]
	for _, start := range slices.Sorted(maps.Keys(c.buckets)) {
		summary.Buckets = append(summary.Buckets, *c.buckets[start])
	}
	return &summary
}
