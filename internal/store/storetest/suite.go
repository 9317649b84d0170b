// Package storetest is the conformance suite that every kind of store must pass.
package storetest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/eventreplay/replay/internal/glob"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/storeurl"
)

// Run checks the store at location, whose bucket must exist. Each check works under a prefix of its own.
// Keys in unsupportedKeys are those of SpecialKeys that the server rejects.
func Run(t *testing.T, location storeurl.Location, unsupportedKeys ...string) {
	t.Helper()
	checks := map[string]func(*testing.T, fixture){
		"write, read, delete": checkRoundTrip,
		"concurrent creates":  checkConcurrentCreates,
		"changed and deleted": checkVersions,
		"ranges":              checkRanges,
		"globs":               checkGlobs,
		"literal listing":     checkList,
		"missing bucket":      checkMissingBucket,
		"special keys":        func(t *testing.T, f fixture) { checkSpecialKeys(t, f, unsupportedKeys) },
	}
	if location.Kind != storeurl.Dir {
		checks["truncated downloads"] = checkTruncatedDownloads
		checks["overwritten during a download"] = checkOverwriteDuringDownload
		checks["unavailable server"] = checkUnavailableServer
		checks["lost response to a create"] = checkLostCreateResponse
	}
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, fixture{Store: Open(t, location), location: location, prefix: rand.Text() + "/"})
		})
	}
}

type fixture struct {
	*store.Store
	location storeurl.Location
	prefix   string
}

// Open opens a store and closes it when the test ends.
func Open(t *testing.T, location storeurl.Location) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), location, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// Put writes an object or fails the test.
func Put(t *testing.T, s *store.Store, key string, body []byte) store.Object {
	t.Helper()
	object, err := s.Put(t.Context(), key, body)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

// ReadAll returns the bytes of object up to its end or the first error.
func ReadAll(t *testing.T, s *store.Store, object store.Object) ([]byte, error) {
	t.Helper()
	r := s.Read(t.Context(), object)
	defer func() { _ = r.Close() }()
	return io.ReadAll(r)
}

// ExpectBody fails the test unless the content of object equals expected.
func ExpectBody(t *testing.T, s *store.Store, object store.Object, expected []byte) {
	t.Helper()
	if got, err := ReadAll(t, s, object); err != nil || !bytes.Equal(got, expected) {
		t.Errorf("read %q: got %d bytes and %v, expected the %d that were written", object.Key, len(got), err, len(expected))
	}
}

// ExpectErrorClass fails the test unless err is a *store.Error of the class.
func ExpectErrorClass(t *testing.T, err, class error) {
	t.Helper()
	if failure, ok := errors.AsType[*store.Error](err); !ok || !errors.Is(failure.Class, class) {
		t.Errorf("got the error %v, expected a *store.Error of the class %v", err, class)
	}
}

// Keys returns the objects' keys.
func Keys(objects []store.Object) []string {
	var keys []string
	for _, object := range objects {
		keys = append(keys, object.Key)
	}
	return keys
}

// RandomBytes returns size random bytes.
func RandomBytes(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.Read(body) // It never fails.
	return body
}

func checkRoundTrip(t *testing.T, f fixture) {
	for _, size := range []int{0, 1, 3 << 20} {
		key := fmt.Sprintf("%sa/b/%d.json.gz", f.prefix, size)
		body := RandomBytes(size)
		Put(t, f.Store, key, []byte("replaced"))
		written := Put(t, f.Store, key, body)
		if written.Size != int64(size) || written.Version == "" {
			t.Errorf("Put returned %+v", written)
		}
		if got, err := f.Stat(t.Context(), key); err != nil || got != written {
			t.Errorf("Stat = %+v, %v; expected %+v", got, err, written)
		}
		if got, err := f.Match(t.Context(), key+"*", 0); err != nil || !slices.Equal(got, []store.Object{written}) {
			t.Errorf("Match = %+v, %v; expected %+v", got, err, written)
		}
		ExpectBody(t, f.Store, written, body)
		ExpectBody(t, f.Store, store.Object{Key: key}, body)
		for range 2 {
			if err := f.Delete(t.Context(), key); err != nil {
				t.Error(err)
			}
		}
		_, err := f.Stat(t.Context(), key)
		ExpectErrorClass(t, err, store.ErrNotFound)
	}
	_, err := f.Stat(t.Context(), "")
	ExpectErrorClass(t, err, store.ErrNotFound)
}

func checkConcurrentCreates(t *testing.T, f fixture) {
	key := f.prefix + "index/0"
	var successCount atomic.Int32
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			if _, err := f.Create(t.Context(), key, []byte("first")); err == nil {
				successCount.Add(1)
			} else {
				ExpectErrorClass(t, err, store.ErrExists)
			}
		})
	}
	writers.Wait()
	if successCount.Load() != 1 {
		t.Errorf("%d creates succeeded, expected 1", successCount.Load())
	}
	_, err := f.Create(t.Context(), key, []byte("late"))
	ExpectErrorClass(t, err, store.ErrExists)
	ExpectBody(t, f.Store, store.Object{Key: key}, []byte("first"))
}

