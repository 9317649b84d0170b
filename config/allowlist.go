package config

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/eventreplay/replay/internal/storeurl"
)

// Sources is the allowlist of sources that a command may name, in addition to the cloud providers' endpoints.
type Sources struct {
	Endpoints []string `json:"endpoints"`
	Dirs      []string `json:"dirs"`
	Topics    []string `json:"topics"`
}

// AuthorizeSpec checks that the service may read everything that a valid spec names.
func (s *Settings) AuthorizeSpec(spec *Spec) error {
	source := &spec.SourceConfig.Source
	key := source.listKindKeys()[0]
	if source.Kafka != nil && !s.isTopicAllowed(source.Kafka.Topic) {
		return Invalid(key+".topic", "the service's sources.topics does not list %s", source.Kafka.Topic)
	}
	failed := spec.SourceConfig.Scopes.Failed
	if failed != nil && failed.File != "" {
		location, _, err := storeurl.ParseURL(failed.File)
		if err != nil {
			return Invalid(ScopesKey+".failed.file", "%v", err)
		}
		if err := s.Sources.authorizeLocation(ScopesKey+".failed.file", location); err != nil {
			return err
		}
	}
	return s.Sources.authorizeLocation(key, source.Location())
}

func (s *Settings) isTopicAllowed(topic string) bool {
	return topic == s.Ingest.Topic || s.Archive.FindTopic(topic) != nil || slices.Contains(s.Sources.Topics, topic)
}

func (s *Sources) authorizeLocation(key string, location storeurl.Location) error {
	if location.Kind == storeurl.Dir {
		listed := slices.ContainsFunc(s.Dirs, func(dir string) bool { return IsWithin(location.Bucket, dir) })
		return require(listed, key, "the service's sources.dirs does not list %s or a parent directory", location.Bucket)
	}
	listed := slices.ContainsFunc(s.Endpoints, func(endpoint string) bool {
		return strings.EqualFold(strings.TrimRight(endpoint, "/"), strings.TrimRight(location.Endpoint, "/"))
	})
	return require(listed || location.Endpoint == "", key+".endpoint", "the service's sources.endpoints does not list %s", location.Endpoint)
}

// IsWithin reports whether path is dir or is under it, after resolving symbolic links.
func IsWithin(path, dir string) bool {
	relative, err := filepath.Rel(resolvePath(dir), resolvePath(path))
	return err == nil && filepath.IsLocal(relative)
}

// resolvePath returns path as an absolute path, with the symbolic links in its existing part resolved.
func resolvePath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	} else if parent := filepath.Dir(path); parent != path {
		path = filepath.Join(resolvePath(parent), filepath.Base(path))
	}
	absolute, _ := filepath.Abs(path) // This fails only without a working directory, and "" matches nothing.
	return absolute
}
