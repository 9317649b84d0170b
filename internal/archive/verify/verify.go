// Package verify compares an archive's index with its objects, and rebuilds the index from them.
package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/store"
)

// Report is the result of reading every object of an archive.
type Report struct {
	ObjectCount int       `json:"objects"`
	LineCount   int64     `json:"lines"`
	Problems    []Problem `json:"problems"`
}

// Problem is a corrupt, missing or unindexed object, or a defect of the index.
type Problem struct {
	URL   string `json:"object"`
	Error string `json:"error"`
}

func (r *Report) addProblem(url, message string) {
	r.Problems = append(r.Problems, Problem{URL: url, Error: message})
}

// CheckArchive reads every object of a, and compares it with the index.
func CheckArchive(ctx context.Context, a *archive.Archive, settings *config.Settings) (*Report, error) {
	return processLogs(ctx, a, settings, checkLog)
}

// processLogs calls process with the index of each topic of a, and with those of the failure log and the redelivery ledger.
func processLogs(ctx context.Context, a *archive.Archive, settings *config.Settings, process func(context.Context, *index.Index, *Report) error) (*Report, error) {
	indexes, err := index.ListEventIndexes(ctx, a, settings)
	if err != nil {
		return nil, err
	}
	report := &Report{Problems: []Problem{}}
	for _, logIndex := range append(indexes, index.New(a, failurelog.Log), index.New(a, ledger.Log)) {
		if err := process(ctx, logIndex, report); err != nil {
			return nil, err
		}
	}
	return report, nil
}

func checkLog(ctx context.Context, logIndex *index.Index, report *Report) error {
	objects, err := checkIndex(ctx, logIndex, report)
	if err != nil {
		return err
	}
	return inspectObjects(ctx, logIndex, objects, report, compareObject)
}

// CheckIndex returns the defects of logIndex, and the objects that it lacks. It reads no object.
func CheckIndex(ctx context.Context, logIndex *index.Index) ([]Problem, error) {
	var report Report
	_, err := checkIndex(ctx, logIndex, &report)
	return report.Problems, err
}

// checkIndex returns the objects that the chains reference.
func checkIndex(ctx context.Context, logIndex *index.Index, report *Report) ([]index.Object, error) {
	logIndex = logIndex.WithDetail(summary.Names) // the id filters have their own checksum, and a run ignores corrupt ones
	a := logIndex.Archive
	// Objects are listed before the index is read, so that a flush in progress is not reported as unindexed.
	sizes, err := listObjects(ctx, logIndex)
	if err != nil {
		return nil, err
	}
	unindexed := groupByOriginal(sizes)
	scan, err := scanIndex(ctx, logIndex, unindexed)
	if err == nil && len(unindexed) > 0 {
		// A draft that was deleted before it was read has been committed, and a second scan finds its entry.
		scan, err = scanIndex(ctx, logIndex, unindexed)
	}
	if err != nil {
		return nil, err
	}
	report.Problems = append(report.Problems, scan.problems...)
	unindexedKeys := slices.Concat(slices.Collect(maps.Values(unindexed))...)
	slices.Sort(unindexedKeys)
	for _, key := range unindexedKeys {
		_, err := a.Store.Stat(ctx, a.Root+key)
		if !errors.Is(err, store.ErrNotFound) { // compaction may have deleted it since the listing
			report.addProblem(a.ObjectURL(key), "the object is not in the index, so no replay reads it")
		}
	}
	return scan.objects, nil
}

func compareObject(expected, actual *index.Object) error {
	isEqual := actual.LineCount == expected.LineCount
	isErasureUnfinished := actual.ErasedCount > expected.ErasedCount // the index is updated last
	if isEqual && !expected.Quarantined && expected.Digests == actual.Digests && !isErasureUnfinished {
		times := actual.EventTimes
		if actual.ErasedCount > 0 {
			times = times.Union(expected.EventTimes)
		}
		isEqual = times == expected.EventTimes && maps.Equal(actual.NameCounts, expected.NameCounts)
	}
	if !isEqual {
		return fmt.Errorf("the object holds %d lines that differ from the %d in the index", actual.LineCount, expected.LineCount)
	}
	return nil
}

// indexScan holds the objects that the chains reference, and the holes and unreadable files of the index.
type indexScan struct {
	objects  []index.Object
	problems []Problem
}

// scanIndex reads every index file, including orphaned ones, and deletes the keys that they reference from unindexed.
func scanIndex(ctx context.Context, logIndex *index.Index, unindexed keyGroups) (indexScan, error) {
	var scan indexScan
	err := logIndex.WithChains(ctx, func(chains []*index.Chain) error {
		scan = indexScan{}
		for _, chain := range chains {
			scan.problems = append(scan.problems, scanOrphans(ctx, logIndex, chain, unindexed)...)
			scan.problems = append(scan.problems, findHoles(logIndex, chain)...)
		}
		files := index.CollectFiles(chains)
		objectsByFile := make([][]index.Object, len(files))
		err := logIndex.ScanEntries(ctx, files, func(i int, entry *index.Entry) error {
			deleteReferencedKeys(unindexed, entry)
			objectsByFile[i] = entry.Objects
			return nil
		})
		scan.objects = slices.Concat(objectsByFile...)
		return err
	})
	return scan, err
}

func scanOrphans(ctx context.Context, logIndex *index.Index, chain *index.Chain, unindexed keyGroups) []Problem {
	var problems []Problem
	for _, orphan := range chain.OrphanedFiles {
		entry, err := logIndex.ReadEntry(ctx, orphan)
		if err == nil {
			deleteReferencedKeys(unindexed, entry)
		} else if !errors.Is(err, store.ErrNotFound) {
			problems = append(problems, Problem{URL: logIndex.Archive.Store.URL(orphan.Key), Error: err.Error()})
		}
	}
	return problems
}

func findHoles(logIndex *index.Index, chain *index.Chain) []Problem {
	var problems []Problem
	url := logIndex.Archive.Store.URL(logIndex.ChainPrefix(chain.Partition))
	for _, file := range chain.Files {
		if file.IsHole() {
			problems = append(problems, Problem{URL: url, Error: file.Entry.Gaps[0].Describe(chain.Partition.Number)})
		}
	}
	return problems
}

// keyGroups holds listed keys. The revisions of an object are under its original key, and their metadata files under their common prefix.
type keyGroups map[string][]string

func groupByOriginal(sizes map[string]int64) keyGroups {
	groups := keyGroups{}
	for key := range sizes {
		group, revision := index.ParseRevisionMetadataKey(key)
		if revision == 0 {
			group = index.GetOriginalKey(key)
		}
		groups[group] = append(groups[group], key)
	}
	return groups
}

func deleteReferencedKeys(groups keyGroups, entry *index.Entry) {
	for _, object := range entry.Objects {
		delete(groups, index.GetOriginalKey(object.Key))
		delete(groups, object.GetSharedMetadataKey())
		delete(groups, index.FormatRevisionMetadataPrefix(object.Key))
	}
}
