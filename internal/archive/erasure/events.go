package erasure

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/reader"
)

const (
	eventsPrefix = reader.ManifestPrefix + "/erasures/events/"
	// Compaction merges the files below maxMergedFileBytes, once there are minMergedFiles of them.
	maxMergedFileBytes = 1 << 20
	minMergedFiles     = 16
	// maxReadAttempts limits how often a read restarts because compaction deleted a listed file.
	maxReadAttempts = 4
	// anyWriteKey stands for the write key of an event that has none, and so matches a report with any.
	anyWriteKey = "\x00"
)

// eventsFile is the stored format of a part of an [EventSet]. Its name starts with its time in Unix milliseconds.
type eventsFile struct {
	Version int      `json:"version"`
	Events  []Digest `json:"events"`
}

// EventSet holds erased events by write key and message id, so that their failures are neither pending nor gaps.
type EventSet map[Digest]struct{}

func computeEventDigest(writeKey, messageID string) Digest {
	var buffer [128]byte
	text := strconv.AppendInt(buffer[:0], int64(len(writeKey)), 10)
	text = append(text, ':')
	text = append(text, writeKey...)
	return ComputeDigest(append(text, messageID...))
}

// AddEvent adds item, unless it has no message id.
func (s EventSet) AddEvent(item *record.Item) {
	if !archive.HasFields(item) || item.MessageID() == nil {
		return
	}
	messageID := string(item.MessageID())
	writeKey := string(item.WriteKey())
	if writeKey == "" {
		writeKey = anyWriteKey
	}
	s[computeEventDigest(writeKey, messageID)] = struct{}{}
	s[computeEventDigest("", messageID)] = struct{}{}
}

// Contains reports whether a failure report with writeKey, which may be empty, and messageID names an erased event.
func (s EventSet) Contains(writeKey, messageID string) bool {
	if len(s) == 0 {
		return false
	}
	if _, found := s[computeEventDigest(writeKey, messageID)]; found {
		return true
	}
	_, found := s[computeEventDigest(anyWriteKey, messageID)]
	return found
}

// Save adds the events of s to those of the deployment that a belongs to.
func (s EventSet) Save(ctx context.Context, a *archive.Archive) error {
	if len(s) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(eventsFile{Version: FormatVersion, Events: slices.Collect(maps.Keys(s))}) // every field is encodable
	key := fmt.Sprintf("%s%s%d-%s.json", a.SelectRoot().Root, eventsPrefix, time.Now().UnixMilli(), rand.Text())
	_, err := a.Store.Put(ctx, key, encoded)
	return err
}

// LoadEvents returns the erased events of the deployment that a belongs to. a may be nil.
func LoadEvents(ctx context.Context, a *archive.Archive) (events EventSet, err error) {
	if a == nil {
		return nil, nil
	}
	a = a.SelectRoot()
	for range maxReadAttempts {
		var files []store.Object
		files, err = listEventFiles(ctx, a)
		if err == nil {
			events, err = readEventFiles(ctx, a, files)
		}
		if !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrChanged) {
			break
		}
	}
	return events, err
}

func listEventFiles(ctx context.Context, a *archive.Archive) (files []store.Object, err error) {
	err = a.Store.List(ctx, a.Root+eventsPrefix, func(file store.Object) error {
		files = append(files, file)
		return nil
	})
	return files, err
}

func readEventFiles(ctx context.Context, a *archive.Archive, files []store.Object) (EventSet, error) {
	events := EventSet{}
	var mutex sync.Mutex
	err := archive.ForEachParallel(ctx, files, func(ctx context.Context, _ int, file store.Object) error {
		var content eventsFile
		err := readFile(ctx, a, file.Key, &content)
		mutex.Lock()
		defer mutex.Unlock()
		for _, digest := range content.Events {
			events[digest] = struct{}{}
		}
		return err
	})
	return events, err
}

// CompactEvents merges small files of erased events, and deletes those that are older than maxAge, unless that is zero.
func CompactEvents(ctx context.Context, a *archive.Archive, maxAge time.Duration, now time.Time) error {
	files, err := listEventFiles(ctx, a)
	if err != nil {
		return err
	}
	var smallFiles, obsoleteFiles []store.Object
	for _, file := range files {
		timeText, _, _ := strings.Cut(strings.TrimPrefix(file.Key, a.Root+eventsPrefix), "-")
		savedAt, err := strconv.ParseInt(timeText, 10, 64)
		if err == nil && maxAge > 0 && now.Sub(time.UnixMilli(savedAt)) > maxAge {
			obsoleteFiles = append(obsoleteFiles, file)
		} else if file.Size < maxMergedFileBytes {
			smallFiles = append(smallFiles, file)
		}
	}
	if len(smallFiles) >= minMergedFiles {
		merged, err := readEventFiles(ctx, a, smallFiles)
		if err != nil {
			return err
		}
		if err := merged.Save(ctx, a); err != nil {
			return err
		}
		obsoleteFiles = append(obsoleteFiles, smallFiles...)
	}
	return archive.ForEachParallel(ctx, obsoleteFiles, func(ctx context.Context, _ int, file store.Object) error {
		return a.Store.Delete(ctx, file.Key)
	})
}
