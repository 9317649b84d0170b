package e2e

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
	"github.com/eventreplay/replay/test/stack"
)

func TestService_ReadsCredentialsFromSecretsDirectory(t *testing.T) {
	d := newDeployment(t)
	dir := writeTwoPages(t)
	secrets := t.TempDir()
	harness.WriteFile(t, secrets, "source/KEY_ID", stack.AccessKey+"\n")
	harness.WriteFile(t, secrets, "source/KEY", stack.SecretKey)
	d.Settings.Set("secrets.dir", secrets)
	d.Env["AWS_ACCESS_KEY_ID"] = "unknown-key"
	replica := d.StartLeader()
	d.Submit("mounted", harness.S3Spec(d.Upload(dir)).
		Set("sourceConfig.source.secretRef", "source").
		Set("sourceConfig.source.s3.credentials", harness.Document{"accessKey": "$$secret.KEY_ID$$", "secretKey": "$$secret.KEY$$"}))

	d.Verify(d.WaitForSuccess("mounted"), dir, oracle.Replay{})
	expectSecretHidden(t, d, replica.Stderr()+d.RunCtl("status", "mounted", "--json").Stdout())
}

func TestService_ReadsOnlyAllowedSources(t *testing.T) {
	d := newDeployment(t)
	root := t.TempDir()
	harness.WriteFile(t, root, "open/events/1.json", formatPage(1))
	harness.WriteFile(t, root, "open-not/events/1.json", formatPage(2))
	unlisted := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("an unlisted endpoint got %s %s", r.Method, r.URL)
	}))
	defer unlisted.Close()
	listed := harness.NewProxy(t, d.Store.Endpoint())
	d.Settings.Set("sources.dirs", []string{root + "/open"}).Set("sources.endpoints", []string{listed.Endpoint()})
	d.StartLeader()
	bucket := d.Upload(root + "/open")

	for id, spec := range map[string]harness.Document{
		"endpoint": harness.S3Spec(bucket).Set("sourceConfig.source.s3.endpoint", unlisted.URL),
		"sibling":  harness.DirSpec(root + "/open-not"),
		"parent":   harness.DirSpec(root + "/open/../open-not"),
	} {
		d.Publish(harness.CreateCommand(t, id, spec))
		if refused := d.WaitForState(id, "invalid"); !strings.Contains(refused.Error, "sources") {
			t.Errorf("%s: the reason %q does not name the setting", id, refused.Error)
		}
	}
	expectNothingSent(t, d)

	d.Submit("listed", harness.S3Spec(bucket).Set("sourceConfig.source.s3.endpoint", listed.Endpoint()))
	d.Verify(d.WaitForSuccess("listed"), root+"/open", oracle.Replay{})
	if listed.Downloaded() == 0 {
		t.Error("the spec's endpoint was not used")
	}
}

func TestService_DuplicateRunIDStartsNoRun(t *testing.T) {
	d := newDeployment(t)
	dir := writeTwoPages(t)
	replica := d.StartLeader()
	bucket := d.Upload(dir)
	d.Submit("once", harness.S3Spec(bucket))
	d.WaitForSuccess("once")
	replica.Stop(d.Timeout)
	d.StartLeader()

	if again := d.Submit("once", harness.S3Spec(bucket)); again.State != "succeeded" {
		t.Errorf("submitting again reports %+v, expected the finished run", again)
	}
	d.Publish(harness.CreateCommand(t, "once", harness.S3Spec(bucket)))
	different := d.WriteYAML(harness.S3Spec(bucket).Set("sourceConfig.scopes.events", []string{"page"}))
	d.RunCtl("create", "replay", "-f", different, "--replay-id", "once").ExpectExitCode(2).ExpectOutput("once", "spec")

	// Runs execute in submission order, so any rerun would have ended before a later run does.
	d.Submit("later", harness.S3Spec(bucket).Set("sourceConfig.scopes.events", []string{"none"}))
	d.WaitForState("later", "partial")
	d.Verify(d.GetStatus("once"), dir, oracle.Replay{})
}

