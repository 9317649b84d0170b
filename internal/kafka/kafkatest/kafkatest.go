// Package kafkatest provides an in-memory cluster with fault injection for tests.
package kafkatest

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
)

// Topic exists in every cluster, with one partition.
const Topic = "events"

// Cluster pairs a [kafka.Cluster] with the fake brokers that it connects to.
type Cluster struct {
	*kafka.Cluster
	Fake *kfake.Cluster

	t *testing.T
}

// Start marks the test as parallel, and returns a cluster that is closed at cleanup. The context times out
// after a minute, so a hang fails only that test.
func Start(t *testing.T, options ...kfake.Opt) (context.Context, *Cluster) {
	t.Helper()
	t.Parallel()
	defaults := []kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(1, Topic)}
	fake, err := kfake.NewCluster(append(defaults, options...)...)
	RequireNoError(t, err)
	t.Cleanup(fake.Close)
	cluster, err := kafka.New(config.Kafka{Brokers: fake.ListenAddrs(), ClientID: "test", SessionTimeout: config.Duration(10 * time.Second)})
	RequireNoError(t, err)
	t.Cleanup(cluster.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx, &Cluster{Cluster: cluster, Fake: fake, t: t}
}

// Write produces records to their own topic and partition, by default [Topic], and returns the client.
// With a transactionalID, the transaction is left open.
func (c *Cluster) Write(transactionalID string, records ...*kgo.Record) *kgo.Client {
	c.t.Helper()
	options := []kgo.Opt{kgo.DefaultProduceTopic(Topic), kgo.RecordPartitioner(kgo.ManualPartitioner())}
	if transactionalID != "" {
		options = append(options, kgo.TransactionalID(transactionalID), kgo.TransactionTimeout(10*time.Minute))
	}
	client, err := c.NewClient(options...)
	RequireNoError(c.t, err)
	c.t.Cleanup(client.Close)
	if transactionalID != "" {
		RequireNoError(c.t, client.BeginTransaction())
	}
	for _, record := range records {
		RequireNoError(c.t, client.ProduceSync(c.t.Context(), record).FirstErr())
	}
	return client
}

// RequireNoError fails the test immediately if err is not nil.
func RequireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
