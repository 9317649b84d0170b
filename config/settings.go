package config

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Settings configure both programs. docs/settings.md describes each key.
type Settings struct {
	Kafka             Kafka           `json:"kafka"`
	Namespace         Namespace       `json:"namespace"`
	HTTP              HTTP            `json:"http"`
	Log               Logging         `json:"log"`
	MaxConcurrentRuns int             `json:"maxConcurrentRuns"`
	MaxEventBytes     int             `json:"maxEventBytes"`
	RunTimeout        Duration        `json:"runTimeout"`
	RunRetention      Duration        `json:"runRetention"`
	ScratchDir        string          `json:"scratchDir"`
	ScratchLimit      ByteSize        `json:"scratchLimit"`
	Slices            int             `json:"slices"`
	Ingest            Ingest          `json:"ingest"`
	Sinks             map[string]Sink `json:"sinks"`
	Sources           Sources         `json:"sources"`
	Secrets           Secrets         `json:"secrets"`
	Suppress          []string        `json:"suppress"`
	Integrations      Integrations    `json:"integrations"`
	Archive           Archive         `json:"archive"`
	Catalog           Catalog         `json:"catalog"`
}

// Ingest describes the live topic, which is the default sink and the archiver's source.
type Ingest struct {
	Sink
	RecordFormat
}

// Kafka configures the connection to the cluster.
type Kafka struct {
	Brokers        []string    `json:"brokers"`
	ClientID       string      `json:"clientId"`
	Compression    Compression `json:"compression"`
	SessionTimeout Duration    `json:"sessionTimeout"`
	TLS            TLS         `json:"tls"`
	SASL           SASL        `json:"sasl"`
}

// Compression names the codec of produced record batches.
type Compression string

// The codecs.
const (
	// AutoCompression selects the codec of the topic's live records when a run is planned.
	AutoCompression Compression = "auto"
	Snappy          Compression = "snappy"
	LZ4             Compression = "lz4"
	Zstd            Compression = "zstd"
	Gzip            Compression = "gzip"
	Uncompressed    Compression = "none"
)

// FindRemoteBroker returns a broker that is not on this machine, or "".
func (k *Kafka) FindRemoteBroker() string {
	for _, broker := range k.Brokers {
		if !isLoopbackHost((&url.URL{Host: broker}).Hostname()) {
			return broker
		}
	}
	return ""
}

