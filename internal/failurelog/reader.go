package failurelog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
)

// gapPrefix distinguishes a gap of the failure log from one of the run's source.
const gapPrefix = "the failure log, "

// visitBatchSize is the number of failures that an object's reader parses before it takes the lock.
const visitBatchSize = 256

// Reader reads the archived failures, followed by those that are only in Kafka.
type Reader struct {
	archive   *archive.Archive
	liveTopic *query.LiveTopic
}

// NewReader returns a reader of the failure log. Either argument may be nil. The caller closes a.
func NewReader(a *archive.Archive, liveTopic *query.LiveTopic) *Reader {
	return &Reader{archive: a, liveTopic: liveTopic}
}

// EndOffsets holds the exclusive end of a read, by [index.PartitionID.String]. A run's plan stores it.
type EndOffsets map[string]int64

// Covers reports whether position precedes the end of its partition.
func (e EndOffsets) Covers(position Position) bool { return position.Offset < e[position.Partition] }

// Scope selects the reports to read.
type Scope struct {
	// IntegrationID does not restrict the scope if it is empty.
	IntegrationID string
	// WriteKeys does not restrict the scope if it is empty.
	WriteKeys []string
	// SourceTopic, if set, excludes the reports that name another.
	SourceTopic string
	// Window bounds the time of the failure.
	Window config.Range
	// FilterMalformed, if set, is called with each malformed report that may be in scope, never concurrently with
	// another callback. [ReadResult.Malformed] omits the report if it returns false.
	FilterMalformed func(*MalformedReport) bool
}

// includesIntegration reports whether a report with integrationID, which is empty if unknown, may be in scope.
func (s Scope) includesIntegration(integrationID string) bool {
	return integrationID == "" || s.IntegrationID == "" || integrationID == s.IntegrationID
}

// includesWriteKey reports whether a report with writeKey, which is empty if unknown, may be in scope.
func (s Scope) includesWriteKey(writeKey string) bool {
	return writeKey == "" || len(s.WriteKeys) == 0 || slices.Contains(s.WriteKeys, writeKey)
}

// includesTopic is includesWriteKey for a report's source topic.
func (s Scope) includesTopic(topic string) bool {
	return topic == "" || s.SourceTopic == "" || topic == s.SourceTopic
}

// ReadResult describes a completed read.
type ReadResult struct {
	EndOffsets EndOffsets
	Gaps       []string
	// Malformed describes the malformed reports that may be in scope. It is empty for a repeated read.
	Malformed schema.Examples
	// SuggestedIntegrations lists some integrations that have failures in the window, for an error message.
	SuggestedIntegrations string
}

// Read calls visit, never concurrently and in no particular order, with each failure in scope. visit must not retain the pointer.
// If endOffsets is nil, it reads
// to the current end. Passing an earlier result's EndOffsets repeats that read.
func (r *Reader) Read(ctx context.Context, scope Scope, endOffsets EndOffsets, visit func(*Failure)) (*ReadResult, error) {
	selection, err := r.selectObjects(ctx, scope.IntegrationID, scope.Window)
	if err != nil {
		return nil, err
	}
	var tails []query.Tail
	if r.liveTopic != nil {
		var logIndex *index.Index
		if r.archive != nil {
			logIndex = index.New(r.archive, Log)
		}
		tails, err = r.liveTopic.ListTails(ctx, logIndex, selection.ChainEnds)
		if err != nil {
			return nil, err
		}
	}
	var malformed schema.Examples
	isRepeated := endOffsets != nil
	if !isRepeated {
		endOffsets = newEndOffsets(selection.ChainEnds, tails)
		malformed, err = r.readQuarantine(ctx, scope, selection.ChainEnds)
		if err != nil {
			return nil, err
		}
	}
	addMalformed := func(report *MalformedReport) {
		if !isRepeated && report.mayBeIn(scope) {
			scope.addMalformed(&malformed, report)
		}
	}
	visitIfSelected := func(failure *Failure) {
		if !endOffsets.Covers(failure.Position) || !scope.Window.Contains(failure.FailedAt) {
			return
		}
		if !scope.includesIntegration(failure.IntegrationID) {
			selection.AddCandidateStream(failure.IntegrationID)
		} else if scope.includesWriteKey(failure.WriteKey) && scope.includesTopic(failure.SourceTopic) {
			visit(failure)
		}
	}
	if err := r.readObjects(ctx, selection.Objects, visitIfSelected); err != nil {
		return nil, err
	}
	tailGaps, err := r.readTails(ctx, tails, scope.Window, endOffsets, visitIfSelected, addMalformed)
	if err != nil {
		return nil, err
	}
	result := &ReadResult{EndOffsets: endOffsets, Malformed: malformed, SuggestedIntegrations: selection.SuggestStreams()}
	for _, gap := range append(selection.Gaps, tailGaps...) {
		result.Gaps = append(result.Gaps, gapPrefix+gap)
	}
	return result, nil
}

