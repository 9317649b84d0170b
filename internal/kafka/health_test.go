package kafka

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/retry"
)

// freezableListener accepts no connection until unfreeze is called. The kernel still completes handshakes, as for a frozen broker.
type freezableListener struct {
	net.Listener
	unfrozen chan struct{}
}

func (l freezableListener) Accept() (net.Conn, error) {
	<-l.unfrozen
	return l.Listener.Accept()
}

// startFakeCluster returns the addresses of a cluster whose first broker is frozen until unfreeze is called.
func startFakeCluster(t *testing.T, brokerCount int) (addresses []string, unfreeze func()) {
	unfrozen := make(chan struct{})
	unfreeze = sync.OnceFunc(func() { close(unfrozen) })
	listen := func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, listener.Addr().String())
		if len(addresses) > 1 {
			return listener, nil
		}
		return freezableListener{listener, unfrozen}, nil
	}
	fake, err := kfake.NewCluster(kfake.NumBrokers(brokerCount), kfake.ListenFn(listen))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	t.Cleanup(unfreeze)
	return addresses, unfreeze
}

func newTestCluster(t *testing.T, seeds ...string) (context.Context, *Cluster) {
	cluster, err := New(config.Kafka{Brokers: seeds, ClientID: "test"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx, cluster
}

func TestHealthMonitor_ExcludesUnlistedSeedUntilItResponds(t *testing.T) {
	t.Parallel()
	unlisted, unfreeze := startFakeCluster(t, 1)
	listed, unfreezeListed := startFakeCluster(t, 1)
	unfreezeListed()
	ctx, cluster := newTestCluster(t, unlisted[0], listed[0])
	client, err := cluster.NewClient(kgo.SeedBrokers(unlisted[0]), kgo.RequestTimeoutOverhead(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	_, err = fetchSeedMetadata(ctx, client)
	if !errors.Is(err, errUnresponsive) && !errors.Is(err, net.ErrClosed) {
		t.Fatalf("a request to the frozen seed returned %v, expected its connection to be closed", err)
	}
	if seeds := cluster.health.selectSeeds(); !slices.Equal(seeds, listed) {
		t.Errorf("a new client has the seeds %v, expected %v", seeds, listed)
	}
	if err := cluster.Ping(ctx); err != nil {
		t.Errorf("Ping returned %v, expected it to use the other seed", err)
	}

	unfreeze()
	err = retry.Poll(ctx, 10*time.Millisecond, func() (bool, error) { return len(cluster.health.selectSeeds()) == 2, nil })
	if err != nil {
		t.Errorf("the seed is still excluded after it responds: %v", err)
	}
}

func TestHealthMonitor_KeepsStalledBrokerUnlessAnotherOmitsIt(t *testing.T) {
	t.Parallel()
	addresses, _ := startFakeCluster(t, 2)
	ctx, cluster := newTestCluster(t, addresses...)
	stalled := addresses[:1]
	if hung := cluster.health.findHungAddresses(ctx, stalled, addresses[1:]); hung != nil {
		t.Errorf("got the hung addresses %v, expected none while the cluster lists the broker", hung)
	}
	ctx, cancel := context.WithTimeout(ctx, probeMargin)
	defer cancel()
	if hung := cluster.health.findHungAddresses(ctx, stalled, nil); hung != nil {
		t.Errorf("got the hung addresses %v, expected none while no broker responds", hung)
	}
}

func TestHealthMonitor_ReplacesOnlySeedWithListedBrokers(t *testing.T) {
	m := &healthMonitor{connections: newConnectionTracker(nil), seeds: normalizeAddresses([]string{"a"}), listedAddresses: []string{"b:9092"}}
	m.connections.exclude("a:9092")
	expected := []string{"b:9092", "a:9092"}
	if seeds := m.selectSeeds(); !slices.Equal(seeds, expected) {
		t.Errorf("got the seeds %v, expected %v", seeds, expected)
	}
}

func TestConnectionTracker_ExclusionInterruptsBlockedDial(t *testing.T) {
	isDialing := make(chan struct{})
	tracker := newConnectionTracker(func(ctx context.Context, _, _ string) (net.Conn, error) {
		close(isDialing)
		<-ctx.Done()
		return nil, os.ErrDeadlineExceeded
	})
	result := make(chan error)
	go func() {
		_, err := tracker.dial(t.Context(), "tcp", "a:9092")
		result <- err
	}()
	<-isDialing
	now := time.Now()
	tracker.listStalledAddresses(now, stallDuration)
	if stalled := tracker.listStalledAddresses(now.Add(stallDuration), stallDuration); len(stalled) != 1 {
		t.Errorf("got the stalled addresses %v, expected that of the dial", stalled)
	}
	tracker.exclude("a:9092")
	if err := <-result; !errors.Is(err, errUnresponsive) {
		t.Errorf("the dial returned %v, expected errUnresponsive", err)
	}
}
