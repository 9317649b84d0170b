//go:build integration

package e2e

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
	"github.com/eventreplay/replay/test/stack"
)

// aclEntry is one Kafka ACL. A name that ends in * is a prefix.
type aclEntry struct{ resourceType, name, operation string }

var aclRowPattern = regexp.MustCompile("(?m)^\\| (service|admin|viewer) \\| ([a-z-]+) \\| `(.+?)` \\| ([A-Za-z, ]+) \\|")

// readDocumentedACLs returns the ACLs that docs/security.md lists for role, with d's resource names.
// If include is not nil, it selects the ACLs to return.
func readDocumentedACLs(t *testing.T, d *harness.Deployment, role string, include func(aclEntry) bool) (entries []aclEntry) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/security.md")
	harness.RequireNoError(t, err)
	names := strings.NewReplacer(
		"replay.", d.Namespace+".",
		"events.ingest", d.Topic,
		"events.raw", d.Namespace+"-raw",
		"live-pipeline", d.Namespace+"-live",
	)
	for _, row := range aclRowPattern.FindAllStringSubmatch(string(manual), -1) {
		if row[1] != role {
			continue
		}
		for operation := range strings.SplitSeq(row[4], ", ") {
			entry := aclEntry{row[2], names.Replace(row[3]), operation}
			if include == nil || include(entry) {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// grantACLs creates the ACLs for user, and waits until the broker has applied them.
func grantACLs(t *testing.T, d *harness.Deployment, user string, entries ...aclEntry) {
	t.Helper()
	for _, entry := range entries {
		operation, err := kmsg.ParseACLOperation(entry.operation)
		harness.RequireNoError(t, err)
		acl := kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
		name, prefixed := strings.CutSuffix(entry.name, "*")
		if prefixed {
			acl.ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		resourceSetters := map[string]func(...string) *kadm.ACLBuilder{
			"topic":            acl.Topics,
			"group":            acl.Groups,
			"transactional-id": acl.TransactionalIDs,
		}
		resourceSetters[entry.resourceType](name)
		created, err := d.Admin.CreateACLs(t.Context(), acl)
		harness.RequireNoError(t, err)
		harness.RequireNoError(t, created[0].Err)
		d.WaitUntil("the broker to apply the ACL", func() bool {
			known, err := d.Admin.DescribeACLs(t.Context(), acl)
			return err == nil && len(known[0].Described) > 0
		})
	}
}

// deployWithRoles returns a deployment with a protect group and a source topic, and a function that sets its SASL user.
// The ingest topic is outside the namespace, so no prefixed ACL covers it.
func (s *securedBroker) deployWithRoles(t *testing.T) (d *harness.Deployment, switchUser func(user string) *harness.Deployment) {
	d = s.newDeployment(t)
	d.Topic = d.Namespace + "-ingest"
	created, err := d.Admin.CreateTopics(t.Context(), int32(d.Partitions), 1, nil, d.Topic, d.Namespace+"-raw")
	harness.RequireNoError(t, cmp.Or(err, created.Error()))
	d.WaitForStableEnd(d.Topic)
	var start kadm.Offsets
	start.AddOffset(d.Topic, 0, 0, -1)
	harness.RequireNoError(t, d.Admin.CommitAllOffsets(t.Context(), d.Namespace+"-live", start))
	d.Settings.Set("ingest.topic", d.Topic).Set("sources.topics", []string{d.Namespace + "-raw"}).Set("slices", 2).
		Set("archive", harness.Document{"url": t.TempDir(), "flushEvents": 1, "flushInterval": "1s"}).
		Set("ingest.protect", harness.Document{"group": d.Namespace + "-live", "maxLag": 1000})
	return d, func(user string) *harness.Deployment {
		s.useListener(d, stack.SASLListener, nil, newSASLSettings("PLAIN", user, stack.Password))
		return d
	}
}

func (s *securedBroker) testDocumentedACLs(t *testing.T) {
	d, switchUser := s.deployWithRoles(t)
	for _, role := range []string{"service", "admin", "viewer"} {
		grantACLs(t, d, role, readDocumentedACLs(t, d, role, nil)...)
		switchUser(role).RunCtl("doctor", "--role", role).ExpectExitCode(0)
	}
	identity := d.Start("replayd", "identity").ExpectExitCode(0).Stdout()
	d.Settings.Set("secrets.identityFile", harness.WriteFile(t, t.TempDir(), "identity", identity))
	switchUser("service").StartLeader().Stop(d.Timeout)
	d.Settings.Set("slices", 3)
	leader := d.StartLeader()
	dir := writeTwoPages(t)

	switchUser("admin").Submit("shared", harness.S3Spec(d.Upload(dir)).Set("order", "none"))
	d.Verify(switchUser("viewer").WaitForSuccess("shared"), dir, oracle.Replay{Order: oracle.None})

	d.ProduceRecords(d.Namespace+"-raw", newRecords(formatPage(3), "{}"))
	d.Settings.Set("ingest.delivery", "at_least_once")
	leader.Stop(d.Timeout)
	leader = switchUser("service").StartLeader()
	switchUser("admin").RunCtl("create", "replay", "kafka://"+d.Namespace+"-raw", "--from", "0", "--yes", "--replay-id", "log", "--wait").ExpectExitCode(4)
	expectStdout(t, d.RunCtl("rejects", "log").ExpectExitCode(0), "missing_field")
	d.RunCtl("create", "secret", "-f", d.WriteYAML(harness.Document{"id": "source", "values": harness.Document{"KEY": "value"}})).ExpectExitCode(0)
	d.RunCtl("report-failure", "--integration-id", "crm", "--message-id", "m4", "--write-key", "web").ExpectExitCode(0)
	newLiveProducer(t, d).producePages(0, time.Now(), 4)
	for group, topic := range map[string]string{".archive": d.Topic, ".failures": d.Namespace + ".failures"} {
		d.WaitUntil("the group "+group+" to archive", func() bool {
			offsets, _ := d.Admin.FetchOffsets(t.Context(), d.Namespace+group)
			offset, _ := offsets.Lookup(topic, 0)
			return offset.At == d.WaitForStableEnd(topic)[0]
		})
	}
	d.RunCtl("create", "replay", "archive", "--failed-at", "crm", "--from", "-1h", "--yes", "--replay-id", "failed", "--wait").ExpectExitCode(0)
	d.RunCtl("report-failure", "--integration-id", "crm", "--message-id", "ghost").ExpectExitCode(0)
	d.RunCtl("failures", "dismiss", "--integration-id", "crm", "--yes").ExpectExitCode(0)
	expectStdout(t, d.RunCtl("failures").ExpectExitCode(0), "crm 2 1 1 0")
	switchUser("viewer").RunCtl("failures").ExpectExitCode(1).ExpectOutput("Read on topic " + d.Namespace + ".ledger")

	expectStdout(t, switchUser("viewer").RunCtl("list", "secrets").ExpectExitCode(0), "source")
	d.RunCtl("create", "replay", "-f", d.WriteYAML(harness.S3Spec("any"))).ExpectExitCode(1).ExpectOutput("Write on topic " + d.Namespace + ".control")
	d.RunCtl("rejects", "log").ExpectExitCode(1).ExpectOutput("Read on topic " + d.Namespace + ".rejects")
	runs := d.List()
	if len(runs) != 3 || d.GetStatus("log").Events.Delivered != 1 {
		t.Errorf("got the runs %+v, expected the admin's three, with 1 event delivered by run log", runs)
	}
	d.RunCtl("tail", "shared").ExpectExitCode(1).ExpectOutput("Read on topic " + d.Topic)
	expectStdout(t, d.RunCtl("history", "shared").ExpectExitCode(0), "(Kafka principal admin)")
	runReplay(d, dir, "--output", t.TempDir()).ExpectExitCode(0)
	runReplay(switchUser("admin"), generateArchive(t), "--output", t.TempDir(), "--replay-id", "export", "--rate", "1000").ExpectExitCode(0)
	d.WaitForState("export", "succeeded")
	if strings.Contains(leader.Stderr(), "lacks") {
		t.Errorf("the leader logged an authorization error:\n%s", leader)
	}
}

func (s *securedBroker) testMissingACLs(t *testing.T) {
	d, switchUser := s.deployWithRoles(t)
	switchUser("viewer").RunCtl("list").ExpectExitCode(1).ExpectOutput("Read on topic " + d.Namespace + ".state")
	switchUser("admin")
	for _, entry := range readDocumentedACLs(t, d, "admin", nil) {
		advice := regexp.MustCompile(`User:admin .*--operation ` + entry.operation + ` .*--topic ` + regexp.QuoteMeta(entry.name))
		if doctor := d.RunCtl("doctor", "--role", "admin").ExpectExitCode(1); !advice.MatchString(doctor.Stdout()) {
			t.Errorf("stdout does not match %s\n%s", advice, doctor)
		}
		grantACLs(t, d, "admin", entry)
	}

	namespacePrefix := d.Namespace + ".*"
	create := aclEntry{"topic", namespacePrefix, "Create"}
	transact := aclEntry{"transactional-id", namespacePrefix, "Write"}
	join := aclEntry{"group", namespacePrefix, "Read"}
	produce := aclEntry{"topic", d.Topic, "Write"}
	describe := aclEntry{"group", d.Namespace + "-live", "Describe"}
	omitted := []aclEntry{create, transact, join, produce, describe}
	initial := readDocumentedACLs(t, d, "service", func(entry aclEntry) bool { return !slices.Contains(omitted, entry) })
	grantACLs(t, d, "service", initial...)
	doctor := switchUser("service").RunCtl("doctor").ExpectExitCode(1)
	expectStdout(t, doctor,
		"--operation Create --topic "+d.Namespace+".state",
		"--transactional-id "+d.Namespace+". ",
		"lacks Read on group "+d.Namespace+".leader",
		"lacks Write on topic "+d.Topic,
		"lacks Describe on group "+describe.name)
	d.Settings.Set("http.listen", harness.UnusedAddr(t))
	for _, entry := range []aclEntry{create, join, transact} {
		d.Start("replayd").ExpectExitCode(1).ExpectOutput(entry.operation + " on " + strings.ReplaceAll(entry.resourceType, "-", " ") + " " + d.Namespace + ".")
		grantACLs(t, d, "service", entry)
	}

	d.StartLeader()
	dir := writeTwoPages(t)
	switchUser("admin").Submit("denied", harness.S3Spec(d.Upload(dir)))
	d.WaitUntil("the run's status to name the group", func() bool {
		return strings.Contains(d.GetStatus("denied").WaitingOn, "Describe on group "+describe.name)
	})
	grantACLs(t, d, "service", describe)
	failed := d.WaitForState("denied", "failed")
	if !strings.Contains(failed.Error, "Write on topic "+d.Topic) {
		t.Errorf("the run's error is %q, expected the missing Write ACL on %s", failed.Error, d.Topic)
	}
	grantACLs(t, d, "service", produce)
	d.RunCtl("resume", "denied").ExpectExitCode(0)
	d.Verify(d.WaitForSuccess("denied"), dir, oracle.Replay{})
}

func (s *securedBroker) testExportWithReadACL(t *testing.T) {
	d, switchUser := s.deployWithRoles(t)
	newLiveProducer(t, d).producePages(0, time.Now(), 1, 2)
	grantACLs(t, d, "viewer", aclEntry{"topic", d.Topic, "Read"})
	export, _ := exportLog(t, switchUser("viewer"), "--from", "0", "--json")
	if got := export.ExpectExitCode(0).ParseRun().Events; got.Delivered != 2 {
		t.Errorf("got %+v, expected both events", got)
	}
}
