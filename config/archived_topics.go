package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// MaxArchivedTopics limits archive.topics. Each topic takes two Kafka clients and their fetch buffers on every replica.
const MaxArchivedTopics = 64

// ArchiveSource is the deployment's own archive of one topic.
type ArchiveSource struct {
	// Topic is one of the settings' archive.topics; the default is ingest.topic.
	Topic string `json:"topic,omitempty"`
	// Payload is raw for values that are replayed unparsed, such as Avro or Protobuf. The default is the topic's in the settings, or json.
	Payload Payload `json:"payload,omitempty"`
}

// ArchivedTopic is a topic that is archived in addition to ingest.topic.
type ArchivedTopic struct {
	Topic string `json:"topic"`
	RecordFormat
}

// UnmarshalText accepts a topic's name as the short form of an entry.
func (t *ArchivedTopic) UnmarshalText(name []byte) error {
	*t = ArchivedTopic{Topic: string(name)}
	return nil
}

// FindTopic returns the entry of archive.topics for the topic name, or nil.
func (a *Archive) FindTopic(name string) *ArchivedTopic {
	for i := range a.Topics {
		if a.Topics[i].Topic == name {
			return &a.Topics[i]
		}
	}
	return nil
}

// ListTopicNames returns the names in archive.topics, in order.
func (a *Archive) ListTopicNames() (names []string) {
	for _, topic := range a.Topics {
		names = append(names, topic.Topic)
	}
	return names
}

func (s *Settings) validateArchivedTopics() error {
	topics := s.Archive.Topics
	if len(topics) > MaxArchivedTopics {
		return Invalid("archive.topics", "lists %d topics; the limit is %d", len(topics), MaxArchivedTopics)
	}
	for i := range topics {
		key := fmt.Sprintf("archive.topics[%d]", i)
		name := topics[i].Topic
		err := cmp.Or(
			validateTopic(key+".topic", name),
			require(name != s.Ingest.Topic, key, "%s is ingest.topic, which is always archived", name),
			require(s.Archive.FindTopic(name) == &topics[i], key, "topic %s is listed twice", name),
			topics[i].validate(key),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

// ResolveArchivedTopic returns the name in archive.topics of the topic that source reads. It returns ""
// if source is the archive of ingest.topic, or is not an archive.
func (s *Settings) ResolveArchivedTopic(source *Source) (string, error) {
	name := source.GetArchivedTopic()
	if name == "" || name == s.Ingest.Topic {
		return "", nil
	}
	if s.Archive.FindTopic(name) == nil {
		return "", Invalid(sourceKey+".archive.topic", "%s is neither ingest.topic nor listed in archive.topics%s",
			name, formatSuggestion(name, s.Archive.ListTopicNames()))
	}
	return name, nil
}

// GetArchivedTopic returns the TOPIC of the source archive://TOPIC, and "" for any other source.
func (s *Source) GetArchivedTopic() string {
	if s.Archive == nil {
		return ""
	}
	return s.Archive.Topic
}

// ListSinkTopics returns the result of [Sink.DescribeTarget] for each sink, by name.
func (s *Settings) ListSinkTopics() map[string]string {
	topics := map[string]string{IngestSink: s.Ingest.Topic}
	for name, sink := range s.Sinks {
		topics[name] = sink.DescribeTarget(name)
	}
	return topics
}

// ResolveSinkName returns the name of the spec's sink, given the result of [Settings.ListSinkTopics].
// The default is ingest, or for the source archive://TOPIC the only sink whose topic is TOPIC.
// It returns "" for a dry run of that source if there is no such sink.
func (s *Spec) ResolveSinkName(sinkTopics map[string]string) (string, error) {
	topic := s.SourceConfig.Source.GetArchivedTopic()
	if s.Sink != "" || topic == "" || topic == sinkTopics[IngestSink] {
		return s.SinkName(), nil
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(sinkTopics)) {
		if sinkTopics[name] == topic {
			names = append(names, name)
		}
	}
	switch {
	case len(names) == 1:
		return names[0], nil
	case len(names) > 1:
		return "", Invalid("sink", "is required, because the sinks %s all have the topic %s; choose one with --sink", strings.Join(names, ", "), topic)
	case s.DryRun:
		return "", nil
	}
	return "", Invalid("sink", "is required, because no sink has the topic %s; add one under sinks in the settings, or choose another with --sink", topic)
}
