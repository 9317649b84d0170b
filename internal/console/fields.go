package console

import (
	"strconv"

	"github.com/eventreplay/replay/config"
)

// fieldKind selects a field's control.
type fieldKind string

const (
	textField     fieldKind = "text"
	listField     fieldKind = "list" // one value on each line
	checkboxField fieldKind = "checkbox"
	documentField fieldKind = "document"
)

// The fields that are not flags of the spec.
const (
	sourceField = "source"
	specField   = "spec"
	reasonField = "reason"
)

// field is an input of the form for a new replay. Its name is that of its flag.
type field struct {
	Name, Label, Hint string
	Kind              fieldKind
	// errorKeys are the keys, besides the flag, of the errors that belong beside the field.
	errorKeys []string
	// getValues returns the values that give spec. It is nil if a copy of a run omits the field.
	getValues func(spec *config.Spec) []string
}

type fieldGroup struct {
	title  string
	fields []*field
}

const scopesPrefix = config.ScopesKey + "."

func getScopes(spec *config.Spec) *config.Scopes { return &spec.SourceConfig.Scopes }

// getFlagRange returns the bounds that --from and --to set.
func getFlagRange(spec *config.Spec) config.TimeRange {
	if failed := getScopes(spec).Failed; failed != nil {
		return config.TimeRange{Start: failed.Start, End: failed.End}
	}
	return getScopes(spec).TimeRange
}

func newScopeListField(name, label, hint, key string, getList func(*config.Scopes) []string) *field {
	return &field{Name: name, Label: label, Hint: hint, Kind: listField, errorKeys: []string{scopesPrefix + key},
		getValues: func(spec *config.Spec) []string { return getList(getScopes(spec)) }}
}

func newTextField(name, label, hint string, getValue func(*config.Spec) string, errorKeys ...string) *field {
	return &field{Name: name, Label: label, Hint: hint, Kind: textField, errorKeys: errorKeys,
		getValues: func(spec *config.Spec) []string { return []string{getValue(spec)} }}
}

var sourceGroup = fieldGroup{title: "Source", fields: []*field{
	newTextField(sourceField, "Source", "archive, or a URL such as s3://bucket/glob",
		func(spec *config.Spec) string { return spec.SourceConfig.URL() }, "SOURCE", "sourceConfig.source", "sourceConfig.globPattern"),
	newTextField("from", "From", "A time, a date, or -6h",
		func(spec *config.Spec) string { return getFlagRange(spec).Start }, scopesPrefix+"timeRange.start", scopesPrefix+"failed.start"),
	newTextField("to", "To", "Inclusive. Empty for no end",
		func(spec *config.Spec) string { return getFlagRange(spec).End }, scopesPrefix+"timeRange.end", scopesPrefix+"failed.end"),
	newTextField("failed-at", "Only what failed at", "An integration id. The range then bounds the time of the failure",
		func(spec *config.Spec) string {
			if failed := getScopes(spec).Failed; failed != nil {
				return failed.IntegrationID
			}
			return ""
		}, scopesPrefix+"failed.integrationId"),
}}

var selectionGroup = fieldGroup{title: "Events", fields: []*field{
	newScopeListField("write-key", "Write keys", "One on each line. Empty for all", "writeKeys", func(s *config.Scopes) []string { return s.WriteKeys }),
	newScopeListField("event", "Event names", "One on each line. Empty for all", "events", func(s *config.Scopes) []string { return s.Events }),
	newScopeListField("exclude-event", "Excluded event names", "One on each line", "excludeEvents", func(s *config.Scopes) []string { return s.ExcludeEvents }),
	newScopeListField("user-id", "User ids", "Or anonymous ids. One on each line", "userIds", func(s *config.Scopes) []string { return s.UserIDs }),
	newScopeListField("message-id", "Message ids", "One on each line", "messageIds", func(s *config.Scopes) []string { return s.MessageIDs }),
	newTextField("where", "Where", "A CEL expression", func(spec *config.Spec) string { return getScopes(spec).Where }, scopesPrefix+"where"),
}}

var deliveryGroup = fieldGroup{title: "Delivery", fields: []*field{
	newScopeListField("integration", "Route to integration names", "One on each line. Empty for all", "integrations", func(s *config.Scopes) []string { return s.Integrations }),
	newScopeListField("integration-id", "Route to integration ids", "One on each line. Empty for all", "integrationIds", func(s *config.Scopes) []string { return s.IntegrationIDs }),
	newTextField("sink", "Sink", "Its name. Empty for ingest", func(spec *config.Spec) string { return spec.Sink }, "sink"),
	newTextField("rate", "Rate", "Events per second, or unlimited", func(spec *config.Spec) string {
		if spec.Rate == 0 {
			return ""
		}
		return spec.Rate.String()
	}, "rate"),
	newTextField("order", "Order", "received, archive or none", func(spec *config.Spec) string { return string(spec.Order) }, "order"),
	newTextField("limit", "Limit", "The most events to deliver", func(spec *config.Spec) string {
		if spec.Limit == nil {
			return ""
		}
		return strconv.FormatInt(*spec.Limit, 10)
	}, "limit"),
	newTextField("verify-group", "Verify with group", "Waits until this consumer group has consumed the run", func(spec *config.Spec) string {
		if spec.Verify == nil {
			return ""
		}
		return spec.Verify.Group
	}, "verify"),
	{Name: "dedupe", Label: "Drop duplicate message ids", Kind: checkboxField, errorKeys: []string{"dedupe"}, getValues: func(spec *config.Spec) []string {
		if !spec.Dedupe {
			return nil
		}
		return []string{"true"}
	}},
}}

var specGroup = fieldGroup{title: "Spec", fields: []*field{
	{Name: specField, Label: "YAML or JSON", Hint: "replayctl create replay --example prints an annotated spec", Kind: documentField},
}}

var runGroup = fieldGroup{title: "Run", fields: []*field{
	{Name: "replay-id", Label: "Run id", Hint: "Empty for a generated one", Kind: textField, errorKeys: []string{"run id"}},
	{Name: reasonField, Label: "Reason", Hint: "Stored in the run's history", Kind: textField},
	{Name: "urgent", Label: "Urgent", Hint: "Starts ahead of the queue", Kind: checkboxField, errorKeys: []string{"urgent"}},
	{Name: "force", Label: "Force", Hint: "Starts a duplicate of a recent run, and sends settled failures too", Kind: checkboxField, errorKeys: []string{"force"}},
}}
