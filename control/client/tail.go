package client

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/event"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
)

// maxClockSkew is how much earlier than a run's start its records are searched, if its plan has no start offsets.
const maxClockSkew = time.Minute

// TailOptions select the records of [Client.TailRun].
type TailOptions struct {
	// SkipCommitted omits the records that are committed when the tail starts.
	SkipCommitted bool
}

// TailRun yields a run's committed records, each partition's in order, and ends when the run has ended and the last is
// yielded. It omits the users who were erased before it started, and waits for a queued run.
// An error is the last value, also if the topic no longer has some of the records.
func (c *Client) TailRun(ctx context.Context, run *schema.Run, options TailOptions) iter.Seq2[TailRecord, error] {
	return func(yield func(TailRecord, error) bool) {
		t := &runTail{Client: c, runID: run.ID, options: options, yield: yield}
		err := t.waitForPlan(ctx, run)
		if err == nil && t.plan != nil {
			err = t.readRecords(ctx)
		}
		if err != nil && !t.isStopped {
			yield(TailRecord{}, err)
		}
	}
}

// runTail is the state of one iteration over [Client.TailRun].
type runTail struct {
	*Client
	runID   string
	options TailOptions
	yield   func(TailRecord, error) bool

	run         *schema.Run
	plan        *schema.Plan
	erased      *erasedRecordFilter
	nextOffsets map[int32]int64
	recordCount int64
	// isStopped is set once yield has returned false.
	isStopped bool
}

// waitForPlan sets t.run and t.plan. The plan is nil if the run has ended without one.
func (t *runTail) waitForPlan(ctx context.Context, run *schema.Run) error {
	if run.IsExport {
		return t.newExportError("tail", run.ID)
	}
	if run.State == schema.Invalid {
		return fmt.Errorf("cannot tail run %s: its command was refused", run.ID)
	}
	keys := state.RunKeys(run.ID)
	var sinkErr error
	err := t.waitForCondition(ctx, func() bool {
		hasEnded := t.GetReport(run.ID).State.IsEnded()
		t.plan = keys.Plan().Get(t.View)
		t.run = keys.Record().GetOrZero(t.View)
		sinkErr = checkHasTopic(t.run)
		isPlanned := t.plan != nil && t.run.Snapshot != nil // the two are in different partitions
		return sinkErr != nil || isPlanned || hasEnded
	})
	if err != nil {
		return err
	}
	return sinkErr
}

// waitForCondition also evaluates condition periodically, because a heartbeat times out with no change to the view.
func (c *Client) waitForCondition(ctx context.Context, condition func() bool) error {
	return retry.Poll(ctx, 0, func() (done bool, err error) { return c.waitWithTimeout(ctx, time.Second, condition) })
}

// checkHasTopic accepts a run whose sink is not known yet.
func checkHasTopic(run *schema.Run) error {
	switch {
	case run.Spec == nil:
		return fmt.Errorf("cannot tail run %s: its details have expired", run.ID)
	case run.Spec.DryRun:
		return config.Invalid("RUN", "%s is a dry run, which sends no records; `replayctl run --dry-run --sample N` prints some", run.ID)
	case run.Snapshot != nil && run.Snapshot.Sink.Topic == "":
		return config.Invalid("RUN", "the sink %s of run %s is not a topic, so there are no records to tail", run.GetSinkName(), run.ID)
	}
	return nil
}

func (t *runTail) readRecords(ctx context.Context) error {
	topic := t.run.Snapshot.Sink.Topic
	if _, err := t.writers.Cluster.DescribeTopicFor(ctx, kafka.OpRead, topic); err != nil {
		return err
	}
	hasEnded := t.GetReport(t.runID).State.IsEnded()
	if hasEnded && t.options.SkipCommitted {
		return nil
	}
	var err error
	t.erased, err = t.loadErasedRecordFilter(ctx, t.run.Snapshot)
	if err != nil {
		return err
	}
	t.nextOffsets, err = t.findStartOffsets(ctx, topic)
	if err != nil {
		return err
	}
	if !hasEnded {
		if err := t.followUntilEnded(ctx, topic); err != nil || t.isStopped {
			return err
		}
	}
	return t.readRemaining(ctx, topic)
}

func (t *runTail) findStartOffsets(ctx context.Context, topic string) (map[int32]int64, error) {
	switch {
	case t.options.SkipCommitted:
		return t.writers.Cluster.ListOffsets(ctx, topic, kafka.LastStableOffset)
	case t.plan.SinkOffsets != nil:
		return t.plan.SinkOffsets, nil
	}
	searchFrom := t.run.StartedAt.Add(-maxClockSkew)
	return t.writers.Cluster.ListOffsets(ctx, topic, kafka.OffsetSpec(searchFrom.UnixMilli()))
}

func (t *runTail) followUntilEnded(ctx context.Context, topic string) error {
	followCtx, cancel := context.WithCancel(ctx)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer cancel()
	var waitErr error
	waiting.Go(func() {
		waitErr = t.WaitForEnd(followCtx, t.runID)
		cancel()
	})
	for record, err := range t.writers.Cluster.FollowRecords(followCtx, topic, t.nextOffsets) {
		if err != nil || !t.handleRecord(record) {
			return err
		}
	}
	waiting.Wait()
	return waitErr
}

// readRemaining reads the records that an ended run has committed after t.nextOffsets.
func (t *runTail) readRemaining(ctx context.Context, topic string) error {
	deliveredCount := t.GetReport(t.runID).Events.Delivered
	isCountExact := !t.options.SkipCommitted && t.run.Snapshot.Sink.Delivery != config.AtLeastOnce
	if isCountExact && t.recordCount >= deliveredCount {
		return nil
	}
	// The last stable offset can precede the run's last records, whose markers are written after its commit has returned.
	retained, err := t.writers.Cluster.ListRanges(ctx, topic, kafka.LogEnd)
	if err != nil {
		return err
	}
	ranges := map[int32]kafka.OffsetRange{}
	for partition, offset := range t.nextOffsets {
		ranges[partition] = retained[partition].StartingAt(offset)
	}
	for record, err := range t.writers.Cluster.ReadRecords(ctx, topic, ranges) {
		if err != nil || !t.handleRecord(record) {
			return err
		}
		if isCountExact && t.recordCount >= deliveredCount {
			return nil
		}
	}
	if missingCount := deliveredCount - t.recordCount; missingCount > 0 && !t.options.SkipCommitted {
		return fmt.Errorf("%d of the %d records of run %s are no longer in topic %s", missingCount, deliveredCount, t.runID, topic)
	}
	return nil
}

// handleRecord yields record if it belongs to the run, and reports whether to continue.
func (t *runTail) handleRecord(record *kgo.Record) bool {
	t.nextOffsets[record.Partition] = record.Offset + 1
	if string(kafka.FindHeader(record, event.HeaderRunID)) != t.runID {
		return true
	}
	t.recordCount++
	if t.erased.isErased(record) {
		return true
	}
	t.isStopped = !t.yield(newTailRecord(record), nil)
	return !t.isStopped
}
