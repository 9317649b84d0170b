package console

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/internal/failurelog"
)

func TestAccess_RequiresTokenHostAndOrigin(t *testing.T) {
	b := newFixture(t).startConsole("admin", Options{AllowedHosts: []string{"replay.example.com"}})
	for _, path := range []string{"/", "/static/console.js", "/failures", "/unknown", "/?token=", "/?token=wrong"} {
		b.get(path).expect(http.StatusUnauthorized).expectAbsent("<html")
	}
	b.post("/new", nil).expect(http.StatusUnauthorized)

	launchPath := strings.TrimPrefix(b.console.FormatLaunchURL("/new?source=archive"), b.origin)
	opened := b.get(launchPath).expect(http.StatusOK)
	if opened.path != "/new?source=archive" {
		t.Errorf("the token's URL leads to %s, expected the page without the token", opened.path)
	}
	if policy := opened.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the content security policy is %q", policy)
	}
	b.get("/static/console.js").expect(http.StatusOK, "refreshPage")
	withoutCookie := *b
	withoutCookie.http = new(http.Client)
	withoutCookie.get(launchPath).expect(http.StatusUnauthorized)

	crossOrigin := b.newRequest(http.MethodPost, "/new", nil)
	crossOrigin.Header.Set("Sec-Fetch-Site", "same-site")
	b.send(crossOrigin).expect(http.StatusForbidden)
	for host, expectedStatus := range map[string]int{
		"other.example.com":      http.StatusMisdirectedRequest,
		"localhost.example.com":  http.StatusMisdirectedRequest,
		"replay.example.com:443": http.StatusOK,
		"localhost:8080":         http.StatusOK,
		"[::1]:8080":             http.StatusOK,
	} {
		request := b.newRequest(http.MethodGet, "/new", nil)
		request.Host = host
		request.AddCookie(&http.Cookie{Name: b.console.access.cookieName, Value: b.console.access.token})
		withoutCookie.send(request).expect(expectedStatus)
	}
}

func TestReadOnly_RefusesActionsAndOmitsEventData(t *testing.T) {
	f := newFixture(t)
	source := f.writeSource(3, `{"`+privateMarker+`-member":1}`)
	scopes := config.Scopes{UserIDs: []string{privateMarker + "-user"}, Where: `event.userId != "` + privateMarker + `"`}
	transform := []config.Step{{Set: map[string]string{"context.note": `"` + privateMarker + `"`}}}
	f.completeRun("scoped", source, config.Spec{SourceConfig: config.SourceConfig{Scopes: scopes}, Transform: transform})
	f.completeRun("rejecting", source, config.Spec{MaxRejects: new(int64(0))})
	f.completeRun("dry", source, config.Spec{DryRun: true})
	failure := failurelog.Failure{MessageID: privateMarker + "-1", IntegrationID: "crm", Reason: privateMarker + " was refused"}
	requireNoError(t, client.ReportFailures(f.ctx, f.deps.Cluster, f.settings.Namespace, []failurelog.Failure{failure}))

	full := f.openConsole(Options{})
	readOnly := f.openConsole(Options{IsReadOnly: true})
	for path, readyText := range map[string]string{"/runs/scoped": "Definition", "/runs/scoped/spec": "userIds", "/runs/rejecting": "Results", "/failures": "crm"} {
		full.waitForText(path, readyText).expect(http.StatusOK, privateMarker)
		readOnly.waitForText(path, readyText).expect(http.StatusOK).expectAbsent(privateMarker, `method="post"`, "/new")
	}
	full.get("/runs/dry").expect(http.StatusOK, markupName)
	for _, path := range []string{"/", "/runs/dry", "/runs/rejecting/history"} {
		readOnly.get(path).expect(http.StatusOK).expectAbsent(privateMarker, markupName)
	}
	for _, path := range []string{"/runs/rejecting/rejects", "/runs/scoped/tail", "/trace?id=1", "/new", "/new?copy=scoped", "/dry-runs/any"} {
		readOnly.get(path).expect(http.StatusForbidden, "read-only").expectAbsent(privateMarker)
	}
	for _, path := range []string{"/new", "/runs/rejecting/resume", "/runs/rejecting/cancel", "/dry-runs/any/confirm", "/dry-runs/any/service", "/dry-runs/any/stop"} {
		readOnly.post(path, url.Values{"source": {source}}).expect(http.StatusForbidden, "read-only")
	}
}

func TestConnection_NamesMissingACLAndRecovers(t *testing.T) {
	f := newFixture(t)
	f.createRun("slow", f.writeSource(1000), config.Spec{Rate: 1})
	b := f.startConsole("viewer", Options{})
	b.logIn()
	b.waitForText("/", missingACLTitle).expect(http.StatusServiceUnavailable, "Read on topic replay.state", "data-live")

	kafkaClient, err := f.deps.Cluster.NewClient()
	requireNoError(t, err)
	defer kafkaClient.Close()
	acl := kadm.NewACLs().Allow("User:viewer").AllowHosts("*").Operations(kadm.OpRead).Topics("replay.state").ResourcePatternType(kadm.ACLPatternLiteral)
	_, err = kadm.NewClient(kafkaClient).CreateACLs(f.ctx, acl)
	requireNoError(t, err)
	b.waitForText("/", "/runs/slow")
	b.post("/runs/slow/pause", nil).expect(http.StatusForbidden, missingACLTitle, "Write on topic replay.control")
	b.waitForText("/failures", "Read on topic replay.").expect(http.StatusOK)
}

func TestConnection_ReportsLostBrokerAndRecovers(t *testing.T) {
	f := newFixture(t)
	b := f.openConsole(Options{})
	var isDown atomic.Bool
	isDown.Store(true)
	f.broker.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		f.broker.KeepControl()
		if isDown.Load() {
			return nil, errors.New("the broker is down"), true
		}
		return nil, nil, false
	})
	b.waitForText("/", "cannot reach Kafka").expect(http.StatusServiceUnavailable, "data-live")
	isDown.Store(false)
	f.createRun("later", f.writeSource(1), config.Spec{})
	b.waitForText("/", "/runs/later")
}
