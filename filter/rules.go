// Package filter decides the outcome of each event: scopes, transforms, suppression and deduplication.
package filter

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter/expr"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
)

// Rules are a run's compiled scopes and transforms. They are safe for concurrent
// use; each goroutine applies them through its own [Evaluator].
type Rules struct {
	// SuppressedIDs, if set, holds the ids of the users whose events are suppressed.
	SuppressedIDs *IDSet
	// ErasedUsers, if set, selects more events to suppress.
	ErasedUsers *ErasedUsers
	// FailedEvents, if set, holds the only events that are in scope.
	FailedEvents *FailedEventSet
	// ValidateRecordSize, if set, returns the reject detail for a record that is too large for the sink, or "".
	ValidateRecordSize func(*record.Record) string
	// NewAdapter, if set, returns the adapter for the accepted events of one object.
	NewAdapter func() record.Adapter
	// IncludeFields adds the type and ids to each record, which every later stage must then copy.
	IncludeFields bool

	version        record.RulesVersion
	source         config.SourceConfig
	mapping        *eventjson.Mapping // nil for the built-in shape
	isRaw          bool
	writeKeys      nameSet
	events         nameSet
	excludedEvents nameSet
	ids            idScopes
	timeRange      config.Range
	specStage      stage
	sinkStage      stage
	keyPaths       [][]string
	submittedAt    time.Time
	maxEventBytes  int
}

// nameSet holds the names that a scope lists.
type nameSet map[string]bool

func newNameSet(names []string, normalize func(string) string) nameSet {
	set := nameSet{}
	for _, name := range names {
		set[normalize(name)] = true
	}
	return set
}

func (s nameSet) listNames() []string { return slices.Collect(maps.Keys(s)) }

// excludesName reports whether name is outside the set. It is false if the set or name is empty.
func (s nameSet) excludesName(name []byte) bool {
	return len(s) > 0 && len(name) > 0 && !s[string(name)]
}

// Compile compiles the expressions and paths of a validated spec and of its sink, under [record.LatestRules].
func Compile(spec *config.Spec, sink config.Sink, submittedAt time.Time, maxEventBytes int) (*Rules, error) {
	return CompileVersion(record.LatestRules, spec, sink, submittedAt, maxEventBytes)
}

// CompileVersion is [Compile] for a run whose rules have the given version.
func CompileVersion(version record.RulesVersion, spec *config.Spec, sink config.Sink, submittedAt time.Time, maxEventBytes int) (*Rules, error) {
	scopes := spec.SourceConfig.Scopes
	r := &Rules{
		version:        version,
		source:         spec.SourceConfig,
		writeKeys:      newNameSet(scopes.WriteKeys, func(key string) string { return key }),
		events:         newNameSet(scopes.Events, eventjson.NormalizeName),
		excludedEvents: newNameSet(scopes.ExcludeEvents, eventjson.NormalizeName),
		ids:            newIDScopes(scopes.UserIDs, scopes.MessageIDs),
		submittedAt:    submittedAt,
		maxEventBytes:  maxEventBytes,
	}
	var err error
	r.mapping, err = spec.SourceConfig.Mapping.Compile(config.MappingKey)
	if err != nil {
		return nil, err
	}
	if spec.SourceConfig.Source.Kafka == nil { // a Kafka source applies the range to record timestamps itself
		r.timeRange, err = spec.TimeRange(submittedAt)
		if err != nil {
			return nil, err
		}
	}
	options := expr.Options{NullIsPresent: version == record.RulesV0}
	r.specStage, err = compileStage(options, config.ScopesKey+".where", scopes.Where, "transform", spec.Transform)
	if err != nil {
		return nil, err
	}
	r.specStage.whereScope = schema.WhereScope
	sinkKey := spec.SinkKey()
	r.sinkStage, err = compileStage(options, sinkKey+".where", sink.Where, sinkKey+".transform", sink.Transform)
	if err != nil {
		return nil, err
	}
	r.sinkStage.whereScope = schema.SinkWhereScope
	if spec.SourceConfig.Source.GetPayload().IsRaw() {
		if err := r.enableRaw(spec, sink); err != nil {
			return nil, err
		}
	}
	for i, field := range sink.Key {
		path, err := parsePath(fmt.Sprintf("%s.key[%d]", sinkKey, i), field)
		if err != nil {
			return nil, err
		}
		r.keyPaths = append(r.keyPaths, path)
	}
	return r, nil
}

// Version returns the version that the rules were compiled under.
func (r *Rules) Version() record.RulesVersion { return r.version }

// Mapping returns the run's compiled mapping, or nil if it has none.
func (r *Rules) Mapping() *eventjson.Mapping { return r.mapping }

// GetPruningRange returns the range outside which an event need not be evaluated. It has no bound in a
// failed-only run, which must see each failed event.
func (r *Rules) GetPruningRange() config.Range {
	if r.FailedEvents != nil {
		return config.Range{}
	}
	return r.timeRange
}

func (r *Rules) getEventTime(item *record.Item) (time.Time, error) {
	if r.version == record.RulesV0 {
		return item.LegacyTime()
	}
	return item.EventTime()
}

func (r *Rules) findMissingField(event *eventjson.Event) string {
	if r.version == record.RulesV0 {
		return event.FindLegacyMissingField()
	}
	return event.FindMissingField()
}

func (r *Rules) hasTransform() bool { return len(r.specStage.steps)+len(r.sinkStage.steps) > 0 }

// ExtractKey returns the first of the sink's key fields that event has, or nil.
func (r *Rules) ExtractKey(event *eventjson.Event) (key []byte) {
	for _, path := range r.keyPaths {
		switch {
		case slices.Equal(path, []string{"userId"}):
			key = event.UserID()
		case slices.Equal(path, []string{"anonymousId"}):
			key = event.AnonymousID()
		case slices.Equal(path, []string{"messageId"}):
			key = event.MessageID()
		case slices.Equal(path, []string{"writeKey"}):
			key = event.WriteKey()
		default:
			key = eventjson.DecodeText(event.Get(path...))
		}
		if key != nil {
			break
		}
	}
	return key
}
