package index

import (
	"cmp"
	"slices"
)

// File is one index file, or a hole in a chain. The key of an entry or a draft encodes only From.
type File struct {
	// Key is the store key, including the archive's root. It is empty for a hole.
	Key      string
	Kind     FileKind
	From, To int64
	Times    Interval
	// TimesDigest is the result of [Entry.ComputeTimesDigest].
	TimesDigest string
	ArchivedAt  int64
	// Entry is the file's content, if it is loaded. In a chain, every EntryFile and hole is loaded.
	Entry *Entry
}

// IsHole reports whether f represents offsets that no index file covers.
func (f *File) IsHole() bool { return f.Key == "" }

// IsSummarized reports whether a rollup or an expiry among files covers offset.
func IsSummarized(files []*File, offset int64) bool {
	return slices.ContainsFunc(files, func(file *File) bool {
		isSummary := file.Kind == RollupFile || file.Kind == ExpiryFile
		return isSummary && file.From <= offset && offset < file.To
	})
}

// Chain is the index of one partition.
type Chain struct {
	Partition PartitionID
	// Files covers the offsets from zero to End, in order.
	Files []*File
	// OrphanedFiles are drafts, replaced files, and the late entries of stalled writers.
	OrphanedFiles []*File
}

// End returns the first offset that the chain does not cover.
func (c *Chain) End() int64 {
	if len(c.Files) == 0 {
		return 0
	}
	return c.Files[len(c.Files)-1].To
}

// FindOverlapping returns the files that cover any offset in [from, to).
func (c *Chain) FindOverlapping(from, to int64) []*File {
	var overlapping []*File
	for _, file := range c.Files {
		if file.From < to && from < file.To {
			overlapping = append(overlapping, file)
		}
	}
	return overlapping
}

func (c *Chain) hasHole() bool { return slices.ContainsFunc(c.Files, (*File).IsHole) }

// CollectEnds returns the End of each chain.
func CollectEnds(chains []*Chain) map[PartitionID]int64 {
	ends := map[PartitionID]int64{}
	for _, chain := range chains {
		ends[chain.Partition] = chain.End()
	}
	return ends
}

// BuildChain sorts files, selects those that cover the longest contiguous range, and inserts a
// hole for each range that remains uncovered. A file whose To is unknown is orphaned.
func BuildChain(partition PartitionID, files []*File) *Chain {
	slices.SortFunc(files, func(a, b *File) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Key, b.Key))
	})
	bestFiles := selectBestFiles(files)
	chain := &Chain{Partition: partition}
	for _, file := range files {
		end := chain.End()
		if file.From < end || bestFiles[file.From] != file {
			chain.OrphanedFiles = append(chain.OrphanedFiles, file)
			continue
		}
		if file.From > end {
			chain.Files = append(chain.Files, newHole(end, file))
		}
		chain.Files = append(chain.Files, file)
	}
	return chain
}

// selectBestFiles returns the preferred file for each start offset. files is sorted by From.
// The criteria are, in order: the contiguous end that the file leads to, being an expiry, To, and ArchivedAt.
func selectBestFiles(files []*File) map[int64]*File {
	bestFiles := map[int64]*File{}
	contiguousEnds := map[int64]int64{} // by start offset
	getContiguousEnd := func(file *File) int64 { return max(file.To, contiguousEnds[file.To]) }
	computeRank := func(file *File) []int64 {
		var expiryRank int64
		if file.Kind == ExpiryFile {
			expiryRank = 1
		}
		return []int64{getContiguousEnd(file), expiryRank, file.To, file.ArchivedAt}
	}
	for _, file := range slices.Backward(files) {
		if file.To <= file.From {
			continue
		}
		best := bestFiles[file.From]
		if best == nil || slices.Compare(computeRank(file), computeRank(best)) > 0 {
			bestFiles[file.From] = file
			contiguousEnds[file.From] = getContiguousEnd(file)
		}
	}
	return bestFiles
}

// newHole returns the hole between offset from and the file next.
func newHole(from int64, next *File) *File {
	gap := Gap{From: from, To: next.From, Times: Unbounded, Cause: GapUnindexed}
	entry := &Entry{From: from, To: next.From, DataEnd: next.From, ArchivedAt: next.ArchivedAt, Gaps: []Gap{gap}}
	return &File{From: from, To: next.From, Times: Unbounded, ArchivedAt: next.ArchivedAt, Entry: entry}
}
