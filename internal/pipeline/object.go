package pipeline

import (
	"context"
	"errors"

	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
	"github.com/eventreplay/replay/reader"
	"github.com/eventreplay/replay/reader/envelope"
)

const (
	// maxInputPerChunk ends a chunk even if few records were accepted, so that progress is reported.
	maxInputPerChunk = 8 << 20
	maxErrorBytes    = 1000
)

// objectReader turns one object into chunks.
type objectReader struct {
	job         *Job
	buffer      *readAheadBuffer
	queue       *objectQueue
	rank, index int
	sortWriter  *sortWriter // nil unless the run sorts
	// earlierFailure limits a second scan to the records that the first one read.
	earlierFailure *schema.ObjectFailure

	// firstPosition has the ordinal and the element from which the object is read.
	firstPosition record.Position
	envelopes     *envelope.Decoder // nil until the first Kafka record

	evaluator    *filter.Evaluator
	nextOrdinal  int64
	chunk        *chunk
	builder      chunkBuilder
	headerBuffer []byte
	inputBytes   int // since the last chunk
	consumedSize int64

	// readItemCount excludes the items that the source filtered by their time without reading them.
	readItemCount int64
}

func (j *Job) newObjectReader(read objectRead, buffer *readAheadBuffer, sorter *sortBuffer) *objectReader {
	object := &j.Objects[read.index]
	first := record.Position{Ordinal: object.Start, Element: object.StartElement}
	if resumed := (record.Position{Ordinal: read.fromOrdinal, Element: read.fromElement}); first.Before(resumed) {
		first = resumed
	}
	r := &objectReader{
		job:            j,
		buffer:         buffer,
		queue:          buffer.addQueue(),
		rank:           read.rank,
		index:          read.index,
		earlierFailure: j.Failures[read.index],
		nextOrdinal:    first.Ordinal,
		firstPosition:  first,
		chunk:          new(chunk),
	}
	if sorter != nil {
		r.sortWriter = sorter.newWriter(read.rank)
	}
	return r
}

func (r *objectReader) run(ctx context.Context) {
	object := r.job.Objects[r.index]
	var readErr error
	if !object.Skip && !object.IsPruned() {
		r.evaluator = r.job.Rules.NewEvaluator(object.Key)
		r.evaluator.ObjectIndex = r.index
		r.evaluator.IncludeMessageID = r.job.Dedupe
		r.evaluator.Matches = r.job.matchTracker
		readErr = r.readAndRecord(ctx)
	}
	if r.sortWriter != nil {
		r.chunk.err = r.sortWriter.flushBlock(ctx, r.chunk)
	}
	objectErr, isObjectErr := errors.AsType[*reader.ObjectError](readErr)
	switch {
	case r.chunk.err != nil: // readErr is the same error
	case r.isAtEarlierFailure():
		r.chunk.failure = r.earlierFailure
	case isObjectErr:
		if r.nextOrdinal > object.Start {
			object.Digest = objectErr.Digest
		}
		object.Start = r.nextOrdinal
		object.StartElement = 0
		if r.nextOrdinal == r.firstPosition.Ordinal {
			object.StartElement = r.firstPosition.Element
		}
		object.Times = nil // a retry may read another version
		r.chunk.failure = &schema.ObjectFailure{Index: r.index, Name: r.job.Source.Name(object), Error: text.Truncate(readErr.Error(), maxErrorBytes), Unread: object}
	case readErr != nil:
		r.chunk.err = &SourceError{readErr}
	}
	r.chunk.endsObject = true
	r.chunk.isLast = true
	_ = r.flushChunk(ctx) // fails only if ctx has ended
}

func (r *objectReader) isAtEarlierFailure() bool {
	return r.earlierFailure != nil && r.nextOrdinal >= r.earlierFailure.Unread.Start
}

func (r *objectReader) readWithRetries(ctx context.Context) error {
	var startOrdinal int64
	policy := retry.Policy{
		IsRetryable:  func(err error) bool { return errors.Is(err, reader.ErrTransient) },
		OnRetry:      func(err error) { r.buffer.update(func() { r.queue.lastError = err.Error() }) },
		MadeProgress: func() bool { return r.nextOrdinal > startOrdinal },
	}
	return retry.Do(ctx, policy, func() error {
		startOrdinal = r.nextOrdinal
		if r.isAtEarlierFailure() {
			return nil
		}
		return r.read(ctx)
	})
}

