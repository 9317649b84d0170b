package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/eventreplay/replay/internal/storeurl"
)

// Secret is a named set of credentials.
type Secret struct {
	ID          string            `json:"id"`
	Description string            `json:"description,omitempty"`
	Values      map[string]string `json:"values"`
}

const (
	secretNamePattern = `[A-Za-z0-9_-][A-Za-z0-9_.-]{0,99}`
	secretNameRule    = "takes 1 to 100 letters, digits, _, . and -, with no leading dot"
)

var (
	secretName      = regexp.MustCompile(`^` + secretNamePattern + `$`)
	secretReference = regexp.MustCompile(`^\$\$secret\.(` + secretNamePattern + `)\$\$$`)
)

// CheckSecretName checks a secret's id or one of its keys, given under key.
func CheckSecretName(key, name string) error {
	return require(secretName.MatchString(name), key, secretNameRule)
}

// ReadSecret decodes and checks a secret file.
func ReadSecret(name string, r io.Reader) (*Secret, error) {
	secret := new(Secret)
	document, err := Decode(name, r, secret)
	if err != nil {
		return nil, err
	}
	return secret, document.AddLocation(secret.validate(document))
}

func (s *Secret) validate(document *Document) error {
	err := cmp.Or(
		document.requireKeys(),
		CheckSecretName("id", s.ID),
		require(len(s.Values) > 0, "values", "needs at least one key"),
	)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(s.Values)) {
		if !secretName.MatchString(key) { // The error omits key, which may be a key joined to its secret value.
			return &Error{File: document.name, Line: document.lines["values."+key], Key: "values", Cause: "a key " + secretNameRule}
		}
		if s.Values[key] == "" {
			return Invalid("values."+key, "is empty")
		}
	}
	return nil
}

// Value returns one of the secret's values.
func (s *Secret) Value(key string) (string, error) {
	if value, ok := s.Values[key]; ok {
		return value, nil
	}
	return "", fmt.Errorf("secret %q has no key %s%s", s.ID, key, formatSuggestion(key, slices.Collect(maps.Keys(s.Values))))
}

// ReadFileValue reads <dir>/<id>/<key>, as Kubernetes mounts a Secret.
func (s Secrets) ReadFileValue(id, key string) (string, error) {
	if s.Dir == "" {
		return "", fmt.Errorf("there is no secret %q; store it with `replayctl create secret`, mount it under secrets.dir, or give `run` a --secret-file", id)
	}
	path := filepath.Join(s.Dir, id, key)
	value, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("secret %q is not stored, and there is no file %s for its key %s", id, path, key)
	}
	return string(value), err
}

// Resolve returns the source's object store with its credential references resolved.
func (s *Source) Resolve(lookup SecretLookup) (storeurl.Location, error) {
	location := s.Location()
	err := s.replaceReferences(&location.Credentials, func(key string) (string, error) { return lookup.ReadTrimmed(s.SecretRef, key) })
	return location, err
}

// SecretLookup returns the value of a key of the secret with this id.
type SecretLookup func(id, key string) (string, error)

// ReadTrimmed returns the value without the white space around it, or an error if nothing remains.
func (lookup SecretLookup) ReadTrimmed(id, key string) (string, error) {
	value, err := lookup(id, key)
	if err != nil {
		return "", err
	}
	value = strings.TrimSpace(value)
	if value == "" {
		return "", fmt.Errorf("key %s of secret %q is empty", key, id)
	}
	return value, nil
}

// replaceReferences replaces each $$secret.KEY$$ in c. Its errors never show a field's value.
func (s *Source) replaceReferences(c *storeurl.Credentials, replace func(key string) (string, error)) error {
	fields := map[string]*string{
		"accessKey":         &c.AccessKey,
		"secretKey":         &c.SecretKey,
		"sessionToken":      &c.SessionToken,
		"serviceAccountKey": &c.ServiceAccountKey,
		"accountKey":        &c.AccountKey,
		"sasToken":          &c.SASToken,
		"connectionString":  &c.ConnectionString,
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := fields[name]
		if *field == "" {
			continue
		}
		key := s.listKindKeys()[0] + ".credentials." + name
		match := secretReference.FindStringSubmatch(*field)
		if match == nil {
			return Invalid(key, "takes only a reference such as $$secret.KEY$$, because a spec is published and stored as it is")
		}
		if s.SecretRef == "" {
			return Invalid(key, "needs %s.secretRef to name the secret", sourceKey)
		}
		value, err := replace(match[1])
		if err != nil {
			return Invalid(key, "%v", err)
		}
		*field = value
	}
	return nil
}
