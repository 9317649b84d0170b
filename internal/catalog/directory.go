package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// directoryStore is a [packStore] whose files' modification times record their use. It does not sync
// a file, because a pack that a crash corrupts is detected.
type directoryStore struct {
	path      string
	isPrivate bool
}

// checkOwner refuses a private directory that another user has created, as anyone can in a temporary directory.
func (s *directoryStore) checkOwner() error {
	if !s.isPrivate {
		return nil
	}
	var info unix.Stat_t
	if err := unix.Lstat(s.path, &info); err != nil {
		return &fs.PathError{Op: "lstat", Path: s.path, Err: err}
	}
	if int(info.Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to user %d, expected %d", s.path, info.Uid, os.Geteuid())
	}
	return nil
}

func (s *directoryStore) list(_ context.Context, prefix string) ([]packInfo, error) {
	if err := s.checkOwner(); err != nil {
		return nil, ignoreNotExist(err)
	}
	entries, err := os.ReadDir(s.path)
	if err != nil {
		return nil, ignoreNotExist(err)
	}
	var packs []packInfo
	for _, entry := range entries {
		name := entry.Name()
		if !entry.Type().IsRegular() || !strings.HasPrefix(name, prefix) || !fileNamePattern.MatchString(name) {
			continue
		}
		info, err := entry.Info()
		if err == nil { // another process may have evicted the pack
			packs = append(packs, packInfo{name: name, size: info.Size(), usedAt: info.ModTime()})
		}
	}
	return packs, nil
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *directoryStore) open(_ context.Context, pack packInfo) (io.ReadCloser, error) {
	return os.Open(filepath.Join(s.path, pack.name))
}

func (s *directoryStore) write(_ context.Context, name string, data []byte) error {
	permissions := fs.FileMode(0o770)
	if s.isPrivate {
		permissions = 0o700
	}
	if err := os.MkdirAll(s.path, permissions); err != nil {
		return err
	}
	if err := s.checkOwner(); err != nil {
		return err
	}
	path := filepath.Join(s.path, name)
	temporaryPath := path + ".tmp"
	if err := os.WriteFile(temporaryPath, data, permissions&0o666); err != nil {
		_ = os.Remove(temporaryPath) // eviction removes it otherwise
		return err
	}
	return ignoreNotExist(os.Rename(temporaryPath, path)) // another process may have evicted it
}

func (s *directoryStore) markUsed(_ context.Context, pack packInfo) {
	_ = unix.Utimes(filepath.Join(s.path, pack.name), nil) // unlike an explicit time, this needs no ownership of the file
}

func (s *directoryStore) remove(_ context.Context, pack packInfo) error {
	return ignoreNotExist(os.Remove(filepath.Join(s.path, pack.name)))
}

func (*directoryStore) close() {}
