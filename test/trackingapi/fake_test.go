package trackingapi

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func postCall(fake *Fake, writeKey, call string) int {
	request := httptest.NewRequest(http.MethodPost, "/v1/batch", strings.NewReader(`{"batch":[`+call+`]}`))
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(writeKey, "")
	response := httptest.NewRecorder()
	fake.ServeHTTP(response, request)
	return response.Code
}

func TestFake_RefusesInvalidRequests(t *testing.T) {
	const page = `{"type":"page","userId":"u"}`
	for _, c := range []struct {
		vendor         Vendor
		writeKey, call string
		expected       int
	}{
		{Segment, "web", page, 200},
		{Segment, "other", page, 401},
		{Segment, "web", `{"type":"track","userId":"u"}`, 400},
		{Segment, "web", `{"type":"page","userId":"` + strings.Repeat("u", 32_000) + `"}`, 400},
		{Segment, "web", strings.Repeat(page+",", 2500) + page, 400},
		{RudderStack, "web", `{"type":"page"}`, 400},
		{RudderStack, "web", strings.Repeat(page+",", 150_000) + page, 413},
	} {
		fake := &Fake{Vendor: c.vendor, WriteKeys: []string{"web"}, Receive: func(*http.Request, []Call) {}}
		if status := postCall(fake, c.writeKey, c.call); status != c.expected {
			t.Errorf("%s, %.60s: status %d, expected %d", c.vendor, c.call, status, c.expected)
		}
	}
}

func TestFake_SegmentMovesTimestampOfCallWithSentAt(t *testing.T) {
	var timestamp time.Time
	fake := &Fake{Vendor: Segment, WriteKeys: []string{"web"}, Receive: func(_ *http.Request, calls []Call) { timestamp = calls[0].Timestamp }}
	start := time.Now()
	postCall(fake, "web", `{"type":"page","userId":"u","timestamp":"2020-01-01T00:00:00Z","sentAt":"2020-01-01T00:00:00Z"}`)
	if timestamp.Before(start) {
		t.Errorf("timestamp is %v, expected the time of arrival", timestamp)
	}
}
