package filesink

import (
	"context"
	"encoding/json"
	"hash"
	"hash/crc32"
	"io"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/producer"
)

// fileOptions are the same for all files of a run.
type fileOptions struct {
	directory  *directory
	runID      string
	format     config.Format
	isRaw      bool
	scratchDir *scratch.Directory
}

// uncommittedFiles holds the events and the rejects of the next commit. Each file is created on first use.
type uncommittedFiles struct {
	*fileOptions
	part         *store.Upload
	partChecksum hash.Hash32
	encoder      encoder // of part, until it is closed
	rejects      *store.Upload
	// byteCount is the size of the events and rejects, before compression.
	byteCount int64
}

func (f *uncommittedFiles) startPart(ctx context.Context) error {
	part, err := f.directory.newUpload(ctx, f.runID, f.scratchDir)
	if err != nil {
		return err
	}
	f.part = part
	f.partChecksum = crc32.New(castagnoliTable)
	output := io.MultiWriter(f.part, f.partChecksum)
	if f.isRaw {
		f.encoder = newRawEncoder(f.format, output)
	} else {
		f.encoder = newEncoder(f.format, output)
	}
	return nil
}

func (f *uncommittedFiles) writeEvents(ctx context.Context, events []record.Record) error {
	if len(events) == 0 {
		return nil
	}
	if f.part == nil {
		if err := f.startPart(ctx); err != nil {
			return err
		}
	}
	for i := range events {
		f.byteCount += int64(len(events[i].Value))
	}
	return f.encoder.Write(events)
}

func (f *uncommittedFiles) writeRejects(ctx context.Context, rejects []producer.Reject) error {
	if len(rejects) > 0 && f.rejects == nil {
		upload, err := f.directory.newUpload(ctx, f.runID, f.scratchDir)
		if err != nil {
			return err
		}
		f.rejects = upload
	}
	for i := range rejects {
		f.byteCount += int64(len(rejects[i].Value)) + 1
		if err := json.NewEncoder(f.rejects).Encode(rejects[i].ToEntry()); err != nil {
			return err
		}
	}
	return nil
}

func (f *uncommittedFiles) closeEncoder() error {
	if f.encoder == nil {
		return nil
	}
	err := f.encoder.Close()
	f.encoder = nil
	return err
}

// discard deletes the temporary files. The next attempt deletes any that remain.
func (f *uncommittedFiles) discard() {
	_ = f.closeEncoder()
	for _, upload := range []*store.Upload{f.part, f.rejects} {
		if upload != nil {
			_ = upload.Close()
		}
	}
}