func TestForegroundRun_IsListedAndNotRepeatedAfterFinishing(t *testing.T) {
	d := newDeployment(t)
	dir := writeTwoPages(t)
	runReplay(d, dir, "--replay-id", "once").ExpectExitCode(0)
	runReplay(d, dir, "--replay-id", "once").ExpectExitCode(0)
	runReplay(d, dir, "--replay-id", "once", "--event", "page").ExpectExitCode(2).ExpectOutput("once", "spec")
	d.Verify(d.WaitForState("once", "succeeded"), dir, oracle.Replay{})
}

func TestService_ExecutesRunsSeriallyInSubmissionOrder(t *testing.T) {
	d := newDeployment(t)
	d.StartLeader()
	bucket := d.Upload(generateArchive(t))
	d.Submit("c-first", harness.S3Spec(bucket).Set("rate", 10))
	d.WaitForProgress(1)
	d.Submit("b-second", harness.S3Spec(bucket).Set("force", true))
	d.Submit("a-third", harness.S3Spec(bucket).Set("force", true))
	d.RunCtl("create", "replay", "-f", d.WriteYAML(harness.S3Spec(bucket)), "--dry-run", "--wait").ExpectExitCode(0)
	first := d.GetStatus("c-first").State
	second := d.GetStatus("b-second").State
	if first != "running" || second != "queued" {
		t.Errorf("the first run is %s and the second %s, expected running and queued", first, second)
	}

	d.RunCtl("throttle", "c-first", "1000000").ExpectExitCode(0)
	d.WaitForSuccess("a-third")
	previous := map[int32]string{}
	count := 0
	for record := range d.Records(d.Topic) {
		id := record.Header("replay-run-id")
		if before := previous[record.Partition]; before != "" && id > before {
			t.Fatalf("on partition %d a record of %s follows one of %s", record.Partition, id, before)
		}
		previous[record.Partition] = id
		count++
	}
	if count != 3*archiveEventCount {
		t.Errorf("%d records, expected %d", count, 3*archiveEventCount)
	}
}

func TestCancel_CountersMatchSentRecords(t *testing.T) {
	d := newDeployment(t)
	d.StartLeader()
	d.Submit("cancelled", harness.S3Spec(d.Upload(generateArchive(t))).Set("rate", 10))
	d.WaitForProgress(5)
	d.RunCtl("cancel", "cancelled").ExpectExitCode(0)

	result := d.RunCtl("wait", "cancelled", "--json").ExpectExitCode(1).ParseRun()
	sent := d.CountRecords(d.Topic)
	if result.State != "cancelled" || result.Events.Delivered != sent || sent == archiveEventCount {
		t.Errorf("%d records were sent, and the run is %+v", sent, result)
	}
}

func TestService_ServesMetricsAndReadiness(t *testing.T) {
	d := newDeployment(t)
	replicas := []*harness.Replica{d.StartLeader(), d.StartReplica()}
	for _, replica := range replicas {
		d.WaitUntil("/readyz", func() bool {
			status, _ := replica.Get("/readyz")
			return status == http.StatusOK
		})
	}
	d.Submit("counted", harness.S3Spec(d.Upload(generateArchive(t))).Set("sourceConfig.scopes.events", []string{"page"}))
	events := d.WaitForSuccess("counted").Events

	sumMetric := func(name string, labels ...string) int64 {
		return int64(replicas[0].Metric(name, labels...) + replicas[1].Metric(name, labels...))
	}
	d.WaitUntil("the counters to equal the run's counters", func() bool {
		return sumMetric("replay_events_total", "outcome=delivered") == events.Delivered &&
			sumMetric("replay_events_total", "outcome=filtered") == events.Filtered &&
			sumMetric("replay_objects_total", "outcome=done") == 12
	})
	commits := sumMetric("replay_commit_duration_seconds")
	requests := sumMetric("replay_storage_requests_total")
	if commits == 0 || requests < 12 {
		t.Errorf("%d commits and %d storage requests were counted", commits, requests)
	}
	families := d.WaitForLeader(replicas...).Metrics()
	for _, name := range []string{"replay_wait_seconds_total", "replay_runs", "replay_storage_retries_total"} {
		if families[name] == nil {
			t.Errorf("the leader does not export %s", name)
		}
	}
	for _, replica := range replicas {
		if code := replica.Stop(d.Timeout); code != 0 {
			t.Errorf("exit code %d after SIGTERM, expected 0", code)
		}
	}
}

