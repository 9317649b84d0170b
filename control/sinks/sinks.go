// Package sinks selects the [producer.Destination] of a run. It is the only package that knows every kind of sink.
package sinks

import (
	"cmp"
	"log/slog"
	"os"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/dryrun"
	"github.com/eventreplay/replay/producer/filesink"
	"github.com/eventreplay/replay/producer/httpsink"
	"github.com/eventreplay/replay/producer/kafkasink"
)

// Registry creates destinations for the sinks in the settings.
type Registry struct {
	Settings *config.Settings
	Cluster  *kafka.Cluster
	Scratch  *scratch.Directory
	Metrics  *metrics.Metrics
	Logger   *slog.Logger
	// Output and Sampler are set only for a foreground run.
	Output  filesink.Output
	Sampler dryrun.Sampler
}

// NewDestination returns the destination of a run that has a snapshot. It performs no I/O.
func (r *Registry) NewDestination(run *schema.Run) producer.Destination {
	var destination producer.Destination
	sink := run.Snapshot.Sink
	switch {
	case sink.HTTP.IsSet():
		destination = r.newHTTPDestination(run)
	case sink.Dir == config.Stdout:
		destination = &filesink.StreamDestination{Run: run, Events: os.Stdout, Rejects: os.Stderr}
	case filesink.Accepts(sink):
		destination = &filesink.Destination{Run: run, ArchiveURL: r.Settings.Archive.URL, Scratch: r.Scratch, Observer: r.Metrics, FormatFlag: r.Output.Format}
	default:
		destination = r.newTopicDestination(run)
	}
	if run.Spec.DryRun {
		return &dryrun.Destination{Run: run, Simulated: destination.Capabilities(), Sampler: r.Sampler, Cluster: r.Cluster, Logger: r.Logger}
	}
	return destination
}

func (r *Registry) newTopicDestination(run *schema.Run) *kafkasink.Destination {
	return &kafkasink.Destination{
		Run:          run,
		Cluster:      r.Cluster,
		RejectsTopic: r.Settings.Namespace.Name(state.RejectsTopic),
		Protect:      r.CurrentSink(run).Protect,
		LagGauge:     r.Metrics.ProtectLag,
		Logger:       r.Logger,
	}
}

func (r *Registry) newHTTPDestination(run *schema.Run) *httpsink.Destination {
	current, _ := r.Settings.Sink(run.Spec.SinkName()) // Open refuses a sink that is no longer in the settings
	destination := &httpsink.Destination{Run: run, Settings: current.HTTP, Metrics: r.Metrics}
	if run.Snapshot.Sink.Dir != "" {
		destination.Destination = &filesink.Destination{Run: run, OmitsEvents: true}
	} else {
		destination.Destination = kafkasink.CheckpointDestination{Destination: r.newTopicDestination(run)}
	}
	return destination
}

// GetCapabilities returns the capabilities of spec's destination if it uses sink.
func (r *Registry) GetCapabilities(spec *config.Spec, sink config.Sink) producer.Capabilities {
	return r.NewDestination(&schema.Run{Spec: spec, Snapshot: &schema.Snapshot{Sink: sink}}).Capabilities()
}

// Delivers returns the capability of that name, which is known before a run has a snapshot.
func (r *Registry) Delivers(run *schema.Run) bool {
	return r.GetCapabilities(run.Spec, config.Sink{}).Delivers
}

// CurrentSink returns the run's sink with the current maxRate and protect. They protect live traffic, and do not change what the run sends.
func (r *Registry) CurrentSink(run *schema.Run) config.Sink {
	sink := run.Snapshot.Sink
	current, err := r.Settings.Sink(run.GetSinkName())
	if err == nil && current.Topic == sink.Topic {
		sink.MaxRate = current.MaxRate
		sink.Protect = current.Protect
	}
	return sink
}

// TakeSnapshot resolves a run's sink, order, mapping and slice count against the current settings.
func (r *Registry) TakeSnapshot(run *schema.Run) (*schema.Snapshot, error) {
	spec := run.Spec
	archivedTopic, err := r.Settings.ResolveArchivedTopic(&spec.SourceConfig.Source)
	if err != nil {
		return nil, err
	}
	sink, sinkName, err := r.Output.ResolveSink(r.Settings, run)
	if err != nil {
		return nil, err
	}
	if sink.HTTP.IsSet() {
		sink, err = r.resolveHTTPSink(run, sink)
		if err != nil {
			return nil, err
		}
	}
	capabilities := r.GetCapabilities(spec, sink)
	if capabilities.NeedsKafka && sink.DescribeTarget(spec.SinkName()) == "" {
		return nil, config.Invalid("ingest.topic", "is not set; name the live topic in the settings, or in %s", config.VariableName("ingest.topic"))
	}
	defaultOrder := capabilities.DefaultOrder
	if spec.SourceConfig.Source.Kafka != nil {
		defaultOrder = config.OrderArchive
	}
	snapshot := &schema.Snapshot{Sink: sink, Order: cmp.Or(spec.Order, defaultOrder), MaxEventBytes: r.Settings.MaxEventBytes}
	snapshot.Mapping = r.resolveMapping(run)
	snapshot.Payload = r.resolvePayload(run)
	snapshot.ArchivedTopic = archivedTopic
	if spec.Sink == "" && spec.SourceConfig.Source.GetArchivedTopic() != "" {
		snapshot.SinkName = sinkName
	}
	if sink.RoutesInBody() {
		snapshot.BodyRouting, err = r.Settings.Integrations.ResolveBodyRouting(&spec.SourceConfig.Scopes)
		if err != nil {
			return nil, err
		}
	}
	if capabilities.Shareable && canShare(run) {
		snapshot.MaxSlices = r.Settings.Slices
	}
	return snapshot, nil
}

// resolveMapping adds no default to a retry, whose spec has the mapping of the first run, or under rules that have no mapping.
func (r *Registry) resolveMapping(run *schema.Run) config.Mapping {
	if run.RetryOf != "" || run.RulesVersion == record.RulesV0 {
		return run.Spec.SourceConfig.Mapping
	}
	return r.Settings.ResolveMapping(&run.Spec.SourceConfig)
}

// resolvePayload is resolveMapping for the payload.
func (r *Registry) resolvePayload(run *schema.Run) config.Payload {
	source := &run.Spec.SourceConfig.Source
	if run.RetryOf != "" || run.RulesVersion == record.RulesV0 {
		return source.GetPayload()
	}
	return r.Settings.ResolvePayload(source)
}

// canShare reports whether slices of the run can proceed with no common order or counter.
func canShare(run *schema.Run) bool {
	spec := run.Spec
	needsTotals := spec.Limit != nil || spec.MaxRejects != nil
	hasRegularSlot := run.Owner == schema.Service && !spec.Urgent // slice workers have memory only for those
	return hasRegularSlot && spec.Order == config.OrderNone && !run.Deduplicates() && !needsTotals
}
