package display

import (
	"fmt"
	"strings"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/eventjson"
)

// formatMapping returns each path of mapping as --map takes it.
func formatMapping(mapping config.Mapping) string {
	var assignments []string
	for field := range eventjson.FieldCount {
		for _, path := range mapping.GetPaths(field) {
			assignments = append(assignments, fmt.Sprintf("%s=%s", field, path))
		}
	}
	return strings.Join(assignments, " ")
}

// addMissingFields describes the events that lacked a field, whether they were delivered or rejected.
func addMissingFields(s *Fields, r *report.Report) {
	if r.UndatedCount > 0 {
		consequence := "got the run's time as receivedAt"
		if !r.Mapping.IsZero() || r.Payload.IsRaw() {
			consequence = "have the run's time in the order and in exports"
		}
		s.Add("undated", fmt.Sprintf("%d events had no time, and %s", r.UndatedCount, consequence))
	}
	if r.WithoutIDCount > 0 {
		s.Add("without id", fmt.Sprintf("%d events had no message id, so dedupe did not compare them", r.WithoutIDCount))
	}
	if r.WithoutUserCount > 0 {
		s.Add("without user", fmt.Sprintf("%d events had no user id, so the suppression lists did not apply to them", r.WithoutUserCount))
	}
	if hint := r.MissingField; hint != nil {
		s.Add("missing field", hint.DescribeEvent())
		s.Add("to fix", hint.Fix)
	}
	s.Add("not JSON", r.PayloadHint)
}
