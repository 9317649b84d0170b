package harness

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/eventreplay/replay/test/oracle"
)

// Run is a run as replayctl prints it with --json.
type Run struct {
	ID            string           `json:"run_id"`
	Workflow      string           `json:"workflow_name"`
	State         string           `json:"state"`
	Error         string           `json:"error"`
	Events        oracle.Counters  `json:"events"`
	Objects       Objects          `json:"objects"`
	Pruned        Pruned           `json:"pruned"`
	Reasons       map[string]int64 `json:"reasons"`
	WaitingOn     string           `json:"waiting_on"`
	BlockedBy     []string         `json:"blocked_by"`
	FailedObjects []struct {
		Object string `json:"object"`
		Error  string `json:"error"`
	} `json:"failed_objects"`
}

// Objects is a run's count of objects.
type Objects struct {
	Matched   int64 `json:"matched"`
	Done      int64 `json:"done"`
	Skipped   int64 `json:"skipped"`
	Failed    int64 `json:"failed"`
	Remaining int64 `json:"remaining"`
}

// Pruned counts what a run did not read.
type Pruned struct {
	Objects int64 `json:"objects"`
	Bytes   int64 `json:"bytes"`
	Events  int64 `json:"events"`
}

// Ended reports whether the run is in a final state.
func (r Run) Ended() bool { return !slices.Contains([]string{"queued", "running", "paused"}, r.State) }

// ParseRun parses the run that the program printed, and fails the test if its counters are inconsistent.
func (p *Program) ParseRun() Run {
	p.d.t.Helper()
	var run Run
	p.decodeStdout(&run)
	events := run.Events
	if sum := events.Delivered + events.Filtered + events.Suppressed + events.Duplicate + events.Rejected; sum != events.Read {
		p.d.t.Errorf("the event counters sum to %d, expected the number read: %+v", sum, events)
	}
	objects := run.Objects
	if sum := objects.Done + objects.Skipped + objects.Failed + objects.Remaining; sum != objects.Matched {
		p.d.t.Errorf("the object counters sum to %d, expected the number matched: %+v", sum, objects)
	}
	return run
}

func (p *Program) decodeStdout(target any) {
	p.d.t.Helper()
	if err := json.Unmarshal([]byte(p.Stdout()), target); err != nil {
		p.d.t.Fatalf("stdout is not one JSON value of type %T: %v\n%s", target, err, p)
	}
}

// Submit submits a spec to the service under a run id, and returns once a leader has accepted it.
func (d *Deployment) Submit(id string, spec Document) Run {
	d.t.Helper()
	return d.RunCtl("create", "replay", "-f", d.WriteYAML(spec), "--replay-id", id, "--json").ExpectExitCode(0).ParseRun()
}

// WaitForSuccess returns a run once it has succeeded, and ends the test on any other outcome.
func (d *Deployment) WaitForSuccess(id string) Run {
	d.t.Helper()
	return d.RunCtl("wait", id, "--json").ExpectExitCode(0).ParseRun()
}

// GetStatus returns a run's current status.
func (d *Deployment) GetStatus(id string) Run {
	d.t.Helper()
	return d.RunCtl("status", id, "--json").ExpectExitCode(0).ParseRun()
}

// List returns all runs.
func (d *Deployment) List() (runs []Run) {
	d.t.Helper()
	d.RunCtl("list", "--json").ExpectExitCode(0).decodeStdout(&runs)
	return runs
}

// WaitForState returns a run once it is listed in the given state. It ends the test if the run ends in another.
func (d *Deployment) WaitForState(id, state string) (run Run) {
	d.t.Helper()
	d.WaitUntil("run "+id+" to be "+state, func() bool {
		runs := d.List()
		i := slices.IndexFunc(runs, func(r Run) bool { return r.ID == id })
		if i < 0 {
			return false
		}
		run = runs[i]
		if run.Ended() && run.State != state {
			d.t.Fatalf("run %s ended as %s, expected %s: %+v", id, run.State, state, run)
		}
		return run.State == state
	})
	return run
}

// Expect returns the oracle's prediction for a replay of dir onto the ingest topic. The order is archive unless replay names one.
func (d *Deployment) Expect(dir string, replay oracle.Replay) *oracle.Expectation {
	d.t.Helper()
	replay.Partitions = d.Partitions
	if replay.Order == "" {
		replay.Order = oracle.Archive
	}
	expectation, err := oracle.Expect(dir, replay)
	RequireNoError(d.t, err)
	return expectation
}

// Verify fails the test unless the whole ingest topic, and the run's counters, are what the oracle expects.
func (d *Deployment) Verify(run Run, dir string, replay oracle.Replay) {
	d.t.Helper()
	replay.RunID = run.ID
	expectation := d.Expect(dir, replay)
	if expectation.Counters.Delivered == 0 {
		d.t.Fatalf("the oracle expects no record, so the check would prove nothing")
	}
	if run.Events != expectation.Counters {
		d.t.Errorf("the counters are %+v, expected %+v", run.Events, expectation.Counters)
	}
	if err := expectation.Check(d.Records(d.Topic)); err != nil {
		d.t.Errorf("the topic differs from the oracle's expectation:\n\t%s", strings.ReplaceAll(err.Error(), "\n", "\n\t"))
	}
}
