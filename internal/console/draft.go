package console

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/preview"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
	"github.com/eventreplay/replay/producer/dryrun"
)

const (
	maxDrafts   = 20
	sampleCount = 5
)

var (
	errDryRunStopped  = errors.New("the dry run was stopped")
	errDryRunReplaced = errors.New("the dry run was stopped, because the console runs one at a time and a newer one has started")
)

// draft is a replay between its form and its confirmation. Its run id is fixed, so it starts at most one run.
type draft struct {
	*replayRequest
	id      string
	form    replayForm
	target  string
	preview *preview.Preview
	stop    context.CancelCauseFunc

	// submitMutex is held while a run is submitted, so that a second click finds the first one's run.
	submitMutex sync.Mutex

	mutex  sync.Mutex
	dryRun dryRunStatus
}

// dryRunStatus is the progress of a draft's dry run.
type dryRunStatus struct {
	// view holds the dry run while it executes in this process, and result once it has ended.
	view    *state.View
	result  *report.Report
	samples []display.Record
	err     error
	// isOnService is set once a dry run of the service has replaced that of this process.
	isOnService bool
}

func (d *draft) formatPath() string { return "/dry-runs/" + d.id }

func (d *draft) formatDryRunID() string { return "dry-run-" + d.id }

func (d *draft) newDryRunSpec() *config.Spec {
	spec := *d.spec
	spec.DryRun = true
	spec.Urgent = false
	spec.Verify = nil
	return &spec
}

func (d *draft) getDryRun() dryRunStatus {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.dryRun
}

func (d *draft) updateDryRun(change func(*dryRunStatus)) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	change(&d.dryRun)
}

// draftStore holds the latest drafts.
type draftStore struct {
	mutex  sync.Mutex
	drafts []*draft
}

// addDraft stops the dry run of the previous draft, which bounds the memory of dry runs.
func (s *draftStore) addDraft(d *draft) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.drafts) > 0 {
		s.drafts[len(s.drafts)-1].stop(errDryRunReplaced)
	}
	s.drafts = append(s.drafts, d)
	s.drafts = slices.Delete(s.drafts, 0, max(0, len(s.drafts)-maxDrafts))
}

func (s *draftStore) findDraft(id string) (*draft, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, d := range s.drafts {
		if d.id == id {
			return d, nil
		}
	}
	return nil, newNotFoundError(errors.New("the console no longer has this dry run; start a new replay"))
}

// createDraft validates form against the state, and starts its dry run.
func (c *Console) createDraft(ctx context.Context, form replayForm) (*draft, error) {
	request, err := form.parse()
	if err != nil {
		return nil, err
	}
	current, err := c.connection.getSession()
	if err != nil {
		return nil, err
	}
	p, err := current.PreviewRun(ctx, request.runID, request.spec)
	if err != nil {
		return nil, err
	}
	if p.Existing != nil {
		return nil, config.Invalid("run id", "run %s exists already; choose another id", request.runID)
	}
	p.Estimate = nil // the dry run has the exact count
	dryRunCtx, stop := context.WithCancelCause(c.tasks.ctx)
	d := &draft{
		replayRequest: request,
		id:            strings.ToLower(rand.Text()[:10]),
		form:          form,
		target:        current.DescribeTarget(request.spec),
		preview:       p,
		stop:          stop,
	}
	c.drafts.addDraft(d)
	admitted := make(chan error, 1)
	c.tasks.start(func(context.Context) { c.executeDryRun(dryRunCtx, d, admitted) })
	// Any other error may not apply to the service, so the dry run's page shows it, and offers the service's dry run.
	if invalid, isInvalid := errors.AsType[*config.Error](<-admitted); isInvalid && strings.HasPrefix(invalid.Key, scopesPrefix) {
		return nil, invalid
	}
	return d, nil
}

// executeDryRun is `replayctl run --dry-run --sample`, because the service's dry runs store no records.
// It sends nil to admitted when the run starts, or else the error that refused it.
func (c *Console) executeDryRun(ctx context.Context, d *draft, admitted chan<- error) {
	hasStarted := false
	var samples []display.Record
	addSample := func(record *kgo.Record) {
		sample := display.NewRecord(record)
		samples = append(samples, display.Record{Key: sample.Key, Headers: sample.Headers, Value: text.Truncate(sample.Value, maxValueBytes)})
	}
	runner := c.deps.NewForegroundRunner(control.ForegroundOptions{Sampler: dryrun.Sampler{Count: sampleCount, Receive: addSample}})
	runner.OnExisting = func(*schema.Run) {} // the id is random
	runner.OnStart = func(view *state.View, _ string) {
		d.updateDryRun(func(status *dryRunStatus) { status.view = view })
		hasStarted = true
		admitted <- nil
	}
	result, err := runner.Run(ctx, d.formatDryRunID(), d.newDryRunSpec())
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	d.updateDryRun(func(status *dryRunStatus) {
		*status = dryRunStatus{result: result, samples: samples, err: err, isOnService: status.isOnService}
	})
	if !hasStarted {
		admitted <- err
	}
}
