package duplicate

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

const baseSpec = `{sourceConfig: {source: {s3: {bucket: shop}}, globPattern: "events/**",
  scopes: {writeKeys: [web, app], events: [order_completed], timeRange: {start: 2026-07-03, end: 2026-07-05}}}}`

// newRun returns a queued run onto the topic "ingest". replacements holds pairs of old and new text for spec.
func newRun(t *testing.T, id, spec string, replacements ...string) *schema.Run {
	t.Helper()
	decoded, _, err := config.ReadSpec("spec", strings.NewReader(strings.NewReplacer(replacements...).Replace(spec)))
	if err != nil {
		t.Fatal(err)
	}
	run := schema.NewRun(id, schema.Service, decoded, time.Now())
	run.Snapshot = &schema.Snapshot{Sink: config.Sink{Topic: "ingest"}}
	return run
}

func commit(t *testing.T, view *state.View, entries ...state.Entry) {
	t.Helper()
	if err := (state.MemoryWriter{View: view}).Commit(t.Context(), nil, entries...); err != nil {
		t.Fatal(err)
	}
}

func storeRun(t *testing.T, view *state.View, run *schema.Run, deliveredCount int64) {
	t.Helper()
	checkpoint := new(schema.Checkpoint)
	checkpoint.Events.Delivered = deliveredCount
	keys := state.RunKeys(run.ID)
	commit(t, view, keys.Record().Set(run), keys.Checkpoint(0).Set(checkpoint))
}

func expectRefusal(t *testing.T, description string, err error, expected bool) {
	t.Helper()
	if (err != nil) != expected {
		t.Errorf("%s: the error is %v, expected a refusal: %t", description, err, expected)
	}
}

func TestCheck_ComparesSpecs(t *testing.T) {
	view := state.NewView()
	storeRun(t, view, newRun(t, "earlier", baseSpec), 0)
	detector := NewDetector(view)
	const start = "{sourceConfig"
	for _, c := range []struct {
		old, new  string
		isRefused bool
	}{
		{"globPattern:", "mapping: {userId: user.id, time: ts}, globPattern:", true},
		{"globPattern:", "mapping: {writeKey: tenant}, globPattern:", false},
		{"events/**", "events/", true},
		{"events/**", "events", true},
		{"bucket: shop", "bucket: shop, region: eu-west-1", true},
		{"[web, app]", "[app, web, app]", true},
		{"order_completed", "Order Completed", true},
		{"start: 2026-07-03, end: 2026-07-05", "start: 2026-07-05T23:59:59Z", true},
		{start, "{id: other, rate: 5, order: none, dedupe: true, timeout: 1h, sourceConfig", true},
		{"globPattern", "defaultWriteKey: web, globPattern", true},

		{"start: 2026-07-03, end: 2026-07-05", "start: 2026-07-06", false},
		{"start: 2026-07-03, end: 2026-07-05", "start: 2026-07-01, end: 2026-07-02", false},
		{"events/**", "events/2026/**", false},
		{"bucket: shop", "bucket: other", false},
		{"[web, app]", "[web]", false},
		{"writeKeys", "integrations: [amplitude], writeKeys", false},
		{"writeKeys", "where: 'true', writeKeys", false},
		{"writeKeys", "failed: {file: /ids}, writeKeys", false},
		{start, "{limit: 5, sourceConfig", false},
		{start, "{transform: [{unset: [a]}], sourceConfig", false},
		{start, "{dryRun: true, sourceConfig", false},
		{start, "{force: true, sourceConfig", false},
	} {
		expectRefusal(t, c.new, detector.Check(newRun(t, "new", baseSpec, c.old, c.new), 0), c.isRefused)
	}
	for _, topic := range []string{"staging", ""} {
		run := newRun(t, "new", baseSpec)
		run.Snapshot.Sink.Topic = topic
		expectRefusal(t, "topic "+topic, detector.Check(run, 0), false)
	}
	retry := newRun(t, "new", baseSpec)
	retry.RetryOf = "earlier"
	expectRefusal(t, "a retry", detector.Check(retry, 0), false)
}

