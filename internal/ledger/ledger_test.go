package ledger

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/writer"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/reader/kafkalog"
)

var testPartition = index.PartitionID{TopicID: strings.Repeat("ab", 16)}

func newHour(hour int) time.Time { return time.Date(2026, 7, 3, hour, 0, 0, 0, time.UTC) }

// storedLedger is a ledger whose records are all archived.
type storedLedger struct {
	*Ledger
	t           testing.TB
	lastEntries map[*archive.Log]*index.Entry
}

func newStoredLedger(t testing.TB) *storedLedger {
	l, err := Open(t.Context(), Config{ArchiveURL: t.TempDir()})
	kafkatest.RequireNoError(t, err)
	t.Cleanup(l.Close)
	return &storedLedger{Ledger: l, t: t, lastEntries: map[*archive.Log]*index.Entry{Log: {}, failurelog.Log: {}}}
}

func (s *storedLedger) store(log *archive.Log, records ...*kgo.Record) {
	batch := writer.NewBatch(log, s.lastEntries[log], nil)
	var item kafkalog.RecordItem
	for i, kafkaRecord := range records {
		kafkaRecord.Offset = s.lastEntries[log].To + int64(i)
		kafkaRecord.Timestamp = newHour(20)
		line := log.EncodeLine(&item, kafkaRecord)
		batch.AdvanceTo(kafkaRecord.Offset + 1)
		batch.AddLine(kafkaRecord, &line)
	}
	entry, err := batch.Commit(s.t.Context(), index.New(s.archive, log), testPartition)
	kafkatest.RequireNoError(s.t, err)
	s.lastEntries[log] = entry
}

func newReport(integrationID, writeKey, messageID string, hour int) *kgo.Record {
	const format = `{"integration_id":%q,"write_key":%q,"message_id":%q,"failed_at":%[4]q,"received_at":%[4]q,"reason":"HTTP 503"}`
	return kgo.StringRecord(fmt.Sprintf(format, integrationID, writeKey, messageID, newHour(hour).Format(time.RFC3339)))
}

// redeliver settles events under the write key web, for the reports that are stored so far.
func (s *storedLedger) redeliver(integrationID string, messageIDs ...string) {
	covers := failurelog.EndOffsets{testPartition.String(): s.lastEntries[failurelog.Log].To}
	encoder := NewEncoder("", Header{Status: Redelivered, IntegrationID: integrationID, RunID: "run-1", At: newHour(12), Covers: covers})
	for _, messageID := range messageIDs {
		encoder.AddEvent("web", messageID)
	}
	s.store(Log, encoder.Finish()...)
}

func (s *storedLedger) dismiss(request DismissRequest) *Dismissal {
	dismissal, err := s.PrepareDismissal(s.t.Context(), request)
	kafkatest.RequireNoError(s.t, err)
	s.store(Log, dismissal.records...)
	return dismissal
}

