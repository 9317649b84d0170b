//go:build integration

package stores

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"

	"github.com/eventreplay/replay/internal/store/storetest"
	"github.com/eventreplay/replay/internal/storeurl"
	"github.com/eventreplay/replay/test/harness"
)

// checkRecipes reads a bucket in the manual's two ways: by URL with variables, and by a spec with a secret file.
func checkRecipes(t *testing.T, location storeurl.Location, kind, scheme string, variables []string, secrets harness.Document) {
	t.Helper()
	const glob = "recipe/**.json"
	s := storetest.Open(t, location)
	for _, key := range []string{"recipe/a.json", "recipe/day=3/b c+d.json", "recipe/notes.txt"} {
		storetest.Put(t, s, key, []byte(`{"type":"page","userId":"u","writeKey":"web"}`))
	}
	source := harness.Document{"bucket": bucket, "endpoint": location.Endpoint}
	if location.Kind == storeurl.Azure {
		source = harness.Document{"account": location.Account, "container": bucket, "endpoint": location.Endpoint}
	}
	for field := range secrets {
		source.Set("credentials."+field, "$$secret."+field+"$$")
	}
	writeJSON := func(document harness.Document) string {
		data := must(json.Marshal(document))(t)
		return harness.WriteFile(t, t.TempDir(), "file.json", string(data))
	}
	spec := harness.Document{}.Set("sourceConfig.source."+kind, source).Set("sourceConfig.globPattern", glob)
	var secretArgs []string
	if secrets != nil {
		spec.Set("sourceConfig.source.secretRef", "source")
		secretArgs = []string{"--secret-file", writeJSON(harness.Document{"id": "source", "values": secrets})}
	}
	specArgs := append([]string{"-f", writeJSON(spec)}, secretArgs...)
	expectTwoEvents(t, variables, scheme+bucket+"/"+glob)
	expectTwoEvents(t, nil, specArgs...)
}

func expectTwoEvents(t *testing.T, variables []string, args ...string) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"-C", "../..", "run", "./cmd/replayctl", "run", "--dry-run", "--json"}, args...)...)
	cmd.Env = append(os.Environ(), variables...)
	cmd.Env = append(cmd.Env, "REPLAY_CATALOG_URL="+t.TempDir())
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	var run harness.Run
	if err == nil {
		err = json.Unmarshal(stdout, &run)
	}
	if err != nil || run.Events.Delivered != 2 {
		t.Errorf("replayctl run %q: %v\n%s\n%s", args, err, stdout, &stderr)
	}
}

func TestGCS_DocumentedRecipesReadBucket(t *testing.T) {
	server := must(fakestorage.NewServerWithOptions(fakestorage.Options{Scheme: "http", Host: "127.0.0.1"}))(t)
	t.Cleanup(server.Stop)
	server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: bucket})
	checkRecipes(t, storeurl.Location{Kind: storeurl.GCS, Bucket: bucket, Endpoint: server.URL()}, "gcs", "gs://",
		[]string{"STORAGE_EMULATOR_HOST=" + strings.TrimPrefix(server.URL(), "http://")}, nil)
}
