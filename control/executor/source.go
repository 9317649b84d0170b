package executor

import (
	"cmp"
	"context"
	"time"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/archive/restore"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/storeurl"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/kafkalog"
	"github.com/eventreplay/replay/reader/objects"
)

// openSource is the only function that knows every kind of source. in needs its rules, failedEvents and pruner.
func (x *execution) openSource(ctx context.Context, location storeurl.Location, in *input) (reader.Source, error) {
	sourceConfig := &x.Run.Spec.SourceConfig
	maxEventBytes := x.Run.Snapshot.MaxEventBytes
	bounds, err := x.Run.Spec.TimeRange(x.Run.Submitted)
	if err != nil {
		return nil, err
	}
	// A store may use its context to refresh credentials, and slices share a source beyond the attempt that opened it.
	storeCtx := context.WithoutCancel(ctx)
	switch {
	case sourceConfig.Source.Kafka != nil:
		topic := sourceConfig.Source.Kafka
		return &kafkalog.Source{Cluster: x.Cluster, Topic: topic.Topic, Range: bounds, MaxLateness: time.Duration(topic.MaxLateness)}, nil
	case sourceConfig.Source.Archive != nil:
		opened, err := archive.Open(storeCtx, x.Settings.Archive.URL, x.Metrics)
		if err != nil {
			return nil, err
		}
		format := archive.NewFormat(in.rules.IsRaw(), in.rules.Mapping())
		selection := query.New(sourceConfig.Scopes, bounds).WithFormat(format).WithPruner(in.pruner)
		if sourceConfig.Envelope != nil {
			selection = selection.WithEnvelope()
		}
		if in.failedEvents != nil {
			selection = in.failedEvents.bounds.NarrowQuery(selection)
		}
		return query.NewSource(opened.SelectTopic(x.Run.Snapshot.ArchivedTopic), maxEventBytes, selection, x.newTailTopic()), nil
	default:
		opened, err := store.Open(storeCtx, location, x.Metrics)
		if err != nil {
			return nil, err
		}
		return &restore.GlobSource{Source: &objects.Source{Store: opened, Glob: sourceConfig.GlobPattern, MaxEventBytes: maxEventBytes}}, nil
	}
}

// newTailTopic returns the topic from which the source archive reads its tail, or nil if that is ingest.topic and is not set.
func (x *execution) newTailTopic() *query.LiveTopic {
	name := cmp.Or(x.Run.Snapshot.ArchivedTopic, x.Settings.Ingest.Topic)
	if name == "" {
		return nil
	}
	_, isInMemory := x.Writer.(state.MemoryWriter)
	return &query.LiveTopic{Cluster: x.Cluster, Name: name, IsOptional: isInMemory}
}

// findSourceTopic returns the topic whose failures a failed-only run selects, or "" for those of any topic.
func (x *execution) findSourceTopic() string {
	source := &x.Run.Spec.SourceConfig.Source
	switch {
	case x.Run.RulesVersion == record.RulesV0:
		return ""
	case source.Kafka != nil:
		return source.Kafka.Topic
	case source.Archive != nil:
		return cmp.Or(source.Archive.Topic, x.Settings.Ingest.Topic)
	}
	return ""
}
