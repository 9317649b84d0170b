package schema

// Object is one entry in a run's plan: a stored object, or an offset range of a Kafka partition.
type Object struct {
	Key     string `json:"key"`
	Size    int64  `json:"size"` // stored bytes, or a partition's offset count
	Version string `json:"version,omitempty"`
	// Start is the first ordinal that belongs to the run. Digest, if set, is the digest of the items before Start.
	Start     int64  `json:"start,omitempty"`
	Digest    uint32 `json:"digest,omitempty"`
	Partition int32  `json:"partition,omitempty"`
	// StartElement is the first element that belongs to the run in the Kafka record at Start.
	StartElement int32 `json:"start_element,omitempty"`
	// Skip marks a file that holds no events, and Cold an object in cold storage.
	Skip bool `json:"skip,omitempty"`
	Cold bool `json:"cold,omitempty"`
	// Special marks a named pipe, socket or device, which cannot be read.
	Special bool `json:"special,omitempty"`
	// Times holds inclusive bounds of the sort times of the object's accepted and suppressed events, or is nil if
	// they are unknown. An object without such events may have any bounds, and they decide only when it is read.
	Times *TimeBounds `json:"times,omitempty"`
	// Pruned counts the object's events if the scopes filter all of them, so that the run does not read it.
	Pruned []FilteredCount `json:"pruned,omitempty"`
	// IsCataloged is set on an object that the run reads, if the catalog had its entry at planning.
	IsCataloged bool `json:"cataloged,omitempty"`
	// Archived is set by the source archive. Without it, an archived object is read as a plain file.
	Archived *ArchivedObject `json:"archived,omitempty"`
}

// IsPruned reports whether the plan counts the object's events without reading it.
func (o *Object) IsPruned() bool { return len(o.Pruned) > 0 }

// ArchivedObject holds what the archive's index says about an object, or else marks an unarchived tail.
type ArchivedObject struct {
	Kind      ArchivedKind `json:"kind,omitempty"`
	LineCount int64        `json:"lines,omitempty"`
	// Metadata is zero for an object that has no record metadata.
	Metadata MetadataFile `json:"metadata,omitzero"`
	// HasOtherTimes is set if the object is indexed under another payload or mapping of time than the run's.
	HasOtherTimes bool `json:"other_times,omitempty"`
	// EndOffset is the exclusive end of an [ArchivedTail].
	EndOffset int64 `json:"end,omitempty"`
}

// ArchivedKind says what an object of the source archive holds.
type ArchivedKind string

// The kinds of archived object.
const (
	ArchivedEvents      ArchivedKind = ""
	ArchivedQuarantined ArchivedKind = "quarantined"
	// ArchivedReplayed holds a placeholder for each record that a replay produced.
	ArchivedReplayed ArchivedKind = "replayed"
	// ArchivedTail is not stored: it is the offsets of a partition that follow the archive.
	ArchivedTail ArchivedKind = "tail"
)

// MetadataFile identifies one of the record metadata files of an archiver's flush.
type MetadataFile struct {
	Number int   `json:"file"` // from 1
	Size   int64 `json:"size"`
}

// ObjectFailure is an object that could not be read to its end.
type ObjectFailure struct {
	Index int    `json:"index"`
	Name  string `json:"name"`
	Error string `json:"error"`
	// Unread is the part of the object that a retry reads.
	Unread Object `json:"rest"`
}
