//go:build integration

package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
}

var (
	// interpolate substitutes a dashboard's variables, as Grafana does.
	interpolate        = strings.NewReplacer("$namespace", namespace, "$job", job, "$__rate_interval", "3s").Replace
	labelValuesPattern = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	legendLabelPattern = regexp.MustCompile(`{{(\w+)}}`)
	metricNamePattern  = regexp.MustCompile(`replay_\w+`)
	// faultQueryPattern marks the queries that may stay at zero, because the test causes no such fault.
	faultQueryPattern = regexp.MustCompile(`commit_errors|connection_errors|retries|throttled`)
)

func TestDashboards_EveryQueryHasDataAfterReplayAndFailover(t *testing.T) {
	t.Parallel()
	d := harness.New(t)
	d.Settings.Set("slices", 4).Set("ingest.protect", harness.Document{"group": d.Namespace + ".live", "maxLag": 1_000_000})
	archive := filepath.Join(t.TempDir(), "archive")
	d.Settings.Set("archive", harness.Document{"url": archive, "flushInterval": "1s"})
	webhook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(webhook.Close)
	d.Settings.Set("sinks.webhook.http", harness.Document{"url": webhook.URL, "protocol": "webhook"})
	replicas := []*harness.Replica{d.StartReplica(), d.StartReplica()}
	p := startPrometheus(t, d, replicas...)
	dir := harness.GenerateArchive(t, sample.Options{Events: 30_000, Files: 8})
	harness.WriteFile(t, dir, "events/malformed.ndjson", strings.Repeat("{\"type\":\"track\"\n", 100))
	spec := harness.S3Spec(d.Upload(dir)).Set("order", "none").Set("rate", 200)
	p.waitForResult(`sum(count_over_time(replay_leader[1m]) >= bool 2) == 2`)

	d.Submit("shared", spec)
	p.waitForResult(`count(sum by (instance) (replay_events_total{outcome="delivered"}) > 0) == 2 and on () replay_run_time_left_seconds > 0`)
	d.RunCtl("pause", "shared").ExpectExitCode(0)
	p.waitForResult(`replay_run_held == 1`)
	d.RunCtl("resume", "shared").ExpectExitCode(0)

	leader := d.WaitForLeader(replicas...)
	leader.Signal(syscall.SIGTERM)
	leader.ExpectExitCode(0)
	p.waitForResult(`replay_leader{instance!="` + leader.Addr + `"} == 1 and on () replay_run_held == 0`)
	d.RunCtl("throttle", "shared", "unlimited").ExpectExitCode(0)
	d.RunCtl("wait", "shared").ExpectExitCode(4)

	d.Submit("webhook", spec.Set("sink", "webhook").Set("limit", 100))
	p.waitForResult(`rate(replay_http_requests_total{result="accepted"}[3s]) > 0`)

	d.Publish(harness.CreateCommand(t, "failing", harness.S3Spec("no-such-bucket")))
	p.waitForResult(`ALERTS{alertname="ReplayRunFailed", alertstate="firing"}`)

	remainingReplica := slices.DeleteFunc(replicas, func(r *harness.Replica) bool { return r == leader })[0]
	exerciseArchive(t, p, remainingReplica, archive)

	p.waitForResult(fmt.Sprint("timestamp(up) > ", time.Now().Unix()+1)) // so that the last step of each range query includes every sample

	checked := 0
	for _, r := range renderChart(t, "full.yaml") {
		for name, text := range r.Data {
			if strings.HasSuffix(name, ".json") {
				checked += checkDashboard(t, p, text)
			}
		}
	}
	t.Logf("checked %d queries", checked)
	if checked == 0 {
		t.Error("the chart has no dashboard")
	}
	for _, name := range metricNamePattern.FindAllString(renderAlertRules(t), -1) {
		if len(p.queryRange(name)) == 0 {
			t.Errorf("an alert reads %s, which no replica has served", name)
		}
	}
}

// exerciseArchive archives events and failures, and then causes a gap and upload errors.
func exerciseArchive(t *testing.T, p *prometheus, archiver *harness.Replica, dir string) {
	d := p.d
	traffic := harness.NewTraffic(50, 1, time.Minute)
	send := func() { d.ProduceRecords(d.Topic, traffic.Records(0, traffic.EventCount)) }
	report := func() { d.ProduceRecords(d.Namespace+".failures", traffic.Reports("braze", harness.SelectAll)) }
	p.waitForResult(`replay_archive_lag > 0 and on () replay_archive_buffered_events > 0 and on () rate(replay_delivery_failures_total[3s]) > 0`, send, report)
	p.waitForResult(`replay_pending_failures > 0`)

	archiver.Signal(syscall.SIGSTOP)
	for range 3 { // an in-flight fetch receives the first batch
		send()
	}
	ends, err := d.Admin.ListEndOffsets(t.Context(), d.Topic)
	harness.RequireNoError(t, err)
	_, err = d.Admin.DeleteRecords(t.Context(), ends.Offsets())
	harness.RequireNoError(t, err)
	archiver.Signal(syscall.SIGCONT)
	p.waitForResult(`ALERTS{alertname="ReplayArchiveGap", alertstate="firing"}`)

	d.WaitUntil("a file to replace the archive directory", func() bool { // a flush may recreate the directory
		return os.RemoveAll(dir) == nil && os.WriteFile(dir, nil, 0o600) == nil
	})
	p.waitForResult(`ALERTS{alertname="ReplayArchiveUploadsFail", alertstate="pending"}`, send)
}

func checkDashboard(t *testing.T, p *prometheus, text string) (queries int) {
	var board dashboard
	harness.RequireNoError(t, json.Unmarshal([]byte(text), &board))
	for _, variable := range board.Templating.List {
		if variable.Type != "query" {
			continue
		}
		query := labelValuesPattern.FindStringSubmatch(interpolate(variable.Query))
		values, _, _, err := p.LabelValues(t.Context(), query[2], query[1:2], p.started, time.Now())
		if expected := interpolate("$" + variable.Name); len(values) != 1 || string(values[0]) != expected {
			t.Errorf("%s offers %v (%v), expected %s", variable.Query, values, err, expected)
		}
	}
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			queries++
			comparison := " > 0"
			if faultQueryPattern.MatchString(target.Expr) {
				comparison = " >= 0"
			}
			series := p.queryRange("(" + interpolate(target.Expr) + ")" + comparison)
			if len(series) == 0 {
				t.Errorf("panel %q has no value%s for %s", panel.Title, comparison, target.Expr)
			}
			for _, label := range legendLabelPattern.FindAllStringSubmatch(target.LegendFormat, -1) {
				if label[1] == "topic" { // it is empty for ingest.topic
					continue
				}
				if slices.ContainsFunc(series, func(s *model.SampleStream) bool { return s.Metric[model.LabelName(label[1])] == "" }) {
					t.Errorf("panel %q has a series without the label %s of its legend", panel.Title, label[1])
				}
			}
		}
	}
	return queries
}
