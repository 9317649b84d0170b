package query_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive/archivetest"
	"github.com/eventreplay/replay/internal/archive/compact"
	"github.com/eventreplay/replay/internal/archive/query"
)

// appendUserEvents commits one object of eventCount events of user, whose message ids start with user.
func appendUserEvents(f *archivetest.Fixture, user string, eventCount int) {
	var records []*kgo.Record
	for n := range eventCount {
		value := fmt.Appendf(nil, `{"type":"page","writeKey":"web","anonymousId":%q,"messageId":"%s-%d"}`, user, user, n)
		records = append(records, &kgo.Record{Value: value, Timestamp: time.Date(2026, 7, 3, 0, 0, 0, 0, time.UTC)})
	}
	f.AppendRecords(records...)
}

// expectCandidates identifies each object by its line count.
func expectCandidates(t *testing.T, f *archivetest.Fixture, scopes config.Scopes, mapping config.Mapping, expected ...int64) {
	t.Helper()
	compiled, err := mapping.Compile("mapping")
	f.ExpectNoError(err)
	candidates, err := query.FindCandidates(t.Context(), f.Index, scopes, config.Range{}, compiled)
	f.ExpectNoError(err)
	var actual []int64
	for _, candidate := range candidates {
		actual = append(actual, candidate.LineCount)
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("%+v: the candidates have %v lines, expected %v", scopes, actual, expected)
	}
}

func TestFindCandidates_UsesFiltersOfEntriesRollupsAndRebuiltIndex(t *testing.T) {
	const largeCount = 30_000 // the message filter spans two gzip members
	f := archivetest.New(t)
	appendUserEvents(f, "ann", 2)
	f.AppendRecords(&kgo.Record{Value: []byte("not JSON"), Timestamp: time.Now()})
	appendUserEvents(f, "bob", largeCount)
	for range compact.MaxRollupEntries - 3 {
		appendUserEvents(f, "cy", 3)
	}
	check := func() {
		t.Helper()
		expectCandidates(t, f, config.Scopes{UserIDs: []string{"ann"}}, config.Mapping{}, 2, 1)
		expectCandidates(t, f, config.Scopes{MessageIDs: []string{"bob-29999"}}, config.Mapping{}, 1, largeCount)
		expectCandidates(t, f, config.Scopes{UserIDs: []string{"nobody"}}, config.Mapping{}, 1)
	}
	check()
	f.CompactTwice(compact.Retention{}, time.Now())
	if entries := f.FindIndexFiles("*.entry"); len(entries) > 0 {
		t.Fatalf("found %d entries, expected only a rollup", len(entries))
	}
	check()
	f.DeleteIndex()
	f.RebuildIndex()
	check()
}

func TestFindCandidates_IncludesObjectsWithoutUsableFilter(t *testing.T) {
	f := archivetest.New(t)
	appendUserEvents(f, "ann", 2)
	scopes := config.Scopes{UserIDs: []string{"nobody"}, MessageIDs: []string{"none"}}
	expectCandidates(t, f, scopes, config.Mapping{})
	expectCandidates(t, f, scopes, config.Mapping{UserID: []string{"user.id"}, MessageID: []string{"id"}}, 2)

	path := f.FindIndexFiles("*.entry")[0]
	data, err := os.ReadFile(path)
	f.ExpectNoError(err)
	for index := len(data) - 60; index < len(data); index++ {
		corrupt := slices.Clone(data)
		corrupt[index] ^= 0x55
		f.ExpectNoError(os.WriteFile(path, corrupt, 0o600))
		expectCandidates(t, f, config.Scopes{MessageIDs: []string{"ann-0"}}, config.Mapping{}, 2)
	}
}
