package display

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/eventreplay/replay/config"
)

// addSelectionFields describes the mapping, scopes, transform, limit and routing of spec, without its time range.
func addSelectionFields(output *Fields, spec *config.Spec) {
	scopes := &spec.SourceConfig.Scopes
	output.Add("payload", string(spec.SourceConfig.Source.GetPayload()))
	output.Add("mapping", formatMapping(spec.SourceConfig.Mapping))
	output.Add("scopes", formatScopes(scopes))
	output.Add("where", scopes.Where)
	if failed := scopes.Failed; failed != nil {
		output.Add("failed only", formatFailedScope(failed))
	}
	output.Add("transform", formatTransform(spec.Transform))
	if spec.Limit != nil {
		output.Add("limit", strconv.FormatInt(*spec.Limit, 10))
	}
	output.Add("routing", FormatRouting(scopes))
}

func formatScopes(scopes *config.Scopes) string {
	parts := []string{"all write keys", "all event names"}
	if len(scopes.WriteKeys) > 0 {
		parts[0] = "write keys " + FormatNames(scopes.WriteKeys)
	}
	if len(scopes.Events) > 0 {
		parts[1] = "event names " + FormatNames(scopes.Events)
	}
	if len(scopes.ExcludeEvents) > 0 {
		parts[1] += " except " + FormatNames(scopes.ExcludeEvents)
	}
	if len(scopes.UserIDs) > 0 {
		parts = append(parts, "user ids "+formatIDs(scopes.UserIDs))
	}
	if len(scopes.MessageIDs) > 0 {
		parts = append(parts, "message ids "+formatIDs(scopes.MessageIDs))
	}
	return strings.Join(parts, "; ")
}

// formatIDs lists the first of ids, and counts the others.
func formatIDs(ids []string) string {
	const maxShown = 10
	if len(ids) <= maxShown {
		return FormatNames(ids)
	}
	return fmt.Sprintf("%s and %d more", FormatNames(ids[:maxShown]), len(ids)-maxShown)
}

func formatFailedScope(failed *config.Failed) string {
	return fmt.Sprintf("at %s, in %s, from %s to %s", cmp.Or(failed.IntegrationID, "any integration"),
		cmp.Or(failed.File, "the failure log"), cmp.Or(failed.Start, "the first report"), cmp.Or(failed.End, "the latest"))
}

func formatTransform(steps []config.Step) string {
	var parts []string
	for _, step := range steps {
		if len(step.Set) > 0 {
			parts = append(parts, "set "+FormatNames(slices.Sorted(maps.Keys(step.Set))))
		} else {
			parts = append(parts, "unset "+FormatNames(step.Unset))
		}
	}
	return strings.Join(parts, "; ")
}

// FormatRouting names the integrations that scopes route to.
func FormatRouting(scopes *config.Scopes) string {
	integrations := slices.Concat(scopes.Integrations, scopes.IntegrationIDs)
	if failed := scopes.Failed; failed != nil && failed.IntegrationID != "" {
		integrations = []string{failed.IntegrationID}
	}
	return cmp.Or(FormatNames(integrations), "all integrations")
}

// FormatNames quotes a name that contains a comma, so that it does not look like two.
func FormatNames(names []string) string {
	formatted := slices.Clone(names)
	for i, name := range names {
		if strings.Contains(name, ",") {
			formatted[i] = strconv.Quote(name)
		}
	}
	return strings.Join(formatted, ", ")
}
