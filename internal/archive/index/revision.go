package index

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/store"
)

// An erasure replaces an object with a revision, which has the same number of lines and the suffix "-rN" before its extension.
// Every revision stands for the original: the highest that exists is current, whichever of them an index file or a plan names.

const revisionMarker = "-r"

var (
	revisionKeyPattern         = regexp.MustCompile(`^(.*-\d+of\d+)-r(\d{1,9})(\.[a-z.]+)$`)
	revisionMetadataKeyPattern = regexp.MustCompile(`^(.*/\d+-\d+-[0-9a-z]+-\d+-r)(\d{1,9})-\d+\.meta$`)
)

// ParseRevision returns the key of the object that key is a revision of. For any other key, it returns key and 0.
func ParseRevision(key string) (originalKey string, revision int) {
	if !strings.Contains(path.Base(key), revisionMarker) {
		return key, 0
	}
	match := revisionKeyPattern.FindStringSubmatch(key)
	if match == nil {
		return key, 0
	}
	return match[1] + match[3], int(parseDigits(match[2]))
}

// GetRevision returns the second result of [ParseRevision].
func GetRevision(key string) int {
	_, revision := ParseRevision(key)
	return revision
}

// GetOriginalKey returns the first result of [ParseRevision].
func GetOriginalKey(key string) string {
	originalKey, _ := ParseRevision(key)
	return originalKey
}

// splitRevisionKey returns the text before and after the number in the key of any revision of the object at key.
func splitRevisionKey(key string) (prefix, extension string) {
	directory, name := path.Split(GetOriginalKey(key))
	stem, extension, _ := strings.Cut(name, ".")
	return directory + stem + revisionMarker, "." + extension
}

// FormatNextRevisionKey returns the key of the revision that follows the object at key.
func FormatNextRevisionKey(key string) string {
	prefix, extension := splitRevisionKey(key)
	return fmt.Sprintf("%s%d%s", prefix, GetRevision(key)+1, extension)
}

// FormatRevisionMetadataPrefix returns the prefix, relative to the archive's root, of the metadata files of the revisions of the object at key.
func FormatRevisionMetadataPrefix(key string) string {
	flush, number, _ := ParseObjectKey(key)
	return fmt.Sprintf("%s%s/%d-%d-%s-%d%s", archive.MetadataPrefix, flush.Partition, flush.From, flush.To, flush.Attempt, number, revisionMarker)
}

// FormatRevisionMetadataKey returns the key of the metadata file of the revision at key. It includes the
// revision's size, so that two erasures that compete for a revision number write different files.
func FormatRevisionMetadataKey(key string, size int64) string {
	return fmt.Sprintf("%s%d-%d.meta", FormatRevisionMetadataPrefix(key), GetRevision(key), size)
}

// ParseRevisionMetadataKey returns the [FormatRevisionMetadataPrefix] and the revision in key. revision is 0 for any other key.
func ParseRevisionMetadataKey(key string) (prefix string, revision int) {
	match := revisionMetadataKeyPattern.FindStringSubmatch(key)
	if match == nil {
		return "", 0
	}
	return match[1], int(parseDigits(match[2]))
}

// ListRevisions returns the stored revisions of the object at the store key, lowest first, without the original.
func ListRevisions(ctx context.Context, objectStore *store.Store, key string) (revisions []store.Object, err error) {
	prefix, _ := splitRevisionKey(key)
	originalKey := GetOriginalKey(key)
	err = objectStore.List(ctx, prefix, func(object store.Object) error {
		if GetOriginalKey(object.Key) == originalKey {
			revisions = append(revisions, object)
		}
		return nil
	})
	slices.SortFunc(revisions, func(a, b store.Object) int { return GetRevision(a.Key) - GetRevision(b.Key) })
	return revisions, err
}

// FindLaterRevision returns the current revision of the object at the store key. isFound is false unless it is later than key.
func FindLaterRevision(ctx context.Context, objectStore *store.Store, key string) (latest store.Object, isFound bool, err error) {
	revisions, err := ListRevisions(ctx, objectStore, key)
	if err != nil || len(revisions) == 0 {
		return store.Object{}, false, err
	}
	latest = revisions[len(revisions)-1]
	return latest, GetRevision(latest.Key) > GetRevision(key), nil
}

// ApplyRevisions replaces each object of e of which revisions, by original key, has a later revision. It reports whether e changed.
func (e *Entry) ApplyRevisions(revisions map[string]*Object) (isChanged bool) {
	for i := range e.Objects {
		originalKey, revision := ParseRevision(e.Objects[i].Key)
		if revised := revisions[originalKey]; revised != nil && GetRevision(revised.Key) > revision {
			e.Objects[i] = *revised
			isChanged = true
		}
	}
	return isChanged
}
