package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/eventreplay/replay/internal/storeurl"
)

// IngestSink names the default sink.
const IngestSink = "ingest"

// Sink is a topic, a directory or an HTTP endpoint, with its own filter and transform steps.
type Sink struct {
	Topic       string      `json:"topic,omitempty"`
	Key         []string    `json:"key,omitempty"`
	Partitioner Partitioner `json:"partitioner,omitempty"`
	Delivery    Delivery    `json:"delivery,omitempty"`
	Protect     Protect     `json:"protect,omitzero"`

	Format Format `json:"format,omitempty"`
	Dir    string `json:"dir,omitempty"`

	HTTP HTTPSink `json:"http,omitzero"`

	Routing   Routing `json:"routing,omitempty"`
	Rate      Rate    `json:"rate,omitempty"`
	MaxRate   Rate    `json:"maxRate,omitempty"`
	Where     string  `json:"where,omitempty"`
	Transform []Step  `json:"transform,omitempty"`
}

// Protect throttles a replay while a consumer group lags.
type Protect struct {
	Group  string `json:"group,omitempty"`
	MaxLag int64  `json:"maxLag,omitempty"`
}

// Partitioner names the hash that maps a key to a partition.
type Partitioner string

// AutoPartitioner selects the partitioner of the topic's live records when a run is planned.
const AutoPartitioner Partitioner = "auto"

// The default partitioners of Java, librdkafka and sarama.
const (
	Murmur2 Partitioner = "murmur2"
	CRC32   Partitioner = "crc32"
	FNV1a   Partitioner = "fnv1a"
)

// Delivery is a topic sink's guarantee.
type Delivery string

// The guarantees.
const (
	ExactlyOnce Delivery = "exactly_once"
	AtLeastOnce Delivery = "at_least_once"
)

// Format is a directory sink's file format.
type Format string

// The formats.
const (
	Parquet Format = "parquet"
	NDJSON  Format = "ndjson"
)

// IsDirectory reports whether the sink writes files.
func (s *Sink) IsDirectory() bool { return s.Dir != "" || s.Format != "" }

// DescribeTarget identifies where live consumers receive the events of the sink with this name. It returns "" for a directory.
func (s *Sink) DescribeTarget(name string) string {
	if s.HTTP.IsSet() {
		return fmt.Sprintf("%s (sink %s)", s.HTTP.GetOrigin(), name)
	}
	return s.Topic
}

// RoutesInBody reports whether the sink writes a run's restriction into each event.
func (s *Sink) RoutesInBody() bool {
	return s.Routing == HeaderAndBodyRouting || s.HTTP.Protocol.IsTracking()
}

// WithDefaults returns s with the default for each unset field.
func (s Sink) WithDefaults() Sink {
	if s.HTTP.IsSet() {
		s.HTTP.applyDefaults()
		s.Rate = cmp.Or(s.Rate, 1000)
		return s
	}
	if s.IsDirectory() {
		s.Format = cmp.Or(s.Format, Parquet)
		s.Rate = cmp.Or(s.Rate, Unlimited)
		return s
	}
	if s.Key == nil {
		s.Key = []string{"userId", "anonymousId"}
	}
	s.Partitioner = cmp.Or(s.Partitioner, AutoPartitioner)
	s.Delivery = cmp.Or(s.Delivery, ExactlyOnce)
	s.Rate = cmp.Or(s.Rate, 10_000)
	return s
}

// SinkNames lists every sink: ingest, then the named ones in order.
func (s *Settings) SinkNames() []string {
	return append([]string{IngestSink}, slices.Sorted(maps.Keys(s.Sinks))...)
}

// Sink returns the sink of that name, with its defaults.
func (s *Settings) Sink(name string) (Sink, error) {
	if name == IngestSink {
		return s.Ingest.WithDefaults(), nil
	}
	sink, ok := s.Sinks[name]
	return sink.WithDefaults(), require(ok, "sink", "the settings have no sink %q%s", name, formatSuggestion(name, s.SinkNames()))
}

func (s *Sink) validate(key string) error {
	if s.Topic != "" {
		if err := validateTopic(key+".topic", s.Topic); err != nil {
			return err
		}
	}
	if s.HTTP.IsSet() {
		if err := s.validateHTTP(key); err != nil {
			return err
		}
	}
	return cmp.Or(
		requireOneOf(key+".routing", s.Routing, HeaderRouting, HeaderAndBodyRouting),
		requireOneOf(key+".partitioner", s.Partitioner, AutoPartitioner, Murmur2, CRC32, FNV1a),
		requireOneOf(key+".delivery", s.Delivery, ExactlyOnce, AtLeastOnce),
		require((s.Protect.Group == "") == (s.Protect.MaxLag == 0), key+".protect", "needs both group and maxLag"),
		require(s.Protect.Group == "" || !s.IsDirectory(), key+".protect", "applies to a topic only"),
		CheckDirectory(key+".dir", s.Dir),
		require(s.Dir != Stdout, key+".dir", "cannot be the standard output; use `replayctl run --output -`"),
		requireOneOf(key+".format", s.Format, Parquet, NDJSON),
		validateSteps(key+".transform", s.Transform),
	)
}

func (s *Sink) validateHTTP(key string) error {
	return cmp.Or(
		require(s.Topic == "" && !s.IsDirectory(), key, "takes only one of topic, dir and http"),
		require(s.Key == nil && s.Partitioner == "" && s.Protect == Protect{}, key, "key, partitioner and protect apply to a topic only"),
		require(s.Delivery != ExactlyOnce, key+".delivery", "is always at_least_once over HTTP"),
		require(s.Routing != HeaderRouting || !s.HTTP.Protocol.IsTracking(), key+".routing", "is always body for a tracking API, which reads no routing header"),
		s.HTTP.validate(key+".http"),
	)
}

// Stdout is the directory of a foreground run that writes its events to the standard output.
const Stdout = "-"

// CheckDirectory rejects a URL that names no supported store.
func CheckDirectory(key, dir string) error {
	_, _, err := storeurl.ParseDirectory(dir)
	return require(err == nil, key, "%v", err)
}
