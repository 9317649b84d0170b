package e2e

import (
	"slices"
	"testing"

	"github.com/eventreplay/replay/test/harness"
)

func TestUrgentRun_StartsBesideBackfillThatBlocksTheQueue(t *testing.T) {
	d := newDeployment(t)
	d.StartLeader()
	d.Submit("backfill", harness.S3Spec(d.Upload(generateArchive(t))).Set("rate", 1))
	queued := d.Submit("queued", harness.S3Spec(d.Upload(writeTwoPages(t))))
	if queued.State != "queued" || !slices.Equal(queued.BlockedBy, []string{"backfill"}) {
		t.Errorf("the second run is %+v, expected it queued behind backfill", queued)
	}
	expectStdout(t, d.RunCtl("status", "queued"), "waiting on queue, behind run backfill")

	runUrgently := func() {
		spec := d.WriteYAML(harness.S3Spec(d.Upload(writeTwoPages(t))))
		d.RunCtl("create", "replay", "-f", spec, "--urgent", "--wait").ExpectExitCode(0)
	}
	runUrgently()
	d.RunCtl("pause", "backfill").ExpectExitCode(0)
	runUrgently()
	expectStdout(t, d.RunCtl("list"), "queue, behind run backfill")
	d.RunCtl("cancel", "backfill").ExpectExitCode(0)
	d.WaitForSuccess("queued")
}
