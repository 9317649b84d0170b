package client

import (
	"cmp"
	"fmt"

	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/schema"
)

// findLatestExport returns the record of the last process of an export with this run id, or nil.
func (c *Client) findLatestExport(runID string) *schema.Export {
	exports := c.View.ListExports(runID)
	if len(exports) == 0 {
		return nil
	}
	return exports[len(exports)-1]
}

// findRunByID returns the run with this id, or else the refusal, or else the latest export, or nil.
func (c *Client) findRunByID(id string) *schema.Run {
	if run := c.View.FindRun(id); run != nil {
		return run
	}
	if export := c.findLatestExport(id); export != nil {
		return convertExport(export)
	}
	return nil
}

func convertExport(export *schema.Export) *schema.Run {
	return &schema.Run{
		ID:         export.RunID,
		Owner:      schema.Foreground,
		State:      export.State,
		IsExport:   true,
		Submission: export.Submission,
		RetryOf:    export.RetryOf,
		CreatedAt:  export.CreatedAt,
	}
}

// listExportReports returns a report for each export, however many processes it had, in no order.
func (c *Client) listExportReports() (reports []*report.Report) {
	for _, runID := range c.View.ListExportIDs() {
		reports = append(reports, c.buildExportReports(runID)...)
	}
	return reports
}

// buildExportReports is listExportReports for the exports with one run id.
func (c *Client) buildExportReports(runID string) (reports []*report.Report) {
	latestByCreation := map[int64]*schema.Export{}
	for _, export := range c.View.ListExports(runID) {
		latestByCreation[export.CreatedAt.UnixNano()] = export
	}
	for _, export := range latestByCreation {
		reports = append(reports, report.BuildFromExport(export))
	}
	return reports
}

// newExportError explains why action cannot be applied to the export with runID.
func (c *Client) newExportError(action, runID string) error {
	export := cmp.Or(c.findLatestExport(runID), new(schema.Export))
	return fmt.Errorf("cannot %s run %s: it is an export to %s, whose state is not in Kafka; on the machine of %s, its `replayctl run` command continues it or prints its result and directory",
		action, runID, cmp.Or(export.Output, export.Endpoint), cmp.Or(export.Sender.String(), "its sender"))
}
