// Package filesink writes events to Parquet or NDJSON files in a local directory or a bucket. The directory's
// manifest is the run's checkpoint; the state store receives a copy, for reports.
package filesink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/producer"
	"github.com/eventreplay/replay/producer/routing"
)

// Destination is the directory sink of one run.
type Destination struct {
	Run *schema.Run
	// ArchiveURL is the setting archive.url.
	ArchiveURL string
	// Scratch holds a part until it is uploaded to a bucket.
	Scratch  *scratch.Directory
	Observer store.Observer
	// FormatFlag is the value of --format, or "".
	FormatFlag config.Format
	// OmitsEvents stores only the plan, the rejects and a checkpoint for every batch, for a sink that delivers the events elsewhere.
	OmitsEvents bool
}

var _ producer.Destination = (*Destination)(nil)

// Capabilities implements [producer.Destination].
func (d *Destination) Capabilities() producer.Capabilities {
	return producer.Capabilities{
		Delivers:     true,
		NeedsOrder:   true,
		NeedsFields:  d.Run.Snapshot.Sink.Format == config.Parquet,
		DefaultOrder: config.OrderArchive,
		NewAdapter:   routing.GetAdapterFactory(d.Run.Snapshot.BodyRouting),
	}
}

// LoadPlan implements [producer.Destination].
func (d *Destination) LoadPlan(ctx context.Context, _ producer.CheckpointStore) (*producer.Plan, error) {
	plan, err := d.loadPlan(ctx)
	return plan, markOutageRetryable(err)
}

func (d *Destination) loadPlan(ctx context.Context) (*producer.Plan, error) {
	if err := d.checkLocation(); err != nil {
		return nil, err
	}
	dir, err := openDirectory(ctx, d.Run.Snapshot.Sink.Dir, d.Observer)
	if err != nil {
		return nil, err
	}
	defer dir.close()
	if _, _, err := dir.listRuns(ctx); err != nil {
		return nil, err
	}
	stored, err := dir.readRun(ctx, d.Run.ID)
	manifest := stored.Manifest
	if err != nil || manifest == nil {
		return nil, err
	}
	if err := manifest.Run.CheckSameSpec(d.Run.SpecDigest); err != nil {
		return nil, err
	}
	objects, err := dir.readObjectList(ctx, cmp.Or(manifest.ObjectList, objectListName(d.Run.ID)))
	return &producer.Plan{Plan: manifest.Plan, Objects: objects}, err
}

func markOutageRetryable(err error) error {
	if errors.Is(err, store.ErrUnavailable) {
		return retry.MarkRetryable(err)
	}
	return err
}

// PreparePlan implements [producer.Destination]. A directory adds nothing to a plan.
func (*Destination) PreparePlan(context.Context, *producer.Plan) error { return nil }

// SavePlan implements [producer.Destination]. Open writes the plan with the first commit.
func (*Destination) SavePlan(context.Context, producer.CheckpointStore, *producer.Plan) error {
	return nil
}

// Open implements [producer.Destination]. It changes no file in a directory that it refuses.
func (d *Destination) Open(ctx context.Context, attempt producer.Attempt) (producer.Sink, producer.Checkpoint, error) {
	settings := d.Run.Snapshot.Sink
	dir, err := createDirectory(ctx, settings.Dir, d.Observer)
	if err != nil {
		return nil, producer.Checkpoint{}, markOutageRetryable(err)
	}
	options := &fileOptions{directory: dir, runID: d.Run.ID, format: settings.Format, isRaw: d.Run.Snapshot.Payload.IsRaw(), scratchDir: d.Scratch}
	s, err := d.startSink(ctx, options, attempt)
	if err != nil {
		dir.close()
		return nil, producer.Checkpoint{}, classifyCommitError(err, d.Run)
	}
	return s, producer.Checkpoint{Progress: s.manifest.Progress.Clone(), Failures: slices.Clone(s.manifest.Failures)}, nil
}

func (d *Destination) startSink(ctx context.Context, options *fileOptions, attempt producer.Attempt) (*sink, error) {
	stored, err := d.loadOrCreateRun(ctx, options.directory, attempt.Plan)
	if err != nil {
		return nil, err
	}
	// This write fails for a deposed leader, which therefore does not fence its successor.
	if err := attempt.Store.SavePlan(ctx, &producer.Plan{Plan: stored.Manifest.Plan}); err != nil {
		return nil, err
	}
	started, err := startCommitter(ctx, options, &stored)
	if err != nil {
		return nil, err
	}
	s := &sink{
		committer:   started,
		store:       attempt.Store,
		manifest:    new(*stored.Manifest),
		files:       &uncommittedFiles{fileOptions: options},
		omitsEvents: d.OmitsEvents,
		needsPart:   started.needsPart(),
		committedAt: time.Now(),
	}
	s.manifest.LastOffsets = maps.Clone(s.manifest.LastOffsets)
	return s, s.copyCheckpoint(ctx, stored.Manifest)
}

func (d *Destination) loadOrCreateRun(ctx context.Context, dir *directory, plan *producer.Plan) (storedRun, error) {
	stored, err := dir.readRun(ctx, d.Run.ID)
	switch {
	case err != nil:
		return stored, err
	case stored.Manifest != nil && plan.IsNew:
		return stored, fmt.Errorf("%w: another process wrote the manifest of run %s in %s", producer.ErrStaleState, d.Run.ID, dir.url)
	case stored.Manifest != nil:
		return stored, nil
	case !plan.IsNew:
		return stored, fmt.Errorf("the manifest of run %s in %s was deleted", d.Run.ID, dir.url)
	}
	stored.Manifest = &schema.Manifest{Run: *d.Run, Plan: plan.Plan}
	runIDs, _, err := dir.listRuns(ctx)
	if err == nil {
		err = dir.checkOverlap(ctx, runIDs, stored.Manifest)
	}
	if err == nil {
		stored.Manifest.ObjectList, err = dir.createObjectList(ctx, d.Run.ID, plan.Objects, d.Scratch)
	}
	return stored, err
}

// ReadRejects implements [producer.Destination].
func (d *Destination) ReadRejects(context.Context, *schema.Plan, int64) iter.Seq2[producer.RejectEntry, error] {
	return producer.YieldError(fmt.Errorf("the rejects of run %s are the _rejects files in %s", d.Run.ID, d.Run.Snapshot.Sink.Dir))
}
