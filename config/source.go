package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/eventreplay/replay/internal/glob"
	"github.com/eventreplay/replay/internal/storeurl"
)

// Source is the location of the events. It has exactly one kind.
type Source struct {
	S3    *S3          `json:"s3,omitempty"`
	GCS   *GCS         `json:"gcs,omitempty"`
	Azure *Azure       `json:"azure,omitempty"`
	Dir   *Dir         `json:"dir,omitempty"`
	Kafka *KafkaSource `json:"kafka,omitempty"`
	// Archive is the deployment's own archive.
	Archive *ArchiveSource `json:"archive,omitempty"`
	// SecretRef names the secret that $$secret.KEY$$ reads from.
	SecretRef string `json:"secretRef,omitempty"`
}

// S3 is a bucket in Amazon S3 or a compatible store.
type S3 struct {
	Region string `json:"region,omitempty"`
	Bucket string `json:"bucket"`
	// Endpoint is the URL of an S3-compatible store.
	Endpoint string `json:"endpoint,omitempty"`
	// RoleARN is a role to assume, with ExternalID if the role requires one.
	RoleARN       string        `json:"roleArn,omitempty"`
	ExternalID    string        `json:"externalId,omitempty"`
	RequesterPays bool          `json:"requesterPays,omitempty"`
	Credentials   S3Credentials `json:"credentials,omitzero"`
}

// S3Credentials replace the AWS default chain. Each is a $$secret.KEY$$.
type S3Credentials struct {
	AccessKey    string `json:"accessKey,omitempty"`
	SecretKey    string `json:"secretKey,omitempty"`
	SessionToken string `json:"sessionToken,omitempty"`
}

// GCS is a bucket in Google Cloud Storage.
type GCS struct {
	Bucket      string         `json:"bucket"`
	Endpoint    string         `json:"endpoint,omitempty"`
	Credentials GCSCredentials `json:"credentials,omitzero"`
}

// GCSCredentials replace Google's default credentials with a $$secret.KEY$$.
type GCSCredentials struct {
	ServiceAccountKey string `json:"serviceAccountKey,omitempty"`
}

// Azure is a container in Azure Blob Storage.
type Azure struct {
	Account     string           `json:"account,omitempty"`
	Container   string           `json:"container"`
	Endpoint    string           `json:"endpoint,omitempty"`
	Credentials AzureCredentials `json:"credentials,omitzero"`
}

// AzureCredentials replace Azure's default credentials with one $$secret.KEY$$.
type AzureCredentials struct {
	AccountKey       string `json:"accountKey,omitempty"`
	SASToken         string `json:"sasToken,omitempty"`
	ConnectionString string `json:"connectionString,omitempty"`
}

// Dir is a directory on the machine that runs the replay.
type Dir struct {
	Path string `json:"path"`
}

// KafkaSource is a Kafka topic.
type KafkaSource struct {
	Topic string `json:"topic"`
	// MaxLateness is how far a record's timestamp may be behind that of an earlier record in its partition.
	// It ends the read that long after timeRange.end; the default is to read to the end of the log.
	MaxLateness Duration `json:"maxLateness,omitzero"`
	// Payload is raw for values that are replayed unparsed, such as Avro or Protobuf. The default is the topic's in the settings, or json.
	Payload Payload `json:"payload,omitempty"`
}

// sourceKey is the source's dotted key in a spec.
const sourceKey = "sourceConfig.source"

// SetSource sets the source from a SOURCE command-line argument. A store
// of the same kind keeps its region, endpoint and credentials, and a topic its maxLateness and payload.
func (c *SourceConfig) SetSource(source string) error {
	old := c.Source
	c.Source = Source{SecretRef: old.SecretRef}
	c.GlobPattern = ""
	if topic, ok := strings.CutPrefix(source, "kafka://"); ok {
		c.Source.Kafka = cmp.Or(old.Kafka, &KafkaSource{})
		c.Source.Kafka.Topic = topic
		c.Source.Kafka.Payload = old.GetPayload()
		return nil
	}
	if source == "archive" {
		c.Source.Archive = &ArchiveSource{Payload: old.GetPayload()}
		return nil
	}
	if topic, ok := strings.CutPrefix(source, "archive://"); ok {
		c.Source.Archive = &ArchiveSource{Topic: topic, Payload: old.GetPayload()}
		return validateTopic("SOURCE", topic)
	}
	location, globPattern, err := storeurl.ParseURL(source)
	if err != nil {
		return Invalid("SOURCE", "%v", err)
	}
	c.GlobPattern = globPattern
	switch location.Kind {
	case storeurl.S3:
		c.Source.S3 = cmp.Or(old.S3, &S3{})
		c.Source.S3.Bucket = location.Bucket
	case storeurl.GCS:
		c.Source.GCS = cmp.Or(old.GCS, &GCS{})
		c.Source.GCS.Bucket = location.Bucket
	case storeurl.Azure:
		c.Source.Azure = cmp.Or(old.Azure, &Azure{})
		c.Source.Azure.Container = location.Bucket
	case storeurl.Dir:
		c.Source.Dir = &Dir{Path: location.Bucket}
	}
	return nil
}

