package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/metadata"
	"github.com/eventreplay/replay/internal/archive/restore"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader"
)

// attachMetadata completes the objects of entry, which are of one flush, from that flush's metadata
// files. sizes is the result of listObjects.
//
// An object takes its size and line count from its metadata, so a rebuild does not accept a changed
// object. One whose metadata is lost references the unreadable file, so that a replay fails it
// instead of sending its events without their keys and headers.
func attachMetadata(ctx context.Context, a *archive.Archive, entry *index.Entry, sizes map[string]int64) error {
	if len(entry.Objects) == 0 {
		return nil
	}
	flush, _, _ := index.ParseObjectKey(entry.Objects[0].Key)
	if !flush.HasMetadata() {
		return nil
	}
	unattached := map[int]*index.Object{}
	for i := range entry.Objects {
		_, objectNumber, _ := index.ParseObjectKey(entry.Objects[i].Key)
		unattached[objectNumber] = &entry.Objects[i]
	}
	var unreadableFiles []int
	// Each file has at least one section.
	for fileNumber := 1; fileNumber <= flush.ObjectCount && len(unattached) > 0; fileNumber++ {
		key := index.FormatMetadataKey(flush, fileNumber)
		sections, err := readListedFile(ctx, a, key, sizes)
		if err != nil {
			return err
		}
		if sections == nil {
			unreadableFiles = append(unreadableFiles, fileNumber)
		}
		for _, section := range sections {
			if object := unattached[section.ObjectNumber]; object != nil {
				if index.GetRevision(object.Key) == 0 {
					applySection(object, &section)
				}
				object.Metadata = schema.MetadataFile{Number: fileNumber, Size: sizes[key]}
				delete(unattached, section.ObjectNumber)
			}
		}
	}
	for _, object := range unattached {
		object.Metadata.Number = slices.Min(append(unreadableFiles, flush.ObjectCount))
	}
	for i := range entry.Objects {
		if err := attachRevisionMetadata(ctx, a, &entry.Objects[i], sizes); err != nil {
			return err
		}
	}
	return nil
}

// attachRevisionMetadata completes object from its own metadata file, if it is a revision.
func attachRevisionMetadata(ctx context.Context, a *archive.Archive, object *index.Object, sizes map[string]int64) error {
	if index.GetRevision(object.Key) == 0 {
		return nil
	}
	key := object.GetMetadataKey()
	sections, err := readListedFile(ctx, a, key, sizes)
	if len(sections) == 1 {
		applySection(object, &sections[0])
		object.Metadata.Size = sizes[key]
	}
	return err
}

// readListedFile returns nil if the metadata file at key is not in sizes, or is corrupt.
func readListedFile(ctx context.Context, a *archive.Archive, key string, sizes map[string]int64) ([]metadata.Section, error) {
	if _, isListed := sizes[key]; !isListed {
		return nil, nil
	}
	sections, err := restore.ReadMetadataFile(ctx, a, key)
	if _, isCorrupt := errors.AsType[*reader.ObjectError](err); isCorrupt {
		return nil, nil
	}
	return sections, err
}

// applySection sets the size, line count, offsets and record times of object.
func applySection(object *index.Object, section *metadata.Section) {
	object.Size = section.ObjectSize
	object.LineCount = section.LineCount
	offsets := index.Empty
	recordTimes := index.Empty
	var rows metadata.Decoder
	rows.Reset(section)
	for range section.LineCount {
		if rows.ReadRow() != nil {
			return // reading the object reports the error
		}
		offsets = offsets.Union(index.Interval{rows.Record.Offset, rows.Record.Offset})
		recordTimes = recordTimes.Union(index.Interval{rows.Record.Timestamp, rows.Record.Timestamp})
	}
	object.Offsets = offsets
	object.RecordTimes = recordTimes
}
