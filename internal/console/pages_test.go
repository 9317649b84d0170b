package console

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/kafka"
)

func TestRuns_FiltersAndPages(t *testing.T) {
	f := newFixture(t)
	source := f.writeSource(1000)
	b := f.openConsole(Options{})
	b.get("/").expect(http.StatusOK, "Nothing has run")
	f.createRun("first", source, config.Spec{Rate: 1, SourceConfig: config.SourceConfig{Scopes: config.Scopes{Integrations: []string{"Braze"}}}})
	for n := range pageSize + 1 {
		f.createRun(fmt.Sprint("queued-", n), source, config.Spec{Force: true})
	}
	b.waitForText("/", "1–50 of 52").expect(http.StatusOK, "/runs/queued-50", `href="?page=2"`).expectAbsent("/runs/first")
	b.get("/?page=2").expect(http.StatusOK, "/runs/first", "51–52 of 52", `href="?page=1"`).expectAbsent("/runs/queued-50")
	b.get("/?page=9").expect(http.StatusOK, "No run matches", `href="?page=2"`)
	b.get("/?state=running").expect(http.StatusOK, "/runs/first").expectAbsent("/runs/queued")
	b.get("/?q=braze+FIRST").expect(http.StatusOK, "1–1 of 1")
	b.get("/runs/queued-0").expect(http.StatusOK, "behind run first")
	b.get("/runs/frist").expect(http.StatusNotFound, `did you mean "first"`)
}

func TestRun_AppliesEachCommandWithItsReason(t *testing.T) {
	f := newFixture(t)
	f.createRun("slow", f.writeSource(5000), config.Spec{Rate: 20})
	b := f.openConsole(Options{})
	b.waitForText("/runs/slow/tail", markupName)
	b.post("/runs/slow/pause", url.Values{"reason": {markupName}}).expect(http.StatusOK, "state paused", "open-resume").expectAbsent("open-pause")
	b.post("/runs/slow/throttle", url.Values{"rate": {"fast"}}).expect(http.StatusUnprocessableEntity, "is not a rate")
	b.post("/runs/slow/throttle", url.Values{"rate": {"7"}}).expect(http.StatusOK, "limit 7")
	b.post("/runs/slow/resume", nil).expect(http.StatusOK, "state running")
	b.post("/runs/slow/cancel", nil).expect(http.StatusOK, "state cancelled").expectAbsent("<dialog")
	b.post("/runs/slow/resume", nil).expect(http.StatusConflict, "its state is cancelled")
	b.post("/runs/slow/create", nil).expect(http.StatusNotFound)
	b.get("/runs/slow/history").expect(http.StatusOK, "throttle 7", markupName)
}

func TestRun_ShowsRejectsAndRetriesFailedObjects(t *testing.T) {
	f := newFixture(t)
	var rejects []string
	for n := range pageSize + 1 {
		rejects = append(rejects, fmt.Sprintf(`{"number":%d,"name":%q}`, n, markupName))
	}
	source := f.writeSource(2, rejects...)
	requireNoError(t, os.WriteFile(filepath.Join(source, "truncated.ndjson.gz"), []byte("\x1f\x8b\x08\x00"), 0o600))
	f.completeRun("partial", source, config.Spec{})
	b := f.openConsole(Options{})
	b.get("/runs/partial").expect(http.StatusOK, "truncated.ndjson.gz", "missing_field", "open-retry", `<rect class="delivered"`)
	b.get("/runs/partial/rejects").expect(http.StatusOK, rejects[0], rejects[pageSize-1]).expectAbsent(rejects[pageSize])
	b.get("/runs/partial/rejects?page=2").expect(http.StatusOK, rejects[pageSize]).expectAbsent(rejects[pageSize-1])
	b.waitForText("/runs/partial/tail", privateMarker+"-1").expect(http.StatusOK, "First records")
	for range 2 {
		b.post("/runs/partial/retry", nil).expect(http.StatusOK, "partial-retry", "retries the failed objects of")
	}
}

