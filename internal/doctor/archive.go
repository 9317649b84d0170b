package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/status"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/storeurl"
	"github.com/eventreplay/replay/reader"
)

func (d *Doctor) checkArchive(ctx context.Context) (string, error) {
	url := d.Settings.Archive.URL
	if location, _, err := archive.Locate(url); err == nil && location.Kind == storeurl.Dir {
		if _, err := os.Stat(location.Bucket); errors.Is(err, os.ErrNotExist) {
			return "the directory will be created on first use", nil
		}
	}
	opened, err := archive.Open(ctx, url, d.Observer)
	if err != nil {
		return "", addArchiveAdvice(err)
	}
	defer opened.Close()
	report, err := status.ReadReport(ctx, opened, d.Settings, nil)
	if err != nil {
		return "", addArchiveAdvice(err)
	}
	if err := checkConditionalWrites(ctx, opened); err != nil {
		return "", err
	}
	if err := checkQuarantinedCount("archive", &report.Events); err != nil {
		return "", err
	}
	for _, topic := range report.Topics {
		if err := checkQuarantinedCount("archive://"+topic.Topic, &topic.Coverage); err != nil && topic.IsListed {
			return "", err
		}
	}
	return "the index of " + opened.URL() + " can be read, and the store supports conditional writes", nil
}

// checkQuarantinedCount returns an error if most records of source, which events describes, are quarantined.
func checkQuarantinedCount(source string, events *status.Coverage) error {
	if events.QuarantinedCount <= events.Count {
		return nil
	}
	return fmt.Errorf("%d of %d archived records are quarantined as invalid events; `replayctl run %s --dry-run` shows the reasons. "+
		"Events of another shape need a mapping, and values that are not JSON need payload: raw",
		events.QuarantinedCount, events.QuarantinedCount+events.Count, source)
}

// checkArchivedTopic checks that one of archive.topics exists.
func (d *Doctor) checkArchivedTopic(ctx context.Context, name string) (string, error) {
	topic, err := d.Cluster.DescribeTopic(ctx, name)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("the topic exists, with %d partitions", topic.Partitions), nil
}

func addArchiveAdvice(err error) error {
	return fmt.Errorf("%w; check archive.url, and this user's permissions there", err)
}

// checkConditionalWrites creates one key twice. If the second write succeeds, two replicas could both commit the same offsets.
func checkConditionalWrites(ctx context.Context, opened *archive.Archive) error {
	key := opened.Root + reader.ManifestPrefix + "/doctor-" + rand.Text()
	if _, err := opened.Store.Create(ctx, key, []byte("1")); err != nil {
		return addArchiveAdvice(err)
	}
	_, secondErr := opened.Store.Create(ctx, key, []byte("2"))
	if err := opened.Store.Delete(ctx, key); err != nil {
		return addArchiveAdvice(err)
	}
	switch {
	case secondErr == nil:
		return fmt.Errorf("the store of %s ignores If-None-Match, so two replicas could archive the same records; use a store with conditional writes", opened.URL())
	case errors.Is(secondErr, store.ErrExists):
		return nil
	}
	return addArchiveAdvice(secondErr)
}
