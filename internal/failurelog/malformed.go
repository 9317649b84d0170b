package failurelog

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
)

// MalformedReport is the stored format of a quarantined record of the failures topic. It omits
// the record's value, which may be an event's payload.
type MalformedReport struct {
	Partition  int32     `json:"partition"`
	Offset     int64     `json:"offset"`
	RecordTime time.Time `json:"record_time"`
	Reason     string    `json:"reason"`
	Detail     string    `json:"detail,omitempty"`

	// These are zero if they are unknown, as in every line of format version 1.
	IntegrationID string    `json:"integration_id,omitempty"`
	WriteKey      string    `json:"write_key,omitempty"`
	FailedAt      time.Time `json:"failed_at,omitzero"`

	// Position is set by [Reader.Read].
	Position Position `json:"-"`
}

func newMalformedReport(kafkaRecord *kgo.Record, decision record.Decision, detail string) *MalformedReport {
	return &MalformedReport{
		Partition:  kafkaRecord.Partition,
		Offset:     kafkaRecord.Offset,
		RecordTime: kafkaRecord.Timestamp.UTC(),
		Reason:     decision.Reason(),
		Detail:     detail,
	}
}

// encodeLine indexes the report under a time that is not before its failure.
func (m *MalformedReport) encodeLine() archive.Line {
	text, _ := json.Marshal(m) // its times are encodable
	line := archive.Line{Text: text, Time: m.RecordTime, Quarantined: true}
	if m.FailedAt.After(m.RecordTime) {
		line.Time = m.FailedAt
	}
	return line
}

// mayBeIn is false only if the report is certainly out of scope.
func (m *MalformedReport) mayBeIn(scope Scope) bool {
	if !scope.includesIntegration(m.IntegrationID) {
		return false
	}
	if !scope.includesWriteKey(m.WriteKey) {
		return false
	}
	if !m.FailedAt.IsZero() {
		return scope.Window.Contains(m.FailedAt)
	}
	// A report follows its failure, by any delay.
	return !m.RecordTime.Before(scope.Window.From.Time)
}

func (m *MalformedReport) describe() string {
	return fmt.Sprintf("%spartition %d: the report at offset %d is malformed: %s", gapPrefix, m.Partition, m.Offset, m.Detail)
}

// addMalformed adds report to examples, unless the scope's filter omits it.
func (s Scope) addMalformed(examples *schema.Examples, report *MalformedReport) {
	if s.FilterMalformed == nil || s.FilterMalformed(report) {
		examples.Add(report.describe())
	}
}

// readQuarantine describes the stored malformed reports that precede chainEnds and may be in scope, in offset order.
func (r *Reader) readQuarantine(ctx context.Context, scope Scope, chainEnds map[index.PartitionID]int64) (schema.Examples, error) {
	var malformed schema.Examples
	if r.archive == nil {
		return malformed, nil
	}
	times := index.NewTimeInterval(scope.Window)
	times[1] = index.NoUpperBound
	objects, err := r.selectQuarantinedObjects(ctx, times)
	if err != nil {
		return malformed, err
	}
	malformedByObject := make([]schema.Examples, len(objects))
	var filterMutex sync.Mutex
	err = archive.ForEachParallel(ctx, objects, func(ctx context.Context, i int, object query.SelectedObject) error {
		return ReadObject(ctx, r.archive, &object.Object, func(item *record.Item) error {
			var report MalformedReport
			if err := json.Unmarshal(item.Raw, &report); err != nil {
				return err
			}
			if report.Offset < chainEnds[object.Partition] && report.mayBeIn(scope) {
				report.Position = Position{Partition: object.Partition.String(), Offset: report.Offset}
				filterMutex.Lock()
				defer filterMutex.Unlock()
				scope.addMalformed(&malformedByObject[i], &report)
			}
			return nil
		})
	})
	for _, examples := range malformedByObject {
		malformed.Merge(examples)
	}
	return malformed, err
}

// selectQuarantinedObjects returns the quarantined objects whose indexed times overlap times.
func (r *Reader) selectQuarantinedObjects(ctx context.Context, times index.Interval) ([]query.SelectedObject, error) {
	logIndex := index.New(r.archive, Log)
	var objectsByFile [][]query.SelectedObject
	err := logIndex.WithChains(ctx, func(chains []*index.Chain) error {
		files := slices.DeleteFunc(index.CollectFiles(chains), func(file index.ChainFile) bool { return !times.Overlaps(file.Times) })
		objectsByFile = make([][]query.SelectedObject, len(files))
		return logIndex.ScanEntries(ctx, files, func(i int, entry *index.Entry) error {
			for _, object := range entry.Objects {
				if object.Quarantined && times.Overlaps(object.EventTimes) {
					objectsByFile[i] = append(objectsByFile[i], query.SelectedObject{Object: object, Partition: files[i].Partition})
				}
			}
			return nil
		})
	})
	return slices.Concat(objectsByFile...), err
}
