// Package index defines the stored schemas and keys of an archive's index, and reads its chains.
package index

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/store"
)

// maxReadAttempts limits how often a read restarts because compaction deleted a listed file.
const maxReadAttempts = 4

// maxDrainedBytes is how much of a file is discarded so that its connection can be reused.
const maxDrainedBytes = 128 << 10

var errConcurrentChange = errors.New("the index changed while it was read")

// Index accesses the index files of one log. It is safe for concurrent use.
type Index struct {
	Archive *archive.Archive
	Log     *archive.Log
	prefix  string
	// detail selects the id filters that are loaded with an entry.
	detail summary.Detail
}

// New returns the index of log in a.
func New(a *archive.Archive, log *archive.Log) *Index {
	return &Index{Archive: a, Log: log, prefix: a.Root + log.IndexPrefix(), detail: summary.MessageIDs}
}

// WithDetail returns an index that loads only the id filters that detail includes. Its entries must not be stored again.
func (x *Index) WithDetail(detail summary.Detail) *Index {
	limited := *x
	limited.detail = detail
	return &limited
}

// ListFiles returns the index files of every partition, without reading them.
func (x *Index) ListFiles(ctx context.Context) (map[PartitionID][]*File, error) {
	return x.listPrefix(ctx, x.prefix)
}

// ListPartitionFiles returns the index files of partition, without reading them.
func (x *Index) ListPartitionFiles(ctx context.Context, partition PartitionID) ([]*File, error) {
	files, err := x.listPrefix(ctx, x.ChainPrefix(partition))
	return files[partition], err
}

func (x *Index) listPrefix(ctx context.Context, prefix string) (map[PartitionID][]*File, error) {
	files := map[PartitionID][]*File{}
	err := x.Archive.Store.List(ctx, prefix, func(object store.Object) error {
		partition, file := parseFileKey(object.Key)
		if file != nil {
			files[partition] = append(files[partition], file)
		}
		return nil
	})
	return files, err
}

// ReadEntry returns file.Entry if it is loaded, and otherwise downloads the file.
func (x *Index) ReadEntry(ctx context.Context, file *File) (*Entry, error) {
	if file.Entry != nil {
		return file.Entry, nil
	}
	return archive.RereadIfChanged(func() (*Entry, error) { return x.downloadEntry(ctx, file) })
}

func (x *Index) downloadEntry(ctx context.Context, file *File) (*Entry, error) {
	body := x.Archive.Store.Read(ctx, store.Object{Key: file.Key})
	defer body.Close()
	entry, decodeErr := decodeEntry(x.Archive.Store.URL(file.Key), body, x.detail)
	// A download's error is permanent, so this read returns any that the decoder took for corruption.
	_, err := io.Copy(io.Discard, io.LimitReader(body, maxDrainedBytes))
	if err != nil {
		return nil, err
	}
	return entry, decodeErr
}

// ReadLastEntry returns the last entry of chain, or a zero entry if chain is empty.
func (x *Index) ReadLastEntry(ctx context.Context, chain *Chain) (*Entry, error) {
	if len(chain.Files) == 0 {
		return new(Entry), nil
	}
	return x.ReadEntry(ctx, chain.Files[len(chain.Files)-1])
}

// WriteSummary stores entry as a [RollupFile] or an [ExpiryFile].
func (x *Index) WriteSummary(ctx context.Context, partition PartitionID, entry *Entry, kind FileKind) error {
	_, err := x.Archive.Store.Put(ctx, x.SummaryKey(partition, entry, kind), entry.Encode())
	return err
}

// WithChains calls process with the chain of every partition. If process returns [store.ErrNotFound],
// because a file was replaced, it is called again with new chains, so it must discard earlier results.
func (x *Index) WithChains(ctx context.Context, process func([]*Chain) error) error {
	return x.withChainsUnder(ctx, x.prefix, process)
}

// WithChain is [Index.WithChains] for one partition, whose chain may be empty.
func (x *Index) WithChain(ctx context.Context, partition PartitionID, process func(*Chain) error) error {
	return x.withChainsUnder(ctx, x.ChainPrefix(partition), func(chains []*Chain) error {
		if len(chains) == 0 {
			return process(&Chain{Partition: partition})
		}
		return process(chains[0])
	})
}

// withChainsUnder restarts without backoff: a replacement exists before the replaced file is deleted.
func (x *Index) withChainsUnder(ctx context.Context, prefix string, process func([]*Chain) error) error {
	var err error
	for attempt := range maxReadAttempts {
		var chains []*Chain
		chains, err = x.readChains(ctx, prefix)
		if err == nil {
			// A paginated listing can miss both a rollup and the entries that it replaced.
			if attempt == 0 && slices.ContainsFunc(chains, (*Chain).hasHole) {
				continue
			}
			err = process(chains)
		}
		if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return errors.Join(errConcurrentChange, err)
}

func (x *Index) readChains(ctx context.Context, prefix string) ([]*Chain, error) {
	filesByPartition, err := x.listPrefix(ctx, prefix)
	if err != nil {
		return nil, err
	}
	var entryFiles []*File
	for _, files := range filesByPartition {
		for _, file := range files {
			if file.Kind == EntryFile && !IsSummarized(files, file.From) {
				entryFiles = append(entryFiles, file)
			}
		}
	}
	err = archive.ForEachParallel(ctx, entryFiles, func(ctx context.Context, _ int, file *File) error {
		return x.loadFile(ctx, file)
	})
	if err != nil {
		return nil, err
	}
	var chains []*Chain
	for _, partition := range slices.SortedFunc(maps.Keys(filesByPartition), PartitionID.Compare) {
		chains = append(chains, BuildChain(partition, filesByPartition[partition]))
	}
	return chains, nil
}

// loadFile sets the fields of file that its key does not encode.
func (x *Index) loadFile(ctx context.Context, file *File) error {
	entry, err := x.ReadEntry(ctx, file)
	if err != nil {
		return err
	}
	file.Entry = entry
	file.To = entry.To
	file.Times = entry.ComputeTimes()
	file.TimesDigest = entry.ComputeTimesDigest()
	file.ArchivedAt = entry.ArchivedAt
	return nil
}

// ChainFile is a file of a chain, with the chain's partition.
type ChainFile struct {
	*File
	Partition PartitionID
}

// CollectFiles returns the files of chains, in order.
func CollectFiles(chains []*Chain) []ChainFile {
	var files []ChainFile
	for _, chain := range chains {
		for _, file := range chain.Files {
			files = append(files, ChainFile{File: file, Partition: chain.Partition})
		}
	}
	return files
}

// ScanEntries reads files concurrently, and calls visit with the index in files and the content of
// each. The calls are serialized, in no particular order.
func (x *Index) ScanEntries(ctx context.Context, files []ChainFile, visit func(i int, entry *Entry) error) error {
	var visitMutex sync.Mutex
	return archive.ForEachParallel(ctx, files, func(ctx context.Context, i int, file ChainFile) error {
		entry, err := x.ReadEntry(ctx, file.File)
		if err != nil {
			return err
		}
		visitMutex.Lock()
		defer visitMutex.Unlock()
		return visit(i, entry)
	})
}
