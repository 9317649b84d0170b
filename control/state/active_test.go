package state

import (
	"slices"
	"testing"
	"time"

	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/internal/schema"
)

func TestActiveWriters_FollowRunStates(t *testing.T) {
	const linger = time.Second
	f := newWriterFixture(t)
	process := f.newProcess()
	leader := f.connect(process.NewLeaderWriter())
	writers := NewActiveWriters(process.View, "n", linger)
	now := time.Now()
	storeRun := func(run schema.Run, entries ...Entry) {
		kafkatest.RequireNoError(t, CommitWithRetries(f.ctx, leader, append(entries, RunKeys(run.ID).Record().Set(&run))...))
	}
	expectIDs := func(elapsed time.Duration, expected ...string) {
		t.Helper()
		now = now.Add(elapsed)
		if ids := slices.Sorted(slices.Values(writers.ListTransactionalIDs(now))); !slices.Equal(ids, expected) {
			t.Errorf("got the ids %v, expected %v", ids, expected)
		}
	}

	storeRun(schema.Run{ID: "a", State: schema.Queued})
	expectIDs(0)
	storeRun(schema.Run{ID: "a", State: schema.Running})
	expectIDs(0, "n.leader", "n.run.a")
	storeRun(schema.Run{ID: "a", State: schema.Failed})
	expectIDs(linger, "n.leader", "n.run.a")
	expectIDs(linger)

	storeRun(schema.Run{ID: "a", State: schema.Running}, RunKeys("a").Plan().Set(&schema.Plan{SliceCount: 2}))
	expectIDs(0, "n.leader", "n.run.a", "n.slice.0.a", "n.slice.1.a")
	storeRun(schema.Run{ID: "a", State: schema.Succeeded})
	storeRun(schema.Run{ID: "b", State: schema.Running, Owner: schema.Foreground, ProcessStartedAt: now})
	expectIDs(2*linger, "n.leader", "n.run.b")
	expectIDs(HeartbeatTimeout)
	if len(writers.runs) != 1 {
		t.Errorf("%d runs are tracked, expected only the one that can continue", len(writers.runs))
	}
}
