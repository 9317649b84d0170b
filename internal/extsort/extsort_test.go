package extsort

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/eventreplay/replay/internal/scratch"
)

func TestSorter_SortsAtAnyMemorySize(t *testing.T) {
	const writerCount = 3
	const recordsPerWriter = 1000
	makeValue := func(key Key) []byte { return bytes.Repeat([]byte{byte(key[3])}, int(key[3]%7*key[3]%3001)) }
	for name, firstWord := range map[string]func(*rand.Rand) uint64{
		"equal":                   func(*rand.Rand) uint64 { return 7 },
		"few":                     func(r *rand.Rand) uint64 { return 1<<63 + r.Uint64N(50) },
		"random":                  (*rand.Rand).Uint64,
		"top and low bits differ": func(r *rand.Rand) uint64 { return r.Uint64N(2)<<63 | r.Uint64N(5000) },
	} {
		for _, memory := range []int{64 << 20, 2 << 20, 100 << 10} { // no spill, a few runs, several passes
			t.Run(fmt.Sprint(name, " ", memory), func(t *testing.T) {
				dir := t.TempDir()
				random := rand.New(rand.NewPCG(1, uint64(memory)))
				sorter := New(&scratch.Directory{Path: dir}, memory, func() {})
				defer sorter.Close()
				expected := make([]Key, writerCount*recordsPerWriter)
				for i := range expected {
					expected[i] = Key{firstWord(random), random.Uint64N(3), 0, uint64(i)}
				}
				var writers sync.WaitGroup
				for keys := range slices.Chunk(expected, recordsPerWriter) {
					writers.Go(func() {
						writer := sorter.NewWriter()
						for _, key := range keys {
							_ = writer.Add(key, makeValue(key))
						}
						if err := writer.Flush(); err != nil {
							t.Error(err)
						}
					})
				}
				writers.Wait()
				var got []Key
				err := sorter.VisitSorted(t.Context(), func(key Key, value []byte) error {
					got = append(got, key)
					if !bytes.Equal(value, makeValue(key)) {
						t.Fatalf("key %v has a wrong value of %d bytes", key, len(value))
					}
					return nil
				})
				slices.SortFunc(expected, func(a, b Key) int { return slices.Compare(a[:], b[:]) })
				files, _ := os.ReadDir(dir)
				if err != nil || !slices.Equal(got, expected) || len(files) > 0 {
					t.Errorf("%d records, in order %t, %d files, %v", len(got), slices.Equal(got, expected), len(files), err)
				}
			})
		}
	}
}

func TestSorter_SpillErrorIsPermanent(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	sorter := New(&scratch.Directory{Path: dir}, 100<<10, func() {})
	defer sorter.Close()
	var err error
	writer := sorter.NewWriter()
	for i := 0; err == nil && i < 100; i++ {
		err = writer.Add(Key{}, make([]byte, bufferBytes))
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{err, sorter.NewWriter().Flush(), sorter.VisitSorted(t.Context(), func(Key, []byte) error { return nil })} {
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v, expected the spill's error", err)
		}
	}
}

func TestSorter_SortsRecordsLargerThanMemory(t *testing.T) {
	sizes := []int{17 << 20, 0, 9 << 20, 70_000}
	sorter := New(&scratch.Directory{Path: t.TempDir()}, 1<<20, func() {})
	defer sorter.Close()
	writer := sorter.NewWriter()
	for i, size := range sizes {
		if err := writer.Add(Key{uint64(len(sizes) - i)}, bytes.Repeat([]byte{byte(i)}, size)); err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Flush(); err != nil {
		t.Fatal(err)
	}
	next := len(sizes)
	err := sorter.VisitSorted(t.Context(), func(_ Key, value []byte) error {
		next--
		if !bytes.Equal(value, bytes.Repeat([]byte{byte(next)}, sizes[next])) {
			t.Errorf("record %d has a wrong value of %d bytes", next, len(value))
		}
		return nil
	})
	if err != nil || next != 0 {
		t.Errorf("%d records are missing: %v", next, err)
	}
}

func TestSorter_PremergesMinimumRunCount(t *testing.T) {
	sorter := &Sorter{mergeBytes: 100 * blockBytes}
	for runs, expected := range map[int]int{100: 0, 101: 2, 130: 31, 500: 100} {
		sorter.runs = slices.Repeat([]*run{{largestBlock: blockBytes}}, runs)
		if got := len(sorter.selectRunsToPremerge()); got != expected {
			t.Errorf("of %d runs, %d are merged first, expected %d", runs, got, expected)
		}
	}
}

func TestSorter_ReportsProgressBeforeFirstVisit(t *testing.T) {
	const recordCount = 100
	progressCount := 0
	sorter := New(&scratch.Directory{Path: t.TempDir()}, 100<<10, func() { progressCount++ })
	defer sorter.Close()
	writer := sorter.NewWriter()
	for i := range uint64(recordCount) {
		if err := writer.Add(Key{i}, make([]byte, blockBytes)); err != nil {
			t.Fatal(err)
		}
	}
	errVisited := errors.New("visited")
	err := sorter.VisitSorted(t.Context(), func(Key, []byte) error { return errVisited })
	if !errors.Is(err, errVisited) || progressCount < recordCount {
		t.Errorf("got %v after %d progress reports, expected the first visit after at least %d", err, progressCount, recordCount)
	}
}
