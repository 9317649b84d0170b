package command

import (
	"context"
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
)

// exportHeader holds the [schema.Export] of a [RecordExport] command.
const exportHeader = "replay-export"

// maxExportBytes allows for the largest spec, and keeps the record below [kafka.OwnBatchLimit].
const maxExportBytes = 3 * config.MaxDocumentBytes

// PublishExport asks the leader to store export.
func (t Topic) PublishExport(ctx context.Context, export *schema.Export) error {
	record := &kgo.Record{
		Value:   schema.Encode(&Command{Type: RecordExport, RunID: export.RunID}),
		Headers: []kgo.RecordHeader{{Key: exportHeader, Value: schema.Encode(export)}},
	}
	_, err := t.publishRecord(ctx, record)
	return err
}

func decodeExport(record *kgo.Record, runID string) (*schema.Export, error) {
	export := new(schema.Export)
	if err := json.Unmarshal(kafka.FindHeader(record, exportHeader), export); err != nil {
		return nil, config.Invalid("header "+exportHeader, "is missing or malformed")
	}
	if export.RunID != runID {
		return nil, config.Invalid("header "+exportHeader, "does not describe run %s", runID)
	}
	// Marshal also refuses a time that Unmarshal accepts, on which schema.Encode would panic.
	encoded, err := json.Marshal(export)
	if err != nil || len(encoded) > maxExportBytes {
		return nil, config.Invalid("header "+exportHeader, "cannot be stored as JSON of up to %d bytes", maxExportBytes)
	}
	return export, nil
}
