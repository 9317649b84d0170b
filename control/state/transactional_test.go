package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
)

type writerFixture struct {
	*kafkatest.Cluster
	t   *testing.T
	ctx context.Context
}

func newWriterFixture(t *testing.T) *writerFixture {
	ctx, cluster := kafkatest.Start(t)
	kafkatest.RequireNoError(t, EnsureTopics(ctx, cluster.Cluster, settings, true))
	return &writerFixture{Cluster: cluster, t: t, ctx: ctx}
}

// newProcess returns a factory with its own view, as a separate process has.
func (f *writerFixture) newProcess() WriterFactory {
	view, err := OpenView(f.ctx, f.Cluster.Cluster, settings.Namespace)
	kafkatest.RequireNoError(f.t, err)
	f.t.Cleanup(view.Close)
	return WriterFactory{Cluster: f.Cluster.Cluster, Namespace: settings.Namespace, View: view, Metrics: metrics.New(nil, ""), Logger: slog.New(slog.DiscardHandler)}
}

func (f *writerFixture) connect(writer *TransactionalWriter) *TransactionalWriter {
	f.t.Helper()
	f.t.Cleanup(writer.Close)
	kafkatest.RequireNoError(f.t, writer.Connect(f.ctx))
	return writer
}

// commitEvent commits an event with this number to the sink topic, and a checkpoint that counts it.
func commitEvent(ctx context.Context, writer Writer, number int64) error {
	event := &kgo.Record{Topic: kafkatest.Topic, Value: fmt.Append(nil, number)}
	checkpoint := &schema.Checkpoint{Progress: schema.Progress{SizeDone: number}}
	return writer.Commit(ctx, Records{slices.Values([]*kgo.Record{event})}, RunKeys("a").Checkpoint(0).Set(checkpoint))
}

// expectCommitted checks the sink topic, and that a new reader sees the checkpoint of its last event.
func (f *writerFixture) expectCommitted(expected ...string) {
	f.t.Helper()
	ranges, err := f.ListRanges(f.ctx, kafkatest.Topic, kafka.LastStableOffset)
	kafkatest.RequireNoError(f.t, err)
	var actual []string
	for record, err := range f.ReadRecords(f.ctx, kafkatest.Topic, ranges) {
		kafkatest.RequireNoError(f.t, err)
		actual = append(actual, string(record.Value))
	}
	checkpoint := RunKeys("a").Checkpoint(0).GetOrZero(f.newProcess().View)
	if !slices.Equal(actual, expected) || fmt.Sprint(checkpoint.SizeDone) != expected[len(expected)-1] {
		f.t.Errorf("the topic holds %v and the checkpoint is at %d, expected %v", actual, checkpoint.SizeDone, expected)
	}
}

func (f *writerFixture) stallSinkTopic() *kfake.FaultHandle {
	return f.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: kafkatest.Topic, Err: kerr.NotEnoughReplicas, Count: -1})
}

// failNextEndTxn answers the next EndTxn request with an error, after applying it if apply is set.
func (f *writerFixture) failNextEndTxn(apply bool) {
	client := f.Write("")
	var hasAnswered atomic.Bool
	f.Fake.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if hasAnswered.Swap(true) { // the forwarded request, or a later one
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.EndTxnResponse)
		response.ErrorCode = kerr.InvalidTxnState.Code
		if apply {
			f.Fake.SleepControl(func() {
				if _, err := client.Request(f.ctx, new(*request.(*kmsg.EndTxnRequest))); err != nil {
					f.t.Error(err)
				}
			})
		}
		return response, nil, true
	})
}

func TestTransactionalWriter_SuccessorFencesPredecessorAndSeesItsCommits(t *testing.T) {
	f := newWriterFixture(t)
	successorProcess := f.newProcess()
	predecessor := f.connect(f.newProcess().NewForegroundWriter("a"))
	kafkatest.RequireNoError(t, commitEvent(f.ctx, predecessor, 1))

	successor := f.connect(successorProcess.NewForegroundWriter("a"))
	if sizeDone := RunKeys("a").Checkpoint(0).GetOrZero(successorProcess.View).SizeDone; sizeDone != 1 {
		t.Errorf("the successor's checkpoint is at %d, expected 1", sizeDone)
	}
	for range 2 { // the second call must not reconnect
		if err := commitEvent(f.ctx, predecessor, 2); !errors.Is(err, ErrFenced) {
			t.Errorf("the predecessor got %v, expected ErrFenced", err)
		}
	}
	kafkatest.RequireNoError(t, commitEvent(f.ctx, successor, 3))
	f.expectCommitted("1", "3")
}

