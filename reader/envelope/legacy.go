package envelope

import (
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

// legacyMaxDepth is [MaxDepth] under [record.RulesV0].
const legacyMaxDepth = 3

// decodeLegacy is decodeValue under [record.RulesV0], whose items and ordinals must never change.
func (d *Decoder) decodeLegacy(item *record.Item, depth int, inherited inheritedFields, yield yieldFunc) bool {
	if depth == legacyMaxDepth || isCompleteEvent(item) {
		return d.yieldEvent(item, depth, inherited, yield)
	}
	level := &d.levels[depth]
	if batch := item.Get("batch"); isBatch(item, batch) {
		inherited.addBatchFields(item)
		inherited.addTimes(item)
		for element := range scanElements(batch, &level.item) {
			if element.Raw[0] == '"' {
				level.loadQuotedObject(element.Raw)
			}
			if !d.decodeLegacy(element, depth+1, inherited, yield) {
				return false
			}
		}
		return true
	}
	if payload := findLegacyPayload(item, &inherited); payload != nil {
		level.loadQuotedObject(payload)
		if eventjson.IsObject(level.item.JSON()) {
			inherited.addTimes(item)
			return d.decodeLegacy(&level.item, depth+1, inherited, yield)
		}
	}
	return d.yieldEvent(item, depth, inherited, yield)
}

// findLegacyPayload returns the single value that item encloses, or nil. It updates inherited with the envelope's fields.
func findLegacyPayload(item *record.Item, inherited *inheritedFields) []byte {
	if item.JSON()[0] == '"' {
		return item.JSON()
	}
	if item.Type() != nil {
		return nil
	}
	if payload := item.Get("payload"); eventjson.IsObject(payload) {
		inherited.addRudderStackFields(item)
		return payload
	}
	return coalesce(item.Get("event_payload"), item.Get("value"))
}
