package e2e

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/trackingapi"
)

const (
	faultUserCount    = 997
	invalidCallNumber = 4321
	// maxBatchEvents is the documented limit on the events that one crash can repeat.
	maxBatchEvents = 32_000
)

// getCallTime returns the time at which call n happened.
func getCallTime(n int) time.Time {
	return time.Date(2026, 7, 3, 0, 0, 0, 0, time.UTC).Add(time.Duration(n) * time.Millisecond)
}

// writeNumberedCalls writes calls from devices whose clocks are an hour ahead. Half have only the vendors' inputs for a timestamp.
func writeNumberedCalls(t *testing.T, callCount int) string {
	dir := t.TempDir()
	file, err := os.Create(filepath.Join(dir, "calls.json"))
	harness.RequireNoError(t, err)
	writer := bufio.NewWriter(file)
	for n := range callCount {
		format := func(offset time.Duration) string { return getCallTime(n).Add(offset).Format(time.RFC3339Nano) }
		times := fmt.Sprintf(`"originalTimestamp":%q,"sentAt":%q,"receivedAt":%q`, format(time.Hour), format(time.Hour+time.Minute), format(time.Minute))
		if n%2 == 0 {
			times += fmt.Sprintf(`,"timestamp":%q`, format(0))
		}
		_, _ = fmt.Fprintf(writer, `{"type":"track","event":"Viewed","userId":"u%d","messageId":"%d","writeKey":%q,%s}`+"\n",
			n%faultUserCount, n, []string{"web", "web", "ios"}[n%3], times)
	}
	harness.RequireNoError(t, writer.Flush())
	harness.RequireNoError(t, file.Close())
	return dir
}

// faultyVendor puts seeded faults in front of a fake, and checks each call that arrives.
type faultyVendor struct {
	t    *testing.T
	fake *trackingapi.Fake

	mu          sync.Mutex
	random      *rand.Rand
	faultCounts map[string]int
	// acknowledgedTo holds, by call number, the last process that was sent a 200 for it, from 1.
	acknowledgedTo []int
	hasArrived     []bool
	lastByUser     [faultUserCount]int
	arrivedCount   int
	repeatCount    int
	// highestByProcess holds the highest call number that each process sent.
	highestByProcess map[int]int
}

// lostResponseHeader marks a request that the fake stores, and whose sender gets an error.
const lostResponseHeader = "X-Lost-Response"

func (v *faultyVendor) chooseFault() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	faults := []string{"429", "503", "cut before", "cut after", "504 after"}
	index := v.random.IntN(60)
	for i, fault := range faults { // so that each occurs in a short run too
		if v.faultCounts[fault] == 0 && v.random.IntN(4) == 0 {
			index = i
		}
	}
	if index >= len(faults) {
		return ""
	}
	v.faultCounts[faults[index]]++
	return faults[index]
}

func (v *faultyVendor) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	fault := v.chooseFault()
	if strings.HasSuffix(fault, "after") {
		request.Header.Set(lostResponseHeader, "1")
		v.fake.ServeHTTP(httptest.NewRecorder(), request)
	}
	switch fault {
	case "":
		v.fake.ServeHTTP(w, request)
	case "429":
		if v.fake.Vendor == trackingapi.Segment {
			w.Header().Set("Retry-After", "1")
		}
		_, _ = io.Copy(io.Discard, request.Body)
		w.WriteHeader(http.StatusTooManyRequests)
	case "503":
		w.WriteHeader(http.StatusServiceUnavailable)
	case "504 after":
		w.WriteHeader(http.StatusGatewayTimeout)
	default:
		panic(http.ErrAbortHandler)
	}
}

