package kafka

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

var errUnresponsive = errors.New("the broker does not respond, and the cluster does not list it")

// connectionTracker dials for all clients of a [Cluster]. It finds the addresses on which a call is blocked, and can
// make an address fail like that of a stopped broker, which a client recovers from at once.
type connectionTracker struct {
	dialNetwork dialFunc

	mu          sync.Mutex
	connections map[*trackedConnection]struct{}
	excluded    map[string]bool // by address
}

func newConnectionTracker(dial dialFunc) *connectionTracker {
	return &connectionTracker{dialNetwork: dial, connections: map[*trackedConnection]struct{}{}, excluded: map[string]bool{}}
}

// trackedConnection counts its calls in progress. A client reads only while it expects a response.
type trackedConnection struct {
	net.Conn // nil until the dial returns
	tracker  *connectionTracker
	address  string
	// interrupt cancels the dial or closes the connection. It needs the tracker's lock.
	interrupt func()

	activeCalls   atomic.Int32
	finishedCalls atomic.Int64

	// The fields below are used only by listStalledAddresses.
	previousFinishedCalls int64
	blockedSince          time.Time
}

func (c *trackedConnection) Read(buffer []byte) (int, error) {
	c.activeCalls.Add(1)
	defer c.finishCall()
	return c.Conn.Read(buffer)
}

func (c *trackedConnection) Write(buffer []byte) (int, error) {
	c.activeCalls.Add(1)
	defer c.activeCalls.Add(-1) // the kernel accepts writes for a frozen broker, so they are no progress
	return c.Conn.Write(buffer)
}

func (c *trackedConnection) finishCall() {
	c.finishedCalls.Add(1)
	c.activeCalls.Add(-1)
}

func (c *trackedConnection) Close() error {
	c.tracker.remove(c)
	return c.Conn.Close()
}

func (t *connectionTracker) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tracked := &trackedConnection{tracker: t, address: address}
	refusal := &net.OpError{Op: "dial", Net: network, Err: errUnresponsive}
	if !t.add(tracked, cancel) {
		return nil, refusal
	}
	tracked.activeCalls.Add(1)
	connection, err := t.dialNetwork(ctx, network, address)
	tracked.finishCall()
	if err != nil {
		t.remove(tracked)
		if t.isExcluded(address) { // a client does not retry after context.Canceled
			return nil, refusal
		}
		return nil, err
	}
	tracked.Conn = connection
	closeInBackground := func() { go connection.Close() } // closing a TLS connection writes to it
	if !t.add(tracked, closeInBackground) {
		_ = tracked.Close()
		return nil, refusal
	}
	return tracked, nil
}

// add sets the connection's interrupt function. It returns false if the connection's address is excluded.
func (t *connectionTracker) add(connection *trackedConnection, interrupt func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.excluded[connection.address] {
		return false
	}
	connection.interrupt = interrupt
	t.connections[connection] = struct{}{}
	return true
}

func (t *connectionTracker) remove(connection *trackedConnection) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.connections, connection)
}

// listAddresses returns the address of each connection, in no order.
func (t *connectionTracker) listAddresses() (addresses []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for connection := range t.connections {
		addresses = append(addresses, connection.address)
	}
	return addresses
}

// listStalledAddresses returns the addresses with a connection that was blocked, and received
// nothing, at every call of this method over at least minDuration.
func (t *connectionTracker) listStalledAddresses(now time.Time, minDuration time.Duration) (addresses []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for connection := range t.connections {
		finishedCalls := connection.finishedCalls.Load()
		hasProgressed := finishedCalls != connection.previousFinishedCalls
		connection.previousFinishedCalls = finishedCalls
		switch {
		case connection.activeCalls.Load() == 0:
			connection.blockedSince = time.Time{}
		case hasProgressed || connection.blockedSince.IsZero():
			connection.blockedSince = now
		case now.Sub(connection.blockedSince) >= minDuration && !slices.Contains(addresses, connection.address):
			addresses = append(addresses, connection.address)
		}
	}
	return addresses
}

// exclude closes the connections to address, and fails its dials until include is called.
func (t *connectionTracker) exclude(address string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.excluded[address] = true
	for connection := range t.connections {
		if connection.address == address {
			connection.interrupt()
			delete(t.connections, connection)
		}
	}
}

func (t *connectionTracker) include(address string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.excluded, address)
}

func (t *connectionTracker) isExcluded(address string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.excluded[address]
}
