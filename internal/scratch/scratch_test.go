package scratch

import (
	"errors"
	"testing"
)

func TestDirectory_LimitsTotalSizeOfOpenFiles(t *testing.T) {
	directory := &Directory{Path: t.TempDir(), LimitBytes: 100}
	first, firstErr := directory.CreateFile("test")
	second, secondErr := directory.CreateFile("test")
	if err := errors.Join(firstErr, secondErr); err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	expectWrite := func(file *File, byteCount int, isOverLimit bool) {
		t.Helper()
		_, err := file.Write(make([]byte, byteCount))
		_, isLimitError := errors.AsType[*LimitError](err)
		if isLimitError != isOverLimit || (err != nil && !isLimitError) {
			t.Errorf("writing %d bytes returned %v, expected a limit error: %t", byteCount, err, isOverLimit)
		}
	}
	expectWrite(first, 60, false)
	expectWrite(second, 41, true)
	expectWrite(second, 40, false)
	first.Close()
	first.Close() // releases nothing
	expectWrite(second, 61, true)
	expectWrite(second, 60, false)
}
