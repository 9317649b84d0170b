package config

import (
	"slices"
	"strings"

	"github.com/eventreplay/replay/internal/eventjson"
)

// Routing says where a sink writes a run's restriction to some integrations.
type Routing string

// The locations of the restriction.
const (
	HeaderRouting Routing = "headers"
	// HeaderAndBodyRouting also rewrites the event's "integrations" member.
	HeaderAndBodyRouting Routing = "body"
)

// AllWarehouses is the entry of an event's "integrations" member that applies to every warehouse.
const AllWarehouses = "Warehouses"

// IsAllWarehouses reports whether name is a spelling of [AllWarehouses].
func IsAllWarehouses(name string) bool { return strings.EqualFold(name, AllWarehouses) }

func hasSameName(a, b string) bool { return eventjson.NormalizeName(a) == eventjson.NormalizeName(b) }

// BodyRouting is a run's restriction in the terms of an event's "integrations" member, which has names and no ids.
type BodyRouting struct {
	Targets []Integration `json:"targets"`
	// OtherWarehouses names the warehouses that are not targets.
	OtherWarehouses []string `json:"other_warehouses,omitempty"`
}

// ListRoutedIDs returns the ids of the integrations that a run is restricted to.
func (s *Scopes) ListRoutedIDs() []string {
	if s.Failed != nil && s.Failed.IntegrationID != "" {
		return []string{s.Failed.IntegrationID}
	}
	return s.IntegrationIDs
}

// ResolveBodyRouting returns nil if scopes has no restriction. A listed integration gets the list's
// spelling of its name, because tracking APIs compare names exactly.
func (list Integrations) ResolveBodyRouting(scopes *Scopes) (*BodyRouting, error) {
	routing := new(BodyRouting)
	for _, name := range scopes.Integrations {
		target := Integration{Name: name, IsWarehouse: IsAllWarehouses(name)}
		if index := list.findByName(name); index >= 0 {
			target = list[index]
		}
		routing.addTarget(target)
	}
	routedIDs := scopes.ListRoutedIDs()
	for _, id := range routedIDs {
		if err := list.addTargetByID(routing, id, routedIDs); err != nil {
			return nil, err
		}
	}
	if len(routing.Targets) == 0 {
		return nil, nil
	}
	routesToAllWarehouses := routing.hasTarget(AllWarehouses)
	for _, integration := range list {
		isOther := integration.IsWarehouse && !routing.hasTarget(integration.Name) && !routesToAllWarehouses
		if isOther && !slices.Contains(routing.OtherWarehouses, integration.Name) {
			routing.OtherWarehouses = append(routing.OtherWarehouses, integration.Name)
		}
	}
	return routing, nil
}

func (list Integrations) addTargetByID(routing *BodyRouting, id string, routedIDs []string) error {
	index := slices.IndexFunc(list, func(integration Integration) bool { return integration.ID == id })
	if index < 0 {
		return Invalid("integrations", "has no entry with the id %q; this sink routes by name, so add {name: NAME, id: %s} to the settings", id, id)
	}
	target := list[index]
	if routing.hasTarget(target.Name) {
		return nil
	}
	for _, other := range list {
		if hasSameName(other.Name, target.Name) && !slices.Contains(routedIDs, other.ID) {
			return Invalid("integrations", "ids %q and %q have the same name, %q; this sink routes by name, so it cannot send to only one of them", id, other.ID, target.Name)
		}
	}
	routing.addTarget(target)
	return nil
}

func (r *BodyRouting) hasTarget(name string) bool {
	return slices.ContainsFunc(r.Targets, func(target Integration) bool { return hasSameName(target.Name, name) })
}

func (r *BodyRouting) addTarget(target Integration) {
	if !r.hasTarget(target.Name) {
		r.Targets = append(r.Targets, target)
	}
}
