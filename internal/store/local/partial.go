package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/eventreplay/replay/internal/retry"
)

const partialFilePollInterval = 50 * time.Millisecond

// DeletePartialFiles deletes the files that interrupted writes have left under directory. A write in progress has timeout to end.
func DeletePartialFiles(ctx context.Context, directory string, timeout time.Duration) error {
	paths, err := findPartialFiles(directory)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(timeout)
	err = retry.Poll(ctx, partialFilePollInterval, func() (bool, error) {
		paths = slices.DeleteFunc(paths, func(path string) bool {
			_, err := os.Lstat(path)
			return errors.Is(err, fs.ErrNotExist)
		})
		return len(paths) == 0 || time.Now().After(deadline), nil
	})
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func findPartialFiles(directory string) (paths []string, err error) {
	// The separator makes the walk follow a directory that is a symbolic link.
	err = filepath.WalkDir(directory+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) { // A deletion also removes the directories that become empty.
			return nil
		}
		if err == nil && strings.HasPrefix(entry.Name(), temporaryFilePrefix) {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}
