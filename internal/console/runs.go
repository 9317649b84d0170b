package console

import (
	"net/http"
	"strings"

	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/schema"
)

var filterStates = []schema.State{
	schema.Running, schema.Queued, schema.Paused, schema.Succeeded, schema.Partial, schema.Failed, schema.Cancelled, schema.Invalid,
}

// runsContent is the content of the page "runs".
type runsContent struct {
	Query   client.RunQuery
	Filters []link
	Reports []*report.Report
	Pager   pager
}

func (c *Console) showRuns(r *http.Request) (*page, error) {
	current, err := c.connection.getSession()
	if err != nil {
		return nil, err
	}
	parameters := r.URL.Query()
	query := client.RunQuery{
		State:  schema.State(parameters.Get("state")),
		Search: strings.TrimSpace(parameters.Get("q")),
		Offset: parseOffset(parameters),
		Limit:  pageSize,
	}
	found := current.index.FindRuns(query)
	content := &runsContent{Query: query, Filters: listStateFilters(query, found.StateCounts), Pager: newPager(r.URL, found.MatchCount)}
	for _, runReport := range found.Reports {
		content.Reports = append(content.Reports, c.restrictReport(runReport))
	}
	return &page{template: "runs", Title: "Runs", Section: "runs", IsLive: true, Content: content}, nil
}

// restrictReport must be applied to every report of a page that a read-only console serves.
func (c *Console) restrictReport(r *report.Report) *report.Report {
	if c.options.IsReadOnly {
		return r.OmitEventData()
	}
	return r
}

// listStateFilters omits the states without runs, unless one is selected.
func listStateFilters(query client.RunQuery, counts map[schema.State]int) []link {
	newFilter := func(label string, state schema.State) link {
		target := formatLink("/", map[string]string{"state": string(state), "q": query.Search})
		return link{Label: label, URL: target, Count: counts[state], IsCurrent: state == query.State}
	}
	filters := []link{newFilter("all", "")}
	for _, state := range filterStates {
		filters[0].Count += counts[state]
		if counts[state] > 0 || state == query.State {
			filters = append(filters, newFilter(string(state), state))
		}
	}
	return filters
}
