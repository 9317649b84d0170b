package harness

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v3"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/stack"
)

// Document is a YAML or JSON document: settings, a spec or a command.
type Document map[string]any

// Set stores value under a dotted path, and returns the document.
func (d Document) Set(path string, value any) Document {
	key, rest, isNested := strings.Cut(path, ".")
	if !isNested {
		d[key] = value
		return d
	}
	child, ok := d[key].(Document)
	if !ok {
		child = Document{}
	}
	d[key] = child.Set(rest, value)
	return d
}

// Deployment is one installation of the product, isolated from others on the same servers by its
// namespace, ingest topic and buckets. A change to a field applies to programs started after it.
type Deployment struct {
	Servers
	Namespace  string
	Topic      string // the ingest topic
	Partitions int
	Settings   Document
	Env        map[string]string // the programs' whole environment
	Timeout    time.Duration     // of each wait; the test fails when it expires
	ScratchDir string
	BinDir     string   // contains replayd and replayctl; if empty, they are built from the working tree
	Stdin      *os.File // of the programs; if nil, the null device
	Admin      *kadm.Client
	// KeepsCatalog leaves the catalog to Settings. Otherwise no run finds an entry: each replayctl fills
	// an empty catalog, and replayd has none.
	KeepsCatalog bool

	t      T
	dir    string
	client *kgo.Client
}

// New returns a deployment on the shared servers, with an empty ingest topic of six partitions and a rate limit too high to reach.
func New(t T) *Deployment {
	t.Helper()
	return NewOn(t, sharedServers)
}

// NewOn is New on the given servers.
func NewOn(t T, servers Servers) *Deployment {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(servers.Broker), kgo.MetadataMinAge(50*time.Millisecond))
	RequireNoError(t, err)
	d := &Deployment{
		Servers:    servers,
		Namespace:  newUniqueName("test"),
		Timeout:    SelectBySoak(2*time.Minute, 15*time.Minute),
		ScratchDir: t.TempDir(),
		Admin:      kadm.NewClient(client),
		t:          t,
		dir:        t.TempDir(),
		client:     client,
	}
	d.Settings = Document{"namespace": d.Namespace, "scratchDir": d.ScratchDir}.
		Set("kafka.brokers", []string{servers.Broker}).
		Set("ingest.rate", 10_000_000)
	// These defaults restrict a program to loopback and the test's credentials.
	d.Env = map[string]string{
		"HOME":                      d.dir,
		"TMPDIR":                    d.dir,
		"GORACE":                    "atexit_sleep_ms=0",
		"AWS_ENDPOINT_URL":          servers.Store.Endpoint(),
		"AWS_EC2_METADATA_DISABLED": "true",
		"AWS_REGION":                stack.Region,
		"AWS_ACCESS_KEY_ID":         stack.AccessKey,
		"AWS_SECRET_ACCESS_KEY":     stack.SecretKey,
	}
	t.Cleanup(func() {
		d.deleteTopics()
		client.Close()
	})
	d.NewIngestTopic(6)
	return d
}

func newUniqueName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:10]) }

// WaitUntil polls until condition returns true. After d.Timeout it ends the test with description.
// The interval grows from 5 ms to 250 ms with the elapsed time, so that short waits end promptly.
func (d *Deployment) WaitUntil(description string, condition func() bool) {
	d.t.Helper()
	start := time.Now()
	for !condition() {
		elapsed := time.Since(start)
		if elapsed > d.Timeout {
			d.t.Fatalf("timed out after %v waiting for %s", d.Timeout, description)
		}
		time.Sleep(min(5*time.Millisecond+elapsed/20, 250*time.Millisecond))
	}
}

// WriteYAML writes a document as YAML, and returns its path.
func (d *Deployment) WriteYAML(document Document) string {
	d.t.Helper()
	text, err := yaml.Marshal(document)
	RequireNoError(d.t, err)
	return WriteFile(d.t, d.dir, newUniqueName("file")+".yaml", string(text))
}

// WriteFile writes a file beneath dir, creates the parent directories in name, and returns its path.
func WriteFile(t T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	RequireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	RequireNoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// GenerateArchive generates events into a temporary directory, and returns its path.
func GenerateArchive(t T, options sample.Options) string {
	t.Helper()
	dir := t.TempDir()
	_, err := sample.Write(dir, options)
	RequireNoError(t, err)
	return dir
}

// Upload copies a directory into a new bucket, and returns the bucket's name.
func (d *Deployment) Upload(dir string) string {
	d.t.Helper()
	bucket := newUniqueName("bucket")
	RequireNoError(d.t, d.Store.UploadDir(bucket, dir))
	return bucket
}

// S3Spec returns a spec for a bucket's prefix events/, in archive order. It names no endpoint or
// credentials, so those in Env apply.
func S3Spec(bucket string) Document {
	return newSpec("s3", Document{"bucket": bucket, "region": stack.Region})
}

// DirSpec is S3Spec for a local directory.
func DirSpec(dir string) Document { return newSpec("dir", Document{"path": dir}) }

func newSpec(sourceKind string, source Document) Document {
	return Document{"id": "test", "order": "archive"}.
		Set("sourceConfig.source."+sourceKind, source).
		Set("sourceConfig.globPattern", "events/**").
		Set("sourceConfig.scopes.timeRange.start", "2026-01-01T00:00:00Z")
}
