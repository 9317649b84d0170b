package writer

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/record"
)

// loadErasures sets the erasures that the writer applies. It keeps them until it stops.
func (w *partitionWriter) loadErasures(ctx context.Context) (err error) {
	a := w.archiver
	if !a.config.Log.HasMetadata { // only a log of events has users
		return nil
	}
	w.erasures, err = erasure.Load(ctx, a.index.Archive)
	if err != nil || w.erasures.Users == nil {
		return err
	}
	w.inspector = &erasure.Inspector{Users: w.erasures.Users, OnErased: func(event *record.Item) { w.batch.addErasedEvent(event) }}
	return nil
}

// applyErasures removes erased events from line, which was just encoded from kafkaRecord. It reports whether anything remains.
func (w *partitionWriter) applyErasures(kafkaRecord *kgo.Record, line *archive.Line) bool {
	finding := w.inspector.Inspect(&w.item.Item)
	if finding.RemainingValue == nil {
		return !finding.RemovesRecord()
	}
	kafkaRecord.Value = finding.RemainingValue
	if finding.RemovesKey {
		kafkaRecord.Key = nil
	}
	*line = w.archiver.config.Log.EncodeLine(&w.item, kafkaRecord)
	return true
}

// erasedEventBytes estimates the memory of an event in an [erasure.EventSet].
const erasedEventBytes = 64

func (b *Batch) addErasedEvent(event *record.Item) {
	if b.erasedEvents == nil {
		b.erasedEvents = erasure.EventSet{}
	}
	b.erasedEvents.AddEvent(event)
	b.totalBytes += erasedEventBytes
}

// ApplyErasures declares that the batch holds no event that erasures covers. [Batch.Commit] then
// fails with [erasure.ErrChanged] after any later erasure.
func (b *Batch) ApplyErasures(erasures *erasure.Record) {
	b.erasures = erasures
	b.entry.ErasureGeneration = erasures.Generation
}

// checkErasures discards the flush of draft if the batch may hold events of a later erasure.
//
// It is called after the draft is written and after the uploads. So an erasure either stops the flush, or finds
// its draft or entry; and a draft of an earlier generation that lacks an object can never be committed.
func (b *Batch) checkErasures(ctx context.Context, logIndex *index.Index, draft *index.File) error {
	if b.erasures == nil {
		return nil
	}
	err := b.erasures.CheckCurrent(ctx)
	if errors.Is(err, erasure.ErrChanged) {
		if discardErr := compact.DiscardDraft(ctx, logIndex, draft); discardErr != nil {
			return discardErr
		}
	}
	return err
}
