package index

import (
	"context"
	"slices"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
)

// NewEventIndex returns the index of the events in a, whose log has the format that settings give a.Topic.
func NewEventIndex(a *archive.Archive, settings *config.Settings) *Index {
	format := archive.CompileFormat(settings.FindTopicFormat(a.Topic))
	return New(a, archive.NewEventLog(format))
}

// ListEventIndexes returns the index of ingest.topic, and then, by name, that of each other topic that settings
// list or that a has keys for.
func ListEventIndexes(ctx context.Context, a *archive.Archive, settings *config.Settings) ([]*Index, error) {
	topics, err := a.ListStoredTopics(ctx)
	if err != nil {
		return nil, err
	}
	topics = append(topics, settings.Archive.ListTopicNames()...)
	slices.Sort(topics)
	indexes := []*Index{NewEventIndex(a, settings)}
	for _, topic := range slices.Compact(topics) {
		indexes = append(indexes, NewEventIndex(a.SelectTopic(topic), settings))
	}
	return indexes, nil
}
