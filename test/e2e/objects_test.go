package e2e

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
)

// expectDelivered checks that the ingest topic contains exactly the events in lines.
func expectDelivered(t *testing.T, d *harness.Deployment, result harness.Run, lines string) {
	t.Helper()
	dir := writeTempDir(t, map[string]string{"clean.json": lines})
	expectation := d.Expect(dir, oracle.Replay{RunID: result.ID})
	if err := expectation.Check(d.Records(d.Topic)); err != nil {
		t.Errorf("topic %s: %v", d.Topic, err)
	}
	if result.Events.Delivered != expectation.Counters.Delivered {
		t.Errorf("the counters are %+v, expected %d delivered", result.Events, expectation.Counters.Delivered)
	}
}

// expectFailedObjects checks that exactly the objects in causes failed. causes maps a base name to a fragment of its error.
func expectFailedObjects(t *testing.T, result harness.Run, causes map[string]string) {
	t.Helper()
	for _, failure := range result.FailedObjects {
		cause, ok := causes[path.Base(failure.Object)]
		if !ok || !strings.Contains(failure.Error, cause) {
			t.Errorf("%s failed with %q, expected %q", failure.Object, failure.Error, cause)
		}
	}
	if len(result.FailedObjects) != len(causes) || result.Objects.Failed != int64(len(causes)) {
		t.Errorf("got %+v, expected %d objects to fail", result, len(causes))
	}
}

// interceptRequests routes the programs' store requests through a proxy, in which handle may modify each response.
func interceptRequests(t *testing.T, d *harness.Deployment, handle func(r *http.Request, response *httptest.ResponseRecorder)) {
	t.Helper()
	target, err := url.Parse(d.Store.Endpoint())
	harness.RequireNoError(t, err)
	store := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response := httptest.NewRecorder()
		store.ServeHTTP(response, r)
		handle(r, response)
		maps.Copy(w.Header(), response.Header())
		w.Header().Set("Content-Length", fmt.Sprint(response.Body.Len()))
		w.WriteHeader(response.Code)
		_, _ = io.Copy(w, response.Body)
	}))
	t.Cleanup(proxy.Close)
	d.Env["AWS_ENDPOINT_URL"] = proxy.URL
}

func rewriteBody(response *httptest.ResponseRecorder, pattern, replacement string) {
	text := regexp.MustCompile(pattern).ReplaceAllString(response.Body.String(), replacement)
	response.Body.Reset()
	response.Body.WriteString(text)
}

func isListing(r *http.Request) bool { return r.URL.Query().Has("list-type") }

func TestObjectSource_DetectsFormatFromContent(t *testing.T) {
	d := newDeployment(t)
	badChecksum := compressGzip(formatPage(5) + formatPage(6))
	dir := writeTempDir(t, map[string]string{
		"events/1": compressGzip(formatPage(1)), "events/2.GZ": compressGzip(formatPage(2)), "events/3.json.gz": formatPage(3), "events/4.json": compressGzip(formatPage(4)) + "\n",
		"events/5.gz": badChecksum[:len(badChecksum)-8] + "sum!" + badChecksum[len(badChecksum)-4:], "events/empty": "", "events/nothing.gz": compressGzip(""),
		"events/parquet.json": "PAR1" + strings.Repeat("\x15\x00\n", 5000), "events/avro.json": "Obj\x01" + strings.Repeat("\x04\n", 5000),
		"events/csv.gz": compressGzip(strings.Repeat("u1,page,web\n", 5000)), "events/marker": "",
	})
	interceptRequests(t, d, func(r *http.Request, response *httptest.ResponseRecorder) {
		if isListing(r) {
			rewriteBody(response, "marker</Key>", "marker/</Key>")
		} else if path.Base(r.URL.Path) == "4.json" {
			response.Header().Set("Content-Encoding", "gzip")
		}
	})
	result := runReplay(d, "s3://"+d.Upload(dir)+"/events/").ExpectExitCode(4).ParseRun()
	expectDelivered(t, d, result, formatPage(1)+formatPage(2)+formatPage(3)+formatPage(4)+formatPage(5)+formatPage(6))
	expectFailedObjects(t, result, map[string]string{"5.gz": "invalid checksum; the last good line is 2, and 2 events were read",
		"parquet.json": "read the Parquet footer: the file is truncated", "avro.json": "the object is truncated", "csv.gz": "the object is CSV"})
	if result.Objects != (harness.Objects{Matched: 11, Done: 6, Skipped: 1, Failed: 4}) || result.Events.Rejected != 0 {
		t.Errorf("got %+v, expected 11 objects matched, 6 done, 1 skipped, 4 failed and no reject", result)
	}
}

