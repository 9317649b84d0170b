package httpsink

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/eventreplay/replay/internal/record"
)

const (
	batchPrefix = `{"batch":[`
	batchSuffix = `]}`
)

// content is what distinguishes one request to an endpoint from another.
type content struct {
	// body is never reused, because the HTTP client can read it after the response has arrived.
	body           []byte
	writeKey       string // of the events, for a tracking API
	idempotencyKey string // for a webhook
}

func (e *endpoint) encodeRequest(runID string, r *request, events []record.Record) *content {
	capacity := len(batchPrefix + batchSuffix)
	for _, index := range r.eventIndexes {
		capacity += len(events[index].Value) + 1
	}
	body := make([]byte, 0, capacity)
	if e.protocol.IsTracking() {
		return &content{body: appendBatch(body, r, events), writeKey: r.writeKey}
	}
	return &content{body: appendLines(body, r, events), idempotencyKey: computeIdempotencyKey(runID, r, events)}
}

func appendBatch(body []byte, r *request, events []record.Record) []byte {
	body = append(body, batchPrefix...)
	for i, index := range r.eventIndexes {
		if i > 0 {
			body = append(body, ',')
		}
		body = appendWithoutWriteKey(body, events[index].Value)
	}
	return append(body, batchSuffix...)
}

func appendLines(body []byte, r *request, events []record.Record) []byte {
	for _, index := range r.eventIndexes {
		body = append(body, events[index].Value...)
		body = append(body, '\n')
	}
	return body
}

// computeIdempotencyKey returns the same key only for the same events of the same run.
func computeIdempotencyKey(runID string, r *request, events []record.Record) string {
	identity := []byte(runID)
	for _, index := range r.eventIndexes {
		identity = events[index].Position.Append(append(identity, ' '))
	}
	digest := sha256.Sum256(identity)
	return hex.EncodeToString(digest[:16])
}
