//go:build !integration

package reference

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/report"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/metadata"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/producer"
)

const formatsPage = "docs/formats.md"

// listJSONMembers returns the names that a struct has in JSON.
func listJSONMembers[T any]() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func TestSpecPage_ListsEveryKey(t *testing.T) {
	const page = "docs/spec.md"
	expectSameNames(t, page, readTableColumn(t, page, "Key", 0), listJSONMembers[config.Spec]())
	expectSameNames(t, page, readTableColumn(t, page, "Key under `sourceConfig.scopes`", 0), listJSONMembers[config.Scopes]())
}

func TestFormatsPage_ListsEveryJSONMember(t *testing.T) {
	expectSameNames(t, formatsPage, readTableColumn(t, formatsPage, "Member of a run", 0), listJSONMembers[report.Report]())
	expectSameNames(t, formatsPage, readTableColumn(t, formatsPage, "Member of a reject", 0), listJSONMembers[producer.RejectEntry]())
}

func TestFormatsPage_ListsEveryReason(t *testing.T) {
	var reasons []string
	for decision := range record.DecisionCount {
		if decision.Reason() != "" {
			reasons = append(reasons, decision.Reason())
		}
	}
	expectSameNames(t, formatsPage, readTableColumn(t, formatsPage, "Outcome", 1), reasons)
}

func TestFormatsPage_MatchesFormatVersions(t *testing.T) {
	var documented, actual []string
	for _, row := range readTableRows(t, formatsPage, "Stored") {
		version := 1
		switch {
		case strings.Contains(row[0], "metadata"):
			version = metadata.FormatVersion
		case strings.Contains(row[0], "raw objects"):
			version = archive.RawVersion
		case strings.Contains(row[0], "archive's"):
			version = index.FormatVersion
		case strings.Contains(row[0], "manifest"):
			version = schema.ManifestV2
		case strings.Contains(row[0], "state"), strings.Contains(row[0], "plans"):
			version = schema.StateV2
		}
		documented = append(documented, row[0]+strings.TrimSpace(row[1]))
		actual = append(actual, fmt.Sprint(row[0], version))
	}
	expectSameNames(t, formatsPage, documented, actual)
}
