package filesink

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/store"
)

// ignoredNames may be in a directory that counts as empty. The empty name is that of a bucket's directory marker.
var ignoredNames = []string{"", ".DS_Store", "lost+found/"}

// listRuns returns the sorted ids of the runs that have data or a claim in the directory.
// It fails if the directory contains a file that no replay wrote.
func (d *directory) listRuns(ctx context.Context) (runIDs []string, lastClaimNumber int, err error) {
	names, err := d.listNames(ctx, "")
	if err != nil {
		return nil, 0, err
	}
	hasMetadata := map[string]bool{}
	for _, name := range names {
		if match := metadataFileName.FindStringSubmatch(name); match != nil {
			hasMetadata[match[1]] = true
		}
	}
	for _, name := range names {
		dataMatch := dataFileName.FindStringSubmatch(name)
		switch {
		case dataMatch != nil && hasMetadata[dataMatch[2]]:
			runIDs = append(runIDs, dataMatch[2])
		case strings.HasPrefix(name, claimPrefix):
			runID, err := d.store.ReadAll(ctx, d.prefix+name)
			if err != nil {
				return nil, 0, err
			}
			runIDs = append(runIDs, string(runID))
			lastClaimNumber = max(lastClaimNumber, parseClaimNumber(name))
		case !metadataFileName.MatchString(name) && !slices.Contains(ignoredNames, name):
			return nil, 0, config.Invalid("output", "%s holds %q, which is not a replay's; choose an empty directory", d.url, strings.TrimSuffix(name, "/"))
		}
	}
	slices.Sort(runIDs)
	return slices.Compact(runIDs), lastClaimNumber, nil
}

// claimDirectory precedes a run's first file. Claims are numbered, so of two runs that
// start together, the second one sees the first and is checked for an overlap with it.
func (d *directory) claimDirectory(ctx context.Context, current *schema.Manifest) error {
	policy := retry.Policy{IsRetryable: func(err error) bool { return errors.Is(err, store.ErrExists) }}
	return retry.Do(ctx, policy, func() error {
		runIDs, lastClaimNumber, err := d.listRuns(ctx)
		if err != nil || slices.Contains(runIDs, current.Run.ID) {
			return err
		}
		if err := d.checkOverlap(ctx, runIDs, current); err != nil {
			return err
		}
		return d.createFile(ctx, formatClaimName(lastClaimNumber+1), []byte(current.Run.ID))
	})
}
