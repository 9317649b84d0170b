// Package metrics declares every Prometheus metric. docs/metrics.md lists them.
package metrics

import (
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/record"
)

// The values of the cause label of replay_wait_seconds_total.
const (
	WaitSource  = "source"
	WaitSort    = "sort"
	WaitRate    = "rate"
	WaitProtect = "protect"
	WaitPaused  = "paused"
	WaitSink    = "sink"
	WaitLedger  = "ledger"
	WaitVerify  = "verify"
)

// The values of the result label of replay_http_requests_total.
const (
	HTTPAccepted  = "accepted"
	HTTPThrottled = "throttled"
	HTTPRefused   = "refused"
	HTTPFailed    = "failed"
)

// Metrics holds one process's collectors. It also implements the store observer and the Kafka client hooks.
type Metrics struct {
	Events         [record.DecisionCount]prometheus.Counter
	Objects        *prometheus.CounterVec
	ReadBytes      prometheus.Counter
	DeliveredBytes prometheus.Counter
	WaitSeconds    *prometheus.CounterVec
	ProtectLag     *prometheus.GaugeVec

	CommitSeconds       prometheus.Histogram
	CommitErrors        prometheus.Counter
	ExpiredTransactions prometheus.Counter

	Leader       prometheus.Gauge
	Terms        prometheus.Counter
	Commands     *prometheus.CounterVec
	Runs         *prometheus.GaugeVec
	RunsFinished *prometheus.CounterVec
	Slices       *prometheus.GaugeVec

	RunProgress     *prometheus.GaugeVec
	RunSecondsLeft  *prometheus.GaugeVec
	RunLastProgress *prometheus.GaugeVec
	RunThrottled    *prometheus.GaugeVec

	ArchiveEvents       *prometheus.CounterVec
	ArchiveFlushes      prometheus.Counter
	ArchiveUploadErrors prometheus.Counter
	ArchiveGaps         prometheus.Counter
	ArchiveBuffered     prometheus.Gauge
	ArchiveLag          *prometheus.GaugeVec
	ArchiveOldest       *prometheus.GaugeVec
	DeliveryFailures    *prometheus.CounterVec
	PendingFailures     *prometheus.GaugeVec

	storageRequests, storageRetries, kafkaBytes *prometheus.CounterVec
	httpRequests                                *prometheus.CounterVec
	httpRequestSeconds                          prometheus.Histogram
	kafkaErrors, kafkaThrottled                 prometheus.Counter
}

