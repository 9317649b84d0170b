package erase

import (
	"context"
	"errors"
	"time"

	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/store"
)

const (
	// defaultFlushTimeout is how long a flush that began before the erasure has to end by itself.
	defaultFlushTimeout = 5 * time.Second
	flushPollInterval   = 200 * time.Millisecond
)

// resolveDrafts waits up to timeout for the flushes that apply fewer than generation erasures. Of those that remain, as after a crash,
// it deletes each that lacks an object, which its writer can no longer commit. The others are rewritten like entries.
func (l *eventLog) resolveDrafts(ctx context.Context, generation int, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	var drafts []index.ChainFile
	err := retry.Poll(ctx, flushPollInterval, func() (_ bool, err error) {
		drafts, err = l.listUncommittedDrafts(ctx, generation)
		return len(drafts) == 0 || time.Now().After(deadline), err
	})
	if err != nil {
		return err
	}
	for _, draft := range drafts {
		if err := l.discardIfIncomplete(ctx, draft); err != nil {
			return err
		}
	}
	return nil
}

// listUncommittedDrafts also deletes the drafts that their chain has passed.
func (l *eventLog) listUncommittedDrafts(ctx context.Context, generation int) (drafts []index.ChainFile, err error) {
	err = l.WithChains(ctx, func(chains []*index.Chain) error {
		drafts = nil
		for _, chain := range chains {
			if err := compact.DeleteDrafts(ctx, l.Index, chain, compact.Retention{}); err != nil {
				return err
			}
			for _, file := range chain.OrphanedFiles {
				if file.Kind != index.DraftFile || file.From < chain.End() {
					continue
				}
				entry, err := l.ReadEntry(ctx, file)
				if errors.Is(err, store.ErrNotFound) {
					continue
				}
				if err != nil {
					return err
				}
				if entry.ErasureGeneration < generation {
					file.Entry = entry
					drafts = append(drafts, index.ChainFile{File: file, Partition: chain.Partition})
				}
			}
		}
		return nil
	})
	return drafts, err
}

func (l *eventLog) discardIfIncomplete(ctx context.Context, draft index.ChainFile) error {
	isComplete, err := l.hasAllObjects(ctx, draft.Entry)
	if err != nil || isComplete {
		return err
	}
	return l.WithChain(ctx, draft.Partition, func(chain *index.Chain) error {
		if chain.End() > draft.From { // compaction decides which of its objects the chain needs
			return nil
		}
		return compact.DiscardDraft(ctx, l.Index, draft.File)
	})
}

func (l *eventLog) hasAllObjects(ctx context.Context, entry *index.Entry) (bool, error) {
	for _, object := range entry.Objects {
		key := l.Archive.Root + object.Key
		_, err := l.Archive.Store.Stat(ctx, key)
		exists := err == nil
		if errors.Is(err, store.ErrNotFound) {
			_, exists, err = index.FindLaterRevision(ctx, l.Archive.Store, key)
		}
		if !exists {
			return false, err
		}
	}
	return true, nil
}
