// Package storeurl parses and validates the location of an object store. It links no cloud SDK.
package storeurl

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/eventreplay/replay/internal/glob"
)

// Kind is a type of store. The cloud kinds are also URL schemes.
type Kind string

// The kinds of store.
const (
	S3    Kind = "s3"
	GCS   Kind = "gs"
	Azure Kind = "azblob"
	Dir   Kind = "dir"
)

// Location is a store's address and credentials. Only Endpoint can direct requests to a host other than the
// cloud provider's.
type Location struct {
	Kind          Kind
	Bucket        string // A bucket, a container, or the absolute path of the root directory.
	Region        string // S3. A wrong or missing one is corrected from the store's response.
	Endpoint      string
	Account       string // Azure.
	RoleARN       string // S3: a role to assume.
	ExternalID    string
	RequesterPays bool
	Credentials   Credentials
}

// Credentials are secrets for one kind of store. Without any, the cloud's default chain applies.
// They print, log and marshal as "[redacted]".
type Credentials struct {
	AccessKey, SecretKey, SessionToken     string // S3.
	ServiceAccountKey                      string // GCS: the JSON key of a service account.
	AccountKey, SASToken, ConnectionString string // Azure.
}

const redacted = "[redacted]"

// Format hides the secrets from every fmt verb.
func (Credentials) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// LogValue hides the secrets from slog.
func (Credentials) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText hides the secrets from JSON and YAML.
func (Credentials) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// Redact removes the secrets from a message, because the errors of stores and SDKs quote requests.
func (c Credentials) Redact(message string) string {
	const minSecretLength = 6 // A shorter value would also match ordinary words.
	for _, secret := range []string{
		c.ConnectionString, c.ServiceAccountKey, c.SessionToken, c.SecretKey, c.AccessKey, c.AccountKey, c.SASToken,
	} {
		if len(secret) >= minSecretLength {
			message = strings.ReplaceAll(message, secret, redacted)
		}
	}
	return message
}

// The SDKs build host names from these, so they must contain no URL delimiter.
var (
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	hostLabel  = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)
)

// IsHostLabel reports whether name is safe to use as part of a host name.
func IsHostLabel(name string) bool { return hostLabel.MatchString(name) }

// Validate checks the location's fields, without any I/O.
func (l Location) Validate() error {
	if l.Kind == Dir {
		if !filepath.IsAbs(l.Bucket) {
			return fmt.Errorf("directory %q is not an absolute path", l.Bucket)
		}
		return nil
	}
	switch {
	case !bucketName.MatchString(l.Bucket):
		return fmt.Errorf("%q is not a bucket or container name: use letters, digits, dots, hyphens and underscores", l.Bucket)
	case !hostLabel.MatchString(l.Region):
		return fmt.Errorf("%q is not a region name such as us-east-1", l.Region)
	case !hostLabel.MatchString(l.Account):
		return fmt.Errorf("%q is not a storage account name", l.Account)
	case l.ExternalID != "" && l.RoleARN == "":
		return errors.New("an external id needs a role to assume")
	case l.Endpoint != "":
		return validateEndpoint(l.Endpoint)
	}
	return nil
}

var errInvalidEndpoint = errors.New("the endpoint must be an http:// or https:// URL with no password or query, such as http://minio:9000")

// validateEndpoint does not quote the endpoint, which is most often invalid because it contains a secret.
func validateEndpoint(endpoint string) error {
	u, err := url.Parse(endpoint)
	if err != nil {
		return errInvalidEndpoint
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return errInvalidEndpoint
	}
	if u.Host == "" || u.User != nil || strings.ContainsAny(endpoint, "?#") {
		return errInvalidEndpoint
	}
	return nil
}

// ParseURL splits s3://bucket/rest, gs://bucket/rest or azblob://container/rest, with no URL decoding.
//
// Anything without a scheme is a local file, directory or glob. Its Bucket is the deepest directory without
// wildcards, made absolute. A path that exists is literal even if it contains metacharacters, so rest, which is a
// glob, is escaped: [glob.Unescape] converts it to a key.
func ParseURL(url string) (location Location, rest string, err error) {
	scheme, path, found := strings.Cut(url, "://")
	if !found || strings.Contains(scheme, "/") {
		return parsePath(url)
	}
	location.Kind = Kind(strings.ToLower(scheme))
	if location.Kind != S3 && location.Kind != GCS && location.Kind != Azure {
		return Location{}, "", fmt.Errorf("unknown scheme %q: use s3://, gs://, azblob:// or a local path", scheme)
	}
	location.Bucket, rest, _ = strings.Cut(path, "/")
	if err := location.Validate(); err != nil {
		return Location{}, "", err
	}
	return location, rest, nil
}

// IsURL reports whether a directory is given as a URL, and not as a local path.
func IsURL(directory string) bool { return strings.Contains(directory, "://") }

// ParseDirectory splits a local path or a URL, with no wildcards, into a store and a key prefix that is empty or ends in a slash.
func ParseDirectory(directory string) (location Location, prefix string, err error) {
	if !IsURL(directory) {
		location.Kind = Dir
		location.Bucket, err = filepath.Abs(directory)
		return location, "", err
	}
	location, prefix, err = ParseURL(directory)
	prefix = strings.TrimRight(prefix, "/")
	if prefix != "" {
		prefix += "/"
	}
	return location, prefix, err
}

func parsePath(path string) (Location, string, error) {
	if path == "" {
		return Location{}, "", errors.New("the path is empty")
	}
	directory, rest := splitPath(path)
	directory, err := filepath.Abs(directory)
	if err != nil {
		return Location{}, "", fmt.Errorf("resolve %q: %w", path, err)
	}
	return Location{Kind: Dir, Bucket: directory}, rest, nil
}

func splitPath(path string) (directory, rest string) {
	if info, err := os.Stat(path); err == nil {
		if info.IsDir() {
			return path, ""
		}
		// An explicitly named link may point anywhere, so the root is the directory of its target.
		path = resolveLink(path)
		return filepath.Dir(path), glob.Escape(filepath.Base(path))
	}
	rest = filepath.ToSlash(path)
	for {
		name, after, found := strings.Cut(rest, "/")
		if !found {
			return directory, rest
		}
		if strings.ContainsAny(name, glob.Metacharacters) {
			if _, err := os.Stat(directory + name); err != nil {
				return directory, rest
			}
		}
		directory += name + "/"
		rest = after
	}
}

// resolveLink returns the target of path if path is a resolvable symbolic link, and otherwise path.
func resolveLink(path string) string {
	if _, err := os.Readlink(path); err != nil {
		return path
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path
	}
	return target
}
