package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/eventreplay/replay/internal/eventjson"
)

// Payload says whether the values of a topic's records are parsed. The zero value is [JSONPayload].
type Payload string

// The payloads.
const (
	JSONPayload Payload = "json"
	// RawPayload values are opaque bytes.
	RawPayload Payload = "raw"
)

// IsRaw reports whether p is [RawPayload].
func (p Payload) IsRaw() bool { return p == RawPayload }

func (p Payload) validate(key string) error { return requireOneOf(key, p, JSONPayload, RawPayload) }

// checkMapping returns an error about key if p is raw and mapping has a path into the value.
func (p Payload) checkMapping(key string, mapping Mapping) error {
	if !p.IsRaw() {
		return nil
	}
	for field := range eventjson.FieldCount {
		for _, path := range mapping.GetPaths(field) {
			if !isRecordPath(path) {
				return Invalid(key+"."+field.String(), "%s names a part of the value, which payload raw does not parse; use %s or %sNAME",
					path, eventjson.RecordKeyPath, eventjson.RecordHeaderPrefix)
			}
		}
	}
	return nil
}

func isRecordPath(path string) bool {
	header, isHeader := strings.CutPrefix(path, eventjson.RecordHeaderPrefix)
	return path == eventjson.RecordKeyPath || (isHeader && header != "")
}

// selectRecordPaths returns m without its paths into the value.
func (m Mapping) selectRecordPaths() Mapping {
	for _, paths := range m.listFields() {
		*paths = slices.DeleteFunc(slices.Clone(*paths), func(path string) bool { return !isRecordPath(path) })
	}
	return m
}

// GetPayload returns the payload that a source of Kafka records sets, or "".
func (s *Source) GetPayload() Payload {
	switch {
	case s.Kafka != nil:
		return s.Kafka.Payload
	case s.Archive != nil:
		return s.Archive.Payload
	}
	return ""
}

// SetPayload reports whether s is a source of Kafka records, which alone has a payload. It modifies no copy of s.
func (s *Source) SetPayload(payload Payload) bool {
	switch {
	case s.Kafka != nil:
		s.Kafka = new(*s.Kafka)
		s.Kafka.Payload = payload
	case s.Archive != nil:
		s.Archive = new(*s.Archive)
		s.Archive.Payload = payload
	default:
		return false
	}
	return true
}

// ResolvePayload returns the payload of source, or else that of its topic in the settings.
func (s *Settings) ResolvePayload(source *Source) Payload {
	return cmp.Or(source.GetPayload(), s.FindSourceFormat(source).Payload)
}

// CheckRawPayload returns an [*Error] if spec has payload raw, and it or sink needs a record's value.
// Package filter checks their expressions.
func CheckRawPayload(spec *Spec, sink Sink) error {
	source := &spec.SourceConfig
	payload := source.Source.GetPayload()
	if !payload.IsRaw() {
		return nil
	}
	const cause = "needs JSON, and the source has payload raw"
	return cmp.Or(
		payload.checkMapping(MappingKey, source.Mapping),
		require(source.Envelope == nil, "sourceConfig.envelope", cause),
		require(len(spec.Transform) == 0, "transform", cause),
		require(len(sink.Transform) == 0, spec.SinkKey()+".transform", cause+"; choose a sink without one"),
	)
}