func TestObjectSource_SkipsOnlyBelowTypedPrefix(t *testing.T) {
	d := newDeployment(t)
	bucket := d.Upload(writeTempDir(t, map[string]string{
		"_rejects_fixed/1.json":              formatPage(1),
		"_rejects_fixed/1.keys.json":         `"u1"`,
		"_rejects_fixed/.staging/1.json":     formatPage(1),
		"_rejects_fixed/_rejects-r-0.ndjson": formatPage(2),
	}))
	result := runReplay(d, "s3://"+bucket+"/_rejects_fixed/").ExpectExitCode(0).ParseRun()
	expectDelivered(t, d, result, formatPage(1))
	if result.Objects.Skipped != 3 {
		t.Errorf("got %+v, expected 3 skipped", result.Objects)
	}
}

func TestObjectSource_ListsDatabricksMarkersOutsideGlob(t *testing.T) {
	d := newDeployment(t)
	bucket := d.Upload(writeTempDir(t, map[string]string{
		"t/part-0-tid-1-j.json": formatPage(1),
		"t/part-0-tid-2-j.json": formatPage(2),
		"t/_committed_2":        `{"added":["part-0-tid-2-j.json"],"removed":["part-0-tid-1-j.json"]}`,
		"t/events-1.json":       formatPage(3),
	}))
	result := runReplay(d, "s3://"+bucket+"/t/part-*").ExpectExitCode(0).ParseRun()
	expectDelivered(t, d, result, formatPage(2))

	interceptRequests(t, d, func(r *http.Request, response *httptest.ResponseRecorder) {
		if r.URL.Query().Get("prefix") == "t/_" {
			response.Code = http.StatusForbidden
			rewriteBody(response, "(?s).+", "<Error><Code>AccessDenied</Code></Error>")
		}
	})
	runReplay(d, "s3://"+bucket+"/t/part-*", "--dry-run").ExpectExitCode(3).ExpectOutput("cannot list the Databricks markers")
	runReplay(d, "s3://"+bucket+"/t/events-*", "--dry-run").ExpectExitCode(0)
}

func TestObjectSource_FailsObjectsChangedAfterListing(t *testing.T) {
	d := newDeployment(t)
	bucket := d.Upload(writeTempDir(t, map[string]string{"events/1": formatPage(1), "events/overwritten": formatPage(2), "events/z": formatPage(3)}))
	newer := writeTempDir(t, map[string]string{"events/overwritten": formatPage(4)})
	interceptRequests(t, d, func(r *http.Request, response *httptest.ResponseRecorder) {
		if isListing(r) {
			rewriteBody(response, "z</Key>", "deleted</Key>")
			if err := d.Store.UploadDir(bucket, newer); err != nil {
				t.Error(err)
			}
		}
	})
	result := runReplay(d, "s3://"+bucket+"/events/").ExpectExitCode(4).ParseRun()
	expectDelivered(t, d, result, formatPage(1))
	expectFailedObjects(t, result, map[string]string{"overwritten": "has changed since it was listed", "deleted": "no such object"})
}

