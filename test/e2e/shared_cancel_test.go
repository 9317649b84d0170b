package e2e

import (
	"testing"

	"github.com/eventreplay/replay/test/harness"
)

func TestCancel_DeletesLimitsOfSharedRun(t *testing.T) {
	d := newDeployment(t)
	d.StartLeader()
	d.Submit("cancelled", harness.S3Spec(d.Upload(generateArchive(t))).Set("order", "none").Set("rate", 20))
	d.WaitForProgress(5)
	d.RunCtl("cancel", "cancelled").ExpectExitCode(0)
	d.WaitUntil("the tombstone of the run's limits", func() bool {
		isDeleted := false
		for record := range d.Records(d.Namespace + ".state") {
			if record.Key == "shared:cancelled" {
				isDeleted = record.Value == ""
			}
		}
		return isDeleted
	})
	result := d.GetStatus("cancelled")
	if sentCount := d.CountRecords(d.Topic); result.State != "cancelled" || result.Events.Delivered != sentCount {
		t.Errorf("the run is %+v, expected a cancelled run with %d delivered events", result, sentCount)
	}
}
