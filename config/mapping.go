package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/text"
)

// MappingKey is the dotted key of the mapping in a spec.
const MappingKey = "sourceConfig.mapping"

// Mapping locates the fields of events of any shape. Each field takes a dotted path, record.key or
// record.headers.NAME, or a list of them, of which the first with a value applies.
type Mapping struct {
	// MessageID identifies an event for dedupe and failed-only replay.
	MessageID []string `json:"messageId,omitempty"`
	// Time is the time that timeRange and order compare.
	Time []string `json:"time,omitempty"`
	// Name is the event name that events and excludeEvents compare.
	Name []string `json:"name,omitempty"`
	// WriteKey is the source or tenant that writeKeys compares.
	WriteKey []string `json:"writeKey,omitempty"`
	// UserID identifies the user for suppression and the record key.
	UserID []string `json:"userId,omitempty"`
	// AnonymousID identifies the user of an event that has no userId.
	AnonymousID []string `json:"anonymousId,omitempty"`
}

// listFields returns a pointer to the paths of each [eventjson.Field].
func (m *Mapping) listFields() [eventjson.FieldCount]*[]string {
	return [...]*[]string{
		eventjson.FieldMessageID: &m.MessageID, eventjson.FieldTime: &m.Time, eventjson.FieldName: &m.Name,
		eventjson.FieldWriteKey: &m.WriteKey, eventjson.FieldUserID: &m.UserID, eventjson.FieldAnonymousID: &m.AnonymousID,
	}
}

// GetPaths returns the paths of field.
func (m Mapping) GetPaths(field eventjson.Field) []string { return *m.listFields()[field] }

// IsZero reports whether m has no path.
func (m Mapping) IsZero() bool {
	for _, paths := range m.listFields() {
		if len(*paths) > 0 {
			return false
		}
	}
	return true
}

// HasUser reports whether m has a path for userId or anonymousId.
func (m Mapping) HasUser() bool { return len(m.UserID)+len(m.AnonymousID) > 0 }

// WithDefaults returns m with the paths of defaults for each field that has none.
func (m Mapping) WithDefaults(defaults Mapping) Mapping {
	for field, paths := range m.listFields() {
		if len(*paths) == 0 {
			*paths = defaults.GetPaths(eventjson.Field(field))
		}
	}
	return m
}

// Compile returns nil if m has no path. key is the dotted key of m in errors.
func (m Mapping) Compile(key string) (*eventjson.Mapping, error) {
	if m.IsZero() {
		return nil, nil
	}
	compiled := new(eventjson.Mapping)
	for field := range eventjson.FieldCount {
		for _, path := range m.GetPaths(field) {
			if err := compiled.AddPath(field, path); err != nil {
				return nil, Invalid(key+"."+field.String(), "%v", err)
			}
		}
	}
	return compiled, nil
}

func (m Mapping) validate(key string) error {
	_, err := m.Compile(key)
	return err
}

// ParseMapping reads the FIELD=PATH values of flag. A repeated FIELD adds a fallback.
func ParseMapping(flag string, assignments []string) (Mapping, error) {
	var names []string
	for field := range eventjson.FieldCount {
		names = append(names, field.String())
	}
	var mapping Mapping
	for _, assignment := range assignments {
		name, path, _ := strings.Cut(assignment, "=")
		field := slices.Index(names, name)
		switch {
		case isBlank(path):
			return Mapping{}, Invalid(flag, "%q is not FIELD=PATH, such as userId=user.id", text.Truncate(assignment, 60))
		case field < 0:
			return Mapping{}, Invalid(flag, "%q is not one of %s", text.Truncate(name, 40), strings.Join(names, ", "))
		case strings.Contains(path, ","):
			return Mapping{}, Invalid(flag, "%q has a comma; repeat %s %s=PATH for each fallback", text.Truncate(path, 60), flag, name)
		}
		paths := mapping.listFields()[field]
		*paths = append(*paths, path)
	}
	return mapping, nil
}

// ResolveMapping returns the mapping of a run of source: its own, with that of the
// source's topic as the default of each field. See [Settings.FindSourceFormat].
func (s *Settings) ResolveMapping(source *SourceConfig) Mapping {
	defaults := s.FindSourceFormat(&source.Source).Mapping
	if s.ResolvePayload(&source.Source).IsRaw() {
		defaults = defaults.selectRecordPaths()
	}
	return source.Mapping.WithDefaults(defaults)
}

// WithMapping returns a shallow copy of s that has mapping.
func (s *Spec) WithMapping(mapping Mapping) *Spec {
	copied := *s
	copied.SourceConfig.Mapping = mapping
	return &copied
}

// CheckMapping returns an [*Error] if a run of spec relies on a field that mapping, its resolved mapping, does not have.
// The built-in location of that field is no substitute, because the run would send events that it must not.
func (s *Settings) CheckMapping(spec *Spec, mapping Mapping) error {
	isRaw := spec.SourceConfig.Source.GetPayload().IsRaw()
	if mapping.IsZero() && !isRaw {
		return nil
	}
	advice := "add --map %s=PATH"
	if isRaw {
		advice += ", where PATH is record.key or record.headers.NAME"
	}
	hasID := len(mapping.MessageID) > 0
	return cmp.Or(
		require(len(s.Suppress) == 0 || mapping.HasUser(), MappingKey,
			"has no userId or anonymousId, so the suppression lists of the setting suppress cannot apply; "+advice, eventjson.FieldUserID),
		require(spec.SourceConfig.Scopes.Failed == nil || hasID, MappingKey,
			"has no messageId, which a failed-only run matches failure reports by; "+advice, eventjson.FieldMessageID),
		require(!spec.Dedupe || hasID, MappingKey, "has no messageId, which dedupe compares; "+advice, eventjson.FieldMessageID),
	)
}
