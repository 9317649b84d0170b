package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
)

// personCount is odd, so that each person has anonymous and identified events under each write key.
const personCount = 23

func formatPersonID(person int) string { return fmt.Sprintf("person-%02d", person) }

func formatDeviceID(person int) string { return fmt.Sprintf("device-%02d", person) }

// newPersonEvent returns event n, which belongs to person n%personCount. Every fourth event is anonymous.
func newPersonEvent(n int) *kgo.Record {
	person := n % personCount
	key := formatDeviceID(person)
	userMember := ""
	if n%4 > 0 {
		key = formatPersonID(person)
		userMember = fmt.Sprintf(`"userId":%q,`, key)
	}
	receivedAt := sample.StartTime.Add(time.Duration(n/10) * time.Second).Format(time.RFC3339)
	value := fmt.Sprintf(`{"messageId":"m-%d","type":"page","writeKey":"key-%d",%s"anonymousId":%q,"receivedAt":%q}`, n, n%2, userMember, formatDeviceID(person), receivedAt)
	kafkaRecord := kgo.KeyStringRecord("tenant/"+key, value) // the metadata must store such a key
	kafkaRecord.Headers = []kgo.RecordHeader{{Key: "owner", Value: []byte(key)}}
	return kafkaRecord
}

type erasureDeployment struct {
	*harness.Deployment
	t           *testing.T
	archive     *archive.Archive
	replayTopic string
	eventCount  int // produced so far
}

func deployForErasure(t *testing.T) *erasureDeployment {
	d := &erasureDeployment{Deployment: newDeployment(t), t: t}
	d.NewIngestTopic(2)
	_, d.replayTopic = d.EnableArchive()
	d.archive = d.OpenArchive()
	return d
}

func (d *erasureDeployment) produceEvents(count int) {
	var records []*kgo.Record
	for range count {
		records = append(records, newPersonEvent(d.eventCount))
		d.eventCount++
	}
	d.ProduceRecords(d.Topic, slices.Values(records))
}

type erasureReceipt struct {
	IsComplete      bool     `json:"complete"`
	EventCount      int      `json:"events_erased"`
	UnarchivedCount int      `json:"events_unarchived"`
	Unreachable     []string `json:"unreachable"`
}

func (d *erasureDeployment) erase(flags ...string) (receipt erasureReceipt) {
	d.t.Helper()
	output := d.RunCtl(append([]string{"archive", "erase", "--json"}, flags...)...).ExpectExitCode(0).Stdout()
	harness.RequireNoError(d.t, json.Unmarshal([]byte(output), &receipt))
	return receipt
}

// expectNoTrace searches the store for the ids of the first erasedCount persons.
func (d *erasureDeployment) expectNoTrace(erasedCount int) {
	d.t.Helper()
	var ids []string
	for person := range erasedCount {
		ids = append(ids, formatPersonID(person), formatDeviceID(person))
	}
	if keys := d.FindText(d.archive, ids...); keys != nil {
		d.t.Fatalf("one of %q remains in %q", ids, keys)
	}
}

// countDeliveries checks each record of topic against its event, and returns how often each event is there.
func (d *erasureDeployment) countDeliveries(topic string) map[int]int {
	d.t.Helper()
	counts := map[int]int{}
	for actual := range d.KafkaRecords(topic) {
		var n int
		_, err := fmt.Sscanf(string(actual.Value), `{"messageId":"m-%d"`, &n)
		harness.RequireNoError(d.t, err)
		expected := newPersonEvent(n)
		hasHeader := slices.ContainsFunc(actual.Headers, func(header kgo.RecordHeader) bool {
			return header.Key == "owner" && slices.Equal(header.Value, expected.Headers[0].Value)
		})
		if !slices.Equal(actual.Value, expected.Value) || !slices.Equal(actual.Key, expected.Key) || !hasHeader {
			d.t.Fatalf("event %d has key %s, headers %s and value %s", n, actual.Key, actual.Headers, actual.Value)
		}
		counts[n]++
	}
	return counts
}

// expectOtherEventsOnce checks the first eventCount events, except those of the first erasedCount persons.
func (d *erasureDeployment) expectOtherEventsOnce(counts map[int]int, eventCount, erasedCount int) {
	d.t.Helper()
	for n := range eventCount {
		if n%personCount >= erasedCount && counts[n] != 1 {
			d.t.Fatalf("event %d was delivered %d times, expected once", n, counts[n])
		}
	}
}

// replayToNewTopic expects a run of source to deliver every event once, and none of the first erasedCount persons.
func (d *erasureDeployment) replayToNewTopic(source string, erasedCount int, flags ...string) {
	d.t.Helper()
	topic := d.NewTopic(2)
	d.Settings.Set("sinks.replayed.topic", topic)
	runReplay(d.Deployment, source, append(flags, "--sink", "replayed")...).ExpectExitCode(0)
	counts := d.countDeliveries(topic)
	d.expectOtherEventsOnce(counts, d.eventCount, erasedCount)
	for n := range counts {
		if n%personCount < erasedCount {
			d.t.Fatalf("a run of %s delivered the erased event %d", source, n)
		}
	}
}

