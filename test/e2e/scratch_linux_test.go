package e2e

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
)

// RLIMIT_FSIZE simulates a full disk, which would otherwise require root.
func TestSort_ReportsFullDiskAndResumes(t *testing.T) {
	d := newDeployment(t)
	dir := harness.GenerateArchive(t, sample.Options{Events: 1800, PadTo: 50_000, Files: 6, Seed: 1, Shuffle: true, DuplicateFraction: 0.05})
	proxy := harness.NewProxy(t, d.Store.Endpoint())
	d.Env["AWS_ENDPOINT_URL"] = proxy.Endpoint()
	args := []string{"run", "s3://" + d.Upload(dir) + "/events/", "--dedupe", "--replay-id", "full", "--yes", "--json"}

	proxy.SetBandwidth(1 << 20) // nothing spills before the limit is set
	sizeLimited := d.Start("replayctl", args...)
	harness.RequireNoError(t, unix.Prlimit(sizeLimited.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: 1 << 20}, nil))
	proxy.SetBandwidth(0)
	got := sizeLimited.ExpectExitCode(1).ExpectOutput(d.ScratchDir, "file too large", "resume", "--order archive").ParseRun()
	if got.State != "failed" {
		t.Errorf("got %+v, expected a failed run", got)
	}
	expectNothingSent(t, d)

	result := d.RunCtl(args...).ExpectExitCode(0).ParseRun()
	d.Verify(result, dir, oracle.Replay{Order: oracle.Received, Dedupe: true})
	if remaining, err := os.ReadDir(d.ScratchDir); err != nil || len(remaining) > 0 {
		t.Errorf("the scratch directory contains %v (%v), expected nothing", remaining, err)
	}
}