func TestObjectSource_ReportsColdObjectsBeforeSending(t *testing.T) {
	d := newDeployment(t)
	bucket := d.Upload(writeTempDir(t, map[string]string{"events/1": formatPage(1), "events/2-restored": formatPage(2), "events/3-frozen": formatPage(3)}))
	var downloads atomic.Int32
	blocked, release := context.WithCancel(t.Context())
	defer release()
	interceptRequests(t, d, func(r *http.Request, response *httptest.ResponseRecorder) {
		if isListing(r) {
			rewriteBody(response, "<StorageClass>[A-Z]*</StorageClass>", "")
			rewriteBody(response, "(restored|frozen)</Key>", "$0<StorageClass>GLACIER</StorageClass>")
			rewriteBody(response, "restored</Key>", "$0<RestoreStatus><RestoreExpiryDate>2999-01-01T00:00:00Z</RestoreExpiryDate></RestoreStatus>")
		} else if downloads.Add(1) > 1 { // The first download only checks the read permission.
			<-blocked.Done()
		}
	})
	replay := d.Start("replayctl", "run", "s3://"+bucket+"/events/", "--order", "archive", "--yes", "--json")
	d.WaitUntil("the cold object to be named", func() bool {
		return replay.Exited() || strings.Contains(replay.Stderr(), "3-frozen")
	})
	expectNothingSent(t, d)
	release()
	result := replay.ExpectExitCode(4).ParseRun()
	expectDelivered(t, d, result, formatPage(1)+formatPage(2))
	expectFailedObjects(t, result, map[string]string{"3-frozen": "cold storage"})
}

func TestObjectSource_TruncatedListingSendsNothing(t *testing.T) {
	d := newDeployment(t)
	bucket := d.Upload(writeTwoPages(t))
	interceptRequests(t, d, func(_ *http.Request, response *httptest.ResponseRecorder) {
		rewriteBody(response, "<IsTruncated>false", "<IsTruncated>true")
	})
	runReplay(d, "s3://"+bucket+"/events/").ExpectExitCode(3).ExpectOutput(bucket, "truncated but has no continuation token")
	expectNothingSent(t, d)
}

// formatPaddedPage returns a valid event of about size bytes, as a line.
func formatPaddedPage(id, size int) string {
	return strings.Replace(formatPage(id), "{", `{"pad":"`+strings.Repeat("x", size)+`",`, 1)
}

// expectRejects checks that the run has one reject for each pattern.
func expectRejects(t *testing.T, d *harness.Deployment, result harness.Run, expected ...string) {
	t.Helper()
	listed := d.RunCtl("rejects", result.ID, "--json").ExpectExitCode(0).Stdout()
	for _, pattern := range expected {
		if !regexp.MustCompile(pattern).MatchString(listed) {
			t.Errorf("no reject matches %s in %.1000s", pattern, listed)
		}
	}
	if result.Events.Rejected != int64(len(expected)) {
		t.Errorf("got %+v, expected %d rejects", result.Events, len(expected))
	}
}

func TestLimits_RejectOnlyEventsThatExceedThem(t *testing.T) {
	d := newDeployment(t)
	formatNestedPage := func(id, depth int) string {
		return strings.Replace(formatPage(id), "{", `{"a":`+strings.Repeat("[", depth-1)+strings.Repeat("]", depth-1)+",", 1)
	}
	withinLimits := formatPaddedPage(1, 70_000) + formatPaddedPage(2, 499_000) + formatNestedPage(3, 10_000)
	oversized := strings.Repeat(compressGzip(strings.Repeat("x", 1<<20)), harness.SelectBySoak(16, 1024))
	content := compressGzip(withinLimits+formatPaddedPage(4, 600_000)+formatNestedPage(5, 10_001)) + oversized + compressGzip("\n"+formatPage(6))
	dir := writeTempDir(t, map[string]string{"1.gz": content})
	result := runReplay(d, dir).ExpectExitCode(4).ParseRun()
	expectDelivered(t, d, result, withinLimits+formatPage(6))
	expectRejects(t, d, result, `600\d{3} bytes; maxEventBytes is 512000`, `nesting deeper than 10000`, `\d+ bytes; no value over 4194304 is read`)
}

func TestLimits_ExpressionCostRejectsEvent(t *testing.T) {
	d := newDeployment(t)
	formatPageWithList := func(id, length int) string {
		return strings.Replace(formatPage(id), "{", `{"list":[1`+strings.Repeat(",1", length)+"],", 1)
	}
	dir := writeTempDir(t, map[string]string{"1": formatPageWithList(1, 5000) + formatPageWithList(2, 5)})
	result := runReplay(d, dir, "--where", "event.list.all(a, event.list.all(b, a == b))").ExpectExitCode(4).ParseRun()
	expectDelivered(t, d, result, formatPageWithList(2, 5))
	expectRejects(t, d, result, "cost limit")
}