// URL formats the source as a SOURCE command-line argument.
func (c *SourceConfig) URL() string {
	location := c.Source.Location()
	switch {
	case c.Source.Kafka != nil:
		return "kafka://" + c.Source.Kafka.Topic
	case c.Source.GetArchivedTopic() != "":
		return "archive://" + c.Source.Archive.Topic
	case c.Source.Archive != nil:
		return "archive"
	case location.Kind == storeurl.Dir:
		return filepath.Join(location.Bucket, c.GlobPattern)
	default:
		return string(location.Kind) + "://" + location.Bucket + "/" + c.GlobPattern
	}
}

// Location returns the source's object store, if it has one, with its
// credentials still as references.
func (s *Source) Location() storeurl.Location {
	switch {
	case s.S3 != nil:
		c := s.S3.Credentials
		return storeurl.Location{Kind: storeurl.S3, Bucket: s.S3.Bucket, Region: s.S3.Region, Endpoint: s.S3.Endpoint,
			RoleARN: s.S3.RoleARN, ExternalID: s.S3.ExternalID, RequesterPays: s.S3.RequesterPays,
			Credentials: storeurl.Credentials{AccessKey: c.AccessKey, SecretKey: c.SecretKey, SessionToken: c.SessionToken}}
	case s.GCS != nil:
		return storeurl.Location{Kind: storeurl.GCS, Bucket: s.GCS.Bucket, Endpoint: s.GCS.Endpoint,
			Credentials: storeurl.Credentials{ServiceAccountKey: s.GCS.Credentials.ServiceAccountKey}}
	case s.Azure != nil:
		c := s.Azure.Credentials
		return storeurl.Location{Kind: storeurl.Azure, Bucket: s.Azure.Container, Account: s.Azure.Account, Endpoint: s.Azure.Endpoint,
			Credentials: storeurl.Credentials{AccountKey: c.AccountKey, SASToken: c.SASToken, ConnectionString: c.ConnectionString}}
	case s.Dir != nil:
		return storeurl.Location{Kind: storeurl.Dir, Bucket: s.Dir.Path}
	}
	return storeurl.Location{}
}

// listKindKeys returns the keys of the kinds that are set.
func (s *Source) listKindKeys() (keys []string) {
	set := []bool{s.S3 != nil, s.GCS != nil, s.Azure != nil, s.Dir != nil, s.Kafka != nil, s.Archive != nil}
	for i, kind := range []string{"s3", "gcs", "azure", "dir", "kafka", "archive"} {
		if set[i] {
			keys = append(keys, sourceKey+"."+kind)
		}
	}
	return keys
}

func (s Source) withoutCredentials() Source {
	if s.S3 != nil {
		s.S3 = new(*s.S3)
		s.S3.Credentials = S3Credentials{}
	}
	if s.GCS != nil {
		s.GCS = new(*s.GCS)
		s.GCS.Credentials = GCSCredentials{}
	}
	if s.Azure != nil {
		s.Azure = new(*s.Azure)
		s.Azure.Credentials = AzureCredentials{}
	}
	return s
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func validateTopic(key, topic string) error {
	isPathSegment := topic != "." && topic != ".." // Kafka refuses these two names
	return require(topicName.MatchString(topic) && isPathSegment, key, "takes a topic's name: letters, digits, ., _ and -")
}

// isValidEndpoint reports whether endpoint is an HTTP or HTTPS URL without user information or a query.
func isValidEndpoint(endpoint string) bool {
	parsed, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	if parsed.Scheme != "http" && parsed.Scheme != "https" {
		return false
	}
	return parsed.Host != "" && parsed.User == nil && parsed.RawQuery == ""
}

func (s *Source) validate(globPattern string) error {
	const globKey = "sourceConfig.globPattern"
	kinds := s.listKindKeys()
	if len(kinds) != 1 {
		return Invalid(sourceKey, "needs exactly one of s3, gcs, azure, dir, kafka and archive")
	}
	key := kinds[0]
	location := s.Location()
	if location.Kind == "" {
		if globPattern != "" {
			return Invalid(globKey, "this source has no objects to match")
		}
		if err := s.GetPayload().validate(key + ".payload"); err != nil {
			return err
		}
		if s.Kafka != nil {
			return validateTopic(key+".topic", s.Kafka.Topic)
		}
		if s.Archive.Topic != "" {
			return validateTopic(key+".topic", s.Archive.Topic)
		}
		return nil
	}
	if err := glob.Validate(globPattern); err != nil {
		return Invalid(globKey, "%v", err)
	}
	isBucketName := location.Bucket != "" && !strings.Contains(location.Bucket, "/")
	c := location.Credentials
	return cmp.Or(
		require(s.Dir == nil || filepath.IsAbs(s.Dir.Path), key+".path", "takes an absolute path"),
		require(s.Dir != nil || isBucketName, key,
			"needs the bare name of a bucket or container; a prefix goes in globPattern"),
		require(location.Endpoint == "" || isValidEndpoint(location.Endpoint), key+".endpoint", "takes a URL such as https://minio.example.com:9000, with no login or query"),
		require((c.AccessKey == "") == (c.SecretKey == ""), key+".credentials", "needs both accessKey and secretKey"),
		require(s.SecretRef == "" || secretName.MatchString(s.SecretRef), sourceKey+".secretRef", secretNameRule),
		s.replaceReferences(&c, func(string) (string, error) { return "", nil }),
	)
}
