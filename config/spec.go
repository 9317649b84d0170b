package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed" // for ExampleSpec
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
)

// ExampleSpec is an annotated spec to start from.
//
//go:embed example.yaml
var ExampleSpec string

// Spec defines a replay's source, processing and sink. It stores its values as the user wrote them.
type Spec struct {
	// ID is the prefix of the default run id: letters, digits, _ and -.
	ID           string       `json:"id,omitempty"`
	SourceConfig SourceConfig `json:"sourceConfig"`
	// Transform lists transform steps, applied in order after the scopes.
	Transform []Step `json:"transform,omitempty"`
	// Sink names a sink from the settings; the default is ingest, or for an archive of another topic the sink with that topic.
	Sink  string `json:"sink,omitempty"`
	Order Order  `json:"order,omitempty"`
	// Dedupe drops events with a duplicate message id within the run.
	Dedupe bool `json:"dedupe,omitempty"`
	// Rate is events per second, or "unlimited"; the default is the sink's.
	Rate Rate `json:"rate,omitempty"`
	// Timeout fails the run after this much running time. It can be resumed.
	Timeout Duration `json:"timeout,omitempty"`
	// MaxRejects fails the run when more events than this are rejected. It can be resumed.
	MaxRejects *int64 `json:"maxRejects,omitempty"`
	// Limit ends the run after this many delivered events.
	Limit  *int64  `json:"limit,omitempty"`
	Verify *Verify `json:"verify,omitempty"`
	// DryRun counts the events that would be sent, and sends none.
	DryRun bool `json:"dryRun,omitempty"`
	// Force starts the run even if it duplicates an unfinished or recent run, and makes a failed-only run send settled failures too.
	Force bool `json:"force,omitempty"`
	// Urgent starts the run at once, beside the service's running and paused runs, within the sink's maxRate.
	Urgent bool `json:"urgent,omitempty"`
}

// SourceConfig selects the events.
type SourceConfig struct {
	Source Source `json:"source"`
	// GlobPattern selects objects. ** matches across slashes, and braces list alternatives.
	GlobPattern string    `json:"globPattern,omitempty"`
	Scopes      Scopes    `json:"scopes,omitzero"`
	Envelope    *Envelope `json:"envelope,omitempty"`
	// Mapping locates the fields of events that have another shape than the built-in one.
	Mapping Mapping `json:"mapping,omitzero"`
	// DefaultWriteKey applies to events without a write key.
	DefaultWriteKey string `json:"defaultWriteKey,omitempty"`
	// WriteKeyByPath maps a segment of an object's key to its events' write key.
	WriteKeyByPath map[string]string `json:"writeKeyByPath,omitempty"`
}

// Scopes filter and route. Each is optional, and empty means all.
type Scopes struct {
	// WriteKeys keeps events with one of these write keys.
	WriteKeys []string `json:"writeKeys,omitempty"`
	// Events keeps events with one of these names.
	Events []string `json:"events,omitempty"`
	// Integrations routes to these integrations by name. It never filters.
	Integrations []string `json:"integrations,omitempty"`
	// IntegrationIDs routes to these integrations by id. It never filters.
	IntegrationIDs []string  `json:"integrationIds,omitempty"`
	TimeRange      TimeRange `json:"timeRange,omitzero"`
	// ExcludeEvents excludes events with one of these names.
	ExcludeEvents []string `json:"excludeEvents,omitempty"`
	// UserIDs keeps events with one of these user or anonymous ids.
	UserIDs []string `json:"userIds,omitempty"`
	// MessageIDs keeps events with one of these message ids.
	MessageIDs []string `json:"messageIds,omitempty"`
	// Where keeps events for which this CEL expression is true.
	Where  string  `json:"where,omitempty"`
	Failed *Failed `json:"failed,omitempty"`
}

// TimeRange has inclusive bounds: times, dates, or durations before submission.
type TimeRange struct {
	Start string `json:"start,omitempty"`
	End   string `json:"end,omitempty"`
}

// Failed keeps only the events whose delivery failed.
type Failed struct {
	// IntegrationID is the integration whose delivery failed, and the only one that the events are routed to.
	IntegrationID string `json:"integrationId,omitempty"`
	// Start and End bound the time of the failure.
	Start string `json:"start,omitempty"`
	End   string `json:"end,omitempty"`
	// File replaces the failure log: message ids, one per line, or RudderStack's Parquet index.
	File string `json:"file,omitempty"`
}

// Step is one transform step: either set or unset.
type Step struct {
	// Set maps a dotted path to a CEL expression for its value.
	Set map[string]string `json:"set,omitempty"`
	// Unset lists dotted paths to remove.
	Unset []string `json:"unset,omitempty"`
}

// Order is the order of events within each Kafka partition.
type Order string

// The orders.
const (
	OrderReceived Order = "received"
	OrderArchive  Order = "archive"
	OrderNone     Order = "none"
)

// ScopesKey is the dotted key of the scopes in a spec.
const ScopesKey = "sourceConfig.scopes"

var (
	specID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,80}$`)
	runID  = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,99}$`)
)

// CheckRunID checks the name of a run, given under key.
func CheckRunID(key, id string) error {
	return require(runID.MatchString(id), key, "takes 1 to 100 letters, digits, _, . and -, with no leading dot")
}

// DefaultRunID names a run that was submitted at now without a name.
func (s *Spec) DefaultRunID(now time.Time) string {
	return fmt.Sprintf("%s-%d", cmp.Or(s.ID, "replay"), now.UnixMilli())
}

