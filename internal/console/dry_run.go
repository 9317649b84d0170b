package console

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// dryRunContent is the content of the page "dry_run".
type dryRunContent struct {
	DraftID, Path string
	RunID, Target string
	// IsSubmitted is set once the run exists.
	IsSubmitted bool
	Command     string
	// Spec is the text of the file that Command names, or "".
	Spec    string
	Preview display.Fields
	// HasOverlaps is set if Preview names earlier runs.
	HasOverlaps bool

	// Report is nil until the dry run has started.
	Report      *report.Report
	IsOnService bool
	// IsComplete is set if the dry run has read its whole source. Otherwise it is in progress, or Error says why it ended.
	IsComplete bool
	Error      string
	Counters   *counterTables
	Results    display.Fields
	Samples    []display.Record
	// Rate is zero unless the service's is known and limited. EstimatedSeconds is the duration at that rate.
	Rate             int64
	EstimatedSeconds float64
}

// draftRequest is a request whose path names a draft.
type draftRequest struct {
	*session
	draft *draft
}

func (c *Console) findDraft(r *http.Request) (*draftRequest, error) {
	d, err := c.drafts.findDraft(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	current, err := c.connection.getSession()
	return &draftRequest{session: current, draft: d}, err
}

// describeDryRun returns the content that depends on the dry run's progress.
func (r *draftRequest) describeDryRun() *dryRunContent {
	status := r.draft.getDryRun()
	dryRunID := r.draft.formatDryRunID()
	content := &dryRunContent{IsOnService: status.isOnService}
	switch {
	case status.isOnService:
		content.Report = r.GetReport(dryRunID)
	case status.err != nil:
		content.Error = status.err.Error()
		return content
	case status.view != nil:
		if run := status.view.FindRun(dryRunID); run != nil {
			content.Report = report.Build(status.view, run, 0)
		}
		return content // the samples are not stored yet
	default:
		content.Report = status.result
		content.Samples = status.samples
	}
	if content.Report == nil || !content.Report.State.IsEnded() {
		return content
	}
	switch content.Report.State {
	case schema.Succeeded, schema.Partial:
		content.IsComplete = true
	default:
		content.Error = cmp.Or(content.Report.Error, errDryRunStopped.Error())
	}
	return content
}

func (c *Console) showDryRun(r *http.Request) (*page, error) {
	request, err := c.findDraft(r)
	if err != nil {
		return nil, err
	}
	d := request.draft
	content := request.describeDryRun()
	content.DraftID = d.id
	content.Path = d.formatPath()
	content.RunID = d.runID
	content.Target = d.target
	content.IsSubmitted = state.RunKeys(d.runID).Record().Exists(request.View)
	content.Command = c.formatCommand(d.arguments)
	content.Spec = d.form.get(specField)
	content.Preview = display.DescribePreview(d.spec, d.target, d.preview)
	content.HasOverlaps = len(d.preview.Overlaps) > 0
	if content.Report != nil && content.Error == "" {
		content.Counters = newCounterTables(content.Report)
		content.Results = describeResults(content.Report)
		content.Rate = getRateLimit(d.preview.Rate)
		if content.Rate > 0 {
			content.EstimatedSeconds = float64(content.Report.Events.Delivered) / float64(content.Rate)
		}
	}
	isInProgress := !content.IsComplete && content.Error == ""
	return &page{template: "dry_run", Title: "Dry run", Section: "new", IsLive: isInProgress, Content: content}, nil
}

func (c *Console) formatCommand(arguments []string) string {
	words := slices.Concat([]string{"replayctl", "create", "replay"}, arguments)
	if c.options.SettingsFile != "" {
		words = append(words, "--config", c.options.SettingsFile)
	}
	return display.FormatShellCommand(words)
}

func (c *Console) stopDryRun(r *http.Request) (*page, error) {
	d, err := c.drafts.findDraft(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	d.stop(errDryRunStopped)
	return &page{redirect: d.formatPath()}, nil
}

// submitServiceDryRun is for a source or a sink that only the service has the credentials or settings for.
func (c *Console) submitServiceDryRun(r *http.Request) (*page, error) {
	request, err := c.findDraft(r)
	if err != nil {
		return nil, err
	}
	d := request.draft
	d.stop(errDryRunStopped)
	if err := c.submitRun(request, d.formatDryRunID(), d.newDryRunSpec()); err != nil {
		return nil, err
	}
	d.updateDryRun(func(status *dryRunStatus) { status.isOnService = true })
	return &page{redirect: d.formatPath()}, nil
}

func (c *Console) confirmDraft(r *http.Request) (*page, error) {
	request, err := c.findDraft(r)
	if err != nil {
		return nil, err
	}
	if !request.describeDryRun().IsComplete {
		return nil, errors.New("cannot start the replay: its dry run has not completed")
	}
	d := request.draft
	return &page{redirect: formatRunPath(d.runID)}, c.submitRun(request, d.runID, d.spec)
}

func (c *Console) submitRun(request *draftRequest, runID string, spec *config.Spec) error {
	request.draft.submitMutex.Lock()
	defer request.draft.submitMutex.Unlock()
	// The request's context would end when a second click replaces the first.
	_, err := request.WithReason(request.draft.reason).CreateRun(c.tasks.ctx, runID, spec)
	return err
}
