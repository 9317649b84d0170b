package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eventreplay/replay/internal/store/backend"
)

// List implements [backend.Backend]. It returns one whole directory level, regardless of query.Delimited.
func (b *Backend) List(ctx context.Context, query backend.Query) (backend.Page, error) {
	keyPrefix, namePrefix := path.Split(query.Prefix)
	directoryPath, _, err := b.resolveKey(keyPrefix + ".")
	if errors.Is(err, backend.ErrNotFound) {
		return backend.Page{}, nil
	}
	if err != nil {
		if b.isPipe(keyPrefix) {
			return backend.Page{}, nil
		}
		return backend.Page{}, err
	}
	directory, err := b.root.OpenRoot(directoryPath)
	if err != nil {
		return backend.Page{}, classifyError(err)
	}
	defer directory.Close()
	names, err := readSortedNames(directory)
	if err != nil {
		return backend.Page{}, classifyError(err)
	}
	isBehindLink := b.containsLink(keyPrefix)
	var page backend.Page
	for _, name := range names {
		if !strings.HasPrefix(name, namePrefix) || strings.HasPrefix(name, temporaryFilePrefix) {
			continue
		}
		// The deadline is ignored, because a large directory may take longer than the attempt timeout.
		if err := context.Cause(ctx); errors.Is(err, context.Canceled) {
			return backend.Page{}, err
		}
		info, err := directory.Lstat(name)
		if isNotExist(err) {
			continue
		}
		if err != nil {
			return backend.Page{}, classifyError(err)
		}
		b.addEntry(&page, keyPrefix+name, info, isBehindLink)
	}
	return page, nil
}

// containsLink reports whether any segment of keyPrefix is a symbolic link. It takes one system call for each segment.
func (b *Backend) containsLink(keyPrefix string) bool {
	for key := path.Clean(keyPrefix); key != "."; key = path.Dir(key) {
		info, err := os.Lstat(filepath.Join(b.root.Name(), key))
		if err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return true
		}
	}
	return false
}

func readSortedNames(directory *os.Root) ([]string, error) {
	file, err := directory.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (b *Backend) addEntry(page *backend.Page, key string, info fs.FileInfo, isBehindLink bool) {
	isLink := info.Mode()&fs.ModeSymlink != 0
	if isLink {
		_, target, err := b.resolveKey(key)
		if err != nil {
			page.UnresolvedLinks = append(page.UnresolvedLinks, newObject(key, info))
			return
		}
		if target.IsDir() && b.isAncestor(target, key) { // The link forms a cycle.
			return
		}
		info = target
	}
	if info.IsDir() {
		page.Prefixes = append(page.Prefixes, key+"/")
		return
	}
	object := newObject(key, info)
	if isLink || isBehindLink {
		object.TargetKey, _, _ = b.resolveAbsoluteLink(key) // an error recurs when the object is read
	}
	page.Objects = append(page.Objects, object)
}

// isAncestor reports whether directory is one of the directories in key's path.
func (b *Backend) isAncestor(directory fs.FileInfo, key string) bool {
	for key != "." {
		key = path.Dir(key)
		_, parent, err := b.resolveKey(key)
		if err == nil && os.SameFile(parent, directory) {
			return true
		}
	}
	return false
}
