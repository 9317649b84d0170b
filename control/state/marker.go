package state

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
)

// markerRecordKey is the key of the marker in the plans topic. The marker shows that a leader has applied the commands
// of a control topic. It survives the loss of the state topic and, unlike a group's offsets, never expires.
// No chunk has this key, because it has no slash.
const markerRecordKey = "service:marker"

// SaveMarker commits position with the marker for its control topic, unless that marker is stored.
func (w *TransactionalWriter) SaveMarker(ctx context.Context, position schema.ControlPosition) error {
	if markerKey.GetOrZero(w.factory.View).TopicID == position.TopicID {
		return nil
	}
	marker := newVersionedRecord(w.factory.Namespace.Name(PlansTopic), markerRecordKey, schema.Encode(&position), w.formatVersion)
	records := Records{slices.Values([]*kgo.Record{marker})}
	return w.Commit(ctx, records, markerKey.Set(&position), ControlPositionKey.Set(&position))
}

// HasMarker reports whether a leader has saved a marker for the control topic with controlTopicID. It reads the whole plans topic.
func HasMarker(ctx context.Context, cluster *kafka.Cluster, namespace config.Namespace, controlTopicID string) (bool, error) {
	topic := namespace.Name(PlansTopic)
	ranges, err := cluster.ListRanges(ctx, topic, kafka.LastStableOffset)
	if err != nil {
		return false, err
	}
	var latest *schema.ControlPosition
	for record, err := range cluster.ReadRecords(ctx, topic, ranges) {
		if err != nil {
			return false, err
		}
		if string(record.Key) != markerRecordKey {
			continue
		}
		if err := json.Unmarshal(record.Value, &latest); err != nil {
			return false, config.Invalid("topic "+topic, "the record at offset %d is corrupt: %v", record.Offset, err)
		}
	}
	return latest != nil && schema.MayBeSameTopic(latest.TopicID, controlTopicID), nil
}
