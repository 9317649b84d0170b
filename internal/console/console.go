// Package console serves the web pages of `replayctl ui`. Like a command, it acts with the user's own credentials,
// through control/client.
package console

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/control/trace"
	"github.com/eventreplay/replay/internal/archive/status"
	"github.com/eventreplay/replay/internal/ledger"
)

const (
	readTimeout     = 30 * time.Second
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = time.Second
)

// Options configure a [Console].
type Options struct {
	// IsReadOnly serves requests without a token, and refuses actions and event data.
	IsReadOnly bool
	// AllowedHosts are the names that a Host header may have, besides localhost and IP addresses.
	AllowedHosts []string
	// SettingsFile is the value of --config in the command lines that pages show, or "".
	SettingsFile string
}

// Console serves the pages on one listener.
type Console struct {
	deps     *control.Dependencies
	options  Options
	listener net.Listener
	access   *accessControl
	pages    *pageSet

	tasks      *taskGroup
	connection *connection
	throughput *throughputRecorder
	drafts     *draftStore
	tails      *tailStore

	volumeReader status.VolumeReader
	volumes      *loader[[]*status.Volume]
	failures     *loader[*ledger.Summary]
	traces       *loader[*trace.Result]
}

// New returns a console for listener. It makes no connection.
func New(deps *control.Dependencies, listener net.Listener, options Options) *Console {
	tasks := new(taskGroup)
	return &Console{
		deps:       deps,
		options:    options,
		listener:   listener,
		access:     newAccessControl(listener.Addr(), options),
		pages:      parsePages(),
		tasks:      tasks,
		connection: newConnection(deps),
		throughput: newThroughputRecorder(),
		drafts:     new(draftStore),
		tails:      newTailStore(tasks),
		volumes:    newLoader[[]*status.Volume](tasks, volumeMaxAge),
		failures:   newLoader[*ledger.Summary](tasks, failuresMaxAge),
		traces:     newLoader[*trace.Result](tasks, traceMaxAge),
	}
}

// Run serves until ctx ends, and returns once its goroutines have. It closes the listener.
func (c *Console) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	c.tasks.ctx = ctx
	defer c.tasks.running.Wait()
	defer cancel()
	server := &http.Server{
		Handler:     c.access.protect(c.newRouter()),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: readTimeout,
		IdleTimeout: idleTimeout,
		ErrorLog:    slog.NewLogLogger(c.deps.Logger.Handler(), slog.LevelWarn),
	}
	c.tasks.start(c.connection.maintain)
	c.tasks.start(func(ctx context.Context) { c.throughput.sampleRuns(ctx, c.connection) })
	c.tasks.start(func(ctx context.Context) {
		<-ctx.Done()
		shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
		defer cancel()
		if server.Shutdown(shutdownCtx) != nil {
			_ = server.Close() // a browser keeps unused connections open
		}
	})
	if err := server.Serve(c.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// taskGroup runs the work that outlasts a request.
type taskGroup struct {
	// ctx ends with [Console.Run].
	ctx     context.Context
	running sync.WaitGroup
}

func (g *taskGroup) start(task func(context.Context)) { g.running.Go(func() { task(g.ctx) }) }

// newRouter is the only place that decides which pages a read-only console serves.
func (c *Console) newRouter() http.Handler {
	mux := http.NewServeMux()
	addRoute := func(pattern string, handle pageHandler) { mux.Handle(pattern, c.adaptHandler(handle)) }
	addRestrictedRoute := func(pattern string, handle pageHandler) {
		if c.options.IsReadOnly {
			handle = refuseRequest
		}
		addRoute(pattern, handle)
	}
	mux.HandleFunc("GET /static/{name}", serveStaticFile)
	addRoute("/", reportUnknownPage)
	addRoute("GET /{$}", c.showRuns)
	addRoute("GET /runs/{id}", c.showOverview)
	addRoute("GET /runs/{id}/history", c.showHistory)
	addRoute("GET /runs/{id}/spec", c.showSpec)
	addRoute("GET /failures", c.showFailures)

	addRestrictedRoute("GET /runs/{id}/rejects", c.showRejects)
	addRestrictedRoute("GET /runs/{id}/tail", c.showTail)
	addRestrictedRoute("POST /runs/{id}/{command}", c.sendCommand)
	addRestrictedRoute("GET /new", c.showForm)
	addRestrictedRoute("POST /new", c.submitForm)
	addRestrictedRoute("GET /dry-runs/{id}", c.showDryRun)
	addRestrictedRoute("POST /dry-runs/{id}/stop", c.stopDryRun)
	addRestrictedRoute("POST /dry-runs/{id}/service", c.submitServiceDryRun)
	addRestrictedRoute("POST /dry-runs/{id}/confirm", c.confirmDraft)
	addRestrictedRoute("GET /trace", c.showTrace)
	return mux
}
