package httpsink

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/retry"
)

const testSecret = "s3cret/value"

// sendEvents sends one sequence to a webhook whose URL holds a secret, in up to two calls.
func sendEvents(t *testing.T, eventCount int, handler http.HandlerFunc) (requestCount int64, err error) {
	var counter atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		counter.Add(1)
		handler(w, r)
	}))
	defer server.Close()
	settings := &config.HTTPSink{URL: server.URL + "/hook/$$secret.KEY$$", Protocol: config.Webhook}
	endpoint, err := newEndpoint("api", settings, func(string, string) (string, error) { return testSecret, nil })
	if err != nil {
		t.Fatal(err)
	}
	events := make([]record.Record, eventCount)
	for i := range events {
		events[i] = record.Record{UserID: []byte("u"), Value: []byte("{}")}
	}
	s := newSender("r1", endpoint, metrics.New(nil, ""))
	pending := planSequences(events, 1, false)[0]
	err = s.sendSequence(t.Context(), pending, events)
	if errors.Is(err, retry.ErrRetryable) {
		err = s.sendSequence(t.Context(), pending, events)
	}
	return counter.Load(), err
}

func TestSender_ClassifiesResponses(t *testing.T) {
	for _, c := range []struct {
		status           int
		header, value    string
		expectedRequests int64
		isRetryable      bool
		expectedText     string
	}{
		{status: 429, header: "Retry-After", value: "600", expectedRequests: 1, isRetryable: true, expectedText: "Retry-After allows"},
		{status: 503, header: "Retry-After", value: "Fri, 01 Jan 2100 00:00:00 GMT", expectedRequests: 1, isRetryable: true, expectedText: "2100-01-01"},
		{status: 500, expectedRequests: 2 * maxAttempts, isRetryable: true, expectedText: "500"},
		{status: 307, header: "Location", value: "/other", expectedRequests: 1, expectedText: "redirects are not followed"},
		{status: 401, expectedRequests: 1, expectedText: "sinks.api.http.headers"},
		{status: 403, expectedRequests: 1, expectedText: "sinks.api.http.headers"},
		{status: 404, expectedRequests: 1, expectedText: "sinks.api.http.url"},
	} {
		requestCount, err := sendEvents(t, 2, func(w http.ResponseWriter, r *http.Request) {
			if c.header != "" {
				w.Header().Set(c.header, c.value)
			}
			http.Error(w, r.URL.Path+" "+r.RequestURI, c.status)
		})
		if err == nil || requestCount != c.expectedRequests || errors.Is(err, retry.ErrRetryable) != c.isRetryable {
			t.Fatalf("%+v: %d requests, error %v", c, requestCount, err)
		}
		if !strings.Contains(err.Error(), c.expectedText) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v: the error is %q", c, err)
		}
	}
}

func TestSender_BrokenConnectionErrorOmitsURL(t *testing.T) {
	_, err := sendEvents(t, 1, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if !errors.Is(err, retry.ErrRetryable) || strings.Contains(err.Error(), "/hook") {
		t.Errorf("the error is %v, expected a retryable one without the path", err)
	}
}

func TestSender_FailsIfEveryInitialEventIsRefused(t *testing.T) {
	_, err := sendEvents(t, 2*maxInitialRefusals, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	if err == nil || errors.Is(err, retry.ErrRetryable) || !strings.Contains(err.Error(), "each of the first 100 events") {
		t.Errorf("the error is %v, expected a permanent one about the first events", err)
	}
}

func TestSender_SplitsRequestThatIsTooLarge(t *testing.T) {
	var acceptedBytes atomic.Int64
	_, err := sendEvents(t, 64, func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 30 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else {
			acceptedBytes.Add(r.ContentLength)
		}
	})
	if expected := int64(64 * len("{}\n")); err != nil || acceptedBytes.Load() != expected {
		t.Errorf("error %v, and %d bytes were accepted, expected %d", err, acceptedBytes.Load(), expected)
	}
}
