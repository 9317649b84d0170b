package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/trace"
)

const (
	maxTracedEvents = 100
	// traceMaxAge outlasts the interval at which a page that is loading asks for the result.
	traceMaxAge = 2 * time.Second
)

// traceContent is the content of the page "trace".
type traceContent struct {
	ID, From, To string
	IsUserID     bool

	IsLoading bool
	Err       error
	// Events is newest first.
	Events       []*trace.Event
	OmittedCount int
	Notes, Gaps  []string
}

func (c *Console) showTrace(r *http.Request) (*page, error) {
	parameters := r.URL.Query()
	content := &traceContent{
		ID:       strings.TrimSpace(parameters.Get("id")),
		From:     strings.TrimSpace(parameters.Get("from")),
		To:       strings.TrimSpace(parameters.Get("to")),
		IsUserID: parameters.Get("by") == "user",
	}
	result := &page{template: "trace", Title: "Trace", Section: "trace", Content: content}
	if content.ID == "" {
		return result, nil
	}
	request := trace.Request{From: content.From, To: content.To, Limit: maxTracedEvents}
	if content.IsUserID {
		request.UserIDs = []string{content.ID}
	} else {
		request.MessageIDs = []string{content.ID}
	}
	ctx, cancel := context.WithTimeout(r.Context(), loadWait)
	defer cancel()
	wait := c.traces.start(fmt.Sprintf("%#v", request), func(ctx context.Context) (*trace.Result, error) {
		return client.TraceEvents(ctx, c.deps.Cluster, c.deps.Settings, c.deps.Metrics, request)
	})
	loaded := wait(ctx)
	content.IsLoading = loaded.IsLoading
	result.IsLive = loaded.IsLoading
	switch {
	case loaded.IsLoading:
	case loaded.Err != nil:
		content.Err = loaded.Err
	default:
		content.Events = slices.Clone(loaded.Value.Events)
		slices.Reverse(content.Events)
		content.OmittedCount = loaded.Value.OmittedCount
		content.Notes = display.ListTraceNotes(loaded.Value)
		content.Gaps = loaded.Value.Gaps
	}
	return result, nil
}
