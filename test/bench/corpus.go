package main

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

// corpus is a generated archive.
type corpus struct {
	sample.Summary
	dir string
}

// referenceCorpus is 1.2 GB of JSON.
var referenceCorpus = sample.Options{Events: 1_000_000, Files: 48, Seed: 1}

// newSpec returns a spec that replays the corpus in archive order, with no rate limit.
func (c corpus) newSpec() harness.Document { return harness.DirSpec(c.dir).Set("rate", "unlimited") }

func (b *bench) scaleCount(count int) int { return max(1, int(float64(count)*b.scale)) }

// loadCorpus returns an archive from the cache, and generates it on first use.
func (b *bench) loadCorpus(options sample.Options) corpus {
	return b.loadCachedCorpus("corpus", sample.Write, options)
}

// loadHourlyCorpus is loadCorpus with an object for each hour.
func (b *bench) loadHourlyCorpus(options sample.Options) corpus {
	return b.loadCachedCorpus("hourly", sample.WriteHourly, options)
}

// corpusWriter generates an archive in dir.
type corpusWriter func(dir string, options sample.Options) (sample.Summary, error)

func (b *bench) loadCachedCorpus(kind string, write corpusWriter, options sample.Options) corpus {
	options.Events = max(b.scaleCount(options.Events), options.Files)
	checksum := crc32.ChecksumIEEE(fmt.Appendf(nil, "%+v", options))
	cacheKey := fmt.Sprintf("%s-%d-%08x", kind, options.Events, checksum)
	dir, err := stack.EnsureCached(cacheKey, func(dir string) error {
		b.Logf("generating %s", dir)
		return generateCorpus(dir, write, options)
	})
	harness.RequireNoError(b, err)
	summaryJSON, err := os.ReadFile(filepath.Join(dir, "summary.json"))
	harness.RequireNoError(b, err)
	c := corpus{dir: filepath.Join(dir, "archive")}
	harness.RequireNoError(b, json.Unmarshal(summaryJSON, &c.Summary))
	return c
}

func generateCorpus(dir string, write corpusWriter, options sample.Options) error {
	defer syscall.Sync() // keeps the write-back out of the timed runs
	written, err := write(filepath.Join(dir, "archive"), options)
	if err != nil {
		return err
	}
	summaryJSON, err := json.Marshal(written)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "summary.json"), summaryJSON, 0o644)
}

// loadServiceCorpus is loadCorpus for replayd, which reads only the directories in sources.dirs.
func (b *bench) loadServiceCorpus(options sample.Options) corpus {
	c := b.loadCorpus(options)
	b.Settings.Set("sources.dirs", []string{c.dir})
	return c
}

// multiplyCorpus returns a corpus with copyCount hard links to each file of c. Links need no generation
// time or disk space, and a replay reads each as a separate object.
func (b *bench) multiplyCorpus(c corpus, copyCount int) corpus {
	cacheKey := fmt.Sprintf("%s-times-%d", filepath.Base(filepath.Dir(c.dir)), copyCount)
	dir, err := stack.EnsureCached(cacheKey, func(dir string) error {
		defer syscall.Sync()
		return walkFiles(c.dir, func(relativePath string) error {
			linkDir := filepath.Join(dir, "archive", filepath.Dir(relativePath))
			return createLinks(filepath.Join(c.dir, relativePath), linkDir, copyCount)
		})
	})
	harness.RequireNoError(b, err)
	return corpus{Summary: sample.Summary{Events: copyCount * c.Events}, dir: filepath.Join(dir, "archive")}
}

func createLinks(path, linkDir string, count int) error {
	if err := os.MkdirAll(linkDir, 0o755); err != nil {
		return err
	}
	for i := range count {
		linkName := fmt.Sprintf("%d-%s", i, filepath.Base(path))
		if err := os.Link(path, filepath.Join(linkDir, linkName)); err != nil {
			return err
		}
	}
	return nil
}

func walkFiles(dir string, visit func(relativePath string) error) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(relativePath string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return visit(relativePath)
	})
}

// sumFileSizes returns the total bytes of all files beneath dir.
func (b *bench) sumFileSizes(dir string) (totalBytes int64) {
	err := walkFiles(dir, func(relativePath string) error {
		info, err := os.Stat(filepath.Join(dir, relativePath))
		if err != nil {
			return err
		}
		totalBytes += info.Size()
		return nil
	})
	harness.RequireNoError(b, err)
	return totalBytes
}