func TestTransactionalWriter_FenceWithoutBarrierIsNoTakeover(t *testing.T) {
	f := newWriterFixture(t)
	writer := f.connect(f.newProcess().NewForegroundWriter("a"))
	kafkatest.RequireNoError(t, commitEvent(f.ctx, writer, 1))
	f.Write(writer.TransactionalID())
	if err := commitEvent(f.ctx, writer, 2); !errors.Is(err, retry.ErrRetryable) {
		t.Fatalf("got %v, expected a retryable error", err)
	}
	kafkatest.RequireNoError(t, commitEvent(f.ctx, writer, 2))
	f.expectCommitted("1", "2")
}

func TestTransactionalWriter_ReconnectAfterTakeoverLeavesSuccessorRunning(t *testing.T) {
	f := newWriterFixture(t)
	predecessor := f.connect(f.newProcess().NewForegroundWriter("a"))
	successor := f.connect(f.newProcess().NewForegroundWriter("a"))
	// This is the reconnect of a predecessor whose view did not have the successor's barrier yet.
	predecessor.disconnect()
	kafkatest.RequireNoError(t, predecessor.fenceAndReadBarrier(f.ctx))
	if err := predecessor.confirmEpoch(f.ctx); !errors.Is(err, ErrFenced) {
		t.Errorf("the predecessor got %v, expected ErrFenced", err)
	}
	kafkatest.RequireNoError(t, retry.Do(f.ctx, retry.Policy{}, func() error { return commitEvent(f.ctx, successor, 1) }))
	f.expectCommitted("1")
}

func TestTransactionalWriter_DeclaredTimeoutFollowsClusterLatency(t *testing.T) {
	f := newWriterFixture(t)
	writer := f.newProcess().NewForegroundWriter("a")
	f.Write(writer.TransactionalID()) // unlike Kafka, kfake keeps an id's first timeout, and this sets a long one
	f.connect(writer)
	var isSlow atomic.Bool
	var declaredMillis atomic.Int32
	f.Fake.ControlKey(kmsg.InitProducerID.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		declaredMillis.Store(request.(*kmsg.InitProducerIDRequest).TransactionTimeoutMillis)
		return nil, nil, false
	})
	f.Fake.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if isSlow.Load() {
			f.Fake.SleepControl(func() { time.Sleep(minTransactionTimeout + 200*time.Millisecond) })
		}
		return nil, nil, false
	})
	commit := func() {
		kafkatest.RequireNoError(t, retry.Do(f.ctx, retry.Policy{}, func() error { return commitEvent(f.ctx, writer, 1) }))
	}
	getDeclaredTimeout := func() time.Duration { return time.Duration(declaredMillis.Load()) * time.Millisecond }

	isSlow.Store(true)
	commit()
	f.expectCommitted("1")
	if timeout := getDeclaredTimeout(); timeout <= minTransactionTimeout {
		t.Errorf("the declared timeout is %v on a slow cluster, expected more than %v", timeout, minTransactionTimeout)
	}
	isSlow.Store(false)
	for getDeclaredTimeout() != minTransactionTimeout { // commit ends the test when f.ctx expires
		commit()
	}
}

func TestTransactionalWriter_TimedOutCommitStoresNothingAndCanBeRepeated(t *testing.T) {
	f := newWriterFixture(t)
	writer := f.connect(f.newProcess().NewForegroundWriter("a"))
	kafkatest.RequireNoError(t, commitEvent(f.ctx, writer, 1))
	stall := f.stallSinkTopic()
	if err := commitEvent(f.ctx, writer, 2); !errors.Is(err, retry.ErrRetryable) {
		t.Fatalf("got %v, expected a retryable error", err)
	}
	f.expectCommitted("1")
	stall.Remove()
	kafkatest.RequireNoError(t, commitEvent(f.ctx, writer, 2))
	f.expectCommitted("1", "2")
}

func TestTransactionalWriter_ResolvesCommitInDoubtFromState(t *testing.T) {
	for name, committed := range map[string][]string{"the broker committed": {"1", "2"}, "the broker did not commit": {"1"}} {
		t.Run(name, func(t *testing.T) {
			f := newWriterFixture(t)
			writer := f.connect(f.newProcess().NewForegroundWriter("a"))
			kafkatest.RequireNoError(t, commitEvent(f.ctx, writer, 1))
			isCommitted := len(committed) == 2
			f.failNextEndTxn(isCommitted)
			err := commitEvent(f.ctx, writer, 2)
			if (err == nil) != isCommitted || (err != nil && !errors.Is(err, retry.ErrRetryable)) {
				t.Errorf("got %v, expected nil exactly if the transaction committed", err)
			}
			if !writer.lastCommitFailed {
				t.Error("the fault did not fail the transaction")
			}
			f.expectCommitted(committed...)
		})
	}
}

