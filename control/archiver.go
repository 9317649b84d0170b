package control

import (
	"cmp"
	"context"
	"math"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/retention"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/archive/status"
	"github.com/eventreplay/replay/internal/archive/writer"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/storeurl"
)

// The memory for the archivers' batches, in bytes. All topics of events share eventArchiverMemory.
const (
	eventArchiverMemory   = 160 << 20
	failureArchiverMemory = 16 << 20
)

// OpenArchive opens the deployment's archive.
func (d *Dependencies) OpenArchive(ctx context.Context) (*archive.Archive, error) {
	return archive.Open(ctx, d.Settings.Archive.URL, d.Metrics)
}

// ProbeLiveTopics returns the topics of the archive's logs that can be reached.
func (d *Dependencies) ProbeLiveTopics(ctx context.Context) *status.LiveTopics {
	topics := &status.LiveTopics{Events: map[string]*query.LiveTopic{}}
	var mutex sync.Mutex
	var probes sync.WaitGroup
	for _, archivedTopic := range append(d.Settings.Archive.ListTopicNames(), "") {
		name := cmp.Or(archivedTopic, d.Settings.Ingest.Topic)
		if name == "" {
			continue
		}
		probes.Go(func() {
			liveTopic := query.ProbeLiveTopic(ctx, d.Cluster, name, d.Logger)
			mutex.Lock()
			defer mutex.Unlock()
			topics.Events[archivedTopic] = liveTopic
		})
	}
	topics.Failures = query.ProbeLiveTopic(ctx, d.Cluster, d.Settings.Namespace.Name(state.FailuresTopic), d.Logger)
	probes.Wait()
	return topics
}

// prepareArchive validates the archive's settings, and creates the directory of a local archive.
func prepareArchive(settings *config.Settings) error {
	if settings.Archive.URL == "" && len(settings.Archive.Topics) > 0 {
		return config.Invalid("archive.url", "is required with archive.topics")
	}
	if settings.Archive.URL == "" {
		return nil
	}
	if settings.Ingest.Topic == "" {
		return config.Invalid("ingest.topic", "is required with archive.url, as it is the topic to archive")
	}
	location, _, err := archive.Locate(settings.Archive.URL)
	if err != nil || location.Kind != storeurl.Dir {
		return err
	}
	if err := os.MkdirAll(location.Bucket, 0o750); err != nil {
		return config.Invalid("archive.url", "%v", err)
	}
	return nil
}

// runArchivers archives this replica's partitions of ingest.topic, archive.topics, the failures topic and the ledger topic, until ctx ends.
func (d *Dependencies) runArchivers(ctx context.Context, view *state.View) error {
	policy := retry.Policy{
		IsRetryable: func(error) bool { return true },
		OnRetry: func(err error) {
			d.Metrics.ArchiveUploadErrors.Inc()
			d.Logger.Warn("cannot open the archive", "error", err)
		},
	}
	opened, err := retry.DoValue(ctx, policy, func() (*archive.Archive, error) { return d.OpenArchive(ctx) })
	if err != nil {
		return err
	}
	defer opened.Close()

	pins := d.newPins(view)
	eventMemory := writer.NewMemoryBudget(eventArchiverMemory)
	archivers, ctx := errgroup.WithContext(ctx)
	archivers.Go(func() error { return d.newFailureArchiver(opened, pins).Run(ctx) })
	archivers.Go(func() error { return d.newLedgerArchiver(opened, pins).Run(ctx) })
	archivers.Go(func() error { return d.newEventArchiver(opened, eventMemory, pins).Run(ctx) })
	for _, topic := range d.Settings.Archive.ListTopicNames() {
		archivers.Go(func() error {
			d.runTopicArchiver(ctx, topic, d.newEventArchiver(opened.SelectTopic(topic), eventMemory, pins))
			return nil
		})
	}
	return archivers.Wait()
}

