package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/eventreplay/replay/internal/store/backend"
)

// Get implements [backend.Backend].
func (b *Backend) Get(_ context.Context, object backend.Object, offset, _ int64) (backend.Download, error) {
	file, err := b.openFile(object.Key)
	if err != nil {
		return backend.Download{}, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return backend.Download{}, backend.NewPermanentError(nil, "not a regular file")
	}
	body := &versionCheckedFile{file: file, infoAtOpen: info, offset: offset}
	return backend.Download{Body: body, Start: offset, Size: info.Size(), Version: formatVersion(info)}, nil
}

// openFile does not block on a named pipe. It resolves key only after a failure, because each path traversal
// costs more than reading a small file.
func (b *Backend) openFile(key string) (*os.File, error) {
	const flags = os.O_RDONLY | syscall.O_NONBLOCK
	if err := validateKey(key); err != nil {
		return nil, err
	}
	if file, err := b.root.OpenFile(key, flags, 0); err == nil {
		return file, nil
	}
	name, _, err := b.resolveKey(key)
	if err != nil {
		return nil, err
	}
	file, err := b.root.OpenFile(name, flags, 0)
	if err != nil {
		return nil, classifyError(err)
	}
	return file, nil
}

// versionCheckedFile fails with ErrChanged once the file's size or modification time differs from infoAtOpen.
type versionCheckedFile struct {
	file       *os.File
	infoAtOpen fs.FileInfo
	offset     int64
}

func (f *versionCheckedFile) Read(p []byte) (int, error) {
	if f.offset >= f.infoAtOpen.Size() {
		return 0, io.EOF
	}
	n, readErr := f.file.ReadAt(p, f.offset)
	if readErr != nil && !errors.Is(readErr, io.EOF) {
		return 0, classifyError(readErr)
	}
	current, err := f.file.Stat()
	if err != nil {
		return 0, classifyError(err)
	}
	if current.Size() != f.infoAtOpen.Size() || !current.ModTime().Equal(f.infoAtOpen.ModTime()) {
		return 0, backend.NewPermanentError(backend.ErrChanged, "")
	}
	f.offset += int64(n)
	return n, readErr
}

func (f *versionCheckedFile) Close() error { return f.file.Close() }