func TestCheck_DependsOnStateAndAgeOfEarlierRun(t *testing.T) {
	for _, c := range []struct {
		state                 schema.State
		deliveredCount        int64
		age                   time.Duration
		isStopping, isRefused bool
	}{
		{state: schema.Queued, isRefused: true},
		{state: schema.Paused, age: 3 * Window, isRefused: true},
		{state: schema.Failed, deliveredCount: 1, age: 3 * Window, isRefused: true},
		{state: schema.Failed},
		{state: schema.Cancelled},
		{state: schema.Cancelled, isStopping: true, isRefused: true},
		{state: schema.Cancelled, deliveredCount: 1, isRefused: true},
		{state: schema.Succeeded, deliveredCount: 1, age: Window - time.Minute, isRefused: true},
		{state: schema.Succeeded, deliveredCount: 1, age: Window + time.Minute},
	} {
		view := state.NewView()
		earlier := newRun(t, "earlier", baseSpec)
		earlier.State = c.state
		earlier.Stopping = c.isStopping
		earlier.FinishedAt = time.Now().Add(-c.age)
		storeRun(t, view, earlier, c.deliveredCount)
		expectRefusal(t, fmt.Sprintf("%+v", c), NewDetector(view).Check(newRun(t, "new", baseSpec), 0), c.isRefused)
	}
}

func TestCheck_ClosesOpenEndOfFinishedRun(t *testing.T) {
	const spec = `{sourceConfig: {source: {kafka: {topic: raw}}, scopes: {timeRange: {start: "START"}}}}`
	view := state.NewView()
	earlier := newRun(t, "earlier", spec, "START", "0")
	earlier.State = schema.Succeeded
	earlier.FinishedAt = time.Now().Add(-2 * time.Hour)
	storeRun(t, view, earlier, 1)
	ranges := []schema.OffsetRange{{Partition: 0, From: 0, To: 99}, {Partition: 1, From: 0, To: 9}}
	commit(t, view, state.RunKeys("earlier").Plan().Set(&schema.Plan{Ranges: ranges}))
	for start, isRefused := range map[string]bool{"99": true, "100": false, "0:100,1:9": true, "1:10": false, "-3h": true, "-1h": false} {
		expectRefusal(t, "from "+start, NewDetector(view).Check(newRun(t, "new", spec, "START", start), 0), isRefused)
	}
}

func TestCheck_AdmitsFirstOfConcurrentClaims(t *testing.T) {
	view := state.NewView()
	detector := NewDetector(view)
	run := newRun(t, "new", baseSpec)
	fingerprint := detector.ComputeFingerprint(run)
	commit(t, view,
		state.RunKeys("recent").Claim().Set(&schema.Claim{Fingerprint: fingerprint, CommandOffset: 5, At: time.Now()}),
		state.RunKeys("stale").Claim().Set(&schema.Claim{Fingerprint: fingerprint, CommandOffset: 1, At: time.Now().Add(-time.Minute)}))
	expectRefusal(t, "before the claim", detector.Check(run, 4), false)
	expectRefusal(t, "after the claim", detector.Check(run, 6), true)
}

func TestCheck_ReadsOnlyRunsWithSameDigest(t *testing.T) {
	view := state.NewView()
	detector := NewDetector(view)
	findRun := detector.FindRun
	readCount := 0
	detector.FindRun = func(id string) *schema.Run {
		readCount++
		return findRun(id)
	}
	const runCount = 200
	for i := range runCount {
		run := newRun(t, fmt.Sprint("run-", i), baseSpec, "shop", fmt.Sprint("shop-", i))
		expectRefusal(t, run.ID, detector.Check(run, math.MaxInt64), false)
		storeRun(t, view, run, 1)
	}
	if readCount > runCount {
		t.Errorf("%d checks read %d runs, expected each run to be read once", runCount, readCount)
	}
}

func TestSpecDigest_IgnoresForce(t *testing.T) {
	plain := newRun(t, "a", baseSpec)
	forced := newRun(t, "a", baseSpec, "{sourceConfig", "{force: true, sourceConfig")
	if !forced.Spec.Force || forced.SpecDigest != plain.SpecDigest {
		t.Errorf("force is %t and the digest %s, expected true and %s", forced.Spec.Force, forced.SpecDigest, plain.SpecDigest)
	}
}
