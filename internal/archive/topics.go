package archive

import (
	"context"
	"path"
	"strings"
)

// topicsPrefix holds an archive for each of archive.topics. Globs skip it unless they name it, so a
// glob of the whole archive matches only the events of ingest.topic.
const topicsPrefix = "_topics/"

// SelectTopic returns the archive of one of archive.topics, or a if topic is empty. The result
// shares the store of a, so closing one closes both.
func (a *Archive) SelectTopic(topic string) *Archive {
	if topic == "" {
		return a
	}
	return &Archive{Store: a.Store, Root: a.Root + topicsPrefix + topic + "/", Topic: topic}
}

// ListStoredTopics returns the topics besides ingest.topic that have keys in the store, in no particular order.
func (a *Archive) ListStoredTopics(ctx context.Context) ([]string, error) {
	prefixes, err := a.Store.ListPrefixes(ctx, a.Root+topicsPrefix)
	topics := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		topics[i] = path.Base(prefix)
	}
	return topics, err
}

// SelectRoot is the inverse of [Archive.SelectTopic].
func (a *Archive) SelectRoot() *Archive {
	if a.Topic == "" {
		return a
	}
	return &Archive{Store: a.Store, Root: strings.TrimSuffix(a.Root, topicsPrefix+a.Topic+"/")}
}