func (r *objectReader) read(ctx context.Context) error {
	reservedBytes := 0
	defer func() { r.buffer.release(reservedBytes) }()
	reserve := func(bytes int) error {
		reservedBytes += bytes
		return r.buffer.acquire(ctx, r.queue, bytes)
	}
	if err := reserve(reader.WorkingBytes + chunkBytes); err != nil {
		return err
	}
	request := reader.Request{
		Object:        r.job.Objects[r.index],
		From:          r.nextOrdinal,
		IsLegacy:      r.job.Rules.Version() == record.RulesV0,
		Envelope:      r.job.Envelope,
		Mapping:       r.job.Rules.Mapping(),
		IsRaw:         r.job.Rules.IsRaw(),
		TimeRange:     r.job.Rules.GetPruningRange(),
		ReserveMemory: reserve,
		Visit:         func(item *record.Item) error { return r.addItem(ctx, item) },
		ReportGap: func(from, to int64) error {
			r.chunk.gap = &gap{from, to}
			r.chunk.skippedTo = to
			r.nextOrdinal = to
			return r.flushChunk(ctx)
		},
		ReportSkipped: func(nextOrdinal, consumedSize int64) error {
			r.chunk.skippedTo = nextOrdinal
			r.nextOrdinal = nextOrdinal
			r.consumedSize = consumedSize
			return r.flushChunk(ctx)
		},
	}
	if r.earlierFailure != nil {
		request.To = r.earlierFailure.Unread.Start
	}
	return r.job.Source.Read(ctx, request)
}

func (r *objectReader) addItem(ctx context.Context, item *record.Item) error {
	isKafkaRecord := item.FromKafka || !item.RecordTime.IsZero()
	if isKafkaRecord && r.job.Rules.Version() != record.RulesV0 {
		return r.addKafkaRecord(ctx, item)
	}
	return r.addEvent(ctx, item, 0)
}

func (r *objectReader) addEvent(ctx context.Context, item *record.Item, element int32) error {
	r.evaluator.Element = element
	evaluated := r.evaluator.Evaluate(item)
	encoded := evaluated.Encode(r.headerBuffer)
	if r.sortWriter != nil && needsSorting(evaluated) {
		if err := r.addToSort(ctx, evaluated, encoded); err != nil {
			return err
		}
		encoded = encoded.DropValue()
	}
	r.headerBuffer = encoded.Header
	if !r.builder.hasCapacity(encoded) || r.inputBytes > maxInputPerChunk {
		if err := r.flushChunk(ctx); err != nil {
			return err
		}
	}
	r.builder.add(encoded)
	r.nextOrdinal = item.Ordinal + 1
	if item.Decision != record.OutsideTimeRange {
		r.readItemCount++
	}
	r.inputBytes += len(item.Raw)
	r.consumedSize = item.ConsumedSize
	return nil
}

func (r *objectReader) addToSort(ctx context.Context, evaluated *record.Record, encoded record.EncodedRecord) error {
	writer := r.sortWriter
	if err := writer.checkTime(evaluated); err != nil {
		return err
	}
	prepared, isNeeded := writer.prepareRecord(evaluated, encoded)
	if !isNeeded {
		return nil
	}
	if !writer.builder.HasCapacity(&prepared) {
		if err := writer.flushBlock(ctx, r.chunk); err != nil {
			return err
		}
	}
	if r.chunk.unsorted != nil { // a chunk carries one block
		if err := r.flushChunk(ctx); err != nil {
			return err
		}
	}
	writer.builder.Add(&prepared)
	return nil
}

func (r *objectReader) flushChunk(ctx context.Context) error {
	full := r.builder.moveTo(r.chunk)
	full.objectIndex = r.index
	full.rank = r.rank
	full.isScanned = r.sortWriter != nil
	full.consumedSize = r.consumedSize
	r.job.Metrics.ReadBytes.Add(float64(r.inputBytes))
	r.chunk = new(chunk)
	r.inputBytes = 0
	return r.buffer.push(ctx, r.queue, full)
}
