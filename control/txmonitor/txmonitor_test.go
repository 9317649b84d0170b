package txmonitor

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/schema"
)

const transactionalID = "n.run.a"

// newMonitor returns a monitor whose view has one running run, with the id a.
func newMonitor(t *testing.T, cluster *kafkatest.Cluster) *Monitor {
	view := state.NewView()
	record := state.RunKeys("a").Record().Set(&schema.Run{ID: "a", State: schema.Running})
	kafkatest.RequireNoError(t, state.MemoryWriter{View: view}.Commit(t.Context(), nil, record))
	return &Monitor{
		Cluster:     cluster.Cluster,
		Namespace:   "n",
		View:        view,
		Metrics:     metrics.New(nil, ""),
		Logger:      slog.New(slog.DiscardHandler),
		firstSeenAt: map[kafka.OpenTransaction]time.Time{},
	}
}

func TestMonitor_AbortsOnlyTransactionThatExceededItsTimeout(t *testing.T) {
	ctx, cluster := kafkatest.Start(t)
	m := newMonitor(t, cluster)
	ids := []string{transactionalID, "n.leader"}
	// checkAfter simulates the passage of elapsed, and runs one check.
	checkAfter := func(elapsed time.Duration) (openCount int) {
		for transaction, firstSeenAt := range m.firstSeenAt {
			m.firstSeenAt[transaction] = firstSeenAt.Add(-elapsed)
		}
		kafkatest.RequireNoError(t, m.abortExpiredTransactions(ctx, ids))
		open, err := cluster.ListOpenTransactions(ctx, ids)
		kafkatest.RequireNoError(t, err)
		return len(open)
	}

	client := cluster.Write(transactionalID, kgo.StringRecord("first")) // with a timeout of 10 minutes
	checkAfter(0)
	if checkAfter(6*time.Minute) != 1 {
		t.Fatal("a transaction was aborted before its timeout")
	}
	kafkatest.RequireNoError(t, client.EndTransaction(ctx, kgo.TryCommit))
	kafkatest.RequireNoError(t, client.BeginTransaction())
	kafkatest.RequireNoError(t, client.ProduceSync(ctx, kgo.StringRecord("second")).FirstErr())
	if checkAfter(6*time.Minute) != 1 {
		t.Fatal("the second transaction was aborted at the first one's timeout")
	}
	if checkAfter(10*time.Minute) != 0 {
		t.Fatal("the transaction is open after its timeout, expected it to be aborted")
	}
}

// cancellingWriter calls cancel after each write.
type cancellingWriter struct {
	bytes.Buffer
	cancel context.CancelFunc
}

func (w *cancellingWriter) Write(line []byte) (int, error) {
	defer w.cancel()
	return w.Buffer.Write(line)
}

// runUntilLogged returns the monitor's first log line.
func runUntilLogged(ctx context.Context, m *Monitor) string {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	output := &cancellingWriter{cancel: cancel}
	m.Logger = slog.New(slog.NewTextHandler(output, nil))
	m.Run(ctx)
	return output.String()
}

func TestMonitor_WarningNamesMissingPermission(t *testing.T) {
	ctx, cluster := kafkatest.Start(t)
	cluster.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeTransactions}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1})
	if line := runUntilLogged(ctx, newMonitor(t, cluster)); !strings.Contains(line, "lacks permission Describe on transactional id n.") {
		t.Errorf("the monitor logged %q, expected the missing permission", line)
	}
}

func TestMonitor_WarningNamesRequiredKafkaVersion(t *testing.T) {
	ctx, cluster := kafkatest.Start(t, kfake.MaxVersions(kversion.V2_8_0()))
	if line := runUntilLogged(ctx, newMonitor(t, cluster)); !strings.Contains(line, "needs Kafka 3.0") {
		t.Errorf("the monitor logged %q, expected the required version", line)
	}
}