func (r *Reader) selectObjects(ctx context.Context, integrationID string, window config.Range) (*query.Selection, error) {
	var streams []string
	if integrationID != "" {
		streams = []string{integrationID}
	}
	q := query.New(config.Scopes{WriteKeys: streams}, window) // this log's streams are integration ids
	if r.archive == nil {
		return query.NewSelection(q), nil
	}
	return query.Select(ctx, index.New(r.archive, Log), q)
}

func newEndOffsets(chainEnds map[index.PartitionID]int64, tails []query.Tail) EndOffsets {
	endOffsets := EndOffsets{}
	for partition, end := range chainEnds {
		endOffsets[partition.String()] = end
	}
	for _, tail := range tails {
		endOffsets[tail.Partition.String()] = max(tail.From, tail.To)
	}
	return endOffsets
}

// readObjects reads the objects that are not quarantined concurrently, and serializes the calls to visit.
func (r *Reader) readObjects(ctx context.Context, objects []query.SelectedObject, visit func(*Failure)) error {
	var visitMutex sync.Mutex
	visitBatch := func(batch []Failure) {
		visitMutex.Lock()
		defer visitMutex.Unlock()
		for i := range batch {
			visit(&batch[i])
		}
	}
	return archive.ForEachParallel(ctx, objects, func(ctx context.Context, _ int, object query.SelectedObject) error {
		if object.Quarantined {
			return nil
		}
		failure := Failure{Position: Position{Partition: object.Partition.String()}}
		batch := make([]Failure, 0, min(object.LineCount, visitBatchSize))
		err := ReadObject(ctx, r.archive, &object.Object, func(item *record.Item) error {
			members := findMembers(&item.Event)
			if err := failure.parseMembers(&members); err != nil {
				return err
			}
			failure.Position.Offset, _ = strconv.ParseInt(string(members.offset), 10, 64) // the archiver always writes it
			batch = append(batch, failure)
			if len(batch) == visitBatchSize {
				visitBatch(batch)
				batch = batch[:0]
			}
			return nil
		})
		visitBatch(batch)
		return err
	})
}

// ReadObject calls visit with each line of object. It fails unless those are as many JSON values as the index records.
func ReadObject(ctx context.Context, a *archive.Archive, object *index.Object, visit func(*record.Item) error) error {
	var lineCount int64
	err := a.ReadLines(ctx, object.Key, object.Size, func(item *record.Item) error {
		lineCount++
		if item.Decision != record.Accepted {
			return fmt.Errorf("line %d: %s", item.Line, item.Detail)
		}
		if err := visit(item); err != nil {
			return fmt.Errorf("line %d: %w", item.Line, err)
		}
		return nil
	})
	if err == nil && lineCount != object.LineCount {
		err = fmt.Errorf("the object has %d lines, and the index records %d", lineCount, object.LineCount)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", a.ObjectURL(object.Key), err)
	}
	return nil
}

// readTails visits the failures and malformed reports in tails up to endOffsets. It returns the gaps of
// offsets that are neither archived nor retained, and that may be within window.
func (r *Reader) readTails(ctx context.Context, tails []query.Tail, window config.Range, endOffsets EndOffsets, visit func(*Failure), visitMalformed func(*MalformedReport)) ([]string, error) {
	if len(tails) == 0 {
		return nil, nil
	}
	ranges := map[int32]kafka.OffsetRange{}
	partitionKeys := map[int32]string{}
	for _, tail := range tails {
		partitionKeys[tail.Partition.Number] = tail.Partition.String()
		retained := tail.RetainedRange()
		retained.To = min(retained.To, endOffsets[tail.Partition.String()])
		ranges[tail.Partition.Number] = retained
	}
	var failure Failure
	startsBeforeWindow := map[int32]bool{}
	var buffer eventjson.Event
	fetchLimit := kgo.FetchMaxPartitionBytes(archive.PartitionFetchBytes)
	for kafkaRecord, err := range r.liveTopic.Cluster.ReadRecords(ctx, r.liveTopic.Name, ranges, fetchLimit) {
		if err != nil {
			return nil, err
		}
		position := Position{Partition: partitionKeys[kafkaRecord.Partition], Offset: kafkaRecord.Offset}
		if malformed := failure.decodeRecord(&buffer, kafkaRecord); malformed != nil {
			malformed.Position = position
			visitMalformed(malformed)
			continue
		}
		if failure.FailedAt.Before(window.From.Time) {
			startsBeforeWindow[kafkaRecord.Partition] = true
		}
		failure.Position = position
		visit(&failure)
	}
	var gaps []string
	for _, tail := range tails {
		if !tail.IsTruncated() || startsBeforeWindow[tail.Partition.Number] {
			continue
		}
		if tail.From == 0 && window.From.Time.IsZero() {
			continue // without a start time, the read starts wherever the log does
		}
		gaps = append(gaps, reader.DescribeGap(fmt.Sprint("partition ", tail.Partition.Number), tail.From, tail.LogStart))
	}
	return gaps, nil
}
