// Package scratch creates unlinked temporary files, so a crash leaves none on disk, and limits their total size.
package scratch

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/dustin/go-humanize"
)

// Directory creates the scratch files of a process. It counts their bytes itself, because tools that walk
// a directory, such as the kubelet, do not see unlinked files. It is safe for concurrent use.
type Directory struct {
	Path string
	// LimitBytes is the maximum total size of the open files. Zero means no limit.
	LimitBytes int64

	mu        sync.Mutex
	usedBytes int64
}

// LimitError means that a write would exceed [Directory.LimitBytes].
type LimitError struct{ LimitBytes int64 }

func (e *LimitError) Error() string {
	return fmt.Sprintf("the scratch files of this process would exceed scratchLimit (%s)", humanize.IBytes(uint64(e.LimitBytes)))
}

// CreateFile returns a new file that is already unlinked, so closing it frees its disk space.
// purpose is part of the file name, which appears in errors and in tools such as lsof.
func (d *Directory) CreateFile(purpose string) (*File, error) {
	file, err := os.CreateTemp(d.Path, "replay-"+purpose+"-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &File{directory: d, file: file}, nil
}

func (d *Directory) reserveBytes(byteCount int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.LimitBytes > 0 && d.usedBytes+byteCount > d.LimitBytes {
		return &LimitError{d.LimitBytes}
	}
	d.usedBytes += byteCount
	return nil
}

func (d *Directory) releaseBytes(byteCount int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.usedBytes -= byteCount
}

// File is an append-only scratch file. Only ReadAt is safe for concurrent use.
type File struct {
	directory     *Directory
	file          *os.File
	reservedBytes int64
}

// Write appends data. If that would exceed the directory's limit, it writes nothing and returns a [*LimitError].
func (f *File) Write(data []byte) (int, error) {
	if err := f.directory.reserveBytes(int64(len(data))); err != nil {
		return 0, err
	}
	f.reservedBytes += int64(len(data))
	return f.file.Write(data)
}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(buffer []byte, offset int64) (int, error) { return f.file.ReadAt(buffer, offset) }

// Close frees the file's disk space and its share of the directory's limit.
func (f *File) Close() error {
	err := f.file.Close()
	f.directory.releaseBytes(f.reservedBytes)
	f.reservedBytes = 0
	return err
}
