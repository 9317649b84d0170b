package filesink

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/embedded/s3server"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/store/storetest"
	"github.com/eventreplay/replay/producer"
)

// discardingStore is a state store that fences nobody, so that only the directory can.
type discardingStore struct{ producer.CheckpointStore }

func (discardingStore) SavePlan(context.Context, *producer.Plan) error { return nil }

func (discardingStore) SaveCheckpoint(context.Context, *schema.Progress, []*schema.ObjectFailure, ...iter.Seq[*kgo.Record]) error {
	return nil
}

const sourceItemCount = 24

func isRejectedItem(n int64) bool { return n%4 == 3 || (n > 10 && n < 16) }

// openExport returns a sink that continues the run in dir.
func openExport(t *testing.T, dir, runID string, observer store.Observer) (*sink, *schema.Progress, error) {
	run := schema.NewRun(runID, schema.Foreground, &config.Spec{}, time.Now())
	run.State = schema.Running
	run.Snapshot = &schema.Snapshot{Sink: config.Sink{Dir: dir, Format: config.NDJSON}}
	destination := &Destination{Run: run, Scratch: &scratch.Directory{Path: t.TempDir()}, Observer: observer}
	plan, err := destination.LoadPlan(t.Context(), nil)
	if err != nil {
		return nil, nil, err
	}
	if plan == nil {
		plan = &producer.Plan{IsNew: true}
	}
	opened, checkpoint, err := destination.Open(t.Context(), producer.Attempt{Plan: plan, Store: discardingStore{}})
	if err != nil {
		return nil, nil, err
	}
	return opened.(*sink), &checkpoint.Progress, nil
}

// exportItems commits the source's remaining items, up to itemsPerCommit at a time.
func exportItems(ctx context.Context, s *sink, progress *schema.Progress, itemsPerCommit int64) error {
	for !progress.Finished {
		batch := &producer.Batch{Progress: progress}
		for n := progress.Events.Read; n < min(sourceItemCount, progress.Events.Read+itemsPerCommit); n++ {
			item := record.Record{Value: fmt.Append(nil, n), Line: n}
			if isRejectedItem(n) {
				batch.Rejects = append(batch.Rejects, producer.Reject{Record: item})
			} else {
				batch.Events = append(batch.Events, item)
			}
		}
		progress.Events.Add(record.Delivered, int64(len(batch.Events)))
		progress.Events.Add(record.Rejected, int64(len(batch.Rejects)))
		progress.Finished = progress.Events.Read == sourceItemCount
		s.committedAt = time.Time{} // a commit is due
		if _, err := s.Commit(ctx, batch); err != nil {
			return errors.Join(err, s.Close(ctx))
		}
		if err := s.waitForCommit(); err != nil {
			return errors.Join(err, s.Close(ctx))
		}
	}
	return s.Close(ctx)
}

// steppedProcess is an export that stops after each request to the store, until the test continues it.
type steppedProcess struct {
	stopped, continued chan struct{}
	err                error
}

func (p *steppedProcess) Request(string, error) {
	p.stopped <- struct{}{}
	<-p.continued
}

func (*steppedProcess) Retry(string, error) {}

func startProcess(t *testing.T, dir string, itemsPerCommit int64) *steppedProcess {
	p := &steppedProcess{stopped: make(chan struct{}), continued: make(chan struct{}, 1)}
	go func() {
		defer close(p.stopped)
		<-p.continued
		s, progress, err := openExport(t, dir, "run", p)
		if err == nil {
			err = exportItems(t.Context(), s, progress, itemsPerCommit)
		}
		p.err = err
	}()
	return p
}

// advance reports whether the process is still running after stepCount requests.
func (p *steppedProcess) advance(stepCount int) bool {
	for range stepCount {
		p.continued <- struct{}{}
		if _, isRunning := <-p.stopped; !isRunning {
			return false
		}
	}
	return true
}

