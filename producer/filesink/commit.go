package filesink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/producer"
)

// errFenced means that another process has written a commit file of the run.
var errFenced = errors.New("another process has taken over the run")

// committer commits a run's files with no lock, by creating objects that must not exist. One goroutine uses it at a time.
//
// Each commit file has the next number, so of two processes only one continues. A part is announced as pending in a commit
// file before it is created, and its creation is the commit. It is named by the number of events before it, so a process that
// was frozen during its upload either loses that name to its successor, or commits a part that the successor then finds.
type committer struct {
	*fileOptions
	current    commitFile
	lastNumber int64
}

// startCommitter fences any other process of the run, and completes or deletes what the last one left.
func startCommitter(ctx context.Context, options *fileOptions, stored *storedRun) (*committer, error) {
	c := &committer{fileOptions: options, lastNumber: stored.findLastCommitNumber()}
	if c.lastNumber == 0 {
		if err := c.deleteFilesAfterCheckpoint(ctx, stored.Manifest.Progress.Events); err != nil {
			return nil, err
		}
	}
	stored.Manifest.Version = schema.ManifestV2
	if err := c.appendCommitFile(ctx, stored.commit, stored.Pending); err != nil {
		return nil, err
	}
	if err := c.publishRejects(ctx); err != nil {
		return nil, err
	}
	// They were listed before the fence, so none belongs to a later process.
	unusedNames := slices.DeleteFunc(stored.temporaryNames, func(name string) bool {
		return slices.ContainsFunc(stored.Pending, func(pending commit) bool { return pending.StagedRejects == name })
	})
	if err := c.directory.deleteFiles(ctx, unusedNames...); err != nil {
		return nil, err
	}
	return c, c.copyManifest(ctx)
}

// deleteFilesAfterCheckpoint applies to version 1, which named its files before it replaced its manifest.
func (c *committer) deleteFilesAfterCheckpoint(ctx context.Context, counters schema.EventCounters) error {
	names, err := c.directory.listNames(ctx, "")
	if err != nil {
		return err
	}
	committedCounts := map[string]int64{"part": counters.Delivered, "_rejects": counters.Rejected}
	return c.directory.deleteFiles(ctx, slices.DeleteFunc(names, func(name string) bool {
		match := dataFileName.FindStringSubmatch(name)
		if match == nil || match[2] != c.runID {
			return true
		}
		countBefore, _ := strconv.ParseInt(match[3], 10, 64) // twelve digits
		return countBefore < committedCounts[match[1]]
	})...)
}

// needsPart reports whether the next commit must have a part, which takes the name that an earlier process may still be uploading to.
func (c *committer) needsPart() bool { return len(c.current.Pending) > 0 }

// commitFiles makes manifest and files, whose encoder is closed, the run's checkpoint. After an error, the outcome is unknown.
func (c *committer) commitFiles(ctx context.Context, manifest *schema.Manifest, files *uncommittedFiles) error {
	before := c.current.Manifest.Progress.Events
	next := commit{Manifest: manifest}
	if files.rejects != nil {
		next.Rejects = formatRejectsName(c.runID, before.Rejected)
		next.StagedRejects = newTemporaryName(c.runID)
		if err := files.rejects.Create(ctx, c.directory.prefix+next.StagedRejects); err != nil {
			return err
		}
	}
	abandoned := c.current.Pending
	if files.part != nil {
		next.Part = partIdentity{Name: formatPartName(c.runID, before.Delivered, c.format), Size: files.part.Size(), CRC32C: files.partChecksum.Sum32()}
		if err := c.createPart(ctx, next, files.part); err != nil {
			return err
		}
	}
	if err := c.appendCommitFile(ctx, next, nil); err != nil {
		return err
	}
	if err := c.publishRejects(ctx); err != nil {
		return err
	}
	for _, lost := range abandoned {
		if lost.StagedRejects == "" {
			continue
		}
		if err := c.directory.deleteFiles(ctx, lost.StagedRejects); err != nil {
			return err
		}
	}
	return c.copyManifest(ctx)
}

func (c *committer) createPart(ctx context.Context, next commit, part *store.Upload) error {
	if err := c.appendCommitFile(ctx, c.current.commit, append(slices.Clone(c.current.Pending), next)); err != nil {
		return err
	}
	err := part.Create(ctx, c.directory.prefix+next.Part.Name)
	if err == nil {
		return nil
	}
	if fenceErr := c.checkFence(ctx); fenceErr != nil {
		return fenceErr
	}
	if errors.Is(err, store.ErrExists) {
		return fmt.Errorf("%w: %w", producer.ErrStaleState, err)
	}
	return err
}

func (c *committer) appendCommitFile(ctx context.Context, committed commit, pending []commit) error {
	file := commitFile{Version: schema.ManifestV2, commit: committed, Pending: pending}
	err := c.directory.createFile(ctx, formatCommitName(c.runID, c.lastNumber+1), schema.Encode(file))
	if errors.Is(err, store.ErrExists) {
		return errFenced
	}
	if err != nil {
		return err
	}
	c.lastNumber++
	c.current = file
	return c.checkFence(ctx) // the number may have been free because a successor had deleted its file
}

// checkFence returns errFenced unless this process wrote the last commit file. It deletes all
// but the last two, so that a listing that is concurrent with a commit finds at least one.
func (c *committer) checkFence(ctx context.Context) error {
	files, err := c.directory.listMetadataFiles(ctx, c.runID)
	if err != nil {
		return err
	}
	if files.findLastCommitNumber() != c.lastNumber {
		return errFenced
	}
	for _, number := range files.commitNumbers {
		if number >= c.lastNumber-1 {
			continue
		}
		if err := c.directory.deleteFiles(ctx, formatCommitName(c.runID, number)); err != nil {
			return err
		}
	}
	return nil
}

// publishRejects gives the staged rejects of the current commit their name. Any process may repeat it.
func (c *committer) publishRejects(ctx context.Context) error {
	if c.current.StagedRejects == "" {
		return nil
	}
	upload, err := c.directory.newUpload(ctx, c.runID, c.scratchDir)
	if err != nil {
		return err
	}
	defer upload.Close()
	staged := c.directory.store.Read(ctx, store.Object{Key: c.directory.prefix + c.current.StagedRejects})
	defer staged.Close()
	_, err = io.Copy(upload, staged)
	if errors.Is(err, store.ErrNotFound) { // it is deleted only after its copy
		return nil
	}
	if err == nil {
		err = upload.Create(ctx, c.directory.prefix+c.current.Rejects)
	}
	if err != nil && !errors.Is(err, store.ErrExists) {
		return err
	}
	return c.directory.deleteFiles(ctx, c.current.StagedRejects)
}

// copyManifest writes the current manifest under its fixed name, for users. That write is unconditional,
// so a process that finds itself fenced afterwards restores the copy of its successor.
func (c *committer) copyManifest(ctx context.Context) error {
	if err := c.putManifest(ctx, c.current.Manifest); err != nil {
		return err
	}
	fenceErr := c.checkFence(ctx)
	if !errors.Is(fenceErr, errFenced) {
		return fenceErr
	}
	stored, err := c.directory.readRun(ctx, c.runID)
	if err == nil && stored.Manifest != nil {
		err = c.putManifest(ctx, stored.Manifest)
	}
	return errors.Join(errFenced, err)
}

func (c *committer) putManifest(ctx context.Context, manifest *schema.Manifest) error {
	encoded, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	_, err = c.directory.store.Put(ctx, c.directory.prefix+manifestName(c.runID), encoded)
	return err
}
