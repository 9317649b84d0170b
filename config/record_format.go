package config

import "cmp"

// RecordFormat says how the records of a topic are read.
type RecordFormat struct {
	Payload Payload `json:"payload"`
	// Mapping is what the archiver indexes, and the default of a run that reads the topic or its archive.
	Mapping Mapping `json:"mapping"`
}

// validate takes the dotted key of the settings that contain f.
func (f *RecordFormat) validate(key string) error {
	return cmp.Or(
		f.Payload.validate(key+".payload"),
		f.Mapping.validate(key+".mapping"),
		f.Payload.checkMapping(key+".mapping", f.Mapping),
	)
}

// FindTopicFormat returns the format of ingest.topic, which an empty name also selects, or of one of
// archive.topics. It returns the zero value for any other topic.
func (s *Settings) FindTopicFormat(name string) RecordFormat {
	if name == "" || name == s.Ingest.Topic {
		return s.Ingest.RecordFormat
	}
	if topic := s.Archive.FindTopic(name); topic != nil {
		return topic.RecordFormat
	}
	return RecordFormat{}
}

// FindSourceFormat returns the format of the topic that source reads, from Kafka or from the archive.
// It returns the zero value for a source of files.
func (s *Settings) FindSourceFormat(source *Source) RecordFormat {
	switch {
	case source.Kafka != nil:
		return s.FindTopicFormat(source.Kafka.Topic)
	case source.Archive != nil:
		return s.FindTopicFormat(source.Archive.Topic)
	}
	return RecordFormat{}
}
