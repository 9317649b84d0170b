package report

import (
	"fmt"

	"github.com/eventreplay/replay/internal/schema"
)

// describeNoEvents returns why a partial run read no event, or "" for any other run.
func (r *Report) describeNoEvents() string {
	if r.State != schema.Partial || r.Events.Read > 0 {
		return ""
	}
	objects := r.Objects
	switch {
	case r.PendingFailures != nil && *r.PendingFailures == 0:
		return "no failed event is pending"
	case objects.Failed > 0:
		return fmt.Sprintf("%d of %d objects failed before their first event", objects.Failed, objects.Matched)
	case r.Ranges != nil:
		return "the topic holds no committed record in the range; check --from and --to, whose times refer to record timestamps"
	case objects.Matched == 0:
		return "no object of the source is in scope"
	case objects.Skipped == objects.Matched:
		return "every matched object was skipped as a marker, hidden, sidecar or uncommitted file; to read one, name it or its directory in the source"
	case objects.Skipped > 0:
		return fmt.Sprintf("%d objects were skipped as marker, hidden, sidecar or uncommitted files, and the other %d hold no events", objects.Skipped, objects.Done)
	}
	return "the matched objects hold no events"
}
