//go:build integration

// Package cluster tests the programs on three Apache Kafka brokers, of which one at a time is stopped, killed or
// frozen. The tests share the cluster, so they run in sequence. TEST_SEED selects the faults, and TEST_FAULTS
// their number in make soak, by default 300.
package cluster

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

var (
	sharedCluster *stack.KafkaCluster
	minio         *stack.MinIO
)

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runTests returns an error if MinIO does not start. The testing package exits with the result of m.Run.
func runTests(m *testing.M) (err error) {
	minio, err = stack.StartMinIO(context.Background(), 0)
	if err != nil {
		return err
	}
	defer minio.Close()
	defer func() {
		if sharedCluster != nil {
			sharedCluster.Close()
		}
	}()
	defer harness.RemovePrograms()
	m.Run()
	return nil
}

// getSharedCluster starts the cluster on first use. Its brokers abort no expired
// transaction, so that they cannot hide one that the programs leave open.
func getSharedCluster(t *testing.T) *stack.KafkaCluster {
	t.Helper()
	if sharedCluster == nil {
		properties := map[string]string{"transaction.abort.timed.out.transaction.cleanup.interval.ms": "86400000"}
		var err error
		sharedCluster, err = stack.StartKafkaCluster(t.Context(), properties)
		harness.RequireNoError(t, err)
	}
	return sharedCluster
}
