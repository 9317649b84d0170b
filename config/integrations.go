package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/text"
)

// Integration is a destination that consumers deliver to.
type Integration struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// IsWarehouse marks a destination that "All": false in an event does not exclude.
	IsWarehouse bool `json:"warehouse,omitempty"`
}

// Integrations lists every destination that a run may route to. An empty list allows any.
type Integrations []Integration

// splitIntegrations converts the environment variable's form, NAME=ID,NAME=ID, to the file's.
func splitIntegrations(value string) (entries []map[string]string) {
	for _, item := range splitList(value) {
		name, id, _ := strings.Cut(item, "=")
		entries = append(entries, map[string]string{"name": strings.TrimSpace(name), "id": strings.TrimSpace(id)})
	}
	return entries
}

// validate allows a repeated name, because two instances of one product differ only in id.
func (list Integrations) validate() error {
	for i, integration := range list {
		key := fmt.Sprintf("integrations[%d]", i)
		if isBlank(integration.Name) {
			return Invalid(key+".name", "is required")
		}
		if integration.ID != "" && slices.Contains(list[:i].listIDs(), integration.ID) {
			return Invalid(key+".id", "%q is the id of an earlier integration", integration.ID)
		}
	}
	return nil
}

func (list Integrations) listNames() (names []string) {
	for _, integration := range list {
		names = append(names, integration.Name)
	}
	return names
}

func (list Integrations) listIDs() (ids []string) {
	for _, integration := range list {
		if integration.ID != "" {
			ids = append(ids, integration.ID)
		}
	}
	return ids
}

// ValidateRouting returns an error for a name or id in scopes that would route to no integration.
func (list Integrations) ValidateRouting(scopes *Scopes) (err error) {
	for i, name := range scopes.Integrations {
		err = cmp.Or(err, list.validateName(fmt.Sprintf("%s.integrations[%d]", ScopesKey, i), name))
	}
	for i, id := range scopes.IntegrationIDs {
		err = cmp.Or(err, list.validateID(fmt.Sprintf("%s.integrationIds[%d]", ScopesKey, i), id))
	}
	if scopes.Failed != nil && scopes.Failed.IntegrationID != "" {
		err = cmp.Or(err, list.validateID(ScopesKey+".failed.integrationId", scopes.Failed.IntegrationID))
	}
	return err
}

// findByName compares names as consumers do. It returns an index, or -1.
func (list Integrations) findByName(name string) int {
	normalized := eventjson.NormalizeName(name)
	return slices.IndexFunc(list, func(integration Integration) bool { return eventjson.NormalizeName(integration.Name) == normalized })
}

func (list Integrations) validateName(key, name string) error {
	switch {
	case list.findByName(name) >= 0:
		return nil
	case slices.Contains(list.listIDs(), name):
		return Invalid(key, "%q is the id of an integration, not a name; use integrationIds (--integration-id)", name)
	}
	return list.validateUnlisted(key, "name", name, list.listNames())
}

func (list Integrations) validateID(key, id string) error {
	if slices.Contains(list.listIDs(), id) {
		return nil
	}
	if index := list.findByName(id); index >= 0 && list[index].ID != "" {
		return Invalid(key, "%q is the name of an integration, not an id; did you mean %q?", id, list[index].ID)
	}
	return list.validateUnlisted(key, "id", id, list.listIDs())
}

// validateUnlisted checks a value that is not among known, the list's values of field.
func (list Integrations) validateUnlisted(key, field, value string, known []string) error {
	shown := text.Truncate(value, 100)
	if strings.Contains(value, ",") {
		return Invalid(key, "%q has a comma; give each integration separately or, if this is one %s, list it in the setting integrations", shown, field)
	}
	if len(list) == 0 {
		return nil
	}
	return Invalid(key, "the setting integrations has no %s %q%s", field, shown, formatAlternatives(shown, known))
}

// formatAlternatives suggests a near miss of value. Otherwise it lists known, because a distant suggestion would route to an unrelated integration.
func formatAlternatives(value string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	nearest := text.FindNearest(value, known, 1)[0]
	distance := levenshtein.ComputeDistance(strings.ToLower(value), strings.ToLower(nearest))
	if distance <= max(2, len(value)/3) {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return "; the list has " + text.Truncate(strings.Join(known, ", "), 300)
}