func (d *erasureDeployment) sumRevisions() (sum int) {
	for _, key := range d.ListKeys(d.archive, "write_key=") {
		sum += index.GetRevision(key)
	}
	return sum
}

// killErasure kills an erasure soon after it has written a revision, and reports whether it was still running.
func (d *erasureDeployment) killErasure(person int, random *rand.Rand) bool {
	revisionSum := d.sumRevisions()
	program := d.Start("replayctl", "archive", "erase", "--user-id", formatPersonID(person), "--yes")
	d.WaitUntil("a revision", func() bool { return program.Exited() || d.sumRevisions() != revisionSum })
	time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
	wasRunning := !program.Exited()
	program.Kill()
	return wasRunning
}

func TestErase_LeavesNoTraceUnderKills(t *testing.T) {
	d := deployForErasure(t)
	random := rand.New(rand.NewPCG(uint64(harness.EnvInt(t, "TEST_SEED", 1)), 0))
	erasedCount := harness.SelectBySoak(1, 4)
	killCount := harness.SelectBySoak(3, 5)
	plannedCount := harness.SelectBySoak(4000, 40_000)
	proxy := harness.NewProxy(t, d.Store.Endpoint())
	d.Env["AWS_ENDPOINT_URL"] = proxy.Endpoint()
	d.Settings.Set("archive.flushEvents", plannedCount/harness.SelectBySoak(25, 50)).Set("archive.flushInterval", harness.SelectBySoak("300ms", "2s"))
	d.produceEvents(plannedCount)
	d.StartLeader()
	d.WaitUntilArchived("archive", d.Topic)
	d.RunCtl("create", "replay", "archive", "--replay-id", "during", "--sink", "replayed", "--rate", "20", "--yes").ExpectExitCode(0)
	d.WaitUntil("a delivery", func() bool { return d.GetStatus("during").Events.Delivered > 0 })

	stopTraffic := make(chan struct{})
	var traffic sync.WaitGroup
	traffic.Go(func() {
		for {
			select {
			case <-stopTraffic:
				return
			case <-time.After(250 * time.Millisecond):
				d.produceEvents(2 * personCount)
			}
		}
	})
	waitForTraffic := sync.OnceFunc(func() {
		close(stopTraffic)
		traffic.Wait()
	})
	defer waitForTraffic()
	interruptedCount := 0
	for person := range erasedCount {
		proxy.SetDelay(10 * time.Millisecond)
		for range killCount {
			if d.killErasure(person, random) {
				interruptedCount++
			}
		}
		proxy.SetDelay(0)
		if receipt := d.erase("--user-id", formatPersonID(person), "--yes"); !receipt.IsComplete {
			t.Fatalf("the receipt is %+v, expected a complete erasure", receipt)
		}
		d.expectNoTrace(person + 1)
	}
	if interruptedCount == 0 {
		t.Error("no erasure was interrupted")
	}
	sentBeforeReceipt := d.countDeliveries(d.replayTopic)
	waitForTraffic()

	d.RunCtl("throttle", "during", "unlimited").ExpectExitCode(0)
	d.WaitForSuccess("during")
	counts := d.countDeliveries(d.replayTopic)
	d.expectOtherEventsOnce(counts, plannedCount, erasedCount)
	for n, count := range counts {
		if n%personCount < erasedCount && (count > 1 || sentBeforeReceipt[n] == 0) {
			t.Fatalf("the erased event %d was delivered after the receipt", n)
		}
	}
	d.WaitUntilArchived("archive", d.Topic)
	d.expectNoTrace(erasedCount)
	d.RunCtl("archive", "verify").ExpectExitCode(0)
	d.replayToNewTopic("archive", erasedCount)
}

