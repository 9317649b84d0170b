package index

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/eventreplay/replay/internal/archive"
)

// PartitionID identifies one partition of one topic. A recreated topic has a different TopicID.
type PartitionID struct {
	TopicID string
	Number  int32
}

// String returns "TopicID/Number". Index keys and run plans store this form.
func (p PartitionID) String() string { return p.TopicID + "/" + strconv.Itoa(int(p.Number)) }

// Compare orders partitions by TopicID, then by Number.
func (p PartitionID) Compare(other PartitionID) int {
	return cmp.Or(cmp.Compare(p.TopicID, other.TopicID), cmp.Compare(p.Number, other.Number))
}

// FlushID identifies the objects that one attempt wrote for one entry. Each of their keys contains it.
type FlushID struct {
	Partition PartitionID
	// From is the DataEnd of the previous entry, and To is the To of this one.
	From, To    int64
	Attempt     string
	ObjectCount int
}

const (
	attemptIDLength = 10
	// metadataAttemptPrefix starts the attempt id of a flush that has metadata files, so that a rebuild
	// can tell that they are lost. No other id contains a 1, which is not a base32 digit.
	metadataAttemptPrefix = "m1"
)

// NewAttemptID returns a random [FlushID.Attempt] for a flush of log.
func NewAttemptID(log *archive.Log) string {
	attempt := strings.ToLower(rand.Text()[:attemptIDLength])
	if log.HasMetadata {
		return metadataAttemptPrefix + attempt
	}
	return attempt
}

// HasMetadata reports whether the flush wrote metadata files.
func (f FlushID) HasMetadata() bool { return strings.HasPrefix(f.Attempt, metadataAttemptPrefix) }

// maxStreamSegmentBytes keeps a key segment within the name length limit of file systems.
const maxStreamSegmentBytes = 150

// nullStreamSegment is the partition value that Hive and Spark read as null.
const nullStreamSegment = "__HIVE_DEFAULT_PARTITION__"

// escapeStream escapes stream as Hive escapes a partition value, so that it is one key segment.
func escapeStream(stream string) string {
	if stream == "" {
		return nullStreamSegment
	}
	escaped := strings.ReplaceAll(url.QueryEscape(stream), "+", "%20")
	if len(escaped) <= maxStreamSegmentBytes {
		return escaped
	}
	sum := sha256.Sum256([]byte(stream))
	return fmt.Sprintf("long-%x", sum[:16])
}

// replayedExtension differs from that of events, so that no glob for events matches placeholders.
const replayedExtension = ".replayed"

// FormatObjectKey returns the key of object, relative to the archive's root. hour is in Unix
// milliseconds, and number is the object's position in flush, from 1.
func FormatObjectKey(log *archive.Log, object *Object, hour int64, flush FlushID, number int, extension string) string {
	var prefix string
	switch {
	case object.Quarantined:
		prefix = log.QuarantinePrefix()
	case object.Replayed:
		prefix = log.ReplayedPrefix()
		extension = replayedExtension
	default:
		prefix = log.StreamPrefix() + escapeStream(object.Stream) + "/"
	}
	prefix += ToTime(hour).Format("date=2006-01-02/hour=15/")
	return fmt.Sprintf("%s%s-%d-%d-%d-%s-%dof%d%s", prefix, flush.Partition.TopicID, flush.Partition.Number,
		flush.From, flush.To, flush.Attempt, number, flush.ObjectCount, extension)
}

var objectNamePattern = regexp.MustCompile(`^([0-9a-f]{32})-(\d{1,9})-(\d{1,18})-(\d{1,18})-([0-9a-z]+)-(\d{1,9})of(\d{1,9})(?:-r\d{1,9})?\.(ndjson\.gz|ndjson\.zst|raw\.gz|raw\.zst|jsonl|replayed)$`)

// ParseObjectKey is the inverse of [FormatObjectKey]. ok is false if the archiver did not write key.
func ParseObjectKey(key string) (flush FlushID, number int, ok bool) {
	match := objectNamePattern.FindStringSubmatch(path.Base(key))
	if match == nil {
		return FlushID{}, 0, false
	}
	flush = FlushID{
		Partition:   PartitionID{TopicID: match[1], Number: int32(parseDigits(match[2]))},
		From:        parseDigits(match[3]),
		To:          parseDigits(match[4]),
		Attempt:     match[5],
		ObjectCount: int(parseDigits(match[7])),
	}
	return flush, int(parseDigits(match[6])), true
}

