package state

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
)

const (
	planChunkBytes  = 400 << 10
	chunksPerCommit = 16
)

func formatChunkKey(runID string, index int) string { return fmt.Sprintf("%s/%d", runID, index) }

// SavePlan implements [Writer]. The object list goes to the plans topic in several transactions, and the
// last of them stores the plan. A repeated call writes the list again, after a new plan.ListOffset.
func (w *TransactionalWriter) SavePlan(ctx context.Context, runID string, plan *schema.Plan, objects []schema.Object) error {
	topic := w.factory.Namespace.Name(PlansTopic)
	endOffsets, err := w.factory.Cluster.ListOffsets(ctx, topic, kafka.LogEnd)
	if err != nil {
		return kafka.ClassifyError(err)
	}
	plan.ListOffset = endOffsets[0]
	plan.ChunkCount = 0
	keys := RunKeys(runID)
	for {
		var chunks []*kgo.Record
		for len(objects) > 0 && len(chunks) < chunksPerCommit {
			count := countObjectsInChunk(objects)
			chunks = append(chunks, newVersionedRecord(topic, formatChunkKey(runID, plan.ChunkCount), schema.Encode(objects[:count]), w.formatVersion))
			plan.ChunkCount++
			objects = objects[count:]
		}
		isLast := len(objects) == 0
		entries := []Entry{keys.Plan().Set(plan)}
		if !isLast {
			writtenCount := max(plan.ChunkCount, *keys.writtenChunkCount().GetOrZero(w.factory.View))
			entries = []Entry{keys.Plan().Delete(), keys.writtenChunkCount().Set(&writtenCount)}
		}
		if err := w.Commit(ctx, Records{slices.Values(chunks)}, entries...); err != nil || isLast {
			return err
		}
	}
}

// countObjectsInChunk estimates the encoded size from above.
func countObjectsInChunk(objects []schema.Object) (count int) {
	for size := 0; count < len(objects) && size < planChunkBytes; count++ {
		size += estimateEncodedBytes(&objects[count])
	}
	return count
}

func estimateEncodedBytes(object *schema.Object) int {
	const optionalMemberBytes = 100
	size := 2*len(object.Key) + len(object.Version) + 70 + len(object.Pruned)*optionalMemberBytes/2
	if object.Times != nil {
		size += optionalMemberBytes
	}
	if object.Archived != nil {
		size += optionalMemberBytes
	}
	return size
}

// BuildPlanTombstones returns the records that delete a run's object list, including the chunks of an incomplete one.
func (w *TransactionalWriter) BuildPlanTombstones(runID string) (records []*kgo.Record) {
	keys := RunKeys(runID)
	view := w.factory.View
	chunkCount := max(keys.Plan().GetOrZero(view).ChunkCount, *keys.writtenChunkCount().GetOrZero(view))
	topic := w.factory.Namespace.Name(PlansTopic)
	for index := range chunkCount {
		records = append(records, newVersionedRecord(topic, formatChunkKey(runID, index), nil, w.formatVersion))
	}
	return records
}

// LoadObjects implements [Writer].
func (w *TransactionalWriter) LoadObjects(ctx context.Context, runID string, plan *schema.Plan) ([]schema.Object, error) {
	if plan.ChunkCount == 0 && plan.ObjectCount == 0 {
		return nil, nil
	}
	cluster := w.factory.Cluster
	topic := w.factory.Namespace.Name(PlansTopic)
	endOffsets, err := cluster.ListOffsets(ctx, topic, kafka.LogEnd)
	if err != nil {
		return nil, kafka.ClassifyError(err)
	}
	objects := make([]schema.Object, 0, plan.ObjectCount)
	nextChunk := 0
	ranges := map[int32]kafka.OffsetRange{0: {From: plan.ListOffset, To: endOffsets[0]}}
	for record, err := range cluster.ReadRecords(ctx, topic, ranges) {
		if err != nil {
			return nil, kafka.ClassifyError(err)
		}
		if string(record.Key) != formatChunkKey(runID, nextChunk) {
			continue
		}
		chunk, err := decodeChunk(record)
		if err != nil {
			return nil, err
		}
		objects = append(objects, chunk...)
		nextChunk++
		if nextChunk == plan.ChunkCount {
			break
		}
	}
	if len(objects) != plan.ObjectCount {
		return nil, fmt.Errorf("topic %s has lost records: it holds %d of the run's %d objects", topic, len(objects), plan.ObjectCount)
	}
	return objects, nil
}

func decodeChunk(record *kgo.Record) (objects []schema.Object, err error) {
	if err := checkFormat(record); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(record.Value, &objects); err != nil {
		return nil, fmt.Errorf("the record at offset %d of topic %s is corrupt: %w", record.Offset, record.Topic, err)
	}
	return objects, nil
}
