//go:build integration

package trackingapi

import (
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/test/harness"
)

func writeCalls(t *testing.T, callCount int) string {
	var compressed strings.Builder
	writer := gzip.NewWriter(&compressed)
	for n := range callCount {
		_, err := fmt.Fprintf(writer, `{"type":%q,"event":"Order Completed","name":"Home","groupId":"g","previousId":"p","userId":"u%d","messageId":"m%d",`+
			`"writeKey":%q,"timestamp":"2026-07-03T10:00:00Z","integrations":{"All":false,"Amplitude":true}}`+"\n",
			[]string{"track", "identify", "page", "screen", "group", "alias"}[n%6], n%50, n, []string{"web", "ios"}[n%2])
		harness.RequireNoError(t, err)
	}
	harness.RequireNoError(t, writer.Close())
	dir := t.TempDir()
	harness.WriteFile(t, dir, "events/a.json.gz", compressed.String())
	return dir
}

func TestFake_AcceptsRequestsOfVendorSDK(t *testing.T) {
	const callCount = 6000
	dir := writeCalls(t, callCount)
	for _, vendor := range Vendors {
		received := map[string]Call{}
		fake := &Fake{Vendor: vendor, WriteKeys: []string{"web", "ios"}, Receive: func(_ *http.Request, calls []Call) {
			for _, call := range calls {
				received[call.MessageID] = call
			}
		}}
		server := httptest.NewServer(fake)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		t.Cleanup(cancel)
		cmd, err := NewSDKCommand(ctx, vendor, server.URL, dir)
		harness.RequireNoError(t, err)
		output, err := cmd.CombinedOutput()
		server.Close()
		if violations := fake.ListViolations(); err != nil || len(violations) > 0 {
			t.Fatalf("%s: error %v, violations %q\n%s", vendor, err, violations, output)
		}
		call := received["m1"]
		if len(received) != callCount || call.WriteKey != "ios" || call.UserID != "u1" || string(call.Integrations["Amplitude"]) != "true" {
			t.Errorf("%s: %d calls arrived, expected %d; the second is %+v", vendor, len(received), callCount, call)
		}
	}
}
