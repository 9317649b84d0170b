// Package erase removes the events of users from an archive, while it is written and read.
//
// An erasure is recorded first, so that runs and the archiver apply it. Each object with such an event then gets
// a revision, in which a placeholder replaces the line; the earlier version is deleted; and the index is updated last.
// Until then the index still selects the object, so a repeated erasure finds whatever an interrupted one has left.
package erase

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/archive/restore"
	"github.com/eventreplay/replay/internal/archive/verify"
	"github.com/eventreplay/replay/internal/retry"
)

// maxPasses limits how often an erasure finds more to do, because of concurrent flushes, compaction or erasures.
const maxPasses = 10

// Request says whom to erase.
type Request struct {
	UserIDs  []string
	Settings *config.Settings
	// LiveTopics holds the archived topics by [archive.Archive.Topic]. Their unarchived records are searched for linked ids.
	LiveTopics map[string]*query.LiveTopic
}

// Eraser performs one erasure. Its methods must not be called concurrently.
type Eraser struct {
	archive   *archive.Archive
	request   Request
	logs      []*eventLog
	subjects  *subjects
	startedAt time.Time
	// generation is that of the recorded erasure, or zero.
	generation int
	preview    *Receipt
	// refreshInterval and flushTimeout are the waits for runs and for the archiver.
	refreshInterval, flushTimeout time.Duration
}

// eventLog is the state of the erasure in one topic's archive.
type eventLog struct {
	*index.Index
	// chainEnds and targets are the results of the last scan.
	chainEnds map[index.PartitionID]int64
	targets   []*target
	// indexProblems are the objects that the index lacks, and its defects.
	indexProblems   []verify.Problem
	unarchivedCount int

	mu sync.Mutex
	// inspections is by indexed key, and is valid for the current subjects.
	inspections map[string]inspection
	// openedKeys holds original keys, and so does revisions.
	openedKeys                  map[string]bool
	revisions                   map[string]*index.Object
	erasedCount, rewrittenCount int
	// problems holds the objects that the last pass could not read.
	problems []verify.Problem
}

// Prepare finds the users' linked ids and events. It writes nothing.
func Prepare(ctx context.Context, a *archive.Archive, request Request) (*Eraser, error) {
	e := &Eraser{archive: a, request: request, startedAt: time.Now(), refreshInterval: erasure.RefreshInterval, flushTimeout: defaultFlushTimeout}
	recordedLinks, err := erasure.ReadLinks(ctx, a)
	if err != nil {
		return nil, err
	}
	e.subjects = newSubjects(request.UserIDs, recordedLinks)
	indexes, err := index.ListEventIndexes(ctx, a, request.Settings)
	if err != nil {
		return nil, err
	}
	for _, logIndex := range indexes {
		log := &eventLog{Index: logIndex, inspections: map[string]inspection{}, openedKeys: map[string]bool{}, revisions: map[string]*index.Object{}}
		log.indexProblems, err = verify.CheckIndex(ctx, logIndex)
		if err != nil {
			return nil, err
		}
		e.logs = append(e.logs, log)
	}
	for hasNewLinks := true; hasNewLinks; hasNewLinks = e.applyNewLinks() {
		if err := e.scanLogs(ctx); err != nil {
			return nil, err
		}
		if err := e.scanTails(ctx); err != nil {
			return nil, err
		}
	}
	e.preview = e.buildReceipt(true)
	return e, nil
}

// Preview returns what [Eraser.Erase] would do.
func (e *Eraser) Preview() *Receipt { return e.preview }

// Erase records the erasure and rewrites the archive. It returns once no run can start a commit with an event of the users.
func (e *Eraser) Erase(ctx context.Context) (*Receipt, error) {
	var recordedAt time.Time
	for range maxPasses {
		generation, err := erasure.Append(ctx, e.archive, e.subjects.users, e.subjects.listLinks())
		if err != nil {
			return nil, err
		}
		if generation != e.generation {
			e.generation = generation
			recordedAt = time.Now()
		}
		isFinished, err := e.runPass(ctx)
		if err != nil {
			return nil, err
		}
		if isFinished {
			return e.finish(ctx, recordedAt)
		}
	}
	return nil, fmt.Errorf("the erasure is recorded, but %s still changed after %d passes; repeat the command", e.archive.URL(), maxPasses)
}

// runPass reports whether it found nothing to do.
func (e *Eraser) runPass(ctx context.Context) (isFinished bool, err error) {
	for _, log := range e.logs {
		if err := log.resolveDrafts(ctx, e.generation, e.flushTimeout); err != nil {
			return false, err
		}
	}
	if err := e.scanLogs(ctx); err != nil {
		return false, err
	}
	if e.applyNewLinks() { // a link is recorded before the events that show it are removed
		return false, nil
	}
	if err := e.subjects.saveEvents(ctx, e.archive); err != nil {
		return false, err
	}
	isFinished = true
	for _, log := range e.logs {
		isFinished = isFinished && len(log.targets) == 0
		if err := log.rewriteTargets(ctx, e.subjects); err != nil {
			return false, err
		}
	}
	return isFinished, nil
}

func (e *Eraser) scanLogs(ctx context.Context) error {
	for _, log := range e.logs {
		if err := log.findTargets(ctx, e.subjects, e.generation); err != nil {
			return err
		}
	}
	return nil
}

// applyNewLinks reports whether the last scan found links, which make its results incomplete.
func (e *Eraser) applyNewLinks() bool {
	if !e.subjects.applyNewLinks() {
		return false
	}
	for _, log := range e.logs {
		clear(log.inspections)
	}
	return true
}

func (e *Eraser) finish(ctx context.Context, recordedAt time.Time) (*Receipt, error) {
	if err := retry.Sleep(ctx, e.refreshInterval-time.Since(recordedAt)); err != nil {
		return nil, err
	}
	for _, log := range e.logs {
		if err := log.deleteLeftovers(ctx); err != nil {
			return nil, err
		}
	}
	if err := e.archive.Store.DeletePartialWrites(ctx, e.archive.Root, e.flushTimeout); err != nil {
		return nil, fmt.Errorf("delete the partial files in %s: %w", e.archive.URL(), err)
	}
	return e.buildReceipt(false), nil
}

// newRestorer returns a reader with an empty cache of metadata files.
func (l *eventLog) newRestorer() *restore.Reader { return restore.NewReader(l.Archive) }

func (l *eventLog) withLock(action func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	action()
}
