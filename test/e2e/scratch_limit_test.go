package e2e

import (
	"testing"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
)

func TestSort_FailsAtScratchLimitAndResumes(t *testing.T) {
	d := newDeployment(t)
	dir := harness.GenerateArchive(t, sample.Options{Events: 1800, PadTo: 50_000, Files: 4, Seed: 1, Shuffle: true})
	args := []string{"run", dir + "/events/", "--order", "received", "--replay-id", "limited", "--yes", "--json"}

	d.Env["REPLAY_SCRATCH_LIMIT"] = "16Ki"
	d.RunCtl(args...).ExpectExitCode(1).ExpectOutput("exceed scratchLimit (16 KiB)", "raise scratchLimit", "resume")
	expectNothingSent(t, d)

	d.Env["REPLAY_SCRATCH_LIMIT"] = "1Gi"
	result := d.RunCtl(args...).ExpectExitCode(0).ParseRun()
	d.Verify(result, dir, oracle.Replay{Order: oracle.Received})
}
