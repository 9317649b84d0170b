package console

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/retry"
)

const (
	// checkInterval is the time between checks of a connection, and between attempts to connect.
	checkInterval = time.Second
	// startupTimeout is above zero, so that a missing state topic is an error and not an empty view that never changes.
	startupTimeout = time.Millisecond
)

// session is a connected client.
type session struct {
	*client.Client
	index *client.RunIndex
}

// connectionStatus has either a session or an error.
type connectionStatus struct {
	session *session
	err     error
}

// connection keeps a client connected.
type connection struct {
	deps   *control.Dependencies
	status atomic.Pointer[connectionStatus]
}

var errConnecting = errors.New("reading the state of the runs from Kafka")

func newConnection(deps *control.Dependencies) *connection {
	c := &connection{deps: deps}
	c.status.Store(&connectionStatus{err: errConnecting})
	return c
}

// getSession returns the session, or else a [*pageError] that says why there is none.
func (c *connection) getSession() (*session, error) {
	status := c.status.Load()
	if status.err == nil {
		return status.session, nil
	}
	title := "Cannot read the runs from Kafka"
	switch {
	case errors.Is(status.err, errConnecting):
		title = "Connecting"
	case kafka.IsAuthorizationError(status.err):
		title = missingACLTitle
	}
	return nil, &pageError{status: http.StatusServiceUnavailable, title: title, cause: status.err}
}

// maintain connects, and connects again whenever the view fails, until ctx ends.
func (c *connection) maintain(ctx context.Context) {
	_ = retry.Poll(ctx, checkInterval, func() (done bool, err error) { // it fails only when ctx ends
		c.status.Store(&connectionStatus{err: c.runSession(ctx)})
		return false, nil
	})
}

// runSession returns why the session could not start or has ended.
func (c *connection) runSession(ctx context.Context) error {
	connected, err := c.deps.ConnectClient(ctx, startupTimeout)
	if err != nil {
		return err
	}
	defer connected.Close()
	current := &session{Client: connected, index: connected.NewRunIndex()}
	current.index.FindRuns(client.RunQuery{}) // so that no request waits for every run to be decoded
	c.status.Store(&connectionStatus{session: current})
	return retry.Poll(ctx, checkInterval, func() (done bool, err error) {
		// The view reconnects by itself, and would show outdated runs until then.
		if err := c.deps.Cluster.Ping(ctx); err != nil {
			c.status.Store(&connectionStatus{err: err})
			return false, nil
		}
		if err := connected.View.Err(); err != nil {
			return true, err
		}
		c.status.Store(&connectionStatus{session: current})
		return false, nil
	})
}