func TestLimits_TopicMessageSizeRejectReportsBothSizes(t *testing.T) {
	d := newDeployment(t)
	d.Topic = d.Namespace + ".small"
	topicConfig := map[string]*string{"max.message.bytes": new("100000")}
	_, err := d.Admin.CreateTopic(t.Context(), int32(d.Partitions), 1, topicConfig, d.Topic)
	harness.RequireNoError(t, err)
	d.WaitForStableEnd(d.Topic)
	d.Settings.Set("ingest.topic", d.Topic)
	var halves [2]strings.Builder
	for id := range 5000 {
		halves[id/2500].WriteString(formatPage(id))
	}
	dir := writeTempDir(t, map[string]string{"1": halves[0].String() + formatPaddedPage(5000, 200_000) + halves[1].String()})
	result := runReplay(d, dir).ExpectExitCode(4).ParseRun()
	expectDelivered(t, d, result, halves[0].String()+halves[1].String())
	expectRejects(t, d, result, `200\d{3} bytes.*100000`)
}

func TestLimits_RejectOversizedRequests(t *testing.T) {
	d := newDeployment(t)
	dir := writeTwoPages(t)
	for glob, expected := range map[string]string{
		strings.Repeat("{a,b}", 40):                            "more than 1024 alternatives",
		strings.Repeat("{a,b}", 10) + strings.Repeat("x", 300): "more than 262144 bytes",
		strings.Repeat("x", 16<<10+1):                          "the limit is 16384",
		strings.Repeat("**a", 5):                               "the limit is 4",
	} {
		runReplay(d, "s3://any/"+glob).ExpectExitCode(2).ExpectOutput(expected)
	}
	runReplay(d, dir, "--where", "event.a == '"+strings.Repeat("x", 16<<10)+"'").ExpectExitCode(2).ExpectOutput("where", "16384")
	runReplay(d, dir, "--integration", strings.Repeat("x", 8<<10+1)).ExpectExitCode(2).ExpectOutput("integration", "8192")
	oversized := harness.DirSpec(dir).Set("sourceConfig.scopes.writeKeys", strings.Repeat("x", 256<<10))
	d.RunCtl("run", "-f", d.WriteYAML(oversized)).ExpectExitCode(2).ExpectOutput("the limit of 262144 bytes")

	d.StartLeader()
	d.Publish(harness.CreateCommand(t, "huge", oversized))
	d.WaitUntil("the command to be rejected", func() bool { return len(d.List()) > 0 })
	refused := d.List()[0]
	if refused.State != "invalid" || !strings.Contains(refused.Error, "the limit of 262144 bytes") {
		t.Errorf("got %+v, expected an invalid run whose error names the size limit", refused)
	}
	d.Settings.Set("maxEventBytes", 16<<20+1)
	runReplay(d, dir).ExpectExitCode(2).ExpectOutput("maxEventBytes", "16777216")
	expectNothingSent(t, d)
}

func TestLimits_RaisedLimitsAllowEventLargerThanRequest(t *testing.T) {
	for _, delivery := range []string{"exactly_once", "at_least_once"} {
		t.Run(delivery, func(t *testing.T) {
			d := newDeployment(t)
			d.Topic = d.Namespace + ".large"
			topicConfig := map[string]*string{"max.message.bytes": new("8000000")}
			_, err := d.Admin.CreateTopic(t.Context(), 1, 1, topicConfig, d.Topic)
			harness.RequireNoError(t, err)
			d.WaitForStableEnd(d.Topic)
			d.Settings.Set("ingest.topic", d.Topic).Set("ingest.delivery", delivery).Set("maxEventBytes", 7_000_000)
			dir := writeTempDir(t, map[string]string{"1": formatPage(1) + formatPaddedPage(2, 6_000_000) + formatPage(3)})
			result := runReplay(d, dir).ExpectExitCode(0).ParseRun()
			if sent := d.CountRecords(d.Topic); result.Events.Delivered != 3 || sent != 3 {
				t.Errorf("got %+v, and %d on the topic", result.Events, sent)
			}
		})
	}
}
