package extsort

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/minio/minlz"
)

// run is a sorted sequence of at least one record in a spill file, and the state of its one reader.
type run struct {
	file         *spillFile
	sizeBytes    int64
	largestBlock int

	cursor         cursor
	offset         int64 // of the next block
	nextBlockBytes int   // compressed size
	block, unread  []byte
	isFinished     bool
}

func (r *run) isOpen() bool { return r.cursor.run != nil }

// open moves the cursor to the first record.
func (r *run) open() error {
	r.cursor.run = r
	r.block = make([]byte, r.largestBlock)
	if _, err := r.readCompressedBlock(); err != nil {
		return err
	}
	return r.readRecord()
}

func (r *run) finish() {
	r.isFinished = true
	r.file.finishedBytes += r.sizeBytes
}

// readRecord returns io.EOF after the last record.
func (r *run) readRecord() error {
	if len(r.unread) == 0 {
		if err := r.readBlock(); err != nil {
			return err
		}
	}
	unread := r.unread
	for i := range r.cursor.Key {
		differing, n := binary.Uvarint(unread)
		r.cursor.Key[i] ^= differing
		unread = unread[n:]
	}
	headerSize, n := binary.Uvarint(unread)
	unread = unread[n:]
	valueSize, n := binary.Uvarint(unread)
	unread = unread[n:]
	end := headerSize + valueSize
	r.cursor.Header = unread[:headerSize]
	r.cursor.Value = unread[headerSize:end]
	r.unread = unread[end:]
	return nil
}

func (r *run) readBlock() error {
	if r.nextBlockBytes == 0 {
		return io.EOF
	}
	compressed, err := r.readCompressedBlock()
	if err != nil {
		return err
	}
	r.unread, err = minlz.Decode(r.block, compressed)
	return err
}

// readCompressedBlock reads the next block, and the length prefix of the following block.
func (r *run) readCompressedBlock() ([]byte, error) {
	f := r.file
	size := r.nextBlockBytes
	f.compressed = slices.Grow(f.compressed[:0], size+lengthBytes)[:size+lengthBytes]
	_, err := f.file.ReadAt(f.compressed, r.offset)
	if errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	r.offset += int64(len(f.compressed))
	r.nextBlockBytes = int(binary.LittleEndian.Uint32(f.compressed[size:]))
	return f.compressed[:size], nil
}