func TestErase_CoversBufferedEventsFailuresAndOtherSources(t *testing.T) {
	d := deployForErasure(t)
	otherTopic := d.NewTopic(1)
	d.Settings.Set("archive.flushInterval", "1h").Set("sources.topics", []string{otherTopic})
	d.Settings.Set("archive.topics", []harness.Document{{"topic": otherTopic, "mapping": harness.Document{"userId": "buyer"}}})
	d.produceEvents(10 * personCount)
	d.ProduceRecords(otherTopic, newRecords(`{"buyer":"person-00"}`, `{"buyer":"person-01"}`))
	replica := d.StartLeader()
	waitUntilBuffered := func(count int) {
		d.WaitUntil("the events to be buffered", func() bool { return replica.Metric("replay_archive_buffered_events") >= float64(count) })
	}
	waitUntilBuffered(d.eventCount + 2)
	replica.Stop(d.Timeout) // flushes
	replica = d.StartLeader()
	d.produceEvents(10 * personCount)
	waitUntilBuffered(10 * personCount)
	for _, n := range []int{0, 1, 10 * personCount} {
		d.RunCtl("report-failure", "--message-id", fmt.Sprint("m-", n), "--integration-id", "crm").ExpectExitCode(0)
	}

	list := harness.WriteFile(t, t.TempDir(), "ids.txt", "\"person-00\"\n")
	d.RunCtl("archive", "erase", "-f", list).ExpectExitCode(2).ExpectOutput("--yes")
	d.RunCtl("archive", "erase", "--yes").ExpectExitCode(2).ExpectOutput("--user-id")
	if preview := d.erase("-f", list, "--dry-run"); preview.EventCount != 11 || len(d.ListKeys(d.archive, "_manifest/erasures/")) > 0 {
		t.Errorf("the dry run gave %+v, expected 11 events and no change", preview)
	}
	if receipt := d.erase("-f", list, "--yes"); receipt.EventCount != 11 || receipt.UnarchivedCount != 10 || len(receipt.Unreachable) == 0 {
		t.Errorf("the receipt is %+v, expected 11 archived and 10 unarchived events", receipt)
	}
	d.replayToNewTopic("archive", 1) // with a tail
	d.replayToNewTopic("kafka://"+d.Topic, 1, "--from", "0")
	if output := d.RunCtl("trace", "--user-id", "person-00", "--json").Stdout(); strings.Contains(output, "message_id") {
		t.Errorf("trace printed %s", output)
	}
	expectStdout(t, d.RunCtl("failures", "--json").ExpectExitCode(0), `"pending":1`)
	replica.Stop(d.Timeout)
	d.expectNoTrace(1)

	d.Settings.Set("archive.flushInterval", "200ms")
	d.StartLeader()
	d.WaitUntilArchived("archive", d.Topic)
	d.expectNoTrace(1)
	if run := runReplay(d.Deployment, "archive", "--sink", "replayed", "--failed-at", "crm").ExpectExitCode(0).ParseRun(); run.Events.Delivered != 1 {
		t.Errorf("the failed-only run is %+v, expected one delivery", run)
	}

	_, err := d.archive.Store.Put(t.Context(), d.ListKeys(d.archive, "_manifest/erasures/users/")[0], []byte("{"))
	harness.RequireNoError(t, err)
	runReplay(d.Deployment, writeTwoPages(t), "--dry-run").ExpectExitCode(3)
}

func TestErase_AppliesToExportsInProgress(t *testing.T) {
	d := deployForErasure(t)
	const eventCount = 200
	var lines []string
	for n := range eventCount {
		event := newPersonEvent(n*personCount + 1) // of another person
		if n == eventCount-1 {
			event = newPersonEvent(personCount)
		}
		lines = append(lines, string(event.Value)+"\n")
	}
	source := writeTempDir(t, map[string]string{"events.json": strings.Join(lines, "")})
	outputDirectory := filepath.Join(t.TempDir(), "output")
	stream := d.Start("replayctl", "run", source, "--rate", "50", "--output", "-")
	export := d.Start("replayctl", "run", source, "--rate", "50", "--output", outputDirectory, "--format", "ndjson", "--order", "archive", "--json")
	d.WaitUntil("both exports to start", func() bool {
		entries, _ := os.ReadDir(outputDirectory) // it may not exist yet
		return len(entries) > 0 && stream.Stdout() != ""
	})
	for _, program := range []*harness.Program{stream, export} {
		program.Signal(syscall.SIGSTOP)
	}
	d.erase("--user-id", formatPersonID(0), "--yes")
	for _, program := range []*harness.Program{stream, export} {
		program.Signal(syscall.SIGCONT)
	}
	if actual := stream.ExpectExitCode(0).Stdout(); actual != strings.Join(lines[:eventCount-1], "") {
		t.Errorf("the export printed\n%s\nexpected every event once, except the last", actual)
	}
	if events := export.ExpectExitCode(0).ParseRun().Events; events.Delivered != eventCount-1 || events.Suppressed != 1 {
		t.Errorf("the export counted %+v, expected only the last event to be suppressed", events)
	}
}

func TestErase_TailOmitsErasedUser(t *testing.T) {
	d := deployForErasure(t)
	d.produceEvents(2 * personCount)
	d.Settings.Set("archive.flushInterval", "300ms")
	d.StartLeader()
	d.RunCtl("create", "replay", "archive", "--replay-id", "before", "--sink", "replayed", "--yes", "--wait").ExpectExitCode(0)
	expectStdout(t, d.RunCtl("tail", "before").ExpectExitCode(0), "person-00")
	d.erase("--user-id", "person-00", "--yes")
	tail := d.RunCtl("tail", "before").ExpectExitCode(0)
	if printed := tail.Stdout(); strings.Contains(printed, "person-00") || !strings.Contains(printed, "person-01") {
		t.Errorf("expected the records of every user but person-00\n%s", tail)
	}
}