// SinkName returns Sink, or else ingest. See [Spec.ResolveSinkName] for a source that has another default.
func (s *Spec) SinkName() string { return cmp.Or(s.Sink, IngestSink) }

// SinkKey returns the dotted key of the spec's sink in the settings.
func (s *Spec) SinkKey() string { return FormatSinkKey(s.SinkName()) }

// FormatSinkKey returns the dotted key in the settings of the sink with this name.
func FormatSinkKey(name string) string {
	if name == IngestSink {
		return IngestSink
	}
	return "sinks." + name
}

// ReadSpec decodes a spec file. Flags may still change it, so it is not yet validated.
func ReadSpec(name string, r io.Reader) (*Spec, *Document, error) {
	const timeRangeKey = ScopesKey + ".timeRange"
	spec := new(Spec)
	document, err := Decode(name, r, spec)
	if err != nil {
		return spec, document, err
	}
	if document.hasKey(timeRangeKey) && isBlank(spec.SourceConfig.Scopes.TimeRange.Start) {
		err := Invalid(timeRangeKey+".start", "is required; for all times, leave out timeRange")
		return spec, document, document.AddLocation(err)
	}
	return spec, document, document.requireKeys()
}

// Digest is the same for two specs with the same values, apart from Force and Urgent. It is
// stored, so a new field must be omitted from the JSON while it is unset.
func (s *Spec) Digest() string {
	identity := *s
	identity.Force = false
	identity.Urgent = false
	sum := sha256.Sum256(identity.encode())
	return hex.EncodeToString(sum[:16])
}

func (s *Spec) encode() []byte {
	data, _ := json.Marshal(s) // every field encodes
	return data
}

// TimeRange resolves the scope's bounds against the time of submission.
func (s *Spec) TimeRange(submitted time.Time) (Range, error) {
	bounds := s.SourceConfig.Scopes.TimeRange
	return resolveRange(ScopesKey+".timeRange", bounds.Start, bounds.End, submitted, s.SourceConfig.Source.Kafka != nil)
}

// ResolveTimeRange resolves the bounds on the time of failure.
func (f *Failed) ResolveTimeRange(submitted time.Time) (Range, error) {
	return resolveRange(ScopesKey+".failed", f.Start, f.End, submitted, false)
}

// Validate checks everything but expressions, and needs no settings.
func (s *Spec) Validate(submitted time.Time) error {
	source := &s.SourceConfig
	_, rangeErr := s.TimeRange(submitted)
	withoutCredentials := *s
	withoutCredentials.SourceConfig.Source = source.Source.withoutCredentials()
	return cmp.Or(
		require(s.ID == "" || specID.MatchString(s.ID), "id", "takes up to 80 letters, digits, _ and -"),
		source.Source.validate(source.GlobPattern),
		require(!bytes.Contains(withoutCredentials.encode(), []byte("$$secret.")), "sourceConfig", "$$secret.KEY$$ is allowed in credential fields only"),
		rangeErr,
		require(source.Source.Kafka == nil || source.Scopes.TimeRange.Start != "" || source.Scopes.Failed != nil,
			ScopesKey+".timeRange.start", "a Kafka source needs a start (--from); 0 is the beginning of the log"),
		source.Scopes.validate(submitted),
		source.Envelope.validate(),
		s.Verify.validate(),
		source.Mapping.validate(MappingKey),
		validateSteps("transform", s.Transform),
		requireOneOf("order", s.Order, OrderReceived, OrderArchive, OrderNone),
		require(s.Limit == nil || *s.Limit > 0, "limit", "must be at least 1"),
	)
}

// maxRoutingBytes bounds the routing headers, which every record carries.
const maxRoutingBytes = 8 << 10

func (s *Scopes) validate(submitted time.Time) error {
	lists := [][]string{s.WriteKeys, s.Events, s.ExcludeEvents, s.Integrations, s.IntegrationIDs, s.UserIDs, s.MessageIDs}
	for i, key := range []string{"writeKeys", "events", "excludeEvents", "integrations", "integrationIds", "userIds", "messageIds"} {
		blankIndex := slices.IndexFunc(lists[i], isBlank)
		if blankIndex >= 0 {
			return Invalid(fmt.Sprintf("%s.%s[%d]", ScopesKey, key, blankIndex), "is empty")
		}
	}
	routes := slices.Concat(s.Integrations, s.IntegrationIDs)
	if len(strings.Join(routes, `","`)) > maxRoutingBytes {
		return Invalid(ScopesKey+".integrations", "the names and ids total more than %d bytes", maxRoutingBytes)
	}
	failed := s.Failed
	if failed == nil {
		return nil
	}
	_, windowErr := failed.ResolveTimeRange(submitted)
	return cmp.Or(
		require(failed.IntegrationID != "" || failed.File != "", ScopesKey+".failed", "needs integrationId or file"),
		require(failed.IntegrationID == "" || len(routes) == 0,
			ScopesKey+".failed.integrationId", "routes only to that integration; leave out integrations and integrationIds"),
		windowErr,
	)
}

func isBlank(value string) bool { return strings.TrimSpace(value) == "" }

func validateSteps(key string, steps []Step) error {
	for i, step := range steps {
		if (len(step.Set) == 0) == (len(step.Unset) == 0) {
			return Invalid(fmt.Sprintf("%s[%d]", key, i), "takes either set or unset")
		}
	}
	return nil
}