func checkVersions(t *testing.T, f fixture) {
	listed := Put(t, f.Store, f.prefix+"a", []byte("old"))
	Put(t, f.Store, listed.Key, []byte("newer"))
	_, err := ReadAll(t, f.Store, listed)
	ExpectErrorClass(t, err, store.ErrChanged)

	if err := f.Delete(t.Context(), listed.Key); err != nil {
		t.Fatal(err)
	}
	_, err = ReadAll(t, f.Store, listed)
	ExpectErrorClass(t, err, store.ErrNotFound)
	if err == nil || !strings.Contains(err.Error(), f.URL(listed.Key)) {
		t.Errorf("the error %v does not name the object", err)
	}
}

func checkRanges(t *testing.T, f fixture) {
	body := RandomBytes(100_000)
	object := Put(t, f.Store, f.prefix+"ranges", body)
	readRange := func(offset, length int) ([]byte, error) {
		download := f.ReadRange(t.Context(), object, int64(offset), int64(length))
		defer download.Close()
		return io.ReadAll(download)
	}
	for _, bounds := range [][2]int{{0, 0}, {0, 1}, {7, 70_000}, {99_999, 100_000}, {99_990, 200_000}} {
		start, end := bounds[0], bounds[1]
		got, err := readRange(start, end-start)
		if expected := body[start:min(end, len(body))]; err != nil || !bytes.Equal(got, expected) {
			t.Errorf("range %v: got %d bytes and %v, expected the object's %d", bounds, len(got), err, len(expected))
		}
	}
	Put(t, f.Store, object.Key, RandomBytes(50_000))
	_, err := readRange(10, 10)
	ExpectErrorClass(t, err, store.ErrChanged)
}

