package filesink

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/store"
)

var castagnoliTable = crc32.MakeTable(crc32.Castagnoli)

// commit is a checkpoint, with the files that it adds. It is a stored format.
type commit struct {
	Manifest *schema.Manifest `json:"manifest"`
	Part     partIdentity     `json:"part,omitzero"`
	// Rejects is copied from the file StagedRejects once the commit has taken effect.
	Rejects       string `json:"rejects,omitempty"`
	StagedRejects string `json:"staged_rejects,omitempty"`
}

// partIdentity distinguishes the parts that several processes may try to create under one name.
type partIdentity struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	CRC32C uint32 `json:"crc32c"`
}

// commitFile is the state of a run. The file with the highest number is current. It is a stored format.
type commitFile struct {
	Version int `json:"version"`
	commit
	// Pending holds commits that all add a part of one name. The one whose part exists replaces commit.
	Pending []commit `json:"pending,omitempty"`
}

// storedRun is a run's state at the time of a listing.
type storedRun struct {
	commitFile // Manifest is nil if there is no such run
	metadataFiles
}

// ReadManifest returns nil if the directory or URL dir has no manifest for the run.
func ReadManifest(ctx context.Context, dir, runID string) (*schema.Manifest, error) {
	opened, err := openDirectory(ctx, dir, nil)
	if err != nil {
		return nil, err
	}
	defer opened.close()
	stored, err := opened.readRun(ctx, runID)
	return stored.Manifest, err
}

func (d *directory) listMetadataFiles(ctx context.Context, runID string) (metadataFiles, error) {
	names, err := d.listNames(ctx, getMetadataPrefix(runID))
	return classifyMetadataFiles(runID, names), err
}

// readRun lists again if a writer deletes the commit file in between.
func (d *directory) readRun(ctx context.Context, runID string) (storedRun, error) {
	const maxAttempts = 10
	attemptCount := 0
	policy := retry.Policy{IsRetryable: func(err error) bool { return errors.Is(err, store.ErrNotFound) && attemptCount < maxAttempts }}
	return retry.DoValue(ctx, policy, func() (stored storedRun, err error) {
		attemptCount++
		stored.metadataFiles, err = d.listMetadataFiles(ctx, runID)
		if err != nil {
			return stored, err
		}
		if err := d.readCurrentFile(ctx, runID, &stored); err != nil {
			return storedRun{}, err
		}
		return stored, d.resolvePending(ctx, &stored.commitFile)
	})
}

// readCurrentFile reads the last commit file or, as version 1 has none, the manifest.
func (d *directory) readCurrentFile(ctx context.Context, runID string, stored *storedRun) error {
	var name string
	var err error
	number := stored.findLastCommitNumber()
	switch {
	case number > 0:
		name = formatCommitName(runID, number)
		err = d.readJSON(ctx, name, &stored.commitFile, func(url string) error { return schema.CheckVersion(url, stored.Version, schema.ManifestV2) })
	case stored.hasManifest:
		name = manifestName(runID)
		stored.Manifest = new(schema.Manifest)
		err = d.readJSON(ctx, name, stored.Manifest, func(url string) error { return schema.CheckVersion(url, stored.Manifest.Version, schema.ManifestV2) })
	default:
		return nil
	}
	if err == nil && (stored.Manifest == nil || stored.Manifest.Run.Spec == nil || stored.Manifest.Run.Snapshot == nil) {
		return config.Invalid(d.store.URL(d.prefix+name), "is not a replay's manifest: run.spec or run.snapshot is missing")
	}
	return err
}

// resolvePending applies the pending commit whose part exists. If none does, they all stay pending, because an upload can still complete.
func (d *directory) resolvePending(ctx context.Context, file *commitFile) error {
	if len(file.Pending) == 0 {
		return nil
	}
	existing := partIdentity{Name: file.Pending[0].Part.Name}
	body := d.store.Read(ctx, store.Object{Key: d.prefix + existing.Name})
	defer body.Close()
	checksum := crc32.New(castagnoliTable)
	var err error
	existing.Size, err = io.Copy(checksum, body)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	existing.CRC32C = checksum.Sum32()
	for _, pending := range file.Pending {
		if pending.Part == existing {
			file.commit = pending
			file.Pending = nil
			return nil
		}
	}
	// A later commit file may describe the part, so readRun lists again.
	return fmt.Errorf("%s is not the part that the run's last commit describes: %w", d.store.URL(d.prefix+existing.Name), store.ErrNotFound)
}

// createObjectList writes a new list under a name of its own, because two processes can plan one run concurrently.
func (d *directory) createObjectList(ctx context.Context, runID string, objects []schema.Object, scratchDir *scratch.Directory) (name string, err error) {
	upload, err := d.newUpload(ctx, runID, scratchDir)
	if err != nil {
		return "", err
	}
	defer upload.Close()
	encoder := json.NewEncoder(upload)
	for i := range objects {
		if err := encoder.Encode(&objects[i]); err != nil {
			return "", err
		}
	}
	name = objectListName(runID) + rand.Text()
	return name, upload.Create(ctx, d.prefix+name)
}

func (d *directory) readObjectList(ctx context.Context, name string) (objects []schema.Object, err error) {
	body := d.store.Read(ctx, store.Object{Key: d.prefix + name})
	defer body.Close()
	decoder := json.NewDecoder(body)
	for {
		var object schema.Object
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", d.store.URL(d.prefix+name), err)
		}
		objects = append(objects, object)
	}
}