func isLoopbackHost(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// sendsPlaintextPassword reports whether a password or token would be sent unencrypted to a remote broker.
func (k *Kafka) sendsPlaintextPassword() bool {
	usesTLS := k.TLS != TLS{}
	sendsPassword := k.SASL.Mechanism == Plain || k.SASL.Mechanism == OAuthBearer
	return sendsPassword && !usesTLS && k.FindRemoteBroker() != ""
}

// TLS secures the connections to Kafka. Setting any key enables it.
type TLS struct {
	Enabled            bool   `json:"enabled"`
	CAFile             string `json:"caFile"`
	CertFile           string `json:"certFile"`
	KeyFile            string `json:"keyFile"`
	ServerName         string `json:"serverName"`
	InsecureSkipVerify bool   `json:"insecureSkipVerify"`
}

// SASL authenticates to Kafka. Under OAUTHBEARER the password is the token or, with a
// TokenURL, the client secret.
type SASL struct {
	Mechanism    string   `json:"mechanism"`
	Username     string   `json:"username"`
	Password     string   `json:"password"`
	PasswordFile string   `json:"passwordFile"`
	TokenURL     string   `json:"tokenUrl"`
	Scopes       []string `json:"scopes"`
	// Extensions holds OAUTHBEARER's SASL extensions, each as NAME=VALUE.
	Extensions []string `json:"extensions"`
}

// saslExtension follows RFC 7628, section 3.1.
var saslExtension = regexp.MustCompile(`^[A-Za-z]+=[ -~]+$`)

func (s *SASL) validateExtensions() error {
	const key = "kafka.sasl.extensions"
	if len(s.Extensions) > 0 && s.Mechanism != OAuthBearer {
		return Invalid(key, "applies only to the mechanism %s", OAuthBearer)
	}
	usedNames := map[string]bool{"auth": true} // it carries the token
	for i, extension := range s.Extensions {
		if !saslExtension.MatchString(extension) {
			return Invalid(key, "item %d is not NAME=VALUE with a name of letters, such as logicalCluster=lkc-abc123", i+1)
		}
		name, _, _ := strings.Cut(extension, "=")
		if usedNames[name] {
			return Invalid(key, "the name %s is reserved or repeated", name)
		}
		usedNames[name] = true
	}
	return nil
}

// The SASL mechanisms.
const (
	Plain       = "PLAIN"
	Scram256    = "SCRAM-SHA-256"
	Scram512    = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
	MSKIAM      = "AWS_MSK_IAM"
)

// HTTP configures the metrics and health server.
type HTTP struct {
	Listen string `json:"listen"`
}

// Logging configures the service's log.
type Logging struct {
	Level  string `json:"level"`
	Format string `json:"format"`
}

// Secrets configures the service's credential sources.
type Secrets struct {
	Dir          string `json:"dir"`
	IdentityFile string `json:"identityFile"`
}

// Archive configures the archiver. Setting URL enables it.
type Archive struct {
	URL           string   `json:"url"`
	Retention     Duration `json:"retention"`
	FlushEvents   int      `json:"flushEvents"`
	FlushInterval Duration `json:"flushInterval"`
	Compression   string   `json:"compression"`

	Topics []ArchivedTopic `json:"topics"`
}

// Namespace prefixes a deployment's topics, groups and transactional ids.
type Namespace string

// Name returns suffix qualified by the namespace.
func (n Namespace) Name(suffix string) string { return string(n) + "." + suffix }

// MaxEventBytesLimit is the maximum value of maxEventBytes.
const MaxEventBytesLimit = 16 << 20

// Defaults returns the settings that apply when nothing is set.
func Defaults() *Settings {
	return &Settings{
		Kafka:             Kafka{Brokers: []string{"localhost:9092"}, ClientID: "replay", Compression: AutoCompression, SessionTimeout: Duration(10 * time.Second)},
		Namespace:         "replay",
		HTTP:              HTTP{Listen: "127.0.0.1:9464"},
		Log:               Logging{Level: "info", Format: "text"},
		MaxConcurrentRuns: 1,
		MaxEventBytes:     512_000,
		RunRetention:      Duration(30 * 24 * time.Hour),
		ScratchDir:        os.TempDir(),
		Slices:            12,
		Catalog:           Catalog{Enabled: true, MaxBytes: 1 << 30},
		Archive:           Archive{FlushEvents: 100_000, FlushInterval: Duration(5 * time.Minute), Compression: "gzip"},
	}
}

var namespaceName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,100}$`)

func requireRange(key string, n, low, high int) error {
	return require(low <= n && n <= high, key, "takes a number from %d to %d", low, high)
}

func (s *Settings) validate() error {
	_, _, listenErr := net.SplitHostPort(s.HTTP.Listen)
	err := cmp.Or(
		s.Kafka.validate(),
		require(namespaceName.MatchString(string(s.Namespace)), "namespace", "takes 1 to 100 letters, digits, ., _ and -"),
		require(listenErr == nil, "http.listen", "takes HOST:PORT"),
		requireOneOf("log.level", s.Log.Level, "debug", "info", "warn", "error"),
		requireOneOf("log.format", s.Log.Format, "text", "json"),
		requireRange("maxConcurrentRuns", s.MaxConcurrentRuns, 1, 16),
		requireRange("maxEventBytes", s.MaxEventBytes, 1, MaxEventBytesLimit),
		requireRange("slices", s.Slices, 1, 256),
		require(s.Ingest.Dir == "" && s.Ingest.Format == "", "ingest", "is a topic; put a directory under sinks"),
		require(!s.Ingest.HTTP.IsSet(), "ingest", "is a topic; put an HTTP endpoint under sinks"),
		s.Ingest.Sink.validate(IngestSink),
		s.Ingest.RecordFormat.validate(IngestSink),
		s.Integrations.validate(),
		s.Catalog.validate(),
		require(s.Archive.FlushInterval > 0, "archive.flushInterval", "must be longer than zero"),
		requireRange("archive.flushEvents", s.Archive.FlushEvents, 1, 100_000_000),
		requireOneOf("archive.compression", s.Archive.Compression, "gzip", "zstd"),
		s.validateArchivedTopics(),
	)
	for _, name := range slices.Sorted(maps.Keys(s.Sinks)) {
		sink := s.Sinks[name]
		key := "sinks." + name
		err = cmp.Or(err,
			require(specID.MatchString(name) && name != IngestSink, key, "a sink's name takes letters, digits, _ and -, and is not ingest"),
			require(sink.HTTP.IsSet() || (sink.Topic != "") != sink.IsDirectory(), key, "needs either a topic, or a format or dir, or http"),
			sink.validate(key))
	}
	return err
}

func (k *Kafka) validate() error {
	sasl := k.SASL
	hasPassword := sasl.Password != "" || sasl.PasswordFile != ""
	needsUser := sasl.TokenURL != "" || slices.Contains([]string{Plain, Scram256, Scram512}, sasl.Mechanism)
	return cmp.Or(
		require(len(k.Brokers) > 0, "kafka.brokers", "needs at least one HOST:PORT"),
		requireOneOf("kafka.compression", k.Compression, AutoCompression, Snappy, LZ4, Zstd, Gzip, Uncompressed),
		require((k.TLS.CertFile == "") == (k.TLS.KeyFile == ""), "kafka.tls", "needs both certFile and keyFile"),
		requireOneOf("kafka.sasl.mechanism", sasl.Mechanism, Plain, Scram256, Scram512, OAuthBearer, MSKIAM),
		require(sasl.Mechanism != "" || (!hasPassword && sasl.Username == ""), "kafka.sasl.mechanism", "is required with a username or password"),
		require(!needsUser || sasl.Username != "", "kafka.sasl.username", "is required"),
		require(hasPassword || sasl.Mechanism == "" || sasl.Mechanism == MSKIAM, "kafka.sasl", "needs password or passwordFile"),
		sasl.validateExtensions(),
	)
}
