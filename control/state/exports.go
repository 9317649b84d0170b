package state

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
)

const (
	// ExportUpdateInterval is the time between the records that the process of an export writes.
	ExportUpdateInterval = 20 * time.Second
	// ExportTimeout is the age of an unfinished export's record at which its process counts as gone.
	ExportTimeout = 3 * ExportUpdateInterval

	exportPrefix = "export/"
)

// NewExportEntry returns the entry that stores export. Each process has a key of its own, so no writer reads before it writes.
func NewExportEntry(export *schema.Export) Entry {
	name := strconv.FormatInt(export.ProcessStartedAt.UnixNano(), 10)
	return TypedKey[schema.Export]{exportPrefix + export.RunID, name}.Set(export)
}

// WriteExport stores export without a transaction, in the partition where the leader would.
func WriteExport(ctx context.Context, cluster *kafka.Cluster, namespace config.Namespace, export *schema.Export) error {
	topic := namespace.Name(StateTopic)
	entry := NewExportEntry(export)
	_, err := cluster.ProduceToFirstPartition(ctx, topic, newVersionedRecord(topic, entry.Key.String(), entry.Value, schema.StateV1))
	return err
}

// ListExportIDs returns the run ids that have a [schema.Export], in no order.
func (v *View) ListExportIDs() (ids []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for groupName := range v.groups {
		if id, isExport := strings.CutPrefix(groupName, exportPrefix); isExport {
			ids = append(ids, id)
		}
	}
	return ids
}

// ListExports returns the record of each process of an export with this run id, oldest first.
func (v *View) ListExports(runID string) (exports []*schema.Export) {
	group := exportPrefix + runID
	for _, name := range v.listNames(group) {
		if export := (TypedKey[schema.Export]{group, name}).Get(v); export != nil {
			exports = append(exports, export)
		}
	}
	slices.SortFunc(exports, func(a, b *schema.Export) int { return a.ProcessStartedAt.Compare(b.ProcessStartedAt) })
	return exports
}

// BuildExportExpiryEntries returns up to limit entries that remove the spec from the exports last updated before cutoff.
func (v *View) BuildExportExpiryEntries(cutoff time.Time, limit int) (entries []Entry) {
	for _, runID := range v.ListExportIDs() {
		for _, export := range v.ListExports(runID) {
			if len(entries) >= limit {
				return entries
			}
			if export.Spec != nil && export.UpdatedAt.Before(cutoff) {
				export.Spec = nil
				entries = append(entries, NewExportEntry(export))
			}
		}
	}
	return entries
}