func TestTransactionalWriter_StalledRunBlocksNeitherLeaderNorOtherRun(t *testing.T) {
	f := newWriterFixture(t)
	process := f.newProcess()
	leader := f.connect(process.NewLeaderWriter())
	stalled := f.connect(process.NewRunWriter("a", leader))
	other := f.connect(process.NewRunWriter("b", leader))
	kafkatest.RequireNoError(t, commitEvent(f.ctx, stalled, 1))

	stall := f.stallSinkTopic()
	ctx, stop := context.WithCancelCause(f.ctx)
	result := make(chan error, 1)
	go func() { result <- retry.Do(ctx, retry.Policy{}, func() error { return commitEvent(ctx, stalled, 2) }) }()
	kafkatest.RequireNoError(t, stall.Wait(f.ctx, 1))
	kafkatest.RequireNoError(t, other.Commit(f.ctx, nil, RunKeys("b").Checkpoint(0).Set(new(schema.Checkpoint))))
	kafkatest.RequireNoError(t, leader.Commit(f.ctx, nil, ControlPositionKey.Set(new(schema.ControlPosition))))
	kafkatest.RequireNoError(t, leader.WaitUntilVisible(f.ctx))

	stop(producer.ErrRunStopped)
	if err := <-result; !errors.Is(err, producer.ErrRunStopped) {
		t.Errorf("got %v, expected the cause of the stop", err)
	}
	stalled.Close()
	if !RunKeys("b").Checkpoint(0).Exists(f.newProcess().View) {
		t.Error("Close left a transaction open, which hides the other run's checkpoint")
	}
	f.expectCommitted("1")
}

func TestTransactionalWriter_DeposedLeaderCannotWriteRun(t *testing.T) {
	f := newWriterFixture(t)
	oldProcess := f.newProcess()
	oldLeader := f.connect(oldProcess.NewLeaderWriter())
	leaderID := oldLeader.TransactionalID()
	oldEpoch := oldProcess.View.currentEpoch(leaderID)
	newProcess := f.newProcess()
	newLeader := f.connect(newProcess.NewLeaderWriter())
	kafkatest.RequireNoError(t, commitEvent(f.ctx, f.connect(newProcess.NewRunWriter("a", newLeader)), 1))

	// Simulate a view that lags in the leader's partition, until the old leader has sent a record.
	view := oldProcess.View
	kafkatest.RequireNoError(t, view.WaitUntil(f.ctx, func() bool { return view.currentEpoch(leaderID) != oldEpoch }))
	newEpoch := view.currentEpoch(leaderID)
	view.update(func() { view.epochs[leaderID] = oldEpoch })
	f.Fake.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if id := request.(*kmsg.ProduceRequest).TransactionID; id != nil && *id == leaderID {
			view.update(func() { view.epochs[leaderID] = newEpoch })
		}
		return nil, nil, false
	})
	zombie := oldProcess.NewRunWriter("a", oldLeader)
	defer zombie.Close()
	if err := commitEvent(f.ctx, zombie, 2); !errors.Is(err, ErrFenced) {
		t.Errorf("the deposed leader got %v, expected ErrFenced", err)
	}

	successor := f.connect(newProcess.NewRunWriter("a", newLeader))
	if err := oldProcess.NewRunWriter("a", oldLeader).Connect(f.ctx); !errors.Is(err, ErrFenced) {
		t.Errorf("the deposed leader's second connect got %v, expected ErrFenced", err)
	}
	kafkatest.RequireNoError(t, commitEvent(f.ctx, successor, 3))
	f.expectCommitted("1", "3")
}

func TestSavePlan_ObjectListSurvivesSeveralTransactions(t *testing.T) {
	f := newWriterFixture(t)
	writer := f.connect(f.newProcess().NewForegroundWriter("a"))
	objects := make([]schema.Object, 20_000)
	for i := range objects {
		objects[i] = schema.Object{Key: fmt.Sprintf("%0200d", i), Size: int64(i)}
	}
	plan := &schema.Plan{ObjectCount: len(objects)}
	kafkatest.RequireNoError(t, writer.SavePlan(f.ctx, "a", plan, objects))
	loaded, err := writer.LoadObjects(f.ctx, "a", RunKeys("a").Plan().GetOrZero(f.newProcess().View))
	kafkatest.RequireNoError(t, err)
	if plan.ChunkCount <= chunksPerCommit || !reflect.DeepEqual(loaded, objects) {
		t.Errorf("loaded %d objects from %d chunks, expected the %d saved ones from more than %d", len(loaded), plan.ChunkCount, len(objects), chunksPerCommit)
	}
}
