// Package event is what consumers import: the names of the replay headers, and the routing check
// [Admits]. It depends only on the standard library.
package event

import (
	"encoding/json"
	"slices"

	"github.com/eventreplay/replay/internal/eventjson"
)

// The headers of a replayed record, and of a reject.
const (
	HeaderRunID          = "replay-run-id"
	HeaderPosition       = "replay-position"
	HeaderWriteKey       = "replay-write-key"
	HeaderEventName      = "replay-event-name"
	HeaderIntegrations   = "replay-integrations"
	HeaderIntegrationIDs = "replay-integration-ids"

	HeaderObject = "replay-object"
	HeaderLine   = "replay-line"
	HeaderReason = "replay-reason"
	HeaderDetail = "replay-detail"
)

// Integration identifies the destination that a consumer delivers to.
type Integration struct {
	Name string // compared like event names, so "Google Ads" is google_ads
	ID   string
	// IsWarehouse marks a destination that "All": false does not exclude. The entry "Warehouses" takes the place of "All".
	IsWarehouse bool
}

// Admits reports whether a consumer should deliver a record to an integration.
// header returns a header's value, or nil if the record has none of that name.
//
// A record with neither routing header is admitted for every integration. With both, a match in
// either is sufficient. A malformed header matches no integration. An opt-out in the
// "integrations" member of value takes precedence over the headers.
func Admits(to Integration, header func(name string) []byte, value []byte) bool {
	name := eventjson.NormalizeName(to.Name)
	return isRouted(name, to.ID, header) && !isOptedOut(value, name, to.IsWarehouse)
}

func isRouted(normalizedName, id string, header func(name string) []byte) bool {
	names := header(HeaderIntegrations)
	ids := header(HeaderIntegrationIDs)
	if names == nil && ids == nil {
		return true
	}
	for _, name := range parseHeaderList(names) {
		if eventjson.NormalizeName(name) == normalizedName {
			return true
		}
	}
	return slices.Contains(parseHeaderList(ids), id)
}

// parseHeaderList returns nil unless header is a JSON array of strings.
func parseHeaderList(header []byte) []string {
	var list []string
	if err := json.Unmarshal(header, &list); err != nil {
		return nil
	}
	return list
}

// isOptedOut follows Analytics.js: the integration's own entry takes precedence over "All" or "Warehouses".
func isOptedOut(value []byte, normalizedName string, isWarehouse bool) bool {
	defaultName := "all"
	if isWarehouse {
		defaultName = "warehouses"
	}
	var view eventjson.Event
	view.Parse(value)
	view.Scan(view.Get("integrations"))
	var setting, defaultSetting []byte
	for memberName, memberValue := range view.Members() {
		switch eventjson.NormalizeName(string(memberName)) {
		case defaultName:
			defaultSetting = memberValue
		case normalizedName:
			setting = memberValue
		}
	}
	if isWarehouse && eventjson.IsObject(defaultSetting) {
		view.Scan(defaultSetting)
		defaultSetting = view.Get("all")
	}
	if eventjson.IsAbsent(setting) {
		setting = defaultSetting
	}
	return string(setting) == "false"
}
