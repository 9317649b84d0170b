// Package kafka builds every Kafka client, and provides reads, writes, group membership and ACL checks on them.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
)

// Cluster holds the connection settings and an admin client, and creates other clients.
// It connects on first use.
type Cluster struct {
	Admin *kadm.Client

	client            *kgo.Client
	settings          config.Kafka
	options           []kgo.Opt
	health            *healthMonitor
	stopHealthMonitor func()
}

// New validates the TLS and SASL settings. hooks are installed on every client.
func New(settings config.Kafka, hooks ...kgo.Hook) (*Cluster, error) {
	dial, err := newDialer(settings)
	if err != nil {
		return nil, err
	}
	saslOptions, err := buildSASLOptions(settings)
	if err != nil {
		return nil, err
	}
	connections := newConnectionTracker(dial)
	options := append(saslOptions,
		kgo.Dialer(connections.dial),
		kgo.ClientID(settings.ClientID),
		kgo.WithHooks(hooks...),
		kgo.DisableClientMetrics(),
		kgo.WithCompressor(NewCompressor(settings.Compression)),
		// By default a retriable error stalls an open transaction for seconds.
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.RetryBackoffFn(computeRetryBackoff),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxBytes(4<<20),
		// A client's first fetch may include only some of its partitions; the others wait until it returns.
		kgo.FetchMaxWait(500*time.Millisecond),
	)
	c := &Cluster{settings: settings, options: options}
	c.health = &healthMonitor{
		connections:  connections,
		seeds:        normalizeAddresses(settings.Brokers),
		probeClients: map[string]*kgo.Client{},
		newProbeClient: func(address string) (*kgo.Client, error) {
			return c.NewClient(kgo.SeedBrokers(address), kgo.Dialer(dial))
		},
	}
	c.client, err = c.NewClient(kgo.SeedBrokers(settings.Brokers...), kgo.RetryTimeout(10*time.Second))
	if err != nil {
		return nil, config.Invalid("kafka", "%v", err)
	}
	c.Admin = kadm.NewClient(c.client)
	c.startHealthMonitor()
	return c, nil
}

func (c *Cluster) startHealthMonitor() {
	ctx, cancel := context.WithCancel(context.Background())
	var monitoring sync.WaitGroup
	monitoring.Go(func() { c.health.run(ctx) })
	c.stopHealthMonitor = func() {
		cancel()
		monitoring.Wait()
	}
}

// computeRetryBackoff doubles from 20 ms with each attempt, up to 1 s.
func computeRetryBackoff(attempts int) time.Duration {
	delay := 20 * time.Millisecond << min(attempts, 6)
	return min(delay, time.Second)
}

// NewClient returns a new client, which the caller closes. It compresses with kafka.compression, unless options has a compressor.
func (c *Cluster) NewClient(options ...kgo.Opt) (*kgo.Client, error) {
	seeds := []kgo.Opt{kgo.SeedBrokers(c.health.selectSeeds()...)}
	return kgo.NewClient(slices.Concat(c.options, seeds, options)...)
}

// Compression returns kafka.compression.
func (c *Cluster) Compression() config.Compression {
	return cmp.Or(c.settings.Compression, config.AutoCompression)
}

// SessionTimeout returns kafka.sessionTimeout, the timeout of group sessions and the longest timeout of a transaction.
func (c *Cluster) SessionTimeout() time.Duration { return time.Duration(c.settings.SessionTimeout) }

// Ping returns nil if a broker responds, or an error that names the settings to check.
func (c *Cluster) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := c.client.Ping(ctx)
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	settingKeys := "kafka.brokers, kafka.tls and kafka.sasl"
	if errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, kerr.UnsupportedSaslMechanism) {
		settingKeys = "kafka.sasl"
	}
	return fmt.Errorf("cannot reach Kafka at %s: %w; check %s", strings.Join(c.settings.Brokers, ","), err, settingKeys)
}

// Close closes the admin client.
func (c *Cluster) Close() {
	c.stopHealthMonitor()
	c.client.Close()
}

// IsAuthorizationError reports whether err is a denial by Kafka's authorizer.
func IsAuthorizationError(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed) ||
		errors.Is(err, kerr.TransactionalIDAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed)
}

// IsUnknownTopic reports whether err means that a topic does not exist.
func IsUnknownTopic(err error) bool {
	return errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID)
}

// WrapError adds the resource's kind and name to err and, for an authorization error,
// the denied operation. It returns nil for nil.
func WrapError(err error, operation, kind, name string) error {
	switch {
	case err == nil:
		return nil
	case IsAuthorizationError(err):
		return fmt.Errorf("this Kafka user lacks permission %s on %s %s: %w", operation, kind, name, err)
	case IsUnknownTopic(err):
		return fmt.Errorf("%s %s does not exist: %w", kind, name, err)
	}
	return fmt.Errorf("%s %s: %w", kind, name, err)
}
