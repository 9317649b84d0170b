package filesink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/producer"
)

const (
	// A part is committed at maxPartBytes of events, or after maxPartAge.
	maxPartBytes = 128 << 20
	maxPartAge   = 30 * time.Second
	// progressInterval is the time between commits while no event is written.
	progressInterval = time.Second
)

// sink buffers batches in uncommitted files, and commits one set of files while it fills
// the next. Reports show only the progress of committed files.
type sink struct {
	committer *committer
	store     producer.CheckpointStore
	manifest  *schema.Manifest // includes the uncommitted batches
	files     *uncommittedFiles
	// omitsEvents is [Destination.OmitsEvents].
	omitsEvents bool

	hasClaim           bool
	needsPart          bool // see [committer.needsPart]
	storedFailureCount int
	committedAt        time.Time
	// isDirty is set while the manifest has uncommitted changes that match the files.
	isDirty bool
	// commitResult receives the result of the commit in progress. It is nil if there is none.
	commitResult chan error
}

// Commit never returns a retryable error, because the batch must not be written again.
func (s *sink) Commit(ctx context.Context, batch *producer.Batch) (producer.Result, error) {
	err := s.writeBatch(context.WithoutCancel(ctx), batch)
	s.isDirty = err == nil
	if err != nil {
		return producer.Result{}, err
	}
	isSynchronous := s.omitsEvents || s.manifest.Progress.Finished
	if isSynchronous || s.isCommitDue() {
		err = s.startCommit(ctx)
	}
	if err == nil && (isSynchronous || len(s.commitResult) > 0) {
		err = s.waitForCommit()
	}
	return producer.Result{}, err
}

func (s *sink) writeBatch(ctx context.Context, batch *producer.Batch) error {
	if !s.omitsEvents {
		if err := s.files.writeEvents(ctx, batch.Events); err != nil {
			return err
		}
		s.recordLastOffsets(batch.Events)
	}
	s.manifest.Progress = batch.Progress.Clone()
	s.manifest.Failures = append(s.manifest.Failures, batch.Failures...)
	return s.files.writeRejects(ctx, batch.Rejects)
}

func (s *sink) recordLastOffsets(events []record.Record) {
	manifest := s.manifest
	if manifest.Plan.Ranges == nil {
		return
	}
	if manifest.LastOffsets == nil {
		manifest.LastOffsets = map[int32]int64{}
	}
	for i := range events {
		position := events[i].Position
		partition := manifest.Plan.Ranges[position.Object].Partition
		manifest.LastOffsets[partition] = max(manifest.LastOffsets[partition], position.Ordinal)
	}
}

func (s *sink) isCommitDue() bool {
	age := time.Since(s.committedAt)
	if s.files.byteCount == 0 && age >= progressInterval {
		return true
	}
	return s.files.byteCount >= maxPartBytes || age >= maxPartAge
}

// startCommit waits for the previous commit, and starts the next one unless that needs an event first.
func (s *sink) startCommit(ctx context.Context) error {
	lacksPart := s.needsPart && s.files.part == nil
	if lacksPart && !s.manifest.Progress.Finished {
		return nil
	}
	s.isDirty = false
	if lacksPart { // an empty part
		if err := s.files.startPart(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	if err := errors.Join(s.files.closeEncoder(), s.waitForCommit()); err != nil {
		return err
	}
	files := s.files
	manifest := s.takeManifest()
	s.files = &uncommittedFiles{fileOptions: files.fileOptions}
	s.needsPart = false
	s.committedAt = time.Now()
	result := make(chan error, 1)
	s.commitResult = result
	go func() { result <- s.commitFiles(ctx, manifest, files) }()
	return nil
}

// takeManifest returns a copy that later batches do not change.
func (s *sink) takeManifest() *schema.Manifest {
	manifest := *s.manifest
	manifest.Failures = slices.Clip(manifest.Failures)
	manifest.LastOffsets = maps.Clone(manifest.LastOffsets)
	if manifest.Progress.Finished && !manifest.Run.State.IsEnded() {
		manifest.Run.Counters = new(schema.NewRunCounters(&manifest.Plan, &manifest.Progress))
		_ = manifest.Run.Apply(manifest.Run.Counters.FinalAction(), time.Now().UTC()) // its state was running
	}
	return &manifest
}

func (s *sink) waitForCommit() error {
	if s.commitResult == nil {
		return nil
	}
	err := <-s.commitResult
	s.commitResult = nil
	if err != nil {
		s.isDirty = false // the files no longer follow the checkpoint
	}
	return err
}

// commitFiles completes even if ctx ends, within the store's own timeouts.
func (s *sink) commitFiles(ctx context.Context, manifest *schema.Manifest, files *uncommittedFiles) error {
	defer files.discard()
	storeCtx := context.WithoutCancel(ctx)
	var err error
	if !s.hasClaim && (files.part != nil || files.rejects != nil) {
		err = s.committer.directory.claimDirectory(storeCtx, manifest)
		s.hasClaim = true
	}
	if err == nil {
		err = s.committer.commitFiles(storeCtx, manifest, files)
	}
	if err != nil {
		return classifyCommitError(err, &manifest.Run)
	}
	return s.copyCheckpoint(ctx, manifest)
}

// copyCheckpoint gives the state store the progress and the failures that the directory has committed.
func (s *sink) copyCheckpoint(ctx context.Context, manifest *schema.Manifest) error {
	newFailures := manifest.Failures[s.storedFailureCount:]
	s.storedFailureCount = len(manifest.Failures)
	return retry.Do(ctx, retry.Policy{}, func() error { return s.store.SaveCheckpoint(ctx, &manifest.Progress, newFailures) })
}

// classifyCommitError restarts the attempt where that can succeed. A deposed leader's restart
// fails at the state topic, before it can fence its successor; a foreground run has no such check.
func classifyCommitError(err error, run *schema.Run) error {
	isFenced := errors.Is(err, errFenced)
	switch {
	case errors.Is(err, store.ErrUnavailable), isFenced && run.Owner == schema.Service:
		return fmt.Errorf("%w: %w", producer.ErrStaleState, err)
	case isFenced:
		return fmt.Errorf("run %s in %s: %w", run.ID, run.Snapshot.Sink.Dir, err)
	}
	return err
}

func (s *sink) Close(ctx context.Context) error {
	defer s.committer.directory.close()
	var err error
	if s.isDirty {
		err = s.startCommit(ctx)
	}
	err = errors.Join(err, s.waitForCommit())
	s.files.discard()
	return err
}
