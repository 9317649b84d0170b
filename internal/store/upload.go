package store

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/store/local"
)

const uploadBufferBytes = 256 << 10

// Upload is the content of an object that is too large for memory. It is not safe for concurrent use.
type Upload struct {
	store  *Store
	buffer *bufio.Writer
	size   int64
	// In a local store the content is written once, to localFile. Otherwise it is sent from spool.
	localFile *local.TemporaryFile
	spool     *scratch.File
}

// NewUpload returns an empty upload, which the caller must close. A local store keeps the content
// under temporaryKey, which a crash leaves behind; any other keeps it in a file of scratchDir.
func (s *Store) NewUpload(ctx context.Context, temporaryKey string, scratchDir *scratch.Directory) (*Upload, error) {
	u := &Upload{store: s}
	var err error
	if directory, isLocal := s.backend.(*local.Backend); isLocal {
		u.localFile, err = directory.CreateTemporaryFile(ctx, temporaryKey)
		if err != nil {
			return nil, s.newError(opPut, temporaryKey, err)
		}
		u.buffer = bufio.NewWriterSize(u.localFile, uploadBufferBytes)
		return u, nil
	}
	u.spool, err = scratchDir.CreateFile("upload")
	u.buffer = bufio.NewWriterSize(u.spool, uploadBufferBytes)
	return u, err
}

// Write appends to the content. It must not follow Create.
func (u *Upload) Write(data []byte) (int, error) {
	n, err := u.buffer.Write(data)
	u.size += int64(n)
	return n, err
}

// Size returns the length of the content.
func (u *Upload) Size() int64 { return u.size }

// Create is [Store.Create] with the upload's content. It may be called for several keys.
func (u *Upload) Create(ctx context.Context, key string) error {
	if err := u.buffer.Flush(); err != nil {
		return err
	}
	if u.localFile == nil {
		_, err := u.store.createObject(ctx, key, io.NewSectionReader(u.spool, 0, u.size))
		return err
	}
	return u.store.sendRequest(ctx, request{op: opPut, key: key}, func(context.Context) error { return u.localFile.Link(key) })
}

// Close deletes the content, but no object that Create made.
func (u *Upload) Close() error {
	if u.localFile != nil {
		return u.localFile.Close()
	}
	return u.spool.Close()
}

// ReadAll returns the current content of a small object.
func (s *Store) ReadAll(ctx context.Context, key string) ([]byte, error) {
	body := s.Read(ctx, Object{Key: key})
	content, err := io.ReadAll(body)
	return content, errors.Join(err, body.Close())
}