func TestService_IsHealthyWithoutKafka(t *testing.T) {
	d := newDeployment(t)
	d.Settings.Set("kafka.brokers", []string{harness.UnusedAddr(t)})
	if d.StartReplica().Metric("replay_leader") != 0 {
		t.Error("a replica with no broker reports replay_leader != 0")
	}
}

func TestDevMode_StartsEmbeddedBroker(t *testing.T) {
	service := newDeployment(t)
	dir := generateArchive(t)
	service.Settings = harness.Document{"namespace": service.Namespace}.Set("sources.dirs", []string{dir})
	replica := service.StartReplica("--dev")
	var export []string
	service.WaitUntil("the broker's address", func() bool {
		export = regexp.MustCompile(`(?m)^export REPLAY_KAFKA_BROKERS=(127\.0\.0\.1:\d+)$`).FindStringSubmatch(replica.Stdout())
		return export != nil
	})
	service.WaitForLeader(replica)

	user := harness.NewOn(t, harness.Servers{Broker: export[1], Store: service.Store})
	user.Topic = "events.ingest"
	user.Partitions = len(user.WaitForStableEnd("events.ingest"))
	user.Settings = harness.Document{"namespace": service.Namespace}
	user.Env["REPLAY_KAFKA_BROKERS"] = export[1]
	user.Submit("dev", harness.DirSpec(dir))
	user.Verify(user.WaitForSuccess("dev"), dir, oracle.Replay{})
}

func TestDemo_UsesEmbeddedServers(t *testing.T) {
	d := newDeployment(t)
	shown := d.RunCtl("demo").ExpectExitCode(0).Stdout()
	for _, fragment := range []string{"succeeded", "delivered", "replay-run-id", "amplitude=20000 braze=20000"} {
		if !strings.Contains(shown, fragment) {
			t.Errorf("the demo does not show %q:\n%s", fragment, shown)
		}
	}
	if !regexp.MustCompile(`amplitude +\d+ +\d+ +0 +0 +- .*\n$`).MatchString(shown) {
		t.Errorf("expected the demo to end with no pending failure:\n%s", shown)
	}
	expectNothingSent(t, d)
}

func TestReplayctl_OfflineCommandsNeedNoBroker(t *testing.T) {
	d := newDeployment(t)
	d.Settings.Set("kafka.brokers", []string{harness.UnusedAddr(t)})
	for command, fragment := range map[string]string{
		"version": "replayctl", "completion bash": "complete ", "create replay --example": "sourceConfig:",
	} {
		expectStdout(t, d.RunCtl(strings.Fields(command)...).ExpectExitCode(0), fragment)
	}
}

func TestStoredSecret_IsUsedAndNeverPrinted(t *testing.T) {
	d := newDeployment(t)
	dir := writeTwoPages(t)
	identity := d.Start("replayd", "identity").ExpectExitCode(0).Stdout()
	d.Settings.Set("secrets.identityFile", harness.WriteFile(t, t.TempDir(), "identity", identity))
	d.Env["AWS_ACCESS_KEY_ID"] = "unknown-key"
	replica := d.StartLeader()
	secretFile := d.WriteYAML(harness.Document{"id": "source", "values": harness.Document{"ID": stack.AccessKey, "KEY": stack.SecretKey}})
	d.RunCtl("create", "secret", "-f", secretFile).ExpectExitCode(0)
	spec := harness.S3Spec(d.Upload(dir)).
		Set("sourceConfig.source.secretRef", "source").
		Set("sourceConfig.source.s3.credentials", harness.Document{"accessKey": "$$secret.ID$$", "secretKey": "$$secret.KEY$$"})
	d.Submit("stored", spec)
	d.Verify(d.WaitForSuccess("stored"), dir, oracle.Replay{})

	listed := d.RunCtl("list", "secrets", "--json").ExpectExitCode(0).Stdout()
	expectSecretHidden(t, d, replica.Stderr()+listed)
	d.RunCtl("delete", "secret", "source").ExpectExitCode(0)
	d.RunCtl("create", "replay", "-f", d.WriteYAML(spec)).ExpectExitCode(2).ExpectOutput("source")
}
