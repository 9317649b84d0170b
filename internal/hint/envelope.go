package hint

import (
	"bytes"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/reader/envelope"
)

// maxEnvelopeDepth is how many levels of members are searched for an event.
const maxEnvelopeDepth = 3

// guessEnvelope returns the flags that decode the first member of event that may hold an event, or "".
func guessEnvelope(event *eventjson.Event) string { return findEnvelopeMember(event, "", 1) }

func findEnvelopeMember(parent *eventjson.Event, pathPrefix string, depth int) string {
	var content eventjson.Event
	for name, value := range parent.Members() {
		if !plainName.Match(name) {
			continue
		}
		path := pathPrefix + string(name)
		flags := "--envelope " + path
		if value[0] == '"' {
			text := eventjson.DecodeText(value)
			if content.Parse(text) && eventjson.IsObject(content.JSON()) {
				return flags
			}
			decoded, err := envelope.AppendBase64Decoded(nil, text)
			if err == nil && content.Parse(decoded) && eventjson.IsObject(content.JSON()) {
				return flags + " --envelope-encoding base64"
			}
			continue
		}
		isArray := value[0] == '['
		if isArray {
			value = bytes.TrimSpace(value[1:])
		}
		content.Scan(value)
		if content.IsAnalyticsCall() || content.IsCustom() {
			return flags
		}
		if isArray || depth == maxEnvelopeDepth {
			continue
		}
		if flags := findEnvelopeMember(&content, path+".", depth+1); flags != "" {
			return flags
		}
	}
	return ""
}