// IsRawKey reports whether key is that of a raw object; see [archive.RawMagic].
func IsRawKey(key string) bool {
	return strings.HasSuffix(key, ".raw.gz") || strings.HasSuffix(key, ".raw.zst")
}

// FormatMetadataKey returns the key of a metadata file of flush, relative to the archive's root. number starts at 1.
func FormatMetadataKey(flush FlushID, number int) string {
	return fmt.Sprintf("%s%s/%d-%d-%s-%d.meta", archive.MetadataPrefix, flush.Partition, flush.From, flush.To, flush.Attempt, number)
}

var metadataKeyPattern = regexp.MustCompile(`/[0-9a-f]{32}/\d{1,9}/\d{1,18}-\d{1,18}-[0-9a-z]+-\d{1,9}(?:-r\d{1,9}-\d{1,18})?\.meta$`)

// IsMetadataKey reports whether key has the form that [FormatMetadataKey] or [FormatRevisionMetadataKey] returns.
func IsMetadataKey(key string) bool { return metadataKeyPattern.MatchString(key) }

// parseDigits parses a submatch of a key pattern. An empty submatch is zero.
func parseDigits(digits string) int64 {
	value, _ := strconv.ParseInt(digits, 10, 64)
	return value
}

// FileKind is the extension of an index file.
type FileKind string

const (
	// EntryFile is named by its first offset alone, so only one of two writers can create it.
	EntryFile FileKind = "entry"
	// DraftFile is written before an entry's objects, so that they can be found if the commit fails.
	DraftFile FileKind = "draft"
	// RollupFile replaces consecutive entries. Its name has their time bounds, so a query can skip it unread.
	RollupFile FileKind = "rollup"
	// ExpiryFile replaces the start of a chain with a gap.
	ExpiryFile FileKind = "expiry"
)

// ChainPrefix returns the store prefix of the index files of partition.
func (x *Index) ChainPrefix(partition PartitionID) string {
	return x.prefix + partition.String() + "/"
}

// EntryKey returns the store key of the entry that starts at offset from.
func (x *Index) EntryKey(partition PartitionID, from int64) string {
	return fmt.Sprintf("%s%d.%s", x.ChainPrefix(partition), from, EntryFile)
}

// DraftKey returns the store key of one attempt's draft of the entry that starts at offset from.
func (x *Index) DraftKey(partition PartitionID, from int64, attempt string) string {
	return fmt.Sprintf("%s%d_%s.%s", x.ChainPrefix(partition), from, attempt, DraftFile)
}

// SummaryKey returns the store key of entry as a [RollupFile] or an [ExpiryFile].
func (x *Index) SummaryKey(partition PartitionID, entry *Entry, kind FileKind) string {
	times := entry.ComputeTimes()
	name := fmt.Sprintf("%d_%d_%d_%d_%d", entry.From, entry.To, times[0], times[1], entry.ArchivedAt)
	if digest := entry.ComputeTimesDigest(); digest != "" {
		name += "_" + digest
	}
	return fmt.Sprintf("%s%s.%s", x.ChainPrefix(partition), name, kind)
}

var fileKeyPattern = regexp.MustCompile(`([0-9a-f]{32})/(\d{1,9})/(\d+)(?:\.entry|_[0-9a-z]+\.draft|_(\d+)_(-?\d+)_(-?\d+)_(\d+)(?:_([0-9a-z]+))?\.(?:rollup|expiry))$`)

// parseFileKey returns the fields that key encodes, or a nil File if key is not an index file's.
func parseFileKey(key string) (PartitionID, *File) {
	match := fileKeyPattern.FindStringSubmatch(key)
	if match == nil {
		return PartitionID{}, nil
	}
	partition := PartitionID{TopicID: match[1], Number: int32(parseDigits(match[2]))}
	return partition, &File{
		Key:         key,
		Kind:        FileKind(path.Ext(key)[1:]),
		From:        parseDigits(match[3]),
		To:          parseDigits(match[4]),
		Times:       Interval{parseDigits(match[5]), parseDigits(match[6])},
		ArchivedAt:  parseDigits(match[7]),
		TimesDigest: match[8],
	}
}
