package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
	"github.com/eventreplay/replay/test/trackingapi"
)

// receivedCalls is safe for concurrent use.
type receivedCalls struct {
	mu    sync.Mutex
	calls []trackingapi.Call
}

func (r *receivedCalls) add(_ *http.Request, calls []trackingapi.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, calls...)
}

func (r *receivedCalls) list() []trackingapi.Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls
}

// addHTTPSink adds the sink "api", whose secret "vendor" has the key KEY, and returns its settings.
func addHTTPSink(t *testing.T, d *harness.Deployment, protocol string, handler http.Handler) harness.Document {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	settings := harness.Document{"url": server.URL, "protocol": protocol, "secretRef": "vendor"}
	d.Settings.Set("sinks.api.http", settings).Set("secrets.dir", writeTempDir(t, map[string]string{"vendor/KEY": stack.SecretKey + "\n"}))
	return settings
}

// addSegmentSink is addHTTPSink for a fake that accepts only the secret write key.
func addSegmentSink(t *testing.T, d *harness.Deployment) (harness.Document, *trackingapi.Fake, *receivedCalls) {
	received := new(receivedCalls)
	fake := &trackingapi.Fake{Vendor: trackingapi.Segment, WriteKeys: []string{stack.SecretKey}, Receive: received.add}
	t.Cleanup(func() {
		if violations := fake.ListViolations(); len(violations) > 0 {
			t.Errorf("the requests broke the vendor's rules: %q", violations)
		}
	})
	settings := addHTTPSink(t, d, "segment", fake).Set("messageIds", "keep").Set("writeKeys.web", "$$secret.KEY$$")
	return settings, fake, received
}

func formatPages(count int) string {
	var pages strings.Builder
	for id := range count {
		pages.WriteString(formatPage(id))
	}
	return pages.String()
}

func TestHTTPSink_ForegroundRunNeedsNoKafkaAndResumesAfter401(t *testing.T) {
	d := newDeployment(t)
	d.Settings.Set("kafka.brokers", []string{harness.UnusedAddr(t)})
	settings, fake, received := addSegmentSink(t, d)
	fake.IsInvalid = func(call *trackingapi.Call) bool { return call.MessageID == "m7" }
	custom := `{"_metarouter":{"writeKey":"web","eventID":"c1","eventName":"Sync","timestamp":"2026-07-03T10:00:00Z"}}` + "\n"
	dir := writeTempDir(t, map[string]string{"a.json": formatPages(20) + custom})

	d.RunCtl("run", dir, "--sink", "api").ExpectExitCode(2).ExpectOutput("--yes", "(sink api)")
	dryRun := runReplay(d, dir, "--sink", "api", "--dry-run").ParseRun()
	if dryRun.Reasons["missing_field"] != 1 || dryRun.Events.Delivered != 20 {
		t.Errorf("the dry run has %+v and %v, expected the custom event as its only reject", dryRun.Events, dryRun.Reasons)
	}
	delete(settings, "writeKeys")
	runReplay(d, dir, "--sink", "api", "--integration", "Google Ads", "--replay-id", "r1").ExpectExitCode(1).ExpectOutput("401", `sinks.api.http.writeKeys`, `"web"`)

	settings.Set("writeKeys.web", "$$secret.KEY$$")
	program := d.RunCtl("run", "--replay-id", "r1", "--json").ExpectExitCode(4)
	run := program.ParseRun()
	calls := received.list()
	if run.Events.Delivered != 19 || run.Reasons["sink_refused"] != 1 || len(calls) != 19 {
		t.Fatalf("the run has %+v and %v, and %d calls arrived; expected 19, and m7 refused", run.Events, run.Reasons, len(calls))
	}
	integrations, _ := json.Marshal(calls[0].Integrations)
	if string(integrations) != `{"All":false,"Google Ads":true,"Warehouses":{"all":false}}` || calls[0].Timestamp.Hour() != 10 {
		t.Errorf("the first call is %+v with %s", calls[0], integrations)
	}
	var located struct {
		StateDir string `json:"state_dir"`
	}
	harness.RequireNoError(t, json.Unmarshal([]byte(program.Stdout()), &located))
	stored := readOutputFiles(t, located.StateDir, "_*")
	if !strings.Contains(stored, "400 Bad Request") || strings.Contains(stored, stack.SecretKey) {
		t.Errorf("the state directory should hold the reject and no secret:\n%s", stored)
	}

	d.RunCtl("run", "--replay-id", "r1").ExpectExitCode(4)
	runReplay(d, dir, "--sink", "api", "--integration", "Google Ads", "--replay-id", "r2").ExpectExitCode(2).ExpectOutput("run r1", "--force")
	if count := len(received.list()); count != 19 {
		t.Errorf("%d calls arrived, expected none after the first 19", count)
	}
}

func TestHTTPSink_ForegroundRetryReadsFailedObjectWithoutKafka(t *testing.T) {
	d := newDeployment(t)
	d.Settings.Set("kafka.brokers", []string{harness.UnusedAddr(t)})
	_, _, received := addSegmentSink(t, d)
	dir := writeTempDir(t, map[string]string{"a.json": formatPage(1), "b.json.gz": "\x1f\x8b\x08truncated"})
	runReplay(d, dir, "--sink", "api", "--replay-id", "r1").ExpectExitCode(4)
	harness.WriteFile(t, dir, "b.json.gz", formatPage(2))
	d.RunCtl("retry", "r1").ExpectExitCode(0)
	if calls := received.list(); len(calls) != 2 || calls[1].MessageID != "m2" {
		t.Errorf("the calls are %+v, expected m1 and m2", calls)
	}
}

