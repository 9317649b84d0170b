package writer

import (
	"context"
	"errors"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
)

// maxIntegrationSeries limits the metric cardinality that reports with arbitrary ids can cause.
const maxIntegrationSeries = 100

func (a *Archiver) isEventLog() bool { return a.config.Log.Name == archive.Events.Name }

// countUploadError counts err, unless it is a commit conflict or ctx has ended.
func (a *Archiver) countUploadError(ctx context.Context, err error) {
	if ctx.Err() == nil && !errors.Is(err, ErrCommitConflict) {
		a.metrics.ArchiveUploadErrors.Inc()
	}
}

// reportCommit updates the metrics for a committed entry, and logs its quarantined objects with advice, which may be empty.
func (a *Archiver) reportCommit(entry *index.Entry, advice string) {
	for _, gap := range entry.Gaps {
		if gap.IsLoss() {
			a.metrics.ArchiveGaps.Inc()
		}
	}
	if a.isEventLog() {
		a.metrics.ArchiveFlushes.Inc()
	}
	topicLabel := a.index.Archive.Topic
	for _, object := range entry.Objects {
		lineCount := float64(object.LineCount)
		switch {
		case object.Replayed:
			a.metrics.ArchiveEvents.WithLabelValues("replayed", topicLabel).Add(lineCount)
		case object.Quarantined:
			a.reportQuarantined(&object, advice)
		case a.isEventLog():
			a.metrics.ArchiveEvents.WithLabelValues("archived", topicLabel).Add(lineCount)
		case a.config.Log.Name == archive.FailureLogName:
			label := a.assignIntegrationLabel(object.Stream)
			a.metrics.DeliveryFailures.WithLabelValues(label).Add(lineCount)
		}
	}
}

func (a *Archiver) reportQuarantined(object *index.Object, advice string) {
	topicLabel := a.index.Archive.Topic
	invalidCount := object.LineCount - object.TombstoneCount
	a.metrics.ArchiveEvents.WithLabelValues("tombstone", topicLabel).Add(float64(object.TombstoneCount))
	a.metrics.ArchiveEvents.WithLabelValues("invalid", topicLabel).Add(float64(invalidCount))
	if invalidCount == 0 {
		return
	}
	attributes := []any{"topic", a.config.Topic, "count", invalidCount, "object", a.index.Archive.ObjectURL(object.Key)}
	if advice != "" {
		attributes = append(attributes, "advice", advice)
	}
	a.logger.Warn("invalid records were quarantined", attributes...)
}

// assignIntegrationLabel returns integrationID for the first maxIntegrationSeries ids, and "other" for the rest.
func (a *Archiver) assignIntegrationLabel(integrationID string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.labeledIntegrations[integrationID] && len(a.labeledIntegrations) >= maxIntegrationSeries {
		return "other"
	}
	a.labeledIntegrations[integrationID] = true
	return integrationID
}
