package filesink

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/eventreplay/replay/config"
)

const claimPrefix = "_manifest.claim"

var (
	// dataFileName captures the kind, the run id, and the number of events or rejects before the file.
	dataFileName = regexp.MustCompile(`^(part|_rejects)-(.+)-(\d{12})\.(?:parquet|ndjson\.gz|ndjson)$`)
	// metadataFileName captures the run id, the kind, and the number of a commit file.
	metadataFileName = regexp.MustCompile(`^_manifest-(.+)\.(json|objects|tmp|commit)([0-9A-Z]*)$`)

	extensions = map[config.Format]string{config.Parquet: "parquet", config.NDJSON: "ndjson.gz"}
)

func getMetadataPrefix(runID string) string { return "_manifest-" + runID + "." }
func manifestName(runID string) string      { return getMetadataPrefix(runID) + "json" }
func objectListName(runID string) string    { return getMetadataPrefix(runID) + "objects" }

func formatCommitName(runID string, number int64) string {
	return fmt.Sprintf("%scommit%012d", getMetadataPrefix(runID), number)
}

func formatClaimName(number int) string { return fmt.Sprintf("%s%06d", claimPrefix, number) }

func parseClaimNumber(name string) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(name, claimPrefix)) // zero is no claim
	return number
}

func formatPartName(runID string, deliveredCount int64, format config.Format) string {
	return fmt.Sprintf("part-%s-%012d.%s", runID, deliveredCount, extensions[format])
}

func formatRejectsName(runID string, rejectedCount int64) string {
	return fmt.Sprintf("_rejects-%s-%012d.ndjson", runID, rejectedCount)
}

// metadataFiles describes the metadata files of one run.
type metadataFiles struct {
	hasManifest    bool
	commitNumbers  []int64
	temporaryNames []string
}

func classifyMetadataFiles(runID string, names []string) (files metadataFiles) {
	for _, name := range names {
		match := metadataFileName.FindStringSubmatch(name)
		if match == nil || match[1] != runID {
			continue
		}
		switch match[2] {
		case "json":
			files.hasManifest = true
		case "tmp":
			files.temporaryNames = append(files.temporaryNames, name)
		case "commit":
			number, _ := strconv.ParseInt(match[3], 10, 64) // twelve digits
			files.commitNumbers = append(files.commitNumbers, number)
		}
	}
	return files
}

// findLastCommitNumber returns zero if there is no commit file.
func (f *metadataFiles) findLastCommitNumber() (last int64) {
	for _, number := range f.commitNumbers {
		last = max(last, number)
	}
	return last
}
