package extsort

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/eventreplay/replay/internal/scratch"
)

const recordsPerStep = 200

// drainInSteps adds recordsPerStep records for each step, whose first key words are at least the step, and then
// drains those below the next step. It checks that every record is yielded once, in order.
func drainInSteps(t *testing.T, sorter *Sorter, stepCount uint64, getDelay func(*rand.Rand) uint64) {
	t.Helper()
	defer sorter.Close()
	makeValue := func(key Key) []byte {
		value := make([]byte, 500+key[3]%1000)
		_, _ = rand.NewChaCha8([32]byte{byte(key[3]), byte(key[3] >> 8)}).Read(value)
		return value
	}
	random := rand.New(rand.NewPCG(1, stepCount))
	var expected, actual []Key
	collect := func(batch *Batch) error {
		defer batch.Release()
		for _, r := range batch.Records {
			actual = append(actual, r.Key)
			if !bytes.Equal(slices.Concat(r.Header, r.Value), makeValue(r.Key)) {
				t.Fatalf("key %v has a wrong value of %d bytes", r.Key, len(r.Value))
			}
		}
		return nil
	}
	requireNoError := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	var builder BlockBuilder
	for step := range stepCount {
		for range recordsPerStep {
			key := Key{step + getDelay(random), random.Uint64N(3), 0, uint64(len(expected))}
			expected = append(expected, key)
			data := makeValue(key)
			r := Record{Key: key, Header: data[:key[3]%100], Value: data[key[3]%100:]}
			if !builder.HasCapacity(&r) {
				requireNoError(sorter.Add(t.Context(), builder.Finish()))
			}
			builder.Add(&r)
		}
		requireNoError(sorter.Add(t.Context(), builder.Finish()))
		requireNoError(sorter.Drain(t.Context(), &Key{step + 1}, collect))
		if len(actual) > 0 && actual[len(actual)-1][0] > step {
			t.Fatalf("step %d yielded key %v", step, actual[len(actual)-1])
		}
	}
	requireNoError(sorter.Drain(t.Context(), nil, collect))
	slices.SortFunc(expected, func(a, b Key) int { return a.Compare(&b) })
	if !slices.Equal(actual, expected) {
		t.Errorf("got %d records, expected %d in key order", len(actual), len(expected))
	}
	if usedBytes := sorter.memory.usedBytes.Load(); usedBytes != 0 || len(sorter.files) > 0 {
		t.Errorf("the drained sorter has %d bytes and %d files, expected none", usedBytes, len(sorter.files))
	}
}

func TestDrain_YieldsInOrderAtAnyMemorySize(t *testing.T) {
	for _, memory := range []int{64 << 20, 1 << 20, 200 << 10} {
		sorter := New(&scratch.Directory{Path: t.TempDir()}, memory, func() {})
		drainInSteps(t, sorter, 40, func(random *rand.Rand) uint64 { return random.Uint64N(20) })
	}
}

func TestDrain_FewLateKeysCauseNoSpill(t *testing.T) {
	sorter := New(&scratch.Directory{Path: filepath.Join(t.TempDir(), "missing")}, 1<<20, func() {})
	drainInSteps(t, sorter, 60, func(random *rand.Rand) uint64 {
		if random.IntN(100) == 0 {
			return 1000
		}
		return 0
	})
}

func TestDrain_FreesDiskSpaceOfFinishedRuns(t *testing.T) {
	// Each step spills about 200 KB, and all steps 12 MB.
	sorter := New(&scratch.Directory{Path: t.TempDir(), LimitBytes: 1 << 20}, 100<<10, func() {})
	drainInSteps(t, sorter, 60, func(*rand.Rand) uint64 { return 0 })
}
