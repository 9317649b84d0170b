package console

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
)

const (
	maxFailedObjectsShown = 20
	rejectsTimeout        = 30 * time.Second
)

// runContent is the content of each page of a run. Only that page's fields are set.
type runContent struct {
	Report   *report.Report
	Tabs     []link
	Commands []command.Type
	// CanCopy is set if the run's spec can start a new run.
	CanCopy   bool
	RetriedBy string

	// RateLimit is in events per second, or zero for none.
	RateLimit  int64
	Counters   *counterTables
	Throughput *chart
	// HasUnsampledTime is set if part of Throughput is an average.
	HasUnsampledTime    bool
	Definition, Results display.Fields

	History []schema.HistoryEntry
	Spec    string
	Rejects []producer.RejectEntry
	Pager   pager
	Tail    tailSnapshot
	// Err is why the rejects cannot be read.
	Err error
}

// runRequest is a request whose path names a run.
type runRequest struct {
	*session
	run     *schema.Run
	content *runContent
}

func (c *Console) findRun(r *http.Request) (*runRequest, error) {
	current, err := c.connection.getSession()
	if err != nil {
		return nil, err
	}
	run, err := current.FindRun(r.PathValue("id"))
	if invalid, isInvalid := errors.AsType[*config.Error](err); isInvalid {
		return nil, newNotFoundError(errors.New(invalid.Cause))
	}
	if err != nil {
		return nil, err
	}
	content := &runContent{Report: c.restrictReport(current.GetReport(run.ID)), RetriedBy: run.RetriedBy}
	if !c.options.IsReadOnly {
		content.Commands = current.ListCommands(run)
		content.CanCopy = content.Report.Spec != nil
	}
	return &runRequest{session: current, run: run, content: content}, nil
}

// newRunPage returns the page of one tab, whose name is that of its template.
func (c *Console) newRunPage(request *runRequest, tab string) *page {
	runReport := request.content.Report
	addTab := func(name, label, suffix string, count int) {
		entry := link{Label: label, URL: formatRunPath(runReport.RunID) + suffix, Count: count, IsCurrent: name == tab}
		request.content.Tabs = append(request.content.Tabs, entry)
	}
	addTab("overview", "Overview", "", 0)
	if !c.options.IsReadOnly {
		addTab("tail", "Records", "/tail", 0)
		addTab("rejects", "Rejects", "/rejects", int(runReport.Events.Rejected))
	}
	addTab("history", "History", "/history", 0)
	addTab("spec", "Spec", "/spec", 0)
	return &page{template: tab, Title: runReport.RunID, Section: "runs", IsLive: true, Content: request.content}
}

func (c *Console) showOverview(r *http.Request) (*page, error) {
	request, err := c.findRun(r)
	if err != nil {
		return nil, err
	}
	content := request.content
	runReport := content.Report
	content.RateLimit = getRateLimit(runReport.Rate)
	content.Counters = newCounterTables(runReport)
	content.Definition = display.DescribeDefinition(runReport)
	content.Results = describeResults(runReport)
	if !runReport.StartedAt.IsZero() {
		samples := c.throughput.listSamples(runReport, time.Now())
		content.Throughput = newThroughputChart(samples)
		content.HasUnsampledTime = samples[1].at.Sub(samples[0].at) > 3*sampleInterval
	}
	return c.newRunPage(request, "overview"), nil
}

// getRateLimit returns zero if rate is unknown or unlimited.
func getRateLimit(rate config.Rate) int64 {
	if rate == config.Unlimited {
		return 0
	}
	return int64(rate)
}

// describeResults names only the first failed objects.
func describeResults(r *report.Report) display.Fields {
	shortened := *r
	shortened.FailedObjects = r.FailedObjects[:min(len(r.FailedObjects), maxFailedObjectsShown)]
	return display.DescribeResults(&shortened)
}

func (c *Console) showHistory(r *http.Request) (*page, error) {
	request, err := c.findRun(r)
	if err != nil {
		return nil, err
	}
	history := request.ListHistory(request.run)
	if c.options.IsReadOnly {
		for i := range history {
			history[i].Error = report.HideText(history[i].Error)
		}
	}
	request.content.History = history
	return c.newRunPage(request, "history"), nil
}

func (c *Console) showSpec(r *http.Request) (*page, error) {
	request, err := c.findRun(r)
	if err != nil {
		return nil, err
	}
	if spec := request.content.Report.Spec; spec != nil {
		request.content.Spec, err = formatSpec(spec)
	}
	return c.newRunPage(request, "spec"), err
}

func (c *Console) showRejects(r *http.Request) (*page, error) {
	request, err := c.findRun(r)
	if err != nil {
		return nil, err
	}
	content := request.content
	content.Pager = newPager(r.URL, int(content.Report.Events.Rejected))
	ctx, cancel := context.WithTimeout(r.Context(), rejectsTimeout)
	defer cancel()
	rowNumber := 0
	for reject, err := range request.ReadRejects(ctx, request.run) {
		if err != nil {
			content.Err = err
			break
		}
		rowNumber++
		if rowNumber >= content.Pager.First {
			content.Rejects = append(content.Rejects, reject)
		}
		if rowNumber >= content.Pager.Last {
			break
		}
	}
	result := c.newRunPage(request, "rejects")
	result.IsLive = false // each request reads the rejects topic
	return result, nil
}

// countRow is a count with its fraction of the table's total.
type countRow struct {
	Name  string
	Count int64
	Share float64
}

// counterTables holds a run's counters. WriteKeys and EventNames are set only for a dry run.
type counterTables struct {
	Outcomes, Reasons, WriteKeys, EventNames []countRow
}

func newCountRow(name string, count, total int64) countRow {
	return countRow{Name: name, Count: count, Share: float64(count) / float64(max(1, total))}
}

// listCountRows returns the highest count first.
func listCountRows(counts map[string]int64, total int64) (rows []countRow) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		rows = append(rows, newCountRow(name, counts[name], total))
	}
	slices.SortStableFunc(rows, func(a, b countRow) int { return cmp.Compare(b.Count, a.Count) })
	return rows
}

func newCounterTables(r *report.Report) *counterTables {
	events := r.Events
	deliveredName := "delivered"
	if r.DryRun {
		deliveredName = "would deliver"
	}
	tables := &counterTables{
		Outcomes: []countRow{
			newCountRow(deliveredName, events.Delivered, events.Read),
			newCountRow("filtered", events.Filtered, events.Read),
			newCountRow("suppressed", events.Suppressed, events.Read),
			newCountRow("duplicate", events.Duplicate, events.Read),
			newCountRow("rejected", events.Rejected, events.Read),
		},
		Reasons: listCountRows(r.Reasons, events.Read),
	}
	if stats := r.DryRunStats; stats != nil {
		tables.WriteKeys = listCountRows(stats.WriteKeys, events.Delivered)
		tables.EventNames = listCountRows(stats.Events, events.Delivered)
	}
	return tables
}
