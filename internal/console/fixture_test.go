package console

import (
	"context"
	"fmt"
	"html"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/retry"
)

const (
	testTopic = "events"
	// privateMarker is in every value that is read from an event.
	privateMarker = "PRIVATE"
	markupName    = `<script>alert(1)</script>`
)

var requireNoError = kafkatest.RequireNoError

// fixture is a service on an in-memory broker, whose users are "admin" and "viewer".
type fixture struct {
	t         *testing.T
	ctx       context.Context
	broker    *kfake.Cluster
	settings  config.Settings
	sourceDir string
	deps      *control.Dependencies
	client    *client.Client
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, testTopic), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.Superuser("PLAIN", "admin", "password"), kfake.User("PLAIN", "viewer", "password"))
	requireNoError(t, err)
	t.Cleanup(broker.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	f := &fixture{t: t, ctx: ctx, broker: broker, settings: *config.Defaults(), sourceDir: t.TempDir()}
	f.settings.Kafka.Brokers = broker.ListenAddrs()
	f.settings.Ingest.Topic = testTopic
	f.settings.Catalog.Enabled = false
	f.settings.ScratchDir = t.TempDir()
	f.settings.Sources.Dirs = []string{f.sourceDir}
	f.settings.Archive.URL = t.TempDir()
	f.settings.Archive.FlushInterval = config.Duration(200 * time.Millisecond)
	f.deps = f.newDependencies("admin")
	f.startUntilCleanup(func(ctx context.Context) error { return f.deps.Serve(ctx, func() {}) })
	f.client, err = f.deps.ConnectClient(ctx, time.Minute)
	requireNoError(t, err)
	t.Cleanup(f.client.Close)
	requireNoError(t, f.client.View.WaitUntil(ctx, func() bool { return f.client.DescribeTarget(new(config.Spec)) == testTopic }))
	return f
}

func (f *fixture) newDependencies(user string) *control.Dependencies {
	settings := f.settings
	settings.Kafka.SASL = config.SASL{Mechanism: "PLAIN", Username: user, Password: "password"}
	deps, err := control.NewDependencies(&settings, metrics.New(nil, "test"), slog.New(slog.DiscardHandler))
	requireNoError(f.t, err)
	f.t.Cleanup(deps.Close)
	return deps
}

func (f *fixture) startUntilCleanup(run func(context.Context) error) {
	result := make(chan error, 1)
	go func() { result <- run(f.ctx) }()
	f.t.Cleanup(func() {
		if err := <-result; err != nil {
			f.t.Error(err)
		}
	})
}

func formatEvent(n int) string {
	return fmt.Sprintf(`{"type":"track","event":%q,"userId":"%s-user","messageId":"%s-%d","writeKey":"web","receivedAt":%q}`,
		markupName, privateMarker, privateMarker, n, time.Now().UTC().Format(time.RFC3339))
}

// writeSource returns a new directory with a file of eventCount events, followed by extraLines.
func (f *fixture) writeSource(eventCount int, extraLines ...string) string {
	dir, err := os.MkdirTemp(f.sourceDir, "")
	requireNoError(f.t, err)
	var lines []string
	for n := range eventCount {
		lines = append(lines, formatEvent(n))
	}
	lines = append(lines, extraLines...)
	requireNoError(f.t, os.WriteFile(filepath.Join(dir, "events.ndjson"), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	return dir
}

func (f *fixture) createRun(runID, source string, spec config.Spec) {
	requireNoError(f.t, spec.SourceConfig.SetSource(source))
	_, err := f.client.CreateRun(f.ctx, runID, &spec)
	requireNoError(f.t, err)
}

func (f *fixture) completeRun(runID, source string, spec config.Spec) {
	f.createRun(runID, source, spec)
	requireNoError(f.t, f.client.WaitForEnd(f.ctx, runID))
}

// browser is an HTTP client of one console. It follows redirects, and keeps cookies.
type browser struct {
	*fixture
	console *Console
	http    *http.Client
	origin  string
}

// startConsole returns a browser that has not presented the token.
func (f *fixture) startConsole(user string, options Options) *browser {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(f.t, err)
	c := New(f.newDependencies(user), listener, options)
	f.startUntilCleanup(c.Run)
	jar, err := cookiejar.New(nil)
	requireNoError(f.t, err)
	return &browser{fixture: f, console: c, http: &http.Client{Jar: jar}, origin: "http://" + listener.Addr().String()}
}

// openConsole returns a browser with the cookie, once the console has connected.
func (f *fixture) openConsole(options Options) *browser {
	b := f.startConsole("admin", options)
	b.logIn()
	b.waitForText("/", "<h1>Runs</h1>")
	return b
}

func (b *browser) logIn() { b.get(strings.TrimPrefix(b.console.FormatURL("/"), b.origin)) }

var wordPattern = regexp.MustCompile(`<span class="word">([^<]*)</span>`)

type response struct {
	t      *testing.T
	status int
	header http.Header
	// path is that of the last request, with its query.
	path string
	body string
}

func (b *browser) newRequest(method, path string, form url.Values) *http.Request {
	request, err := http.NewRequestWithContext(b.ctx, method, b.origin+path, strings.NewReader(form.Encode()))
	requireNoError(b.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

func (b *browser) send(request *http.Request) *response {
	b.t.Helper()
	result, err := b.http.Do(request)
	requireNoError(b.t, err)
	defer result.Body.Close()
	body, err := io.ReadAll(result.Body)
	requireNoError(b.t, err)
	if strings.Contains(string(body), markupName) {
		b.t.Errorf("%s has unescaped markup:\n%s", request.URL, body)
	}
	text := html.UnescapeString(wordPattern.ReplaceAllString(string(body), "$1"))
	return &response{t: b.t, status: result.StatusCode, header: result.Header, path: result.Request.URL.RequestURI(), body: text}
}

func (b *browser) get(path string) *response {
	b.t.Helper()
	return b.send(b.newRequest(http.MethodGet, path, nil))
}

func (b *browser) post(path string, form url.Values) *response {
	b.t.Helper()
	return b.send(b.newRequest(http.MethodPost, path, form))
}

func (b *browser) waitForText(path, fragment string) (last *response) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 30*time.Second)
	defer cancel()
	err := retry.Poll(ctx, 50*time.Millisecond, func() (done bool, err error) {
		last = b.get(path)
		return strings.Contains(last.body, fragment), nil
	})
	if err != nil {
		b.t.Fatalf("%s does not contain %q:\n%s", path, fragment, last.body)
	}
	return last
}

// expect checks the status, and that the body has each fragment.
func (r *response) expect(status int, fragments ...string) *response {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s has status %d, expected %d:\n%s", r.path, r.status, status, r.body)
	}
	for _, fragment := range fragments {
		if !strings.Contains(r.body, fragment) {
			r.t.Errorf("%s does not contain %q:\n%s", r.path, fragment, r.body)
		}
	}
	return r
}

func (r *response) expectAbsent(fragments ...string) {
	r.t.Helper()
	for _, fragment := range fragments {
		if strings.Contains(r.body, fragment) {
			r.t.Errorf("%s contains %q, expected it to be absent:\n%s", r.path, fragment, r.body)
		}
	}
}
