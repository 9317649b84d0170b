// Package erasure stores which users and events are erased, as hashes, and finds their records.
// Runs and the archiver apply what it stores, and package erase rewrites the archive.
package erasure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/reader"
)

const (
	// FormatVersion is the version of the files of users and of events.
	FormatVersion = 1
	// RefreshInterval is the greatest age of the [Record] under which a run may start a commit.
	RefreshInterval = 2 * time.Second

	usersPrefix = reader.ManifestPrefix + "/erasures/users/"
	// snapshotInterval is the distance between the files that repeat all earlier ones, which limits the files that a run reads.
	snapshotInterval = 64
)

// ErrChanged means that an erasure was recorded after a [Record] was loaded.
var ErrChanged = errors.New("an erasure was recorded")

// Link says that an anonymous or previous id belongs to a user. It is a stored format.
type Link struct {
	User Digest `json:"user"`
	ID   Digest `json:"id"`
	// FilterHash finds the id in the index's filters, after the events that showed the link are gone.
	FilterHash uint64 `json:"filter_hash,string"`
}

// usersFile is the stored format of one erasure. Files are numbered from 1, and are never changed or deleted.
type usersFile struct {
	Version    int       `json:"version"`
	RecordedAt time.Time `json:"recorded_at"`
	Users      []Digest  `json:"users"`
	Links      []Link    `json:"links,omitempty"`
}

// Record is all erasures of a deployment at one time. It is safe for concurrent use.
type Record struct {
	// Generation is the number of erasures.
	Generation int
	// Users is nil if Generation is zero.
	Users *filter.ErasedUsers

	archive *archive.Archive
}

// Load reads the record of the deployment that a belongs to. The result uses a until it is discarded.
func Load(ctx context.Context, a *archive.Archive) (*Record, error) {
	a = a.SelectRoot()
	generation, content, err := readUsers(ctx, a)
	if err != nil {
		return nil, err
	}
	loaded := &Record{Generation: generation, archive: a}
	if generation > 0 {
		loaded.Users = NewErasedUsers(content.Users, content.Links)
	}
	return loaded, nil
}

// NewErasedUsers returns the set of users and of the ids of links.
func NewErasedUsers(users []Digest, links []Link) *filter.ErasedUsers {
	erased := new(filter.ErasedUsers)
	for _, user := range users {
		erased.AddUser(filter.Fingerprint(user))
	}
	for _, link := range links {
		erased.AddLinkedID(filter.Fingerprint(link.ID))
	}
	return erased
}

// CheckCurrent returns [ErrChanged] if a later erasure exists. It sends one request.
func (r *Record) CheckCurrent(ctx context.Context) error {
	exists, err := hasGeneration(ctx, r.archive, r.Generation+1)
	if exists {
		return ErrChanged
	}
	return err
}

// Exists reports whether the deployment that a belongs to has any erasure.
func Exists(ctx context.Context, a *archive.Archive) (bool, error) {
	return hasGeneration(ctx, a.SelectRoot(), 1)
}

// hasGeneration lists the key, because the store's metrics would count a failed stat as an error.
func hasGeneration(ctx context.Context, a *archive.Archive, generation int) (exists bool, err error) {
	err = a.Store.List(ctx, formatUsersKey(a, generation), func(store.Object) error {
		exists = true
		return nil
	})
	return exists, err
}

// ReadLinks returns every recorded link.
func ReadLinks(ctx context.Context, a *archive.Archive) ([]Link, error) {
	_, content, err := readUsers(ctx, a.SelectRoot())
	return content.Links, err
}

// Append records those of users and links that are not recorded yet, and returns a generation that includes them all.
func Append(ctx context.Context, a *archive.Archive, users []Digest, links []Link) (int, error) {
	a = a.SelectRoot()
	for {
		generation, recorded, err := readUsers(ctx, a)
		if err != nil {
			return 0, err
		}
		file := usersFile{Version: FormatVersion, RecordedAt: time.Now().UTC()}
		file.Users = subtract(users, recorded.Users)
		file.Links = subtract(links, recorded.Links)
		if len(file.Users)+len(file.Links) == 0 {
			return generation, nil
		}
		generation++
		if generation%snapshotInterval == 0 {
			file.Users = append(file.Users, recorded.Users...)
			file.Links = append(file.Links, recorded.Links...)
		}
		encoded, _ := json.Marshal(file) // every field is encodable
		_, err = a.Store.Create(ctx, formatUsersKey(a, generation), encoded)
		if !errors.Is(err, store.ErrExists) { // otherwise another erasure took the number
			return generation, err
		}
	}
}

func subtract[T comparable](values, excluded []T) []T {
	isExcluded := make(map[T]bool, len(excluded))
	for _, value := range excluded {
		isExcluded[value] = true
	}
	return slices.DeleteFunc(slices.Clone(values), func(value T) bool { return isExcluded[value] })
}

func formatUsersKey(a *archive.Archive, generation int) string {
	return fmt.Sprintf("%s%s%09d.json", a.Root, usersPrefix, generation)
}

// readUsers returns the last generation, and the union of all files. A missing file is an error.
func readUsers(ctx context.Context, a *archive.Archive) (generation int, union usersFile, err error) {
	prefix := a.Root + usersPrefix
	err = a.Store.List(ctx, prefix, func(object store.Object) error {
		number, _ := strconv.Atoi(strings.TrimSuffix(object.Key[len(prefix):], ".json")) // any other file counts as zero
		generation = max(generation, number)
		return nil
	})
	if err != nil {
		return 0, union, err
	}
	first := max(generation-generation%snapshotInterval, 1)
	files := make([]usersFile, generation-first+1)
	err = archive.ForEachParallel(ctx, make([]struct{}, len(files)), func(ctx context.Context, i int, _ struct{}) error {
		return readFile(ctx, a, formatUsersKey(a, first+i), &files[i])
	})
	for _, file := range files {
		union.Users = append(union.Users, file.Users...)
		union.Links = append(union.Links, file.Links...)
	}
	return generation, union, err
}

// readFile decodes the versioned JSON file at the store key into content.
func readFile[T usersFile | eventsFile](ctx context.Context, a *archive.Archive, key string, content *T) error {
	encoded, err := a.Store.ReadAll(ctx, key)
	if err != nil {
		return err
	}
	url := a.Store.URL(key)
	var header struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(encoded, &header) != nil || header.Version < 1 {
		return fmt.Errorf("erasure file %s is corrupt; restore it", url)
	}
	if err := schema.CheckVersion("erasure file "+url, header.Version, FormatVersion); err != nil {
		return err
	}
	if err := json.Unmarshal(encoded, content); err != nil {
		return fmt.Errorf("erasure file %s is corrupt; restore it: %w", url, err)
	}
	return nil
}