// readLines returns the lines of the files whose names start with namePrefix, in the order of their names.
func readLines(t *testing.T, dir, namePrefix string) (lines []string) {
	opened, err := openDirectory(t.Context(), dir, nil)
	requireNoError(t, err)
	defer opened.close()
	names, err := opened.listNames(t.Context(), namePrefix)
	requireNoError(t, err)
	for _, name := range slices.Sorted(slices.Values(names)) {
		text, err := opened.store.ReadAll(t.Context(), opened.prefix+name)
		requireNoError(t, err)
		if strings.HasSuffix(name, ".gz") {
			inflated, err := gzip.NewReader(strings.NewReader(string(text)))
			requireNoError(t, err)
			inflated.Multistream(false) // some readers stop after the first member
			text, err = io.ReadAll(inflated)
			requireNoError(t, err)
		}
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	return lines
}

func listExpectedLines() (events, rejects []string) {
	for n := range int64(sourceItemCount) {
		if isRejectedItem(n) {
			entry, _ := json.Marshal((&producer.Reject{Record: record.Record{Value: fmt.Append(nil, n), Line: n}}).ToEntry())
			rejects = append(rejects, string(entry)+"\n")
		} else {
			events = append(events, fmt.Sprintln(n))
		}
	}
	return events, rejects
}

func startBucket(t *testing.T) string {
	server, err := s3server.Start()
	requireNoError(t, err)
	t.Cleanup(server.Close)
	requireNoError(t, server.CreateBucket("exports"))
	storetest.IsolateEnvironment()
	for name, value := range map[string]string{"ENDPOINT_URL": server.Endpoint(), "REGION": "us-east-1", "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"} {
		t.Setenv("AWS_"+name, value)
	}
	return "s3://exports"
}

// A process that is stopped between any two requests stands for one that crashed, until it continues as one that was frozen.
func TestCommitter_InterleavedProcessesWriteEachItemOnce(t *testing.T) {
	bucket := startBucket(t)
	expectedEvents, expectedRejects := listExpectedLines()
	for seed := range uint64(36) {
		random := rand.New(rand.NewPCG(seed, 0))
		dir := fmt.Sprint(bucket, "/", seed)
		if seed%12 == 0 {
			dir = t.TempDir()
		}
		var running []*steppedProcess
		for range 12 {
			if len(running) == 0 || random.IntN(2) == 0 {
				running = append(running, startProcess(t, dir, 1+random.Int64N(6)))
			}
			index := max(random.IntN(len(running)), random.IntN(len(running)))
			if !running[index].advance(1 + random.IntN(30)) {
				running = slices.Delete(running, index, index+1)
			}
			if events := readLines(t, dir, "part-"); len(events) > len(expectedEvents) || !slices.Equal(events, expectedEvents[:len(events)]) {
				t.Fatalf("seed %d: the parts hold %q, expected a prefix of the source", seed, events)
			}
		}
		last := startProcess(t, dir, 8)
		for _, p := range append([]*steppedProcess{last}, running...) {
			for p.advance(100) {
			}
		}
		requireNoError(t, last.err)

		var copied schema.Manifest
		requireNoError(t, json.Unmarshal([]byte(strings.Join(readLines(t, dir, manifestName("run")), "")), &copied))
		events := readLines(t, dir, "part-")
		rejects := readLines(t, dir, "_rejects-")
		if !slices.Equal(events, expectedEvents) || !slices.Equal(rejects, expectedRejects) || !copied.Progress.Finished {
			t.Fatalf("seed %d: the events are %q, the rejects %q, and the manifest has %+v", seed, events, rejects, copied.Progress)
		}
	}
}

func TestClaimDirectory_RefusesSecondOfTwoRunsThatStartTogether(t *testing.T) {
	dir := t.TempDir()
	first, firstProgress, err := openExport(t, dir, "first", nil)
	requireNoError(t, err)
	second, secondProgress, err := openExport(t, dir, "second", nil)
	requireNoError(t, err)
	requireNoError(t, first.committer.directory.claimDirectory(t.Context(), first.manifest))
	if err := exportItems(t.Context(), second, secondProgress, 8); err == nil || !strings.Contains(err.Error(), "unfinished replay first") {
		t.Errorf("got %v, expected a refusal that names the first run", err)
	}
	requireNoError(t, exportItems(t.Context(), first, firstProgress, 8))
	if expected, _ := listExpectedLines(); !slices.Equal(readLines(t, dir, "part-"), expected) {
		t.Errorf("the parts hold %q, expected the events of one run", readLines(t, dir, "part-"))
	}
}
