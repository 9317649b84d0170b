// Package trackingapi has strict fakes of the batch APIs of Segment and RudderStack, and runs those vendors' SDKs.
// It shares no code with the product.
package trackingapi

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Vendor is a protocol's name in the settings.
type Vendor string

// The vendors.
const (
	Segment     Vendor = "segment"
	RudderStack Vendor = "rudderstack"
)

// Vendors lists all vendors.
var Vendors = []Vendor{Segment, RudderStack}

// The limits in the vendors' documentation.
const (
	segmentMaxBatchBytes     = 500_000
	segmentMaxBatchEvents    = 2500
	segmentMaxEventBytes     = 32_000
	segmentMaxMessageIDBytes = 99
	rudderMaxBatchBytes      = 4000 << 10
)

// Call is an event as a vendor passes it to its destinations.
type Call struct {
	Type         string                     `json:"type"`
	Event        string                     `json:"event"`
	MessageID    string                     `json:"messageId"`
	UserID       string                     `json:"userId"`
	AnonymousID  string                     `json:"anonymousId"`
	Integrations map[string]json.RawMessage `json:"integrations"`
	// Timestamp is the one that the vendor computes.
	Timestamp         time.Time `json:"timestamp"`
	OriginalTimestamp time.Time `json:"originalTimestamp"`
	SentAt            time.Time `json:"sentAt"`
	// WriteKey is that of the request.
	WriteKey string `json:"writeKey"`
}

// Fake is a vendor's API. Set its fields before the first request.
type Fake struct {
	Vendor Vendor
	// WriteKeys are the valid keys.
	WriteKeys []string
	// Receive is called with the calls of each accepted request, one request at a time. It gets duplicates too.
	Receive func(request *http.Request, calls []Call)
	// IsInvalid, if set, selects calls for which the whole request gets a 400.
	IsInvalid func(*Call) bool

	mu         sync.Mutex
	violations []string
}

// ListViolations describes each request that broke a documented rule, and each call that the vendor would drop behind a 200.
func (f *Fake) ListViolations() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.violations)
}

func (f *Fake) addViolation(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.violations = append(f.violations, fmt.Sprintf(format, args...))
}

type batch struct {
	Calls  []json.RawMessage `json:"batch"`
	SentAt time.Time         `json:"sentAt"`
}

// ServeHTTP quotes an invalid write key in its answer, as a careless server would.
func (f *Fake) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method != http.MethodPost || request.URL.Path != "/v1/batch" {
		http.NotFound(w, request)
		return
	}
	body, err := f.readBody(request)
	if err != nil { // the sender was killed
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	var decoded batch
	if status := f.decodeBatch(request, body, &decoded); status != http.StatusOK {
		w.WriteHeader(status)
		return
	}
	writeKey, password, _ := request.BasicAuth()
	if password != "" || !slices.Contains(f.WriteKeys, writeKey) {
		http.Error(w, "invalid write key "+writeKey, http.StatusUnauthorized)
		return
	}
	calls := make([]Call, len(decoded.Calls))
	for i, raw := range decoded.Calls {
		if !f.decodeCall(raw, decoded.SentAt, &calls[i]) {
			http.Error(w, "invalid event", http.StatusBadRequest)
			return
		}
		calls[i].WriteKey = writeKey
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Receive(request, calls)
}

func (f *Fake) readBody(request *http.Request) ([]byte, error) {
	if request.Header.Get("Content-Encoding") != "gzip" || f.Vendor != RudderStack {
		return io.ReadAll(request.Body)
	}
	decompressed, err := gzip.NewReader(request.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(decompressed)
}

// decodeBatch returns the response's status.
func (f *Fake) decodeBatch(request *http.Request, body []byte, decoded *batch) int {
	contentType := request.Header.Get("Content-Type")
	err := json.Unmarshal(body, decoded)
	switch {
	case f.Vendor == RudderStack && len(body) > rudderMaxBatchBytes:
		f.addViolation("a batch has %d bytes", len(body))
		return http.StatusRequestEntityTooLarge
	case err != nil:
		f.addViolation("a batch is not valid: %v", err)
	case f.Vendor == Segment && !strings.HasPrefix(contentType, "application/json"):
		f.addViolation("Content-Type is %q", contentType)
	case f.Vendor == Segment && (len(body) > segmentMaxBatchBytes || len(decoded.Calls) > segmentMaxBatchEvents):
		f.addViolation("a batch has %d bytes and %d calls", len(body), len(decoded.Calls))
	default:
		return http.StatusOK
	}
	return http.StatusBadRequest
}

// decodeCall reports whether the vendor accepts the request that holds the call.
func (f *Fake) decodeCall(raw []byte, batchSentAt time.Time, call *Call) bool {
	err := json.Unmarshal(raw, call)
	switch {
	case err != nil:
		f.addViolation("a call is not valid: %v", err)
	case call.UserID == "" && call.AnonymousID == "":
		f.addViolation("call %s has no user", call.MessageID)
	case call.Type == "" || (call.Type == "track" && call.Event == ""):
		f.addViolation("call %s has no type or no event name", call.MessageID)
	case call.WriteKey != "":
		f.addViolation("call %s has a write key of its own", call.MessageID)
	case f.Vendor == Segment && (len(raw) > segmentMaxEventBytes || len(call.MessageID) > segmentMaxMessageIDBytes):
		f.addViolation("call %s has %d bytes", call.MessageID, len(raw))
	default:
		if call.SentAt.IsZero() {
			call.SentAt = batchSentAt
		}
		call.Timestamp = f.computeTimestamp(call, time.Now())
		return f.IsInvalid == nil || !f.IsInvalid(call)
	}
	return false
}

func (f *Fake) computeTimestamp(call *Call, receivedAt time.Time) time.Time {
	keepsTimestamp := f.Vendor == RudderStack || call.SentAt.IsZero()
	if keepsTimestamp && !call.Timestamp.IsZero() {
		return call.Timestamp
	}
	original := call.OriginalTimestamp
	if original.IsZero() {
		original = call.Timestamp
	}
	if original.IsZero() || call.SentAt.IsZero() {
		return receivedAt
	}
	return receivedAt.Add(original.Sub(call.SentAt))
}
