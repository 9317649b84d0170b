// Package verification waits until a consumer group has consumed a run's records, and finds those that were reported as failed since.
package verification

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
)

const (
	pollInterval = 250 * time.Millisecond
	// finalCheckTimeout is how long after verify.timeout a check may continue.
	finalCheckTimeout = time.Minute
)

// Verifier verifies one run that has a snapshot and verify.group. It is not safe for concurrent use.
type Verifier struct {
	Cluster       *kafka.Cluster
	Run           *schema.Run
	FailuresTopic string
	// Mapping locates the message id of the run's events. It may be nil.
	Mapping *eventjson.Mapping

	start *schema.VerificationStart
	// recordEnds holds the offset after the run's last record, for each partition that has one. It is nil until it is known.
	recordEnds map[int32]int64
}

func (v *Verifier) getTopic() string { return v.Run.Snapshot.Sink.Topic }

// Prepare returns what a new plan stores. It fails, before the run sends anything, if an ACL that Wait needs is missing.
func (v *Verifier) Prepare(ctx context.Context) (*schema.VerificationStart, error) {
	_, groupErr := v.fetchGroupOffsets(ctx)
	if groupErr != nil {
		return nil, kafka.ClassifyError(groupErr)
	}
	sinkOffsets, sinkErr := v.Cluster.ListOffsets(ctx, v.getTopic(), kafka.LogEnd)
	failureOffsets, failuresErr := v.Cluster.ListOffsets(ctx, v.FailuresTopic, kafka.LogEnd)
	if err := cmp.Or(sinkErr, failuresErr); err != nil {
		return nil, kafka.ClassifyError(err)
	}
	err := v.Cluster.CheckPermissions(ctx, kafka.Permissions{Topic: v.getTopic(), Operations: []kafka.Operation{kafka.OpRead}})
	if err != nil {
		return nil, fmt.Errorf("verify.group reads the run's records back: %w", err)
	}
	return &schema.VerificationStart{SinkOffsets: sinkOffsets, FailureOffsets: failureOffsets}, nil
}

// Wait returns nil once it has passed the final status to save, which also receives each change before that.
// It retries every error from Kafka until verify.timeout. start is the result of [Verifier.Prepare].
func (v *Verifier) Wait(ctx context.Context, start *schema.VerificationStart, save func(*schema.Verification) error) error {
	v.start = start
	deadline := v.Run.VerifyingSince.Add(v.Run.Spec.Verify.GetTimeout())
	var saved *schema.Verification
	return retry.Poll(ctx, pollInterval, func() (bool, error) {
		timeLeft := time.Until(deadline)
		checkCtx, cancel := context.WithTimeout(ctx, max(0, timeLeft)+finalCheckTimeout)
		defer cancel()
		status, isFinal := v.checkOnce(checkCtx, timeLeft <= 0)
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		if reflect.DeepEqual(status, saved) {
			return isFinal, nil
		}
		saved = status
		return isFinal, save(status)
	})
}

// checkOnce reads the failure reports only for a final status. A worker reports a failure before it commits the record's offset.
func (v *Verifier) checkOnce(ctx context.Context, isLast bool) (status *schema.Verification, isFinal bool) {
	status = &schema.Verification{Group: v.Run.Spec.Verify.Group}
	var err error
	status.UnconsumedPartitions, err = v.listUnconsumedPartitions(ctx)
	status.IsConsumed = err == nil && len(status.UnconsumedPartitions) == 0
	if err == nil && (status.IsConsumed || isLast) {
		var failed schema.Examples
		failed, err = v.findFailedEvents(ctx)
		status.FailedAgainCount = failed.Count
		status.FailedAgainIDs = failed.First
	}
	if err != nil {
		status.Error, _ = schema.DescribeError(err)
	}
	isComplete := status.IsConsumed && err == nil
	status.HasTimedOut = isLast && !isComplete
	return status, isComplete || isLast
}

func (v *Verifier) fetchGroupOffsets(ctx context.Context) (kadm.OffsetResponses, error) {
	group := v.Run.Spec.Verify.Group
	offsets, err := v.Cluster.Admin.FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	return offsets, kafka.WrapError(err, "Describe", "group", group)
}

func (v *Verifier) listUnconsumedPartitions(ctx context.Context) (partitions []int32, err error) {
	if v.recordEnds == nil {
		v.recordEnds, err = v.findRecordEnds(ctx)
		if err != nil {
			return nil, err
		}
	}
	offsets, err := v.fetchGroupOffsets(ctx)
	if err != nil {
		return nil, err
	}
	for _, partition := range slices.Sorted(maps.Keys(v.recordEnds)) {
		committed, _ := offsets.Lookup(v.getTopic(), partition) // zero precedes every end
		if committed.At < v.recordEnds[partition] {
			partitions = append(partitions, partition)
		}
	}
	return partitions, nil
}
