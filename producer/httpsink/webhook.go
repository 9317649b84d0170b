package httpsink

import (
	"bytes"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/producer/routing"
)

const notAnObjectDetail = "an HTTP sink needs events that are JSON objects"

// webhookAdapter makes each event one line of NDJSON.
type webhookAdapter struct {
	routing *routing.Writer // nil unless the restriction goes into the body
	line    []byte
}

func newWebhookAdapter(bodyRouting *config.BodyRouting) *webhookAdapter {
	if bodyRouting == nil {
		return new(webhookAdapter)
	}
	return &webhookAdapter{routing: routing.NewWriter(bodyRouting)}
}

func (a *webhookAdapter) Adapt(item *record.Item, result *record.Record) (record.Decision, string) {
	if !eventjson.IsObject(item.JSON()) {
		return record.NotAnObject, notAnObjectDetail
	}
	if a.routing != nil {
		a.routing.Adapt(item, result) // it accepts every object
	}
	if bytes.IndexByte(result.Value, '\n') >= 0 || bytes.IndexByte(result.Value, '\r') >= 0 {
		a.line = eventjson.AppendCompact(a.line[:0], result.Value)
		result.Value = a.line
	}
	return record.Accepted, ""
}
