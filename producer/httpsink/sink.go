package httpsink

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/producer"
)

// sink sends the events of a batch in concurrent sequences of requests, and then stores its checkpoint.
type sink struct {
	sender      *sender
	concurrency int
	checkpoints producer.Sink
	store       producer.CheckpointStore
	// sequences holds what remains of the current batch, so that a repeated Commit sends
	// no acknowledged request again. It is nil between batches.
	sequences []*sequence
}

func (s *sink) Commit(ctx context.Context, batch *producer.Batch) (producer.Result, error) {
	// Requests are not fenced. The checkpoint after them is, so a deposed leader sends at most one batch.
	if err := s.store.Err(); err != nil {
		return producer.Result{}, err
	}
	if s.sequences == nil {
		s.sequences = planSequences(batch.Events, s.concurrency, s.sender.endpoint.protocol.IsTracking())
	}
	if err := s.sendSequences(ctx, batch.Events); err != nil {
		return producer.Result{}, err
	}
	if refusals := s.takeRefusals(); len(refusals) > 0 {
		return producer.Result{Refused: refusals}, nil
	}
	result, err := s.checkpoints.Commit(ctx, batch)
	if err == nil {
		s.sequences = nil
	}
	return result, err
}

// sendSequences starts no sequence after an error. It returns a permanent error in preference to a retryable one.
func (s *sink) sendSequences(ctx context.Context, events []record.Record) error {
	ctx, endGracePeriod := producer.WithGracePeriod(ctx)
	defer endGracePeriod()
	var mu sync.Mutex
	var result error
	remaining := s.sequences
	takeNext := func(previousErr error) *sequence {
		mu.Lock()
		defer mu.Unlock()
		if previousErr != nil && (result == nil || errors.Is(result, retry.ErrRetryable)) {
			result = previousErr
		}
		if result != nil || len(remaining) == 0 {
			return nil
		}
		next := remaining[0]
		remaining = remaining[1:]
		return next
	}
	var workers sync.WaitGroup
	for range min(s.concurrency, len(s.sequences)) {
		workers.Go(func() {
			for next := takeNext(nil); next != nil; {
				next = takeNext(s.sender.sendSequence(ctx, next, events))
			}
		})
	}
	workers.Wait()
	return result
}

func (s *sink) takeRefusals() (refusals []producer.Refusal) {
	for _, sent := range s.sequences {
		refusals = append(refusals, sent.refusals...)
		sent.refusals = nil
	}
	slices.SortFunc(refusals, func(a, b producer.Refusal) int { return a.Index - b.Index })
	return refusals
}

func (s *sink) Close(ctx context.Context) error {
	s.sender.endpoint.close()
	return s.checkpoints.Close(ctx)
}