// expectCounts takes "ID failed/redelivered/dismissed/pending" for each integration.
func (s *storedLedger) expectCounts(q Query, expected ...string) {
	s.t.Helper()
	summary, err := s.Summarize(s.t.Context(), q, 0)
	kafkatest.RequireNoError(s.t, err)
	var got []string
	for _, row := range summary.Integrations {
		got = append(got, fmt.Sprintf("%s %d/%d/%d/%d", row.IntegrationID, row.Failed, row.Redelivered, row.Dismissed, row.Pending))
	}
	if !reflect.DeepEqual(got, expected) {
		s.t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestSummarize_SettlementCoversOnlyEarlierReportsOfItsEvent(t *testing.T) {
	s := newStoredLedger(t)
	s.store(failurelog.Log,
		newReport("braze", "web", "twice", 9), newReport("braze", "web", "twice", 10),
		newReport("braze", "", "keyless", 9),
		newReport("braze", "ios", "other-key", 8),
		newReport("braze", "web", "again", 7),
		newReport("amplitude", "web", "twice", 9))
	s.expectCounts(Query{}, "amplitude 1/0/0/1", "braze 4/0/0/4")
	s.redeliver("braze", "twice", "keyless", "other-key", "again")
	s.expectCounts(Query{}, "amplitude 1/0/0/1", "braze 4/3/0/1")
	s.store(failurelog.Log, newReport("braze", "web", "again", 13))
	s.expectCounts(Query{IntegrationID: "braze"}, "braze 4/2/0/2")
	s.expectCounts(Query{IntegrationID: "braze", From: newHour(9), To: newHour(10)}, "braze 2/2/0/0")

	summary, err := s.Summarize(t.Context(), Query{IntegrationID: "braze"}, 12*time.Hour)
	kafkatest.RequireNoError(t, err)
	expected := &IntegrationSummary{
		IntegrationID: "braze", Failed: 4, Redelivered: 2, Pending: 2, OldestPending: newHour(8),
		Reasons: []ReasonCount{{"HTTP 503", 6}},
		Buckets: []Bucket{{Start: newHour(0), Reports: 5, Pending: 1}, {Start: newHour(12), Reports: 1, Pending: 1}},
	}
	if got := summary.Integrations[0]; !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}

func TestPrepareDismissal_SettlesOnlySelectedReports(t *testing.T) {
	s := newStoredLedger(t)
	s.store(failurelog.Log,
		newReport("braze", "web", "a", 8), newReport("braze", "web", "a", 11), newReport("braze", "web", "b", 8), newReport("braze", "web", "c", 11),
		newReport("braze", "web", "", 11), kgo.StringRecord("not JSON"))
	s.expectCounts(Query{}, " 1/0/0/1", "braze 4/0/0/4")
	s.dismiss(DismissRequest{Query: Query{IntegrationID: "braze", To: newHour(9)}})
	s.expectCounts(Query{}, " 1/0/0/1", "braze 4/0/1/3")
	s.dismiss(DismissRequest{Query: Query{IntegrationID: "braze"}, MessageIDs: []string{"c"}})
	s.expectCounts(Query{}, " 1/0/0/1", "braze 4/0/2/2")
	if got := s.dismiss(DismissRequest{Query: Query{IntegrationID: "braze"}}); got.EventCount != 1 || got.UnreadableCount != 1 {
		t.Errorf("got %d events and %d unreadable reports, expected one of each", got.EventCount, got.UnreadableCount)
	}
	s.dismiss(DismissRequest{OnlyUnreadable: true})
	s.expectCounts(Query{}, " 1/0/1/0", "braze 4/0/4/0")
}

func TestListPending_ReturnsOldestDistinctEvents(t *testing.T) {
	s := newStoredLedger(t)
	for _, hour := range []int{9, 3, 12, 1, 15, 2, 7, 4} {
		messageID := fmt.Sprint("m", hour)
		s.store(failurelog.Log, newReport("braze", "web", messageID, hour+1), newReport("braze", "web", messageID, hour))
	}
	s.redeliver("braze", "m2")
	for limit, expected := range map[int]string{0: "m1@1 m3@3 m4@4 m7@7 m9@9 m12@12 m15@15 ", 2: "m1@1 m3@3 "} {
		list, err := s.ListPending(t.Context(), Query{}, limit)
		kafkatest.RequireNoError(t, err)
		got := ""
		for _, event := range list.Events {
			got += fmt.Sprintf("%s@%d ", event.MessageID, event.FailedAt.Hour())
		}
		if got != expected {
			t.Errorf("limit %d: got %q, expected %q", limit, got, expected)
		}
	}
}

func TestFindHistories_ListsFailuresAndRedeliveries(t *testing.T) {
	s := newStoredLedger(t)
	s.store(failurelog.Log, newReport("braze", "", "a", 9), newReport("braze", "ios", "a", 9), newReport("braze", "web", "b", 9))
	s.redeliver("braze", "a", "b")
	s.store(failurelog.Log, newReport("braze", "web", "a", 13))
	event := EventID{WriteKey: "web", MessageID: "a"}
	histories, err := s.FindHistories(t.Context(), []EventID{event})
	kafkatest.RequireNoError(t, err)
	expected := &History{
		Failures:     []FailureEntry{{"braze", newHour(9), "HTTP 503", Redelivered}, {"braze", newHour(13), "HTTP 503", Pending}},
		Redeliveries: []SettlementEntry{{IntegrationID: "braze", At: newHour(12), RunID: "run-1"}},
		Dismissals:   []SettlementEntry{},
	}
	if got := histories.ByEvent[event]; !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}

func TestReadSettlements_RefusesLaterVersionAndIgnoresForeignRecords(t *testing.T) {
	s := newStoredLedger(t)
	s.store(failurelog.Log, newReport("braze", "web", "a", 9))
	s.store(Log, kgo.StringRecord("not JSON"), kgo.StringRecord(`{"message_id":"a"}`))
	s.expectCounts(Query{}, "braze 1/0/0/1")
	s.store(Log, kgo.StringRecord(`{"version":2,"integration_id":"braze","message_ids":"another encoding"}`))
	_, err := s.Summarize(t.Context(), Query{}, 0)
	if !errors.As(err, new(*config.Error)) || !strings.Contains(err.Error(), "holds format 2") {
		t.Errorf("got %v, expected a refusal of format 2", err)
	}
}

func TestEncoder_MatchesStoredFormat(t *testing.T) {
	encoder := NewEncoder("ledger", Header{Status: Redelivered, IntegrationID: "braze", RunID: "r", At: newHour(1), Covers: failurelog.EndOffsets{"t/0": 7}})
	encoder.AddEvent("web", "a")
	encoder.AddEvent("web", "b")
	const expected = `{"version":1,"status":"redelivered","integration_id":"braze","at":"2026-07-03T01:00:00Z","run_id":"r","covers":{"t/0":7},"message_ids":{"web":["a","b"]}}`
	if records := encoder.Finish(); len(records) != 1 || string(records[0].Value) != expected {
		t.Errorf("got %d records, the first %s; expected %s", len(records), records[0].Value, expected)
	}
}

func TestEncoder_KeepsRecordsWithinTopicLimit(t *testing.T) {
	const eventCount = 500
	encoder := NewEncoder("ledger", Header{Status: Redelivered})
	for i := range eventCount {
		encoder.AddEvent(fmt.Sprint(i, strings.Repeat("\x01", 5000)), strings.Repeat("\x01", failurelog.MaxIDBytes))
	}
	decodedCount := 0
	for _, kafkaRecord := range encoder.Finish() {
		settlement, err := decodeSettlement(kafkaRecord.Value)
		kafkatest.RequireNoError(t, err)
		decodedCount += len(settlement.MessageIDs)
		if size := len(kafkaRecord.Value); size >= kafka.OwnBatchLimit {
			t.Errorf("a record has %d bytes, expected fewer than %d", size, kafka.OwnBatchLimit)
		}
	}
	if decodedCount != eventCount {
		t.Errorf("got %d events, expected %d", decodedCount, eventCount)
	}
}

func BenchmarkSummarize(b *testing.B) {
	const batchCount, batchSize = 4, 50_000
	s := newStoredLedger(b)
	for batch := range batchCount {
		var reports []*kgo.Record
		var messageIDs []string
		for i := range batchSize {
			messageID := fmt.Sprintf("%036d", batch*batchSize+i)
			messageIDs = append(messageIDs, messageID)
			reports = append(reports, newReport("braze", "web", messageID, 9))
		}
		s.store(failurelog.Log, reports...)
		s.redeliver("braze", messageIDs...)
	}
	for b.Loop() {
		s.expectCounts(Query{}, "braze 200000/200000/0/0")
	}
}
