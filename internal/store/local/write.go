package local

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/store/backend"
)

// temporaryFilePrefix starts the name of a file that is still being written. Listings omit such files.
const temporaryFilePrefix = ".replay-partial-"

const maxCreateAttempts = 20

// Put implements [backend.Backend]. It does not store createToken, because a local write has no response to lose.
func (b *Backend) Put(ctx context.Context, key string, body *io.SectionReader, createToken string) (string, error) {
	if err := validateKey(key); err != nil {
		return "", err
	}
	file, err := b.CreateTemporaryFile(ctx, path.Join(path.Dir(key), temporaryFilePrefix+rand.Text()))
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err := io.Copy(file, body); err != nil {
		return "", classifyError(err)
	}
	info, err := file.Stat()
	if err != nil {
		return "", classifyError(err)
	}
	if createToken == "" {
		return formatVersion(info), file.publish(key, b.root.Rename)
	}
	return formatVersion(info), file.Link(key)
}

// TemporaryFile is the content of a future object.
type TemporaryFile struct {
	*os.File
	backend *Backend
	key     string
}

// CreateTemporaryFile creates an empty file under key, which must not exist.
func (b *Backend) CreateTemporaryFile(ctx context.Context, key string) (*TemporaryFile, error) {
	file, err := b.createFile(ctx, key)
	if err != nil {
		return nil, classifyError(err)
	}
	return &TemporaryFile{File: file, backend: b, key: key}, nil
}

// Link makes the file's content a durable object under key, which must not exist. key must be in the file's directory.
func (f *TemporaryFile) Link(key string) error { return f.publish(key, f.backend.root.Link) }

func (f *TemporaryFile) publish(key string, linkOrRename func(oldName, newName string) error) error {
	if err := f.Sync(); err != nil {
		return classifyError(err)
	}
	err := linkOrRename(f.key, key)
	if errors.Is(err, fs.ErrExist) {
		return backend.NewPermanentError(backend.ErrExists, "")
	}
	if err == nil {
		err = f.backend.syncWithAncestors(path.Dir(key))
	}
	if err != nil {
		return classifyError(err)
	}
	return nil
}

// Close closes the file and deletes its temporary name.
func (f *TemporaryFile) Close() error {
	_ = f.backend.root.Remove(f.key) // After a rename, there is no such file.
	return f.File.Close()
}

// createFile creates name and its parent directories. It retries, because a concurrent Delete may remove
// a new directory while it is still empty.
func (b *Backend) createFile(ctx context.Context, name string) (*os.File, error) {
	attemptCount := 0
	policy := retry.Policy{
		IsRetryable: func(err error) bool {
			mayBeRace := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist)
			return mayBeRace && attemptCount < maxCreateAttempts
		},
		MadeProgress: func() bool { return true }, // A longer delay does not make the race less likely.
	}
	// The attempts take under a second in total, and classifyError accepts only file system errors.
	return retry.DoValue(context.WithoutCancel(ctx), policy, func() (*os.File, error) {
		attemptCount++
		if err := b.root.MkdirAll(path.Dir(name), 0o750); err != nil {
			return nil, err
		}
		return b.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	})
}

// syncWithAncestors makes a new entry in directory durable, with any directories that were created for it.
func (b *Backend) syncWithAncestors(directory string) error {
	for {
		if err := b.syncDirectory(directory); err != nil {
			return err
		}
		if directory == "." {
			return nil
		}
		directory = path.Dir(directory)
	}
}

func (b *Backend) syncDirectory(directory string) error {
	file, err := b.root.Open(directory)
	if err != nil {
		return err
	}
	syncErr := file.Sync()
	return errors.Join(syncErr, file.Close())
}

// Delete implements [backend.Backend]. It also removes the directories that become empty, because a bucket
// has no empty prefixes.
func (b *Backend) Delete(_ context.Context, key string) error {
	if err := validateKey(key); err != nil {
		return err
	}
	if b.isDirectory(key) {
		return nil
	}
	if err := b.root.Remove(key); err != nil {
		return classifyError(err)
	}
	b.removeEmptyAncestors(key)
	return nil
}

func (b *Backend) removeEmptyAncestors(key string) {
	for directory := path.Dir(key); directory != "."; directory = path.Dir(directory) {
		if !b.isDirectory(directory) {
			return
		}
		if err := b.root.Remove(directory); err != nil {
			return
		}
	}
}

// isDirectory is false for a symbolic link to a directory.
func (b *Backend) isDirectory(name string) bool {
	info, err := b.root.Lstat(name)
	return err == nil && info.IsDir()
}
