package console

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
)

const (
	// tailIdleTimeout ends a tail that no page has requested.
	tailIdleTimeout = 5 * time.Second
	// After maxTailBurst records, a tail waits for tailBurstDelay and skips to the end, so that it does not download a fast run.
	maxTailBurst   = 5000
	tailBurstDelay = 500 * time.Millisecond
)

// tailRow is a record with its value shortened.
type tailRow struct {
	Partition           int32
	Offset              int64
	Key, Routing, Value string
}

// tailSnapshot is what a tail has read.
type tailSnapshot struct {
	Rows []tailRow
	// IsFollowing is set if Rows holds the latest records, newest first. Otherwise it holds the first records of an ended run.
	IsFollowing bool
	IsFinished  bool
	Err         error
}

// isOutdated reports whether the run was resumed after the tail finished, or ended before the tail saw a record.
func (s *tailSnapshot) isOutdated(hasRunEnded bool) bool {
	if !s.IsFinished || s.Err != nil {
		return false
	}
	return !hasRunEnded || (s.IsFollowing && len(s.Rows) == 0)
}

type tail struct {
	snapshot  tailSnapshot
	idleTimer *time.Timer
}

// tailStore reads the records of each run whose tail is open in a browser.
type tailStore struct {
	tasks *taskGroup
	// mutex also guards the snapshots.
	mutex sync.Mutex
	tails map[string]*tail
}

func newTailStore(tasks *taskGroup) *tailStore {
	return &tailStore{tasks: tasks, tails: map[string]*tail{}}
}

func (c *Console) showTail(r *http.Request) (*page, error) {
	request, err := c.findRun(r)
	if err != nil {
		return nil, err
	}
	request.content.Tail = c.tails.getSnapshot(request)
	return c.newRunPage(request, "tail"), nil
}

// getSnapshot starts the run's tail, unless it is open.
func (s *tailStore) getSnapshot(request *runRequest) tailSnapshot {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	t := s.tails[request.run.ID]
	hasEnded := request.content.Report.State.IsEnded()
	if t == nil || t.snapshot.isOutdated(hasEnded) {
		t = s.startTail(request.Client, request.run, !hasEnded)
	}
	if t.snapshot.Err == nil { // a failed tail expires, and the next request starts another
		t.idleTimer.Reset(tailIdleTimeout)
	}
	snapshot := t.snapshot
	snapshot.Rows = slices.Clone(snapshot.Rows)
	if snapshot.IsFollowing {
		slices.Reverse(snapshot.Rows)
	}
	return snapshot
}

func (s *tailStore) startTail(c *client.Client, run *schema.Run, isFollowing bool) *tail {
	ctx, cancel := context.WithCancel(s.tasks.ctx)
	t := &tail{snapshot: tailSnapshot{IsFollowing: isFollowing}}
	t.idleTimer = time.AfterFunc(tailIdleTimeout, func() {
		cancel()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.tails[run.ID] == t {
			delete(s.tails, run.ID)
		}
	})
	s.tails[run.ID] = t
	s.tasks.start(func(context.Context) {
		err := retry.Poll(ctx, tailBurstDelay, func() (done bool, err error) { return s.readBurst(ctx, c, run, t) })
		s.mutex.Lock()
		defer s.mutex.Unlock()
		t.snapshot.IsFinished = true
		t.snapshot.Err = err
	})
	return t
}

// readBurst returns false if it has stopped after maxTailBurst records.
func (s *tailStore) readBurst(ctx context.Context, c *client.Client, run *schema.Run, t *tail) (isFinished bool, err error) {
	isFollowing := t.snapshot.IsFollowing // it never changes
	recordCount := 0
	for record, err := range c.TailRun(ctx, run, client.TailOptions{SkipCommitted: isFollowing}) {
		if err != nil {
			return true, err
		}
		s.addRow(t, newTailRow(&record))
		recordCount++
		if !isFollowing && recordCount == pageSize {
			break
		}
		if recordCount == maxTailBurst {
			return false, nil
		}
	}
	return true, nil
}

func (s *tailStore) addRow(t *tail, row tailRow) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	rows := append(t.snapshot.Rows, row)
	t.snapshot.Rows = rows[max(0, len(rows)-pageSize):]
}

func newTailRow(record *client.TailRecord) tailRow {
	row := tailRow{Partition: record.Partition, Offset: record.Offset, Key: "(null)", Value: record.Value}
	if record.Key != nil {
		row.Key = *record.Key
	}
	if record.ValueBase64 != nil {
		row.Value = "base64:" + base64.StdEncoding.EncodeToString(record.ValueBase64)
	}
	row.Value = text.Truncate(row.Value, maxValueBytes)
	row.Routing = display.FormatRouting(&config.Scopes{Integrations: record.Integrations, IntegrationIDs: record.IntegrationIDs})
	return row
}
