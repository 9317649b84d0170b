package erasure_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/internal/archive/archivetest"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/record"
)

func appendUser(t *testing.T, f *archivetest.Fixture, number int) int {
	generation, err := erasure.Append(t.Context(), f.Archive, []erasure.Digest{erasure.ComputeDigest(fmt.Append(nil, "u", number))}, nil)
	f.ExpectNoError(err)
	return generation
}

func TestDigest_NeverChanges(t *testing.T) {
	text, _ := erasure.ComputeDigest([]byte("user-42")).MarshalText()
	if expected := "480736a61bdfca477649872d379f3b8a"; string(text) != expected {
		t.Errorf("the digest is %s, expected %s", text, expected)
	}
}

func TestRecord_HoldsEveryErasure(t *testing.T) {
	f := archivetest.New(t)
	const userCount = 70 // beyond the first snapshot
	for number := range userCount {
		appendUser(t, f, number)
	}
	if generation := appendUser(t, f, 0); generation != userCount {
		t.Errorf("a repeated erasure has generation %d, expected %d", generation, userCount)
	}
	loaded, err := erasure.Load(t.Context(), f.Archive.SelectTopic("orders"))
	f.ExpectNoError(err)
	for number := range userCount + 1 {
		if isErased := loaded.Users.IsUser(fmt.Append(nil, "u", number)); isErased != (number < userCount) {
			t.Errorf("user %d is erased: %t", number, isErased)
		}
	}
	f.ExpectNoError(loaded.CheckCurrent(t.Context()))
	appendUser(t, f, userCount)
	if err := loaded.CheckCurrent(t.Context()); !errors.Is(err, erasure.ErrChanged) {
		t.Errorf("got %v, expected ErrChanged", err)
	}
}

func TestLoad_FailsUnlessEveryFileIsValid(t *testing.T) {
	f := archivetest.New(t)
	appendUser(t, f, 1)
	appendUser(t, f, 2)
	path := f.FindFiles("1.json")[0]
	for content, expected := range map[string]string{"": "corrupt", "{}": "corrupt", `{"version":1,"users":["ab"]}`: "corrupt", `{"version":2}`: "upgrade"} {
		f.ExpectNoError(os.WriteFile(path, []byte(content), 0o600))
		if _, err := erasure.Load(t.Context(), f.Archive); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q gave %v, expected %q", content, err, expected)
		}
	}
	f.ExpectNoError(os.Remove(path))
	if _, err := erasure.Load(t.Context(), f.Archive); err == nil {
		t.Error("a missing file gave no error")
	}
}

func TestCompactEvents_MergesAndExpires(t *testing.T) {
	f := archivetest.New(t)
	const fileCount = 20
	for number := range fileCount {
		var item record.Item
		item.Parse(fmt.Appendf(nil, `{"writeKey":"k","messageId":"m%d"}`, number))
		events := erasure.EventSet{}
		events.AddEvent(&item)
		f.ExpectNoError(events.Save(t.Context(), f.Archive))
	}
	f.ExpectNoError(erasure.CompactEvents(t.Context(), f.Archive, time.Hour, time.Now()))
	events, err := erasure.LoadEvents(t.Context(), f.Archive)
	f.ExpectNoError(err)
	if len(events) != 2*fileCount || !events.Contains("k", "m7") || len(f.FindFiles("")) != 1 {
		t.Errorf("got %d digests in %q, expected %d in one file", len(events), f.FindFiles(""), 2*fileCount)
	}
	f.ExpectNoError(erasure.CompactEvents(t.Context(), f.Archive, time.Hour, time.Now().Add(2*time.Hour)))
	if paths := f.FindFiles(""); paths != nil {
		t.Errorf("%q remain after they expired", paths)
	}
}