func TestHTTPSink_ServiceRunObeysRunControlAndHidesSecret(t *testing.T) {
	const eventCount = 300
	d := newDeployment(t)
	_, fake, received := addSegmentSink(t, d)
	fake.IsInvalid = func(call *trackingapi.Call) bool { return call.MessageID == "m299" }
	d.Settings.Set("integrations", []harness.Document{{"name": "Amplitude", "id": "amp-1"}})
	dir := writeTempDir(t, map[string]string{"events/a.json": formatPages(eventCount)})
	d.Settings.Set("sources.dirs", []string{dir})
	leader := d.StartLeader()
	expectStdout(t, d.RunCtl("doctor"), "ok sink api")

	d.Submit("r1", harness.DirSpec(dir).Set("sink", "api").Set("rate", 5).Set("sourceConfig.scopes.integrationIds", []string{"amp-1"}))
	d.WaitUntil("the first call", func() bool { return len(received.list()) > 0 })
	d.RunCtl("pause", "r1").ExpectExitCode(0)
	if paused := d.WaitForState("r1", "paused"); paused.Events.Delivered != int64(len(received.list())) {
		t.Errorf("the paused run counts %d events, and %d arrived", paused.Events.Delivered, len(received.list()))
	}
	d.RunCtl("throttle", "r1", "unlimited").ExpectExitCode(0)
	d.RunCtl("resume", "r1").ExpectExitCode(0)
	status := d.RunCtl("wait", "r1").ExpectExitCode(4)
	expectStdout(t, d.RunCtl("rejects", "r1"), "sink_refused", "m299")
	calls := received.list()
	if len(calls) != eventCount-1 || string(calls[0].Integrations["Amplitude"]) != "true" {
		t.Errorf("%d calls arrived, expected %d; the first is %+v", len(calls), eventCount-1, calls[0])
	}
	if leader.Metric("replay_http_requests_total", "result=accepted") == 0 {
		t.Error("no accepted request is counted")
	}

	harness.RequireNoError(t, os.WriteFile(filepath.Join(d.Settings["secrets"].(harness.Document)["dir"].(string), "vendor/KEY"), []byte(stack.SecretKey+"2"), 0o600))
	d.Submit("r2", harness.DirSpec(dir).Set("sink", "api"))
	failed := d.RunCtl("wait", "r2").ExpectExitCode(1).ExpectOutput("401", "[redacted]")
	doctor := d.RunCtl("doctor").ExpectExitCode(1)
	expectStdout(t, doctor, "FAIL sink api")
	expectSecretHidden(t, d, status.String()+failed.String()+doctor.String()+leader.Stderr())
	expectNothingSent(t, d)
}

func TestHTTPSink_WebhookRetryHasSameIdempotencyKey(t *testing.T) {
	d := newDeployment(t)
	var requestCount atomic.Int64
	requests := make(chan string, 10)
	settings := addHTTPSink(t, d, "webhook", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- fmt.Sprintf("%s %s %s %s %s\n%s", r.URL.Path, r.Header.Get("Authorization"), r.Header.Get("Content-Type"),
			r.Header.Get("replay-integrations"), r.Header.Get("Idempotency-Key"), body)
		if requestCount.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	settings.Set("url", settings["url"].(string)+"/hook").Set("headers.Authorization", "Bearer $$secret.KEY$$")
	indented := strings.ReplaceAll(formatPage(2), ",", ",\n  ")
	runReplay(d, writeTempDir(t, map[string]string{"a.json": formatPage(1) + indented}), "--sink", "api", "--integration", "crm").ExpectExitCode(0)

	first := <-requests
	heading, body, _ := strings.Cut(first, "\n")
	key, hasHeaders := strings.CutPrefix(heading, "/hook Bearer "+stack.SecretKey+` application/x-ndjson ["crm"] `)
	if !hasHeaders || key == "" || body != formatDeliveredPage(1)+formatDeliveredPage(2) {
		t.Errorf("the request is\n%s", first)
	}
	if second := <-requests; second != first || len(requests) > 0 {
		t.Errorf("the retry is\n%s\nand %d more follow; expected one retry, equal to\n%s", second, len(requests), first)
	}
}

func TestBodyRouting_TopicGetsRestrictionInHeaderAndBody(t *testing.T) {
	d := newDeployment(t)
	d.Settings.Set("ingest.routing", "body").Set("integrations", []harness.Document{
		{"name": "Google Ads", "id": "ads-1"}, {"name": "Snowflake", "id": "sf-1", "warehouse": true},
	})
	runReplay(d, writeTwoPages(t), "--integration", "google_ads").ExpectExitCode(0)
	const expected = `"integrations":{"All":false,"Google Ads":true,"Snowflake":false,"Warehouses":{"all":false}}}`
	recordCount := 0
	for record := range d.Records(d.Topic) {
		recordCount++
		if !strings.HasSuffix(record.Value, expected) || record.Header("replay-integrations") != `["google_ads"]` {
			t.Errorf("the record is %s, expected it to end with %s", record, expected)
		}
	}
	if recordCount != 2 {
		t.Errorf("the topic has %d records, expected 2", recordCount)
	}
}

func TestHTTPSink_ForegroundRunNeedsSuppressionListsOfService(t *testing.T) {
	d := newDeployment(t)
	_, _, received := addSegmentSink(t, d)
	d.Settings.Set("suppress", []string{harness.WriteFile(t, t.TempDir(), "deleted.txt", "u1\n")})
	d.StartLeader()
	delete(d.Settings, "suppress")
	runReplay(d, writeTwoPages(t), "--sink", "api").ExpectExitCode(2).ExpectOutput("deleted users would be replayed")
	if calls := received.list(); len(calls) > 0 {
		t.Errorf("%d calls arrived, expected none", len(calls))
	}
}
