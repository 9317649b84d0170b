package e2e

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eventreplay/replay/test/harness"
)

func TestLeader_DetectsLostStateWithoutGroupOffsets(t *testing.T) {
	d := newDeployment(t)
	replica := d.StartLeader()
	d.Submit("first", harness.S3Spec(d.Upload(writeTwoPages(t))))
	d.WaitForSuccess("first")
	replica.Stop(d.Timeout)
	_, err := d.Admin.DeleteGroup(t.Context(), d.Namespace+".leader") // as its expiry would
	harness.RequireNoError(t, err)
	_, err = d.Admin.DeleteTopic(t.Context(), d.Namespace+".state")
	harness.RequireNoError(t, err)
	d.WaitUntil("the state topic to be deleted", func() bool { return len(d.List()) == 0 })
	d.Start("replayd").ExpectExitCode(2).ExpectOutput("would run again", d.Namespace+".plans")

	// With no command left to repeat, a replica leads, and names the offsets that it cannot read.
	var logStarts kadm.Offsets
	logStarts.AddOffset(d.Namespace+".control", 0, 1, -1)
	deleted, err := d.Admin.DeleteRecords(t.Context(), logStarts)
	harness.RequireNoError(t, err)
	harness.RequireNoError(t, deleted.Error())
	replica = d.StartLeader()
	replica.Stop(d.Timeout)
	replica.ExpectOutput("retention deleted commands before they were applied")
	if sentCount := d.CountRecords(d.Topic); sentCount != 2 {
		t.Errorf("the topic has %d records, expected 2", sentCount)
	}
}
