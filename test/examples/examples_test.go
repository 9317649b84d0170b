//go:build integration

// Package examples tests the workers in examples/ on Apache Kafka.
package examples

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

func TestMain(m *testing.M) { harness.Main(m) }

// lastValue follows the other records of a topic with one partition.
const lastValue = `{"last":true}`

type integration struct {
	Name, ID  string
	Warehouse bool
}

type vector struct {
	Description string
	Integration integration
	Headers     map[string]string
	Value       string
	Admits      bool
}

// destination stores the bodies that it accepts.
type destination struct {
	isDown atomic.Bool
	mu     sync.Mutex
	bodies []string
}

func (d *destination) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	if d.isDown.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bodies = append(d.bodies, string(body))
}

func (d *destination) listBodies() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.bodies
}

// forEachWorker runs test in parallel with the command line of each worker.
func forEachWorker(t *testing.T, test func(t *testing.T, command []string)) {
	t.Parallel()
	sourceDir, err := harness.FindSourceDir()
	harness.RequireNoError(t, err)
	t.Run("go", func(t *testing.T) {
		t.Parallel()
		program := filepath.Join(t.TempDir(), "worker")
		_, err := stack.RunCommand(t.Context(), sourceDir, "go", "build", "-buildvcs=false", "-o", program, "./examples/go-worker")
		harness.RequireNoError(t, err)
		test(t, []string{program})
	})
	t.Run("python", func(t *testing.T) {
		t.Parallel()
		dir := filepath.Join(sourceDir, "examples", "python-worker")
		requirements, err := os.ReadFile(filepath.Join(dir, "requirements.txt"))
		harness.RequireNoError(t, err)
		python, err := stack.InstallPythonPackages(t.Context(), strings.Fields(string(requirements))...)
		harness.RequireNoError(t, err)
		test(t, []string{python, "-B", filepath.Join(dir, "worker.py")})
	})
}

func startWorker(t *testing.T, d *harness.Deployment, command []string, topic string, to integration) *destination {
	received := new(destination)
	server := httptest.NewServer(received)
	t.Cleanup(server.Close)
	args := []string{"--brokers", d.Broker, "--namespace", d.Namespace, "--topic", topic, "--group", d.Namespace + "." + to.ID,
		"--name", to.Name, "--id", to.ID, "--url", server.URL}
	if to.Warehouse {
		args = append(args, "--warehouse")
	}
	cmd := exec.Command(command[0], slices.Concat(command[1:], args)...)
	cmd.Env = []string{} // no proxy
	cmd.Stderr = os.Stderr
	process, err := stack.StartProcess(cmd)
	harness.RequireNoError(t, err)
	t.Cleanup(process.Kill)
	return received
}

func readVectors(t *testing.T) map[integration][]vector {
	sourceDir, err := harness.FindSourceDir()
	harness.RequireNoError(t, err)
	text, err := os.ReadFile(filepath.Join(sourceDir, "event", "routing-vectors.json"))
	harness.RequireNoError(t, err)
	var file struct{ Vectors []vector }
	harness.RequireNoError(t, json.Unmarshal(text, &file))
	byIntegration := map[integration][]vector{}
	for _, v := range file.Vectors {
		byIntegration[v.Integration] = append(byIntegration[v.Integration], v)
	}
	return byIntegration
}

func TestWorker_PassesRoutingVectors(t *testing.T) {
	forEachWorker(t, func(t *testing.T, command []string) {
		d := harness.New(t)
		for to, vectors := range readVectors(t) {
			var records []*kgo.Record
			for i, v := range vectors {
				record := kgo.StringRecord(v.Value + strings.Repeat(" ", i)) // the spaces identify the vector
				for _, name := range slices.Sorted(maps.Keys(v.Headers)) {
					record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(v.Headers[name])})
				}
				records = append(records, record)
			}
			topic := d.NewTopic(1)
			d.ProduceRecords(topic, slices.Values(append(records, kgo.StringRecord(lastValue))))
			received := startWorker(t, d, command, topic, to)
			d.WaitUntil("the last record", func() bool { return slices.Contains(received.listBodies(), lastValue) })
			for i, v := range vectors {
				if slices.Contains(received.listBodies(), v.Value+strings.Repeat(" ", i)) != v.Admits {
					t.Errorf("%s: expected the result %v", v.Description, v.Admits)
				}
			}
		}
	})
}

func TestWorker_ReceivesOnlyItsOwnFailuresFromReplay(t *testing.T) {
	const eventCount = 30
	forEachWorker(t, func(t *testing.T, command []string) {
		d := harness.New(t)
		d.NewIngestTopic(1)
		d.EnableArchive()
		d.StartLeader()
		failing := startWorker(t, d, command, d.Topic, integration{Name: "Amplitude", ID: "amplitude"})
		healthy := startWorker(t, d, command, d.Topic, integration{Name: "Braze", ID: "braze"})
		failing.isDown.Store(true)
		var records []*kgo.Record
		for n := range eventCount {
			records = append(records, kgo.StringRecord(fmt.Sprintf(`{"type":"page","userId":"u","messageId":"m%d","writeKey":"web"}`, n)))
		}
		d.ProduceRecords(d.Topic, slices.Values(records))
		d.WaitUntil("a report of each event", func() bool { return d.CountRecords(d.Namespace+".failures") == eventCount })
		failing.isDown.Store(false)

		d.RunCtl("create", "replay", "archive", "--failed-at", "amplitude", "--yes", "--wait").ExpectExitCode(0)
		d.ProduceRecords(d.Topic, slices.Values([]*kgo.Record{kgo.StringRecord(lastValue)}))
		for _, received := range []*destination{failing, healthy} {
			d.WaitUntil("the last record", func() bool { return slices.Contains(received.listBodies(), lastValue) })
			if count := len(received.listBodies()) - 1; count != eventCount {
				t.Errorf("a destination has %d events, expected %d", count, eventCount)
			}
		}
	})
}
