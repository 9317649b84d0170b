package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/preview"
	"github.com/eventreplay/replay/control/report"
)

// maxOverlapsShown is the number of overlapping runs that a preview names.
const maxOverlapsShown = 5

// DescribePreview returns what a user confirms before spec is sent to topic.
func DescribePreview(spec *config.Spec, topic string, p *preview.Preview) (output Fields) {
	if p.Existing != nil {
		output.Add("existing run", p.Existing.ID)
	}
	output.Add("source", spec.SourceConfig.URL())
	output.Add("from", spec.SourceConfig.Scopes.TimeRange.Start)
	output.Add("to", spec.SourceConfig.Scopes.TimeRange.End)
	addSelectionFields(&output, spec)
	output.Add("topic", topic)
	output.Add("rate", formatPreviewRate(p.Rate))
	if p.Estimate != nil {
		output.Add("estimate", formatEstimate(p.Estimate, p.Rate))
	}
	output.Add("suppression lists", formatSuppressionLists(p))
	if p.IsNewNamespace {
		output.Add("namespace", fmt.Sprintf("%s (new: it has no earlier runs to compare with)", p.Namespace))
	} else {
		output.Add("namespace", string(p.Namespace))
	}
	addOverlapFields(&output, p.Overlaps)
	return output
}

func formatPreviewRate(rate config.Rate) string {
	switch rate {
	case 0:
		return "the sink's default"
	case config.Unlimited:
		return rate.String()
	}
	return fmt.Sprintf("%s events per second", rate)
}

// formatEstimate includes the duration if rate is known and limited.
func formatEstimate(estimate *preview.Estimate, rate config.Rate) string {
	qualifier := "about"
	if estimate.IsUpperBound {
		qualifier = "up to about"
	}
	formatted := fmt.Sprintf("%s %d events", qualifier, estimate.EventCount)
	if rate != 0 && rate != config.Unlimited {
		formatted += ", which take " + FormatSeconds(float64(estimate.EventCount)/float64(rate))
	}
	if unknownCount := estimate.ObjectCount - estimate.KnownObjectCount; unknownCount > 0 {
		formatted += fmt.Sprintf("; %d of %d objects are not counted", unknownCount, estimate.ObjectCount)
	}
	return formatted
}

func formatSuppressionLists(p *preview.Preview) string {
	if !p.Suppresses {
		return "none"
	}
	return cmp.Or(strings.Join(p.SuppressionLists, ", "), "those of the service")
}

// addOverlapFields names the latest of overlaps.
func addOverlapFields(output *Fields, overlaps []*report.Report) {
	if len(overlaps) == 0 {
		output.Add("overlaps", "no earlier run")
	}
	omittedCount := max(0, len(overlaps)-maxOverlapsShown)
	for _, r := range slices.Backward(overlaps[omittedCount:]) {
		output.Add("overlaps", fmt.Sprintf("run %s of %s: %s, %d delivered to %s",
			r.RunID, FormatTime(r.CreatedAt), r.State, r.Events.Delivered, FormatRouting(&r.Spec.SourceConfig.Scopes)))
	}
	if omittedCount > 0 {
		output.Add("overlaps", fmt.Sprintf("%d older runs", omittedCount))
	}
}
