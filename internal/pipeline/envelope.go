package pipeline

import (
	"context"

	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader/envelope"
)

// addKafkaRecord adds the events of a record from a topic or from the archive, so that both decode alike.
// The events share the record's ordinal, and those of an array are numbered by [record.Position.Element].
func (r *objectReader) addKafkaRecord(ctx context.Context, outer *record.Item) error {
	if r.envelopes == nil {
		r.envelopes = new(envelope.Decoder)
		r.envelopes.Reset(r.job.Envelope, false)
	}
	if r.envelopes.IsPassthrough(outer) {
		return r.addEvent(ctx, outer, 0)
	}
	return r.addEnvelope(ctx, outer)
}

func (r *objectReader) addEnvelope(ctx context.Context, outer *record.Item) (err error) {
	// The archive indexes a record by this time.
	outer.ApplyMapping(r.job.Rules.Mapping())
	selectionTime, timeErr := outer.EventTime()
	if timeErr != nil {
		selectionTime = outer.RecordTime
	}
	var element int32
	r.envelopes.Decode(outer, func(item *record.Item) bool {
		if item != outer {
			item.SelectionTime = selectionTime
		}
		if r.envelopes.HasElements() {
			element++
		}
		position := record.Position{Ordinal: outer.Ordinal, Element: element}
		if !position.Before(r.firstPosition) {
			err = r.addEvent(ctx, item, element)
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	r.nextOrdinal = outer.Ordinal + 1
	return nil
}