// New registers the metrics, with every known series at zero. With a nil registry they are not exported.
func New(registry prometheus.Registerer, version string) *Metrics {
	factory := promauto.With(registry)
	newCounter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: "replay_" + name, Help: help})
	}
	newCounterVec := func(name, help, label string, labelValues ...string) *prometheus.CounterVec {
		vec := factory.NewCounterVec(prometheus.CounterOpts{Name: "replay_" + name, Help: help}, []string{label})
		for _, value := range labelValues {
			vec.WithLabelValues(value)
		}
		return vec
	}
	newGaugeVec := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: "replay_" + name, Help: help}, labels)
	}
	m := &Metrics{
		Objects:        newCounterVec("objects_total", "Objects processed by runs.", "outcome", "done", "skipped", "failed"),
		ReadBytes:      newCounter("read_bytes_total", "Bytes of events read, after decompression."),
		DeliveredBytes: newCounter("delivered_bytes_total", "Bytes of events delivered."),
		WaitSeconds: newCounterVec("wait_seconds_total", "Time that runs spent waiting.", "cause",
			WaitSource, WaitSort, WaitRate, WaitProtect, WaitPaused, WaitSink, WaitLedger, WaitVerify),
		ProtectLag: newGaugeVec("protect_lag", "Lag of the group that a running replay protects, in records.", "group"),

		CommitSeconds: factory.NewHistogram(prometheus.HistogramOpts{Name: "replay_commit_duration_seconds",
			Help: "Time from the start of a transaction to its commit.", Buckets: prometheus.ExponentialBuckets(0.005, 2, 11)}),
		CommitErrors:        newCounter("commit_errors_total", "Transactions that failed or timed out."),
		ExpiredTransactions: newCounter("expired_transactions_total", "Transactions that this replica aborted because they exceeded their timeout."),

		Leader:       newGaugeVec("leader", "1 if this replica is the leader.").WithLabelValues(),
		Terms:        newCounter("leader_terms_total", "Times that this replica became the leader."),
		Commands:     newCounterVec("commands_total", "Commands consumed from the control topic.", "result", "applied", "refused"),
		Runs:         newGaugeVec("runs", "Unfinished runs, on the leader.", "state"),
		RunsFinished: newCounterVec("runs_finished_total", "Runs that ended, excluding dry runs.", "state", "succeeded", "partial", "failed", "cancelled"),
		Slices:       newGaugeVec("slices", "Slices of shared runs on this replica.", "state"),

		RunProgress:     newGaugeVec("run_progress_ratio", "Completed fraction of a run, from 0 to 1.", "run_id"),
		RunSecondsLeft:  newGaugeVec("run_time_left_seconds", "A run's estimated time to finish.", "run_id"),
		RunLastProgress: newGaugeVec("run_last_progress_timestamp_seconds", "Unix time of a run's last progress.", "run_id"),
		RunThrottled:    newGaugeVec("run_held", "1 while a run is paused, throttled by protect, or waits for another failed-only run.", "run_id"),

		ArchiveEvents: factory.NewCounterVec(prometheus.CounterOpts{Name: "replay_archive_events_total",
			Help: "Records that the archiver committed."}, []string{"outcome", "topic"}),
		ArchiveFlushes:      newCounter("archive_flushes_total", "Index entries that the archiver committed."),
		ArchiveUploadErrors: newCounter("archive_upload_errors_total", "Writes to the archive that failed after their retries."),
		ArchiveGaps:         newCounter("archive_gaps_total", "Offset ranges deleted from their topic before they were archived."),
		ArchiveBuffered:     newGaugeVec("archive_buffered_events", "Events in memory, waiting for their partition's next flush.").WithLabelValues(),
		ArchiveLag:          newGaugeVec("archive_lag", "Records of a partition that are not yet in the archive.", "partition", "topic"),
		ArchiveOldest:       newGaugeVec("archive_pending_timestamp_seconds", "Unix time since which a partition has had unarchived records.", "partition", "topic"),
		DeliveryFailures:    newCounterVec("delivery_failures_total", "Reports written to the failure log.", "integration_id"),
		PendingFailures:     newGaugeVec("pending_failures", "Failed events that are neither redelivered nor dismissed, on the leader.", "integration_id"),

		httpRequests: newCounterVec("http_requests_total", "Requests to HTTP sinks.", "result", HTTPAccepted, HTTPThrottled, HTTPRefused, HTTPFailed),
		httpRequestSeconds: factory.NewHistogram(prometheus.HistogramOpts{Name: "replay_http_request_duration_seconds",
			Help: "Time from the start of a request to an HTTP sink to its response.", Buckets: prometheus.ExponentialBuckets(0.005, 2, 14)}),

		storageRetries: newCounterVec("storage_retries_total", "Requests to an object store that were retried.", "operation", "list", "get"),
		kafkaBytes:     newCounterVec("kafka_bytes_total", "Bytes exchanged with brokers.", "direction", "read", "written"),
		kafkaErrors:    newCounter("kafka_connection_errors_total", "Connections to brokers that failed."),
		kafkaThrottled: newCounter("kafka_throttled_seconds_total", "Time that broker quotas throttled clients."),
	}
	m.storageRequests = factory.NewCounterVec(prometheus.CounterOpts{Name: "replay_storage_requests_total",
		Help: "Requests to object stores."}, []string{"operation", "result"})
	events := factory.NewCounterVec(prometheus.CounterOpts{Name: "replay_events_total",
		Help: "Events processed by runs, excluding dry runs."}, []string{"outcome", "reason"})
	for decision := range record.DecisionCount {
		m.Events[decision] = events.WithLabelValues(decision.Outcome().String(), decision.Reason())
	}
	for _, operation := range []string{"list", "get"} {
		m.storageRequests.WithLabelValues(operation, "ok")
		m.storageRequests.WithLabelValues(operation, "error")
	}
	m.Slices.WithLabelValues("running")
	m.Slices.WithLabelValues("waiting")
	m.Runs.WithLabelValues("queued")
	m.Runs.WithLabelValues("running")
	m.Runs.WithLabelValues("paused")
	newGaugeVec("build_info", "Always 1.", "version").WithLabelValues(version).Set(1)
	m.AddArchivedTopic("")
	return m
}

// AddArchivedTopic starts the counters of one of archive.topics at zero. The label of ingest.topic is empty.
func (m *Metrics) AddArchivedTopic(topic string) {
	for _, outcome := range []string{"archived", "invalid", "tombstone", "replayed"} {
		m.ArchiveEvents.WithLabelValues(outcome, topic)
	}
}

// ObserveHTTPRequest counts one request to an HTTP sink.
func (m *Metrics) ObserveHTTPRequest(result string, duration time.Duration) {
	m.httpRequests.WithLabelValues(result).Inc()
	m.httpRequestSeconds.Observe(duration.Seconds())
}

// Request counts one request to a store.
func (m *Metrics) Request(operation string, err error) {
	result := "ok"
	if err != nil {
		result = "error"
	}
	m.storageRequests.WithLabelValues(operation, result).Inc()
}

// Retry counts a request to a store that is about to be retried.
func (m *Metrics) Retry(operation string, _ error) { m.storageRetries.WithLabelValues(operation).Inc() }

// OnBrokerConnect implements [kgo.HookBrokerConnect].
func (m *Metrics) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		m.kafkaErrors.Inc()
	}
}

// OnBrokerE2E implements [kgo.HookBrokerE2E].
func (m *Metrics) OnBrokerE2E(_ kgo.BrokerMetadata, _ int16, e2e kgo.BrokerE2E) {
	m.kafkaBytes.WithLabelValues("read").Add(float64(e2e.BytesRead))
	m.kafkaBytes.WithLabelValues("written").Add(float64(e2e.BytesWritten))
}

// OnBrokerThrottle implements [kgo.HookBrokerThrottle].
func (m *Metrics) OnBrokerThrottle(_ kgo.BrokerMetadata, interval time.Duration, _ bool) {
	m.kafkaThrottled.Add(interval.Seconds())
}
