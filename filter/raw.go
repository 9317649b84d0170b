package filter

import (
	"cmp"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/eventjson"
)

// IsRaw reports whether the run has payload raw, so that its items must be read with [record.Item.IsRaw].
func (r *Rules) IsRaw() bool { return r.isRaw }

// enableRaw adapts the compiled rules of spec and sink to unparsed values, or returns why they need JSON.
func (r *Rules) enableRaw(spec *config.Spec, sink config.Sink) error {
	r.isRaw = true
	if r.mapping == nil {
		r.mapping = new(eventjson.Mapping) // a mapped item has no required field, and its bytes never change
	}
	source := &spec.SourceConfig
	scopes := &source.Scopes
	hasWriteKey := r.mapping.HasField(eventjson.FieldWriteKey) || source.DefaultWriteKey != "" || len(source.WriteKeyByPath) > 0
	hasName := r.mapping.HasField(eventjson.FieldName)
	return cmp.Or(
		config.CheckRawPayload(spec, sink),
		r.specStage.checkRawWhere(config.ScopesKey+".where"),
		r.sinkStage.checkRawWhere(spec.SinkKey()+".where"),
		checkRawScope("writeKeys", scopes.WriteKeys, hasWriteKey, eventjson.FieldWriteKey),
		checkRawScope("userIds", scopes.UserIDs, source.Mapping.HasUser(), eventjson.FieldUserID),
		checkRawScope("messageIds", scopes.MessageIDs, r.mapping.HasField(eventjson.FieldMessageID), eventjson.FieldMessageID),
		checkRawScope("events", scopes.Events, hasName, eventjson.FieldName),
		checkRawScope("excludeEvents", scopes.ExcludeEvents, hasName, eventjson.FieldName),
	)
}

// checkRawWhere returns an error about key if the stage's where reads the event.
func (s *stage) checkRawWhere(key string) error {
	if s.where == nil || !s.where.ReadsEvent() {
		return nil
	}
	return config.Invalid(key, "reads event, which payload raw does not parse; use record.key and record.headers")
}

// checkRawScope returns an error if the scope named key has values, and records do not have the field that it compares.
func checkRawScope(key string, values []string, hasField bool, field eventjson.Field) error {
	if len(values) == 0 || hasField {
		return nil
	}
	return config.Invalid(config.ScopesKey+"."+key, "compares %[1]s, which a raw record has only through a mapping; add --map %[1]s=record.headers.NAME", field)
}
