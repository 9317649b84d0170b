// Package hint suggests the flag or mapping with which a run accepts an event that lacks a field.
package hint

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
)

// The limits on the members that a hint lists, which a checkpoint stores.
const (
	maxListedMembers = 30
	maxNameBytes     = 60
)

// placeholderPath stands for a path that the user must supply.
const placeholderPath = "PATH"

// commonPaths lists the usual paths of each field, most likely first, in the form that normalizePath returns.
var commonPaths = [eventjson.FieldCount][]string{
	eventjson.FieldMessageID:   {"messageid", "eventid", "id", "uuid", "insertid"},
	eventjson.FieldTime:        {"receivedat", "timestamp", "eventtime", "eventtimestamp", "time", "ts", "occurredat", "createdat", "datetime"},
	eventjson.FieldName:        {"eventname", "event", "name", "eventtype", "detailtype", "action", "type"},
	eventjson.FieldWriteKey:    {"writekey", "tenantid", "tenant", "sourceid", "appid", "projectid"},
	eventjson.FieldUserID:      {"userid", "uid", "customerid", "distinctid", "actorid", "user"},
	eventjson.FieldAnonymousID: {"anonymousid", "deviceid", "visitorid", "userpseudoid"},
}

// Describe returns the hint for rawEvent, which lacks missingField, or nil if rawEvent is not a JSON object.
// mapping is that of the run, or nil.
func Describe(rawEvent []byte, missingField string, mapping *eventjson.Mapping) *schema.MissingFieldHint {
	var event eventjson.Event
	if !event.Parse(rawEvent) || !eventjson.IsObject(event.JSON()) {
		return nil
	}
	return &schema.MissingFieldHint{Field: missingField, Members: listMembers(&event), Fix: suggestFix(&event, missingField, mapping)}
}

func listMembers(event *eventjson.Event) []string {
	names := []string{}
	for name := range event.Members() {
		if len(names) == maxListedMembers {
			return append(names, "...")
		}
		names = append(names, text.Truncate(string(name), maxNameBytes))
	}
	return names
}

func suggestFix(event *eventjson.Event, missingField string, mapping *eventjson.Mapping) string {
	guesses := guessPaths(event)
	field, isMappable := findField(missingField)
	isBuiltInShape := event.IsCustom() || event.IsAnalyticsCall()
	if flags := guessEnvelope(event); flags != "" && !isBuiltInShape {
		return fmt.Sprintf("add %s (in a spec, sourceConfig.envelope) if that member holds the event; otherwise add %s", flags, formatMapping(guesses))
	}
	if mapping == nil && !isBuiltInShape || !isMappable {
		return "add " + formatMapping(guesses)
	}
	path := guesses[field]
	if path == "" && field == eventjson.FieldWriteKey {
		return "add --default-write-key KEY (in a spec, sourceConfig.defaultWriteKey or writeKeyByPath), or --map writeKey=PATH if a member holds it"
	}
	var single [eventjson.FieldCount]string
	single[field] = path
	if path == "" {
		single[field] = placeholderPath
	}
	return "add " + formatMapping(single)
}

// findField returns the mapping's field for a result of [eventjson.Event.FindMissingField], or for a field's own name.
func findField(missingField string) (field eventjson.Field, found bool) {
	switch missingField {
	case eventjson.MissingUser:
		return eventjson.FieldUserID, true
	case "_metarouter.writeKey":
		return eventjson.FieldWriteKey, true
	}
	for field := range eventjson.FieldCount {
		if field.String() == missingField {
			return field, true
		}
	}
	return 0, false
}

// formatMapping returns paths as flags and as a spec's key. It uses a placeholder if paths has none.
func formatMapping(paths [eventjson.FieldCount]string) string {
	if paths == [eventjson.FieldCount]string{} {
		paths[eventjson.FieldMessageID] = placeholderPath
		paths[eventjson.FieldTime] = placeholderPath
	}
	var flags, entries []string
	for field := range eventjson.FieldCount {
		if path := paths[field]; path != "" {
			flags = append(flags, fmt.Sprintf("--map %s=%s", field, path))
			entries = append(entries, fmt.Sprintf("%s: %s", field, path))
		}
	}
	return fmt.Sprintf("%s (in a spec, sourceConfig.mapping: {%s})", strings.Join(flags, " "), strings.Join(entries, ", "))
}

// guessPaths returns the most likely path of each field in event, or "".
func guessPaths(event *eventjson.Event) (guesses [eventjson.FieldCount]string) {
	candidates := listCandidates(event)
	for field := range eventjson.FieldCount {
		guesses[field] = findBestPath(candidates, field)
	}
	return guesses
}

// candidate is a member that holds a string or a number.
type candidate struct {
	path string
	// normalizedPath and normalizedName are the forms that commonPaths can match.
	normalizedPath, normalizedName string
	isTime                         bool
}

// findBestPath prefers a match of the whole path, as user.id for userid, to one of a nested member's own name.
func findBestPath(candidates []candidate, field eventjson.Field) string {
	var nestedMatch string
	for _, common := range commonPaths[field] {
		isGeneric := common == "id" || common == "name" || common == "type" // in a nested object, these describe that object
		for _, c := range candidates {
			switch {
			case field == eventjson.FieldTime && !c.isTime:
			case c.normalizedPath == common:
				return c.path
			case c.normalizedName == common && !isGeneric && nestedMatch == "":
				nestedMatch = c.path
			}
		}
	}
	return nestedMatch
}

// plainName matches a member name that needs no quoting in a shell or in YAML.
var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,59}$`)

// listCandidates returns the candidates of the top two levels of event.
func listCandidates(event *eventjson.Event) (candidates []candidate) {
	addCandidate := func(prefix string, name, value []byte) {
		valueText := eventjson.DecodeText(value)
		if valueText == nil || !plainName.Match(name) {
			return
		}
		path := prefix + string(name)
		_, isTime := eventjson.ParseTime(valueText)
		candidates = append(candidates, candidate{path, normalizePath(path), normalizePath(string(name)), isTime})
	}
	var nested eventjson.Event
	for name, value := range event.Members() {
		addCandidate("", name, value)
		if !eventjson.IsObject(value) || !plainName.Match(name) {
			continue
		}
		nested.Scan(value)
		for nestedName, nestedValue := range nested.Members() {
			addCandidate(string(name)+".", nestedName, nestedValue)
		}
	}
	return candidates
}

var separatorRemover = strings.NewReplacer("_", "", "-", "", ".", "")

// normalizePath returns path in lower case, without separators.
func normalizePath(path string) string { return strings.ToLower(separatorRemover.Replace(path)) }