// runTopicArchiver runs the archiver of one of archive.topics until ctx ends. It retries every error,
// so that a missing ACL on one topic does not stop the service.
func (d *Dependencies) runTopicArchiver(ctx context.Context, topic string, archiver *writer.Archiver) {
	d.Metrics.AddArchivedTopic(topic)
	policy := retry.Policy{
		IsRetryable: func(error) bool { return true },
		OnRetry: func(err error) {
			d.Metrics.ArchiveUploadErrors.Inc()
			d.Logger.Warn("cannot archive a topic of archive.topics", "topic", topic, "error", err)
		},
	}
	_ = retry.Do(ctx, policy, func() error { // it fails only when ctx ends
		if _, err := d.Cluster.DescribeTopic(ctx, topic); err != nil {
			return err
		}
		return archiver.Run(ctx)
	})
}

// newEventArchiver returns the archiver of destination.Topic, or of ingest.topic if that is empty.
func (d *Dependencies) newEventArchiver(destination *archive.Archive, memory *writer.MemoryBudget, pins retention.Pins) *writer.Archiver {
	settings := d.Settings.Archive
	format := archive.CompileFormat(d.Settings.FindTopicFormat(destination.Topic))
	listRangesInUse := func() []config.Range { return pins.ListEventRanges(destination.Topic) }
	config := writer.Config{
		Log:           archive.NewEventLog(format),
		Topic:         cmp.Or(destination.Topic, d.Settings.Ingest.Topic),
		Group:         d.Settings.Namespace.Name(state.FormatArchiveGroup(destination.Topic)),
		Memory:        memory,
		FlushEvents:   settings.FlushEvents,
		FlushInterval: time.Duration(settings.FlushInterval),
		Compression:   settings.Compression,
		Retention:     compact.Retention{MaxAge: time.Duration(settings.Retention), ListRangesInUse: listRangesInUse, TimesDigest: format.Digests.Times},
	}
	return writer.NewArchiver(destination, d.Cluster, config, d.Metrics, d.Logger)
}

func (d *Dependencies) newFailureArchiver(destination *archive.Archive, pins retention.Pins) *writer.Archiver {
	settings := d.Settings.Archive
	config := writer.Config{
		Log:           failurelog.Log,
		Topic:         d.Settings.Namespace.Name(state.FailuresTopic),
		Group:         d.Settings.Namespace.Name(state.FailuresGroup),
		Memory:        writer.NewMemoryBudget(failureArchiverMemory),
		FlushEvents:   math.MaxInt,
		FlushInterval: min(time.Duration(settings.FlushInterval), failurelog.MaxFlushInterval),
		Retention:     compact.Retention{MaxAge: time.Duration(settings.Retention), ListRangesInUse: pins.ListFailureRanges},
	}
	return writer.NewArchiver(destination, d.Cluster, config, d.Metrics, d.Logger)
}

func (d *Dependencies) newLedgerArchiver(destination *archive.Archive, pins retention.Pins) *writer.Archiver {
	settings := d.Settings.Archive
	config := writer.Config{
		Log:           ledger.Log,
		Topic:         d.Settings.Namespace.Name(state.LedgerTopic),
		Group:         d.Settings.Namespace.Name(state.LedgerGroup),
		Memory:        writer.NewMemoryBudget(failureArchiverMemory),
		FlushEvents:   math.MaxInt,
		FlushInterval: min(time.Duration(settings.FlushInterval), failurelog.MaxFlushInterval),
		Retention:     ledger.NewRetention(time.Duration(settings.Retention), pins.ListFailureRanges),
	}
	return writer.NewArchiver(destination, d.Cluster, config, d.Metrics, d.Logger)
}

// pinsTimeout limits the wait for Kafka in a command that needs only the archive.
const pinsTimeout = 2 * time.Second

// ListRetentionPins reads the state, and returns the runs that pin the archive's retention.
func (d *Dependencies) ListRetentionPins(ctx context.Context) ([]retention.Pin, error) {
	pingCtx, cancel := context.WithTimeout(ctx, pinsTimeout)
	defer cancel()
	if err := d.Cluster.Ping(pingCtx); err != nil {
		return nil, err
	}
	view, err := state.OpenView(ctx, d.Cluster, d.Settings.Namespace)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	return d.newPins(view).List(), view.Err()
}

func (d *Dependencies) newPins(view *state.View) retention.Pins {
	return retention.Pins{View: view, Settings: d.Settings}
}
