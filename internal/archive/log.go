package archive

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive/metadata"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/kafkalog"
)

// PartitionFetchBytes limits a fetch from one partition of a log's topic.
const PartitionFetchBytes = 512 << 10

// recordsPrefix holds what a replay needs of the records besides their events. Globs skip it, and
// it is outside the index's prefix, which a rebuild can recreate.
const recordsPrefix = reader.ManifestPrefix + "-records/"

// FailureLogName is the [Log.Name] of the failure log.
const FailureLogName = "failures"

// Log defines the stored layout and the line format of one archived topic. It is
// failurelog.Log, ledger.Log, or a result of [NewEventLog].
type Log struct {
	// Name is the last segment of the index's prefix.
	Name string
	// ObjectPrefix is the prefix of the data objects, relative to the archive's root.
	ObjectPrefix string
	// StreamColumn is the Hive partition column whose value is the stream.
	StreamColumn string
	// HasMetadata means that EncodeLine sets Line.Metadata and Line.Headers, and the archiver stores them.
	HasMetadata bool
	// Format is zero unless the log holds events.
	Format Format
	// EncodeLine converts kafkaRecord to its stored form. It uses item as a buffer, so the
	// result is valid until item is reused.
	EncodeLine func(item *kafkalog.RecordItem, kafkaRecord *kgo.Record) Line
}

// IndexPrefix returns the prefix of the log's index files, relative to the archive's root.
func (l *Log) IndexPrefix() string { return reader.ManifestPrefix + "/" + l.Name + "/" }

// StreamPrefix returns the common prefix of the objects of all streams.
func (l *Log) StreamPrefix() string { return l.ObjectPrefix + l.StreamColumn + "=" }

// QuarantinePrefix returns the prefix of the objects that hold invalid records.
func (l *Log) QuarantinePrefix() string { return l.ObjectPrefix + reader.RejectsPrefix + "/" }

// ReplayedPrefix returns the prefix of the objects that hold placeholders for replayed records.
func (l *Log) ReplayedPrefix() string { return l.ObjectPrefix + recordsPrefix + "replayed/" }

// MetadataPrefix is the prefix of the files of record metadata, which only a log of events has.
const MetadataPrefix = recordsPrefix + "metadata/"

// Line is the stored form of one record.
type Line struct {
	// Text is one line of JSON, or the record's value in a raw object.
	Text []byte
	// Stream is the write key of an event, or the integration id of a failure. It is empty for an event without one.
	Stream      []byte
	EventName   []byte
	Time        time.Time
	Quarantined bool
	// IsTombstone marks a quarantined line whose record has no event, and is not invalid.
	IsTombstone bool
	// Advice names the setting under which a quarantined record would be valid, if one is known. It does not quote the record.
	Advice string
	// Replayed marks the placeholder for a record that a replay produced.
	Replayed bool

	// Item is the parsed event, whose ids the index summarizes. It is nil for any other line.
	Item *record.Item

	Metadata metadata.Record
	Headers  []kgo.RecordHeader
}
