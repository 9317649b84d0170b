package failurelog

import (
	"context"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/kafka"
)

// ReadTopic calls visit with each valid report in ranges of the failures topic. It sets no Position, and visit must not retain the pointer.
func ReadTopic(ctx context.Context, cluster *kafka.Cluster, topic string, ranges map[int32]kafka.OffsetRange, visit func(*Failure)) error {
	var buffer eventjson.Event
	var failure Failure
	for kafkaRecord, err := range cluster.ReadRecords(ctx, topic, ranges) {
		if err != nil {
			return err
		}
		if malformed := failure.decodeRecord(&buffer, kafkaRecord); malformed == nil {
			visit(&failure)
		}
	}
	return nil
}
