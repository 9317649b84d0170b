package client

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
)

// RunIndex answers repeated queries over many runs. It decodes only the runs that have changed
// since the last query, and those that a query returns. It is safe for concurrent use.
type RunIndex struct {
	client *Client

	mutex  sync.Mutex
	groups map[indexKey]indexGroup
	// entries holds those of all groups, newest first.
	entries []*indexEntry
}

type indexKey struct {
	runID    string
	isExport bool
}

// indexGroup holds the entry of a run, or those of the exports with one run id.
type indexGroup struct {
	version int64
	entries []*indexEntry
	// dependsOnTime is set if a heartbeat can time out, which changes the state with no new version.
	dependsOnTime bool
}

// indexEntry is immutable.
type indexEntry struct {
	indexKey
	state     schema.State
	createdAt time.Time
	// searchText is in lower case.
	searchText string
}

// RunQuery selects a page of runs and exports.
type RunQuery struct {
	// State is "" for every state.
	State schema.State
	// Each word of Search must occur in the id, source, routing, submitter or reason, in any case.
	Search        string
	Offset, Limit int
}

// RunPage is the answer to a [RunQuery].
type RunPage struct {
	// Reports is newest first, without failed objects.
	Reports []*report.Report
	// MatchCount counts the runs on all pages. StateCounts counts those that match Search, by state.
	MatchCount  int
	StateCounts map[schema.State]int
}

// NewRunIndex returns an index of the client's runs. Its first query decodes all of them.
func (c *Client) NewRunIndex() *RunIndex {
	return &RunIndex{client: c, groups: map[indexKey]indexGroup{}}
}

// FindRuns answers query from the current state.
func (x *RunIndex) FindRuns(query RunQuery) *RunPage {
	words := strings.Fields(strings.ToLower(query.Search))
	page := &RunPage{StateCounts: map[schema.State]int{}}
	for _, entry := range x.updateEntries() {
		if !entry.containsAll(words) {
			continue
		}
		page.StateCounts[entry.state]++
		if query.State != "" && entry.state != query.State {
			continue
		}
		page.MatchCount++
		if page.MatchCount <= query.Offset || len(page.Reports) >= query.Limit {
			continue
		}
		for _, r := range x.buildReports(entry.indexKey) {
			if !entry.isExport || r.CreatedAt.Equal(entry.createdAt) {
				page.Reports = append(page.Reports, r)
			}
		}
	}
	return page
}

func (e *indexEntry) containsAll(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(e.searchText, word) })
}

// updateEntries returns x.entries, which a later call replaces and does not change.
func (x *RunIndex) updateEntries() []*indexEntry {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	hasChanged := false
	for _, current := range x.client.View.ListRunVersions() {
		key := indexKey{runID: current.RunID, isExport: current.IsExport}
		known, isKnown := x.groups[key]
		if isKnown && known.version == current.Version && !known.dependsOnTime {
			continue
		}
		group := x.buildGroup(key, current)
		if slices.EqualFunc(known.entries, group.entries, func(a, b *indexEntry) bool { return *a == *b }) {
			group.entries = known.entries
		} else {
			hasChanged = true
		}
		x.groups[key] = group
	}
	if hasChanged {
		x.sortEntries()
	}
	return x.entries
}

func (x *RunIndex) sortEntries() {
	x.entries = make([]*indexEntry, 0, len(x.groups))
	for _, group := range x.groups {
		x.entries = append(x.entries, group.entries...)
	}
	slices.SortFunc(x.entries, func(a, b *indexEntry) int {
		return cmp.Or(b.createdAt.Compare(a.createdAt), cmp.Compare(b.runID, a.runID))
	})
}

func (x *RunIndex) buildGroup(key indexKey, current state.RunVersion) indexGroup {
	group := indexGroup{version: current.Version}
	for _, r := range x.buildReports(key) {
		searched := []string{r.RunID, r.Source, r.SubmittedBy.String(), r.Reason}
		if r.Spec != nil {
			searched = append(searched, display.FormatRouting(&r.Spec.SourceConfig.Scopes))
		}
		searchText := strings.ToLower(strings.Join(searched, "\n"))
		group.entries = append(group.entries, &indexEntry{indexKey: key, state: r.State, createdAt: r.CreatedAt, searchText: searchText})
		if r.Owner == schema.Foreground && !r.State.IsEnded() {
			group.dependsOnTime = true
		}
	}
	return group
}

func (x *RunIndex) buildReports(key indexKey) []*report.Report {
	if key.isExport {
		return x.client.buildExportReports(key.runID)
	}
	run := x.client.View.FindRun(key.runID)
	if run == nil {
		return nil
	}
	return []*report.Report{report.Build(x.client.View, run, 0)}
}
