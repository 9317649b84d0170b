package console

import (
	"fmt"
	"html/template"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/internal/text"
)

// maxValueBytes limits how much of a record or a reject is shown.
const maxValueBytes = 4 << 10

// templateFunctions return plain strings, so that html/template escapes every result.
var templateFunctions = template.FuncMap{
	"escapeControls":       text.EscapeNonPrintable,
	"formatValue":          func(value string) string { return text.EscapeNonPrintable(text.Truncate(value, maxValueBytes)) },
	"splitWords":           func(text string) []string { return strings.Split(text, " ") },
	"formatCount":          humanize.Comma,
	"formatInt":            func(count int) string { return humanize.Comma(int64(count)) },
	"formatRounded":        formatRounded,
	"formatPercent":        formatPercent,
	"formatDuration":       formatDuration,
	"formatTime":           formatTime,
	"formatRunPath":        formatRunPath,
	"formatRouting":        display.FormatRouting,
	"formatSubmitter":      display.FormatSubmitter,
	"formatWait":           display.FormatWait,
	"formatHistoryCommand": display.FormatHistoryCommand,
	"formatHistoryReason":  display.FormatHistoryReason,
	"describeTracedEvent":  display.DescribeTracedEvent,
}

func formatRounded(value float64) string { return humanize.Comma(int64(math.Round(value))) }

// formatPercent rounds down, so that only a finished run shows 100%.
func formatPercent(fraction float64) string { return fmt.Sprintf("%.0f%%", math.Floor(100*fraction)) }

// formatDuration omits the fraction of a second from ten seconds on.
func formatDuration(seconds float64) string {
	if seconds >= 10 {
		seconds = math.Round(seconds)
	}
	return display.FormatSeconds(seconds)
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func formatRunPath(runID string) string { return "/runs/" + url.PathEscape(runID) }

// formatLink returns path with the parameters whose values are not empty.
func formatLink(path string, parameters map[string]string) string {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// link is an entry of a list of tabs or filters.
type link struct {
	Label, URL string
	// Count is shown beside the label, unless it is zero.
	Count     int
	IsCurrent bool
}

// pageSize is the number of rows on a page of runs or rejects.
const pageSize = 50

// pager describes one page of a list.
type pager struct {
	// First and Last are row numbers, from 1.
	First, Last, TotalCount int
	PreviousURL, NextURL    string
}

// parseOffset returns the index of the first row on the page that query names.
func parseOffset(query url.Values) int {
	number, err := strconv.ParseInt(query.Get("page"), 10, 32)
	if err != nil || number < 1 {
		return 0
	}
	return int(number-1) * pageSize
}

func newPager(current *url.URL, totalCount int) pager {
	query := current.Query()
	offset := parseOffset(query)
	formatPageURL := func(offset int) string {
		query.Set("page", strconv.Itoa(offset/pageSize+1))
		return "?" + query.Encode()
	}
	p := pager{First: offset + 1, Last: min(offset+pageSize, totalCount), TotalCount: totalCount}
	if offset > 0 {
		p.PreviousURL = formatPageURL(max(0, min(offset, totalCount)-1))
	}
	if p.Last < totalCount {
		p.NextURL = formatPageURL(p.Last)
	}
	return p
}