func TestNewReplay_SubmitsOnceAfterDryRun(t *testing.T) {
	f := newFixture(t)
	source := f.writeSource(30)
	f.completeRun("earlier", source, config.Spec{Limit: new(int64(1))})
	b := f.openConsole(Options{})
	form := url.Values{"source": {source}, "rate": {"10000"}, "integration": {"a, b"}, "replay-id": {"new"}, "reason": {"an outage"}}
	b.post("/new", form).expect(http.StatusUnprocessableEntity, `id="integration-note" class="failure"`)
	form.Set("integration", "Google Ads\r\nBraze")
	path := b.post("/new", form).expect(http.StatusOK).path
	command := "replayctl create replay " + source + " --integration 'Google Ads' --integration Braze --rate 10000 --replay-id new --reason 'an outage'"
	b.waitForText(path, "Send 30 events to events").expect(http.StatusOK, command, markupName, privateMarker+"-0", "run earlier of", "at 10,000 events/s")
	b.get("/new?edit="+filepath.Base(path)).expect(http.StatusOK, `value="an outage"`)

	countCommands := func() int64 {
		ends, err := f.deps.Cluster.ListOffsets(f.ctx, f.settings.Namespace.Name(state.ControlTopic), kafka.LogEnd)
		requireNoError(t, err)
		return ends[0]
	}
	if count := countCommands(); count != 1 {
		t.Fatalf("the control topic has %d commands before the confirmation, expected only the earlier run's", count)
	}
	var clicks sync.WaitGroup
	for range 2 {
		clicks.Go(func() { b.post(path+"/confirm", nil).expect(http.StatusOK, "an outage") })
	}
	clicks.Wait()
	if count := countCommands(); count != 2 {
		t.Errorf("two confirmations sent %d commands, expected 1", count-1)
	}
	b.waitForText("/runs/new", "state succeeded")

	b.get("/new?copy=new").expect(http.StatusOK, "Google Ads\nBraze", `value="10000"`)
	b.post("/new", form).expect(http.StatusUnprocessableEntity, "run new exists already")
	form.Del("replay-id")
	b.post("/new", form).expect(http.StatusUnprocessableEntity, "--force")
}

func TestNewReplay_NeedsCompleteDryRunHereOrOnService(t *testing.T) {
	f := newFixture(t)
	b := f.openConsole(Options{})
	source := filepath.Join(f.sourceDir, "later")
	path := b.post("/new", url.Values{"spec": {"sourceConfig: {source: {dir: {path: " + source + "}}}"}}).path
	b.waitForText(path, "Dry-run on the service").expect(http.StatusOK, "create replay -f spec.yaml")
	b.post(path+"/confirm", nil).expect(http.StatusConflict, "has not completed")

	requireNoError(t, os.Rename(f.writeSource(4), source))
	b.post(path+"/service", nil).expect(http.StatusOK, "stores no sample records")
	b.waitForText(path, "Send 4 events")
	b.post(path+"/confirm", nil).expect(http.StatusOK, "Throughput")
}

func TestFailures_ReplaysSelectedRange(t *testing.T) {
	f := newFixture(t)
	producer, err := f.deps.Cluster.NewClient(kgo.DefaultProduceTopic(testTopic))
	requireNoError(t, err)
	defer producer.Close()
	var failures []failurelog.Failure
	for n := range 3 {
		requireNoError(t, producer.ProduceSync(f.ctx, kgo.StringRecord(formatEvent(n))).FirstErr())
		failedAt := time.Now().Add(-time.Duration(n) * time.Hour)
		failures = append(failures, failurelog.Failure{MessageID: fmt.Sprint(privateMarker, "-", n), IntegrationID: "crm", FailedAt: failedAt, ReceivedAt: time.Now(), Reason: markupName})
	}
	requireNoError(t, client.ReportFailures(f.ctx, f.deps.Cluster, f.settings.Namespace, failures))
	b := f.openConsole(Options{})
	b.get("/failures?from=yesterday").expect(http.StatusUnprocessableEntity, "--from")
	shown := b.waitForText("/failures?from=-90m", "Replay pending events").expect(http.StatusOK, markupName, `<rect class="pending"`)

	formURL, err := url.Parse(regexp.MustCompile(`/new\?[^"]+`).FindString(shown.body))
	requireNoError(t, err)
	path := b.post("/new", formURL.Query()).expect(http.StatusOK).path
	b.waitForText(path, "Send 2 events")
	runPath := b.post(path+"/confirm", nil).path
	b.waitForText(runPath, "state succeeded")
	b.waitForText("/failures", "<dt>Redelivered</dt><dd>2</dd>")
	f.openConsole(Options{}).waitForText("/failures", "about 3") // b has cached the volume from before the flush

	b.waitForText("/trace?id="+privateMarker+"-0", "Redelivered by").expect(http.StatusOK, markupName, runPath)
	traced := b.waitForText("/trace?by=user&id="+privateMarker+"-user", "message id")
	if count := strings.Count(traced.body, "<dt>message id</dt>"); count != 3 {
		t.Errorf("the user has %d events, expected 3", count)
	}
	b.waitForText("/trace?id=unknown", "No event matches")
}