func (v *faultyVendor) checkCalls(request *http.Request, calls []trackingapi.Call) {
	v.mu.Lock()
	defer v.mu.Unlock()
	process, _ := strconv.Atoi(request.Header.Get("X-Process"))
	for _, call := range calls {
		n, _ := strconv.Atoi(call.MessageID)
		if problem := v.findProblem(&call, n, process); problem != "" && !v.t.Failed() {
			v.t.Errorf("call %d from process %d %s: %+v", n, process, problem, call)
		}
		if v.hasArrived[n] {
			v.repeatCount++
		} else {
			v.hasArrived[n] = true
			v.arrivedCount++
			v.lastByUser[n%faultUserCount] = n
		}
		if request.Header.Get(lostResponseHeader) == "" {
			v.acknowledgedTo[n] = process
		}
		v.highestByProcess[process] = max(v.highestByProcess[process], n)
	}
}

func (v *faultyVendor) findProblem(call *trackingapi.Call, n, process int) string {
	switch {
	case !call.Timestamp.Equal(getCallTime(n)):
		return "lost its time"
	case !v.hasArrived[n] && n < v.lastByUser[n%faultUserCount]:
		return "arrived after a later call of its user"
	case v.acknowledgedTo[n] == process:
		return "was sent again after its acknowledgement"
	case n <= v.highestByProcess[process-1]-maxBatchEvents:
		return "was sent again, though its batch was not in flight"
	}
	return ""
}

func (v *faultyVendor) countArrived() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.arrivedCount
}

func TestHTTPSink_FaultsAndKillsLoseNoEvent(t *testing.T) {
	callCount := harness.SelectBySoak(20_000, 1_000_000)
	killCount := harness.SelectBySoak(3, 20)
	for _, vendor := range trackingapi.Vendors {
		t.Run(string(vendor), func(t *testing.T) {
			d := newDeployment(t)
			dir := writeNumberedCalls(t, callCount)
			v := &faultyVendor{
				t: t, random: rand.New(rand.NewPCG(uint64(harness.EnvInt(t, "TEST_SEED", 1)), 0)), faultCounts: map[string]int{},
				acknowledgedTo: make([]int, callCount), hasArrived: make([]bool, callCount), highestByProcess: map[int]int{},
			}
			v.fake = &trackingapi.Fake{Vendor: vendor, WriteKeys: []string{"web", "ios"}, Receive: v.checkCalls}
			v.fake.IsInvalid = func(call *trackingapi.Call) bool { return call.MessageID == strconv.Itoa(invalidCallNumber) }
			settings := addHTTPSink(t, d, string(vendor), v).Set("messageIds", "keep")
			startProcess := func(number int) *harness.Program {
				settings.Set("headers.X-Process", strconv.Itoa(number))
				return d.Start("replayctl", "run", dir, "--sink", "api", "--order", "archive", "--rate", harness.SelectBySoak("10000", "50000"), "--replay-id", "r1", "--yes", "--json")
			}
			for process := 1; process <= killCount; process++ {
				program := startProcess(process)
				threshold := max(v.countArrived()+1, process*callCount/(killCount+2))
				d.WaitUntil("more calls to arrive", func() bool { return program.Exited() || v.countArrived() >= threshold })
				if program.Exited() {
					t.Fatalf("the process exited before it was killed\n%s", program)
				}
				program.Kill()
			}
			run := startProcess(killCount + 1).ExpectExitCode(4).ParseRun()

			v.mu.Lock()
			defer v.mu.Unlock()
			t.Logf("%d calls arrived and %d were repeated, through %d kills and the faults %v", v.arrivedCount, v.repeatCount, killCount, v.faultCounts)
			if v.arrivedCount != callCount-1 || run.Events.Delivered != int64(callCount-1) || run.Reasons["sink_refused"] != 1 {
				t.Errorf("%d calls arrived, and the run has %+v; expected all but one of %d", v.arrivedCount, run.Events, callCount)
			}
			if violations := v.fake.ListViolations(); len(violations) > 0 {
				t.Errorf("the requests broke the vendor's rules: %q", violations)
			}
		})
	}
}