func checkGlobs(t *testing.T, f fixture) {
	all := []string{"ev/day=9/a.gz", "ev/day=10/a.gz", "ev/day=10/h=1/b.gz", "ev/day=10/h=1/c.txt", "ev/top.gz", "ev2/d.gz"}
	for _, key := range all {
		Put(t, f.Store, f.prefix+key, []byte("x"))
	}
	for globPattern, expected := range map[string][]string{
		"":                       all,
		"**":                     all,
		"ev":                     all[:5],
		"ev/":                    all[:5],
		"ev/top.gz":              {"ev/top.gz"},
		"ev/*":                   {"ev/top.gz"},
		"ev/**.gz":               {"ev/day=9/a.gz", "ev/day=10/a.gz", "ev/day=10/h=1/b.gz", "ev/top.gz"},
		"ev/day=*/":              all[:4],
		"ev/*/a.gz":              all[:2],
		"ev/day=1**.txt":         {"ev/day=10/h=1/c.txt"},
		"ev/day={9,10,11}/?.gz":  all[:2],
		"{ev,ev/day=10,ev*/*gz}": all,
	} {
		objects, err := f.Match(t.Context(), f.prefix+globPattern, len(expected))
		got := Keys(objects)
		for i := range got {
			got[i] = strings.TrimPrefix(got[i], f.prefix)
		}
		if err != nil || !slices.Equal(got, expected) {
			t.Errorf("Match(%q) = %q, %v; expected %q", globPattern, got, err, expected)
		}
	}
	_, err := f.Match(t.Context(), f.prefix, len(all)-1)
	ExpectErrorClass(t, err, store.ErrTooMany)

	_, err = f.Match(t.Context(), f.prefix+"ev2/2031/*.gz", 0)
	noMatch, ok := errors.AsType[*store.NoMatchError](err)
	if !ok || !strings.HasSuffix(noMatch.Error(), "exist: "+f.prefix+"ev2/d.gz") {
		t.Errorf("got %v, expected a *NoMatchError that shows the nearest key", err)
	}
}

func checkList(t *testing.T, f fixture) {
	expected := []string{f.prefix + "a*1", f.prefix + "a*2/b/c"}
	for _, key := range append([]string{f.prefix + "ab"}, expected...) {
		Put(t, f.Store, key, []byte("x"))
	}
	var got []string
	collect := func(o store.Object) error {
		got = append(got, o.Key)
		return nil
	}
	err := errors.Join(f.List(t.Context(), f.prefix+"a*", collect), f.List(t.Context(), f.prefix+"none/", collect))
	slices.Sort(got)
	if err != nil || !slices.Equal(got, expected) {
		t.Errorf("List = %q, %v; expected %q", got, err, expected)
	}
	visitErr := errors.New("visit failed")
	visitCount := 0
	err = f.List(t.Context(), f.prefix+"a*", func(store.Object) error {
		visitCount++
		return visitErr
	})
	if !errors.Is(err, visitErr) || visitCount != 1 {
		t.Errorf("List returned %v after %d visits, expected the first visit's error", err, visitCount)
	}
}

func checkMissingBucket(t *testing.T, f fixture) {
	f.location.Bucket += "-missing"
	s, err := store.Open(t.Context(), f.location, nil)
	if err == nil {
		defer func() { _ = s.Close() }()
		_, err = s.Match(t.Context(), "a/**", 0)
	}
	ExpectErrorClass(t, err, store.ErrNoBucket)
}

// SpecialKeys are keys that a client must not decode, normalize or expand.
var SpecialKeys = []string{"t+0+7.json", "a b", "day%3D1/x", "100%", "a//b", "c/./d", "part[1]{a,b}", "größe/日本", "q?x=1#f&<>"}

func checkSpecialKeys(t *testing.T, f fixture, unsupportedKeys []string) {
	var expected []string
	for _, key := range SpecialKeys {
		if !slices.Contains(unsupportedKeys, key) {
			expected = append(expected, Put(t, f.Store, f.prefix+key, []byte(f.prefix+key)).Key)
		}
	}
	slices.SortFunc(expected, store.CompareKeys)
	objects, err := f.Match(t.Context(), f.prefix, 0)
	if err != nil || !slices.Equal(Keys(objects), expected) {
		t.Fatalf("Match = %q, %v; expected %q", Keys(objects), err, expected)
	}
	for _, object := range objects {
		ExpectBody(t, f.Store, object, []byte(object.Key))
		exact := glob.Escape(object.Key)
		for _, globPattern := range []string{exact, exact + "*"} {
			if got, err := f.Match(t.Context(), globPattern, 0); err != nil || !slices.Equal(got, []store.Object{object}) {
				t.Errorf("Match(%q) = %v, %v", globPattern, got, err)
			}
		}
	}
}
